"""The inference methods by name.

Adding a method is one new file, and a line here.
"""

from collections.abc import Iterator
from typing import Protocol

import xarray as xr

from ..models.model import Model
from ..models.problem import Problem
from ..tables.errors import InputError, listing, unknown
from . import gibbs, laplace, nuts, variational
from .advi import Advi
from .settings import Settings


class Method(Protocol):
    def supports(self, problem: Problem) -> bool: ...

    def run(self, problem: Problem, settings: Settings) -> Iterator[xr.DataTree]:
        """Yield the draws, and more careful ones when asked again, while there are any to give."""


METHODS: dict[str, Method] = {
    "gibbs": gibbs,
    "nuts": nuts,
    "advi": Advi(full_rank=False),
    "fullrank_advi": Advi(full_rank=True),
    "laplace": laplace,
    "variational": variational,
}


def choose(name: str | None, model: Model, problem: Problem) -> tuple[str, list[str]]:
    """The method to run, and a note if it is not the model's usual one."""
    available = [known for known, method in METHODS.items() if method.supports(problem)]
    noise = (
        "" if problem.is_normal else f" with {model.likelihood or model.default_likelihood} noise"
    )
    if name is None:
        if model.default_method in available:
            return model.default_method, []
        return "laplace", [
            f"{model.default_method} cannot sample{noise}, so the method is laplace."
        ]
    if name not in METHODS:
        raise unknown("method", name, available)
    if name not in available:
        raise InputError(
            f"{type(model).__name__}{noise} has no method {name!r}. It has {listing(available)}."
        )
    return name, []
