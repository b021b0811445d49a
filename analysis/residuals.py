"""Signs in the residuals that the noise is not what the model assumes."""

import numpy as np
from scipy.stats import rankdata

from ..models.block import Draws, select
from ..models.likelihoods import Additive, Normal
from ..models.problem import Problem

_MOST_ROWS, _DRAWS = 2000, 50
_FAR = 7.0  # robust standard deviations
_CLEAR = 5.0  # standard errors of a rank correlation


def warning_signs(problem: Problem, draws: Draws) -> list[str]:
    table, noise = problem.table, problem.noise
    if not isinstance(noise.law, Additive) or table.sides is not None:
        return []
    rows = slice(None, None, 1 + table.rows // _MOST_ROWS)
    few = select(draws, slice(None, None, 1 + len(draws["noise_sd"]) // _DRAWS))
    fitted = problem.block.evaluate(few, table.values[rows]).mean(axis=1)
    size = np.abs(table.standard_target[rows] - fitted)
    if size.max() < 0.02:  # a fit this close leaves only rounding to look at
        return []

    signs = []
    if (
        isinstance(noise.law, Normal)
        and not noise.spread
        and size.max() > _FAR * np.median(size) / 0.6745
    ):
        signs.append(
            f"Some rows lie far outside the noise, row {table.index[rows][size.argmax()]} the most. They "
            "can distort the ranking: check them, or leave the likelihood unset."
        )
    drivers = {
        "the prediction": fitted,
        **dict(zip(table.names, table.values[rows].T, strict=True)),
    }
    strengths = {name: _rank_correlation(size, values) for name, values in drivers.items()}
    driver = max(strengths, key=lambda name: strengths[name])
    if not noise.spread and strengths[driver] * np.sqrt(len(size)) > _CLEAR:
        signs.append(
            f"The noise's spread changes with {driver}, and the model takes it as constant. Doubt small "
            "terms, and intervals where the noise is largest. SparseAnova() follows it."
        )
    return signs


def _rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    a, b = (rankdata(np.nan_to_num(values)) - (len(values) + 1) / 2 for values in (first, second))
    return float(abs(a @ b) / np.sqrt((a @ a) * (b @ b) + 1e-300))
