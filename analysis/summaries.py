"""Summaries of draws."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata

CI_PROB = 0.89
SURE = 0.9  # a prob


def interval(draws: np.ndarray, ci_prob: float) -> np.ndarray:
    """The equal-tailed interval of each row of items x draws, as items x 2."""
    # ArviZ gives the same numbers, but takes the rows one at a time.
    ordered, places = (
        np.sort(draws, axis=-1),
        (draws.shape[-1] - 1) * (0.5 + np.r_[-1, 1] * ci_prob / 2),
    )
    below, above = (ordered[:, side(places).astype(int)] for side in (np.floor, np.ceil))
    return below + np.subtract(above, below, where=above > below, out=0.0 * above) * (places % 1)


def pointwise_for(draws: np.ndarray, ci_prob: float) -> float:
    """The mass at each of some points x draws, for which `ci_prob` of the curves are inside at them all."""
    if not (varies := np.ptp(draws, axis=1) > 0).any():
        return ci_prob
    place = (rankdata(draws[varies], axis=1) - 1) / (draws.shape[1] - 1)
    return max(float(np.quantile(np.abs(2 * place - 1).max(axis=0), ci_prob)), ci_prob)


def summarise(draws: np.ndarray, ci_prob: float, steady: np.ndarray | None = None) -> pd.DataFrame:
    """Mean, sd and interval of each row of items x draws.

    Under a log link a few wild draws would set the mean, so it is that of their `steady` counterparts.
    """
    lower, upper = interval(draws, ci_prob).T
    return pd.DataFrame(
        {
            "mean": (draws if steady is None else steady).mean(axis=1),
            "sd": draws.std(axis=1, ddof=1),
            "lower": lower,
            "upper": upper,
        }
    )
