"""Inputs as standardised numbers, for the models that mix them: the network and the kernels."""

import numpy as np

from ..tables.table import Table
from .kernels.marginal import marginal


class Features:
    """A number is one feature. A category's contrasts are several, with a total variance of 1."""

    def __init__(self, table: Table) -> None:
        pairs = zip(table.inputs, table.values.T, strict=True)
        self._marginals = [marginal(column, values, 1) for column, values in pairs]
        sizes = [len(own) for own in self._marginals]
        self.owner = np.repeat(np.arange(len(sizes)), sizes)  # the input of each feature
        self.labels = [
            name if size == 1 else f"{name}[{index}]"
            for name, size in zip(table.names, sizes, strict=True)
            for index in range(size)
        ]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Features x rows."""
        pairs = zip(self._marginals, values.T, strict=True)
        return np.ascontiguousarray(np.vstack([own.functions(column).T for own, column in pairs]))
