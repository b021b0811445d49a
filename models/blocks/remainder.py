"""Sparse ANOVA terms, and after their columns those of a remainder."""

from functools import cached_property
from typing import Any

import numpy as np

from ...tables.table import Table
from ..algebra.chunks import Draws
from ..bases.anova import AnovaBasis
from ..bases.remainder import RoughKernel
from .terms import AnovaBlock

_CHECKED_ROWS = 2000


class RemainderBlock(AnovaBlock):
    def __init__(self, model: Any, table: Table, basis: AnovaBasis) -> None:
        super().__init__(model, table, basis)
        assert basis.remainder
        self.kernel: RoughKernel = basis.remainder
        self.coords["function"] += [f"remainder[[{index}]]" for index in range(self.kernel.size)]

    def design(self, values: np.ndarray) -> np.ndarray:
        return np.vstack([super().design(values).T, self.kernel.design(values).T]).T

    def log_variance(self, draws: Draws) -> np.ndarray:
        own = np.multiply.outer(np.log(draws["remainder_variance"]), np.ones(self.kernel.size))
        return np.concatenate([super().log_variance(draws), own], axis=-1)

    def unresolved_variance(self, draws: Draws, values: np.ndarray) -> np.ndarray:
        """What is unresolved at the fitted rows is already in the noise."""
        excess = (self.kernel.unresolved(values) - self._usually_unresolved).clip(0)
        return draws["remainder_variance"].mean() * excess

    @cached_property
    def _usually_unresolved(self) -> float:
        rows = self.table.sample_rows(_CHECKED_ROWS)
        return float(self.kernel.unresolved(self.table.values[rows]).mean())

    def declare_shares(self, f: Any, noise_variance: Any) -> None:
        """A remainder's split among its inputs has no closed form."""
