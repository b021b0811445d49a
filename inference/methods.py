"""The inference methods by name.

A method is a module with `supports(problem)` and `run(problem, settings)`. `run` yields a DataTree,
and yields a more careful one each time it is asked again, for as long as it has one to give.
"""

from types import ModuleType

from ..models.problem import Problem
from ..tables.errors import InputError, listing, unknown
from . import gibbs, nuts

METHODS: dict[str, ModuleType] = {"gibbs": gibbs, "nuts": nuts}


def choose(name: str, problem: Problem, model_name: str) -> ModuleType:
    available = [known for known, method in METHODS.items() if method.supports(problem)]
    if name not in METHODS:
        raise unknown("method", name, available)
    if name not in available:
        raise InputError(f"{model_name} has no method {name!r}. It has {listing(available)}.")
    return METHODS[name]
