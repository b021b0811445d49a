"""The inference methods by name.

Adding a method is one new file, and a line here.
"""

from collections.abc import Iterator
from typing import Protocol

import xarray as xr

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


def choose(name: str, problem: Problem, model_name: str) -> Method:
    available = [known for known, method in METHODS.items() if method.supports(problem)]
    if name not in METHODS:
        raise unknown("method", name, available)
    if name not in available:
        raise InputError(f"{model_name} has no method {name!r}. It has {listing(available)}.")
    return METHODS[name]
