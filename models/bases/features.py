"""Inputs as standardised numbers, for the models that mix them: the network and the kernels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...tables.table import Table
from .marginal import Marginal, marginal


@dataclass(frozen=True, eq=False)
class Features:
    """A number is one feature. A category's contrasts are several, with a total variance of 1."""

    names: tuple[str, ...]
    marginals: tuple[Marginal, ...]

    @classmethod
    def of(cls, table: Table) -> "Features":
        pairs = zip(table.inputs, table.values.T, strict=True)
        return cls(tuple(table.names), tuple(marginal(column, x, 1) for column, x in pairs))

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
