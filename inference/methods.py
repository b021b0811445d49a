"""The inference methods by name.

Adding a method is one new file, and a line here.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np
import xarray as xr

from ..models.model import Model
from ..models.problem import Problem
from ..tables.errors import InputError, listing
from . import gibbs, laplace, nuts, variational
from .advi import Advi
from .indirect import with_real_noise
from .rounds import from_anova, settle_surrogate
from .settings import Settings


class Method(Protocol):
    def supports(self, problem: Problem) -> bool:
        """Whether the problem's function has the structure that the method needs."""

    def takes_noise(self, problem: Problem) -> bool:
        """Whether it can work with the problem's own noise. If not, it is given a surrogate."""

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


def choose(name: str | None, model: Model, problem: Problem) -> str:
    name = model.default_method if name is None else name
    available = [known for known, method in METHODS.items() if method.supports(problem)]
    if name not in available:
        raise InputError(
            f"{type(model).__name__} has no method {name!r}. It has {listing(available)}."
        )
    return name


def infer(name: str, problem: Problem, settings: Settings) -> Iterator[xr.DataTree]:
    """Yield the method's draws, and more careful ones when asked again."""
    method = METHODS[name]
    if not method.takes_noise(problem):
        matched = settle_surrogate(problem, settings)
        results = method.run(matched.surrogate.pose(problem), settings)
        return with_real_noise(results, problem, matched, settings)
    if not problem.is_plain and method is not gibbs:
        matched = from_anova(problem, np.random.default_rng(settings.seed))
        problem = replace(problem, guide=matched.surrogate.pose(problem))
    return method.run(problem, settings)
