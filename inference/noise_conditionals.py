"""The noise's size, its spread and the offsets, given that each row's noise is normal.

The offsets are integrated out while the rest is drawn, since a row that is alone in its group cannot
tell its offset from its noise.
"""

from typing import NamedTuple

import numpy as np

from ..models.algebra.lapack import compiled
from ..models.likelihoods.likelihood import NOISE_FLOOR
from .slices import shrink, window

_WIDEST_WINDOW = 6.0


class Rows(NamedTuple):
    """A variance is `multiple` times the law's own, plus `fixed`. No offsets means no groups here."""

    residual: np.ndarray
    multiple: np.ndarray
    fixed: np.ndarray
    group: np.ndarray
    offset_multiple: np.ndarray
    offset_fixed: np.ndarray
    offsets_spread: bool  # whether an offset grows with its row's spread


@compiled
def conditional(
    rows: Rows, log_spread: np.ndarray, noise_variance: float, offset_variance: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log likelihood with the offsets integrated out, and their means and variances."""
    groups = len(rows.offset_multiple)
    weight, pull, total = np.zeros(groups), np.zeros(groups), 0.0
    for i in range(len(log_spread)):
        spread = np.exp(log_spread[i])
        variance = rows.multiple[i] * noise_variance * spread**2 + rows.fixed[i]
        total += np.log(variance) + rows.residual[i] ** 2 / variance
        if groups:
            loading = spread if rows.offsets_spread else 1.0
            weight[rows.group[i]] += loading**2 / variance
            pull[rows.group[i]] += loading * rows.residual[i] / variance
    for g in range(groups):
        prior = rows.offset_multiple[g] * offset_variance + rows.offset_fixed[g]
        left = prior / (1 + prior * weight[g])
        total += np.log1p(prior * weight[g]) - left * pull[g] ** 2
        pull[g], weight[g] = left * pull[g], left
    return -total / 2, pull, weight


@compiled
def _density(rows: Rows, log_spread: np.ndarray, position: np.ndarray, priors: np.ndarray) -> float:
    """`position` has the two log variances and then the spread's weights. Each has a row of
    `priors`: a, b, c and d of exp(a x - b e^x - c e^-x - d x^2)."""
    total = conditional(rows, log_spread, np.exp(position[0]) + NOISE_FLOOR, np.exp(position[1]))[0]
    for k in range(len(position)):
        x = position[k]
        total += priors[k, 0] * x - priors[k, 3] * x**2
        if k < 2:
            total -= priors[k, 1] * np.exp(x) + priors[k, 2] * np.exp(-x)
    return total


@compiled
def draw_sizes(
    rows: Rows,
    functions: np.ndarray,
    position: np.ndarray,
    free: np.ndarray,
    priors: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Slice-sample the `free` entries of `position` in place, and return each row's log spread."""
    log_spread = np.zeros(len(rows.residual))
    for k in range(len(functions)):
        log_spread += position[2 + k] * functions[k]
    density = _density(rows, log_spread, position, priors)
    narrowest = min(6 / np.sqrt(len(log_spread)), 1.0)
    for k in free:
        level, start = density - rng.standard_exponential(), position[k]
        # Mostly as wide as the posterior is likely to be, and now and then enough to travel.
        width = narrowest * (_WIDEST_WINDOW / narrowest) ** (rng.random() ** (1 if k < 2 else 4))
        tried = window(width if k >= 2 else 2 * width, rng)
        while True:
            position[k] = start + tried.step
            moved = log_spread + tried.step * functions[k - 2] if k >= 2 else log_spread
            density = _density(rows, moved, position, priors)
            # Rounding can make the start itself look too low, when one row is far more precise.
            if density >= level or tried.upper - tried.lower < 1e-9:
                break
            tried = shrink(tried, rng)
        log_spread = moved
    return log_spread
