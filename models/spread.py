"""A noise size that changes with some inputs: log(spread) = design @ spread_weight."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from ..tables.errors import unknown
from ..tables.table import Table
from .kernels.marginal import marginal

_FUNCTIONS = 3
_MOST_KNOTS = 200
_LARGEST = 4.0  # or the few rows with a rare value could be given no noise at all


class Spread:
    """A few smooth functions of each input's rank, so that no far value can blow the noise up."""

    def __init__(self, table: Table, names: Sequence[str]) -> None:
        for name in names:
            if name not in table.names:
                raise unknown("input for the spread", name, table.names)
        self.inputs = [table.names.index(name) for name in names]
        self._knots = {
            i: _rank_knots(table.values[:, i])
            for i in self.inputs
            if table.inputs[i].kind != "category"
        }
        self._marginals = [
            marginal(table.inputs[i], self._ranked(table.values, i), _FUNCTIONS)
            for i in self.inputs
        ]
        self.owner = np.repeat(self.inputs, [len(own) for own in self._marginals])
        self.prior_sd = np.concatenate([own.rank**-2.0 for own in self._marginals])
        self.labels = [
            f"{name}[{index}]"
            for name, own in zip(names, self._marginals, strict=True)
            for index in range(len(own))
        ]

    def design(self, values: np.ndarray) -> np.ndarray:
        pairs = zip(self.inputs, self._marginals, strict=True)
        design = np.hstack([own.functions(self._ranked(values, i)) for i, own in pairs])
        return design.clip(-_LARGEST, _LARGEST)

    def _ranked(self, values: np.ndarray, index: int) -> np.ndarray:
        column = values[:, index]
        if index not in self._knots:
            return column
        return np.where(np.isnan(column), np.nan, np.interp(column, *self._knots[index]))


def _rank_knots(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    present = np.sort(values[~np.isnan(values)])
    knots, firsts = np.unique(present, return_index=True)
    chosen = np.unique(np.linspace(0, len(knots) - 1, _MOST_KNOTS).astype(int))
    return knots[chosen], rankdata(present)[firsts[chosen]]
