"""Where a numeric input is missing, its functions take their expected values given the other inputs.

Left at their means, they would leave the input's effect in those rows to its correlates, which would gain a
share, and a false interaction with being missing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...tables.preparation import MIN_ROWS
from ...tables.table import Table
from .marginal import Marginal, WithMissing

_CURVES, _PREDICTING_FUNCTIONS = 4, 3  # the smoothest of each input
_MOST_PREDICTORS, _MOST_ROWS = 20, 5000


@dataclass(frozen=True, eq=False)
class Imputation:
    input: int
    predictors: tuple[int, ...]
    coefficients: np.ndarray  # a constant and the predictors' functions x the input's curves

    def fill(
        self, functions: np.ndarray, marginals: Sequence[Marginal], values: np.ndarray
    ) -> None:
        """`functions` is the input's own at these rows. The first says whether it is missing."""
        if len(rows := np.flatnonzero(np.isnan(values[:, self.input]))):
            design = [_leading(marginals[index], values[rows, index]) for index in self.predictors]
            expected = np.hstack([np.ones((len(rows), 1)), *design]) @ self.coefficients
            functions[rows, 1 : 1 + expected.shape[1]] = expected


def imputations(table: Table, marginals: Sequence[Marginal]) -> tuple[Imputation, ...]:
    """Ridge regressions over the rows where each input is present, with penalties by leave-one-out."""
    incomplete = [i for i, own in enumerate(marginals) if isinstance(own.functions, WithMissing)]
    if not incomplete or len(marginals) < 2:
        return ()
    from sklearn.linear_model import RidgeCV

    values, found = table.values[table.sample_rows(_MOST_ROWS)], []
    leading = [_leading(own, column) for own, column in zip(marginals, values.T, strict=True)]
    every, starts = np.hstack(leading), np.cumsum([0, *(own.shape[1] for own in leading[:-1])])
    for index in incomplete:
        if (present := ~np.isnan(values[:, index])).sum() < MIN_ROWS:
            continue
        curves = marginals[index].functions(values[present, index])[:, 1 : 1 + _CURVES]
        likeness = np.maximum.reduceat(np.abs(curves[:, 0] @ every[present]), starts)
        predictors = [j for j in np.argsort(-likeness, kind="stable").tolist() if j != index][
            :_MOST_PREDICTORS
        ]
        ridge = RidgeCV(np.geomspace(1, 1e6, 13), alpha_per_target=True)
        ridge.fit(np.hstack([leading[j][present] for j in predictors]), curves)
        coefficients = np.vstack([ridge.intercept_, np.atleast_2d(ridge.coef_).T])
        found.append(Imputation(index, tuple(predictors), coefficients))
    return tuple(found)


def _leading(marginal: Marginal, values: np.ndarray) -> np.ndarray:
    """All of a category's contrasts, and a number's smoothest functions, which no far value may rule."""
    return marginal.functions(values)[:, marginal.rank <= _PREDICTING_FUNCTIONS].clip(-4, 4)
