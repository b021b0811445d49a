"""A step that stretches some terms, their weights and their prior sds together.

Where events are rare or nearly separated, the likelihood hardly falls as f is stretched. No Gaussian
surrogate follows that long tail, and this step moves along it.
"""

import numpy as np

from ...models.algebra.evidence import combine
from ..slices import shrink, window
from .conditionals import LARGEST_LOG_VARIANCE
from .given_noise import GivenNoise
from .state import Setting

_SIZES = (-2.0, 2.0)  # in the logarithm of a term's variance over its sampling variance
_WINDOW = 1.5  # in the logarithm of the stretch


def rescale(
    setting: Setting,
    functions: np.ndarray,
    f: np.ndarray,
    precision: np.ndarray,
    likelihood: GivenNoise,
    rng: np.random.Generator,
) -> np.ndarray:
    """Update the state, and return its f. It takes the terms above a random size, or as often one of them.

    They stay above that size, so the step can be undone. The intercept keeps the mean of f still over
    the rows that have the most `precision`. The terms' rates are integrated out, so draw them next.
    """
    terms, state = setting.terms, setting.state
    least = np.log(state.noise_variance[0] / setting.rows) + rng.uniform(*_SIZES)
    if not len(
        chosen := np.flatnonzero(state.log_term_variance > (least := max(least, setting.floor)))
    ):
        return f
    if rng.random() < 0.5:
        chosen = chosen[[rng.integers(len(chosen))]]
    direction = np.zeros(len(state.weight))
    for start, stop in zip(terms.starts[chosen], terms.starts[chosen + 1], strict=True):
        direction[start:stop] = state.weight[start:stop]
    change = combine(functions, direction)
    direction[0] = -(precision @ change) / precision.sum()
    change += direction[0]

    family, log_variance = terms.family[chosen], state.log_term_variance[chosen]
    shape = setting.shapes[chosen].sum()
    orders, priors = len(state.term_rate), setting.priors
    power = priors.rate_shape + np.bincount(terms.family, setting.shapes, orders)
    active = np.exp(state.log_term_variance) * (state.log_term_variance > setting.floor)
    total = priors.rate_rate + np.bincount(terms.family, active, orders)
    stretched = np.bincount(family, np.exp(log_variance), orders)
    lowest, highest = least - log_variance.min(), LARGEST_LOG_VARIANCE - log_variance.max()

    def log_density(step: float) -> float:
        if not lowest < 2 * step < highest:
            return -np.inf
        intercept = state.weight[0] + np.expm1(step) * direction[0]
        prior = (
            2 * step * shape
            - power @ np.log(total + stretched * np.expm1(2 * step))
            - intercept**2 / 2
        )
        return prior + likelihood.log_density(f + np.expm1(step) * change)

    level, tried = log_density(0.0) - rng.standard_exponential(), window(_WINDOW, rng)
    while not log_density(tried.step) >= level:
        tried = shrink(tried, rng)
    state.log_term_variance[chosen] += 2 * tried.step
    state.weight[:] += np.expm1(tried.step) * direction
    return f + np.expm1(tried.step) * change
