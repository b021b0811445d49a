"""The steps of slice sampling, for compiled code."""

from typing import NamedTuple

import numpy as np

from ..models.algebra.lapack import compiled


class Slice(NamedTuple):
    """Neal's shrinking interval around zero, the current point."""

    lower: float
    upper: float
    step: float


@compiled
def between(lower: float, upper: float, rng: np.random.Generator) -> Slice:
    return Slice(lower, upper, lower + (upper - lower) * rng.random())


@compiled
def window(width: float, rng: np.random.Generator) -> Slice:
    lower = -width * rng.random()
    return between(lower, lower + width, rng)


@compiled
def shrink(tried: Slice, rng: np.random.Generator) -> Slice:
    if tried.upper - tried.lower < 1e-12:
        raise FloatingPointError("The Gibbs sampler reached a state with no posterior density.")
    if tried.step < 0:
        return between(tried.step, tried.upper, rng)
    return between(tried.lower, tried.step, rng)
