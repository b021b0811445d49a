"""Signs in residuals of outliers, heavy tails, skew, autocorrelation or heteroscedasticity."""

import math
from itertools import product

import numpy as np
from scipy.special import chdtrc, ndtri
from scipy.stats import rankdata

from ...models.likelihoods.student_t import StudentT
from ...models.observation.spread import Spread
from ...models.priors import Gamma
from ...tables.table import Table

# The chance that a table of constant noise is given a spread, and that an irrelevant input then joins it.
_FALSE_ALARM = 0.005
_FALSE_EXTRA = 0.005
_FALSE_MISFIT = 0.05  # which costs little, since other noise is then used
_ROWS_A_FUNCTION, _SHUFFLES = 10, 1000
# In robust sds: a gap between mean and median that matters, and its sd in one row of heavy-tailed noise.
_SKEW, _SKEW_ERROR = 0.08, 0.85
FAR, _GROSS = 5.0, 7.0  # robust sds
# Residuals under this part of the target's sd are the basis's own error, not noise.
_NOISE_FREE = 0.02


def robust_sd(values: np.ndarray) -> float:
    return float(np.median(np.abs(values)) / 0.6745 + 1e-300)


def gross_rows(residual: np.ndarray) -> np.ndarray:
    return np.abs(residual) > _GROSS * robust_sd(residual)


def is_noise_free(observed: np.ndarray, fitted: np.ndarray) -> bool:
    return robust_sd(observed - fitted) < _NOISE_FREE * robust_sd(observed - np.median(observed))


def is_skewed(residual: np.ndarray) -> bool:
    """Whether the mean is clearly away from the median, with gross errors left out."""
    centred = residual - np.median(residual)
    gap = abs(centred[~gross_rows(centred)].mean()) / robust_sd(centred)
    return bool(gap > max(_SKEW, 3 * _SKEW_ERROR / np.sqrt(len(residual))))


def autocorrelation(residual: np.ndarray, pairs: tuple[np.ndarray, np.ndarray]) -> float:
    """Between these pairs of rows, of normal scores, so that no outlier counts for much."""
    scores = ndtri((rankdata(residual) - 0.5) / len(residual))
    return float(scores[pairs[0]] @ scores[pairs[1]] / max(len(pairs[0]), 1))


def are_predictable(table: Table, flagged: np.ndarray, group: np.ndarray) -> bool:
    """Whether some input says which rows are flagged, in a permutation test. Repeats count once."""
    rows = np.unique(group, return_index=True)[1]
    if not 0 < (count := int(flagged[rows].sum())) < len(rows):
        return False
    bases = [_orthonormal(own) for own in _rank_functions(table, rows).values()]
    rng = np.random.default_rng(0)
    sets = np.array(
        [
            np.flatnonzero(flagged[rows]),
            *(rng.choice(len(rows), count, False) for _ in range(_SHUFFLES)),
        ]
    )
    sums = [(basis[sets].sum(axis=1) ** 2).sum(axis=1) for basis in bases if basis.size]
    scale, freedom = (
        count * (1 - count / len(rows)) / len(rows),
        [b.shape[1] for b in bases if b.size],
    )
    least = np.min(
        [chdtrc(k, own / scale) for k, own in zip(freedom, sums, strict=True)], axis=0, initial=1
    )
    return bool(np.mean(least <= least[0]) < _FALSE_ALARM)


def _rank_functions(table: Table, rows: np.ndarray) -> dict[int, np.ndarray]:
    spread = Spread.of(table, table.names)
    design = spread.design(table.values[rows])
    design -= design.mean(axis=0)
    return {index: design[:, spread.owner == index] for index in spread.inputs}


def gain_from_tails(residual: np.ndarray) -> float:
    """The log likelihood of the best Student-t on a grid, less that of the best normal one."""
    residual = residual / robust_sd(residual) / 2
    grid = product([2, 3, 5, 10, 100], [1e-3, 0.02, 0.1], np.geomspace(0.1, 0.45, 8))
    freedom, odds, variance = np.array(list(grid)).T
    draws = {"degrees_of_freedom": freedom, "outlier_odds": odds}
    flat = Gamma(1, 1)
    tails = StudentT(flat, degrees_of_freedom=flat, outlier_odds=flat)
    heavy = tails.log_pdf(residual[:, None], np.sqrt(variance), draws).sum(axis=0).max()
    return float(heavy + len(residual) / 2 * np.log(2 * np.pi * math.e * np.mean(residual**2)))


def spread_inputs(table: Table, residual: np.ndarray, group: np.ndarray) -> tuple[str, ...]:
    """Forward selection, on the ranks of the residuals' sizes so that no outlier counts for much."""
    rows = np.unique(group, return_index=True)[1]  # repeats are one piece of evidence
    size = ndtri((1 + (rankdata(np.abs(residual[rows])) - 0.5) / len(rows)) / 2)
    columns, size = _rank_functions(table, rows), size - size.mean()
    chosen: list[int] = []
    used = 0
    while columns:
        chances = {index: _chance(own, size) for index, own in columns.items()}
        best = min(chances, key=lambda index: chances[index])
        basis = _orthonormal(columns.pop(best))
        used += basis.shape[1]
        bar = (
            _FALSE_EXTRA * min(10 / len(table.inputs), 1)
            if chosen
            else _FALSE_ALARM / len(table.inputs)
        )
        if chances[best] > bar or used * _ROWS_A_FUNCTION > len(rows):
            break
        chosen.append(best)
        size = size - basis @ (size @ basis)
        columns = {index: own - basis @ (basis.T @ own) for index, own in columns.items()}
    return tuple(table.names[index] for index in sorted(chosen))


def predictors_of(table: Table, residual: np.ndarray | None, group: np.ndarray) -> list[str]:
    """The inputs whose ranks predict these residuals."""
    if residual is None:
        return []
    rows = np.unique(group, return_index=True)[1]
    columns, centred = _rank_functions(table, rows), residual[rows] - residual[rows].mean()
    bar = _FALSE_MISFIT / len(table.inputs)
    return [table.names[index] for index, own in columns.items() if _chance(own, centred) < bar]


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    basis, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return basis[:, lengths > 1e-6]


def _chance(columns: np.ndarray, size: np.ndarray) -> float:
    """Of so good a fit by luck: of the first column alone, or of them all."""
    chances = [1.0]
    for basis in (_orthonormal(columns[:, :1]), _orthonormal(columns)):
        if basis.size:
            chances.append(2 * chdtrc(basis.shape[1], np.sum((size @ basis) ** 2) / size.var()))
    return min(chances)
