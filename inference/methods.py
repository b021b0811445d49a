"""The inference methods by name.

Adding a method is one new file, and a line here.
"""

from collections.abc import Iterator
from typing import Protocol

import xarray as xr

from ..models.core.model import Model
from ..models.core.problem import Problem
from ..tables.errors import InputError, listing
from . import laplace, nuts, variational
from .advi import Advi
from .gibbs import sampler
from .indirect import match_surrogate, with_real_noise
from .settings import Settings


class Method(Protocol):
    def supports(self, problem: Problem) -> bool:
        """Whether the problem's function has the structure that the method needs."""

    def takes_noise(self, problem: Problem) -> bool:
        """Whether it can work with the problem's own noise. If not, it is given a surrogate."""

    def run(self, problem: Problem, settings: Settings) -> Iterator[xr.DataTree]:
        """Yield the draws, and more careful ones when asked again, while there are any to give."""


METHODS: dict[str, Method] = {
    "gibbs": sampler,
    "nuts": nuts,
    "advi": Advi(full_rank=False),
    "fullrank_advi": Advi(full_rank=True),
    "laplace": laplace,
    "variational": variational,
}


def choose(name: str, model: Model, problem: Problem) -> str:
    available = [known for known, method in METHODS.items() if method.supports(problem)]
    if name not in available:
        raise InputError(
            f"{type(model).__name__} has no method {name!r}. It has {listing(available)}."
        )
    return name


def infer(name: str, problem: Problem, settings: Settings) -> Iterator[xr.DataTree]:
    """Yield the method's draws, and more careful ones when asked again."""
    if METHODS[name].takes_noise(problem):
        return METHODS[name].run(problem, settings)
    matched = match_surrogate(problem, settings)
    posed = matched.surrogate.pose(problem)
    return with_real_noise(METHODS[name].run, posed, problem, matched, settings)
