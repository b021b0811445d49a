"""Heteroscedasticity: the log of the noise's relative size is design @ spread_weight."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import rankdata

from ...tables.errors import unknown
from ...tables.table import Table
from ..bases.marginal import Marginal, marginal

_FUNCTIONS = 3
_MOST_KNOTS = 200
_LARGEST = 4.0  # or the few rows with a rare value could be given no noise at all


@dataclass(frozen=True, eq=False)
class Spread:
    """A few smooth functions of each input's rank, so that no far value can blow the noise up."""

    names: tuple[str, ...]
    inputs: tuple[int, ...]
    ranks: tuple[np.ndarray | None, ...]  # of each numeric input: some values, and their ranks
    marginals: tuple[Marginal, ...]

    @classmethod
    def of(cls, table: Table, names: Sequence[str]) -> Spread:
        for name in names:
            if name not in table.names:
                raise unknown("input for the spread", name, table.names)
        inputs = tuple(map(table.names.index, names))
        ranks = tuple(
            None if table.inputs[i].kind == "category" else _ranks(table.values[:, i])
            for i in inputs
        )
        marginals = tuple(
            marginal(table.inputs[i], _ranked(table.values[:, i], own), _FUNCTIONS)
            for i, own in zip(inputs, ranks, strict=True)
        )
        return cls(tuple(names), inputs, ranks, marginals)

    @cached_property
    def owner(self) -> np.ndarray:
        return np.repeat(self.inputs, [len(own) for own in self.marginals])

    @cached_property
    def prior_sd(self) -> np.ndarray:
        return np.concatenate([own.rank**-2.0 for own in self.marginals])

    @property
    def labels(self) -> list[str]:
        pairs = zip(self.names, self.marginals, strict=True)
        return [f"{name}[{index}]" for name, own in pairs for index in range(len(own))]

    def design(self, values: np.ndarray) -> np.ndarray:
        parts = zip(self.inputs, self.ranks, self.marginals, strict=True)
        design = np.hstack([own.functions(_ranked(values[:, i], ranks)) for i, ranks, own in parts])
        return design.clip(-_LARGEST, _LARGEST)


def _ranked(values: np.ndarray, ranks: np.ndarray | None) -> np.ndarray:
    if ranks is None:
        return values
    return np.where(np.isnan(values), np.nan, np.interp(values, *ranks))


def _ranks(values: np.ndarray) -> np.ndarray:
    present = np.sort(values[~np.isnan(values)])
    knots, firsts = np.unique(present, return_index=True)
    chosen = np.unique(np.linspace(0, len(knots) - 1, _MOST_KNOTS).astype(int))
    return np.stack([knots[chosen], rankdata(present)[firsts[chosen]]])
