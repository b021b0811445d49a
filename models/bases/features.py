"""Inputs as standardised numbers, for the models that mix them: the network and the kernels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...tables.table import Table
from .marginal import Marginal, marginal_of


@dataclass(frozen=True, eq=False)
class Features:
    """A number is one feature. A category's contrasts are several, with a total variance of 1."""

    names: tuple[str, ...]
    marginals: tuple[Marginal, ...]

    @classmethod
    def of(cls, table: Table) -> Features:
        return cls.of_some(table, range(len(table.inputs)), compressed=False)

    @classmethod
    def of_some(cls, table: Table, inputs: Sequence[int], compressed: bool) -> Features:
        """With `compressed`, a number is a blend of its values and its ranks."""
        return cls(
            tuple(table.inputs[i].name for i in inputs),
            tuple(marginal_of(table, i, 1, compressed) for i in inputs),
        )

    @cached_property
    def owner(self) -> np.ndarray:
        """The input of each feature."""
        return np.repeat(np.arange(len(self.names)), [len(own) for own in self.marginals])

    @property
    def labels(self) -> list[str]:
        return [
            name if len(own) == 1 else f"{name}[{index}]"
            for name, own in zip(self.names, self.marginals, strict=True)
            for index in range(len(own))
        ]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Features x rows."""
        pairs = zip(self.marginals, values.T, strict=True)
        return np.ascontiguousarray(np.vstack([own.functions(column).T for own, column in pairs]))
