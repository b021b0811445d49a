"""Columns that say how much each row stands for: an exposure, a number of trials, or a sampling weight."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from .columns import Input
from .errors import InputError

type Role = Literal["exposure", "trials", "weights"]

_NEEDS = {
    "exposure": "An exposure must be a positive number",
    "trials": "Trials must be a whole number of at least 1",
    "weights": "A weight must be zero or more",
}


@dataclass(frozen=True, eq=False)
class Amounts:
    role: Role
    column: Input
    values: np.ndarray

    @classmethod
    def of(cls, role: Role, column: Input, cells: pd.Series) -> Amounts:
        values = column.encode(cells)
        allowed = values >= 0 if role == "weights" else values > 0
        if role == "trials":
            allowed &= values == np.round(values)
        if not allowed.all():
            found = values[row := int(allowed.argmin())]
            raise InputError(
                f"{_NEEDS[role]}, but {column.name!r} is "
                f"{'missing' if np.isnan(found) else f'{found:g}'} in row {cells.index[row]}. "
                "Correct that row, or drop it."
            )
        return cls(role, column, values)

    def take(self, rows: np.ndarray) -> Amounts:
        return replace(self, values=self.values[rows])


def kish_weights(weights: np.ndarray) -> np.ndarray:
    """Scaled to add up to the number of equally weighted rows that would be as informative."""
    relative = weights / weights.max()
    return relative * relative.sum() / (relative @ relative)


def resampled(weights: np.ndarray, count: int) -> np.ndarray:
    """Rows in proportion to their weights, by systematic sampling."""
    return np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) * weights.sum() / count)
