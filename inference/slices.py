"""Neal's slice sampler by shrinkage. Python and compiled code call these same steps."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable


class Slice(NamedTuple):
    """An interval around zero, the current point, and the step to try in it."""

    lower: float
    upper: float
    step: float


@register_jitable
def between(lower: float, upper: float, rng: np.random.Generator) -> Slice:
    return Slice(lower, upper, lower + (upper - lower) * rng.random())


@register_jitable
def window(width: float, rng: np.random.Generator) -> Slice:
    lower = -width * rng.random()
    return between(lower, lower + width, rng)


@register_jitable
def shrink(tried: Slice, rng: np.random.Generator) -> Slice:
    if tried.upper - tried.lower < 1e-14:
        raise FloatingPointError("The sampler reached a state with no posterior density.")
    if tried.step < 0:
        return between(tried.step, tried.upper, rng)
    return between(tried.lower, tried.step, rng)
