"""The target column: numbers or two labels, and which of its values are only bounds."""

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from .columns import Input, tidy
from .errors import InputError, listing, unknown

# The limits below and above which the target was not measured, or a column of flags.
type Censor = tuple[float | None, float | None] | str | None

_SIDES = {"left": -1, "none": 0, "right": 1, -1: -1, 0: 0, 1: 1, "false": 0, "true": 1}


def target_column(name: str, cells: pd.Series) -> Input:
    """A number, or a category of two levels of which the second is the event."""
    column = Input.of(name, cells)
    if column.kind == "time":
        raise InputError(f"The target {name!r} holds dates. Give it as a number, such as of days.")
    if column.kind == "category" and len(column.levels) > 2:
        if all(isinstance(level, Real) for level in column.levels[: -1 if column.pools else None]):
            return Input(name, "number", has_missing=True)
        raise InputError(
            f"The target {name!r} should hold numbers or two labels, but has {len(column.levels)}: "
            f"{listing(column.levels, 5)}. To explain one of them, make a column of True and False."
        )
    if column.kind == "number":
        values = np.unique(column.encode(cells))
        if len(levels := values[~np.isnan(values)].tolist()) == 2:
            whole = [int(level) if level.is_integer() else level for level in levels]
            return Input(name, "number", tuple(whole), has_missing=True)
    return Input(name, column.kind, column.levels, has_missing=True)


@dataclass(frozen=True)
class Censoring:
    """The rule that says which rows' targets are bounds."""

    lower: float | None = None
    upper: float | None = None
    column: str | None = None

    @classmethod
    def of(cls, censor: Censor, frame: pd.DataFrame) -> "Censoring | None":
        if isinstance(censor, tuple | list):
            if len(censor) != 2 or not all(x is None or isinstance(x, Real) for x in censor):
                raise InputError(f"censor must be two limits such as (None, 50), not {censor!r}.")
            lower, upper = (None if x is None or np.isinf(x) else float(x) for x in censor)
            if lower is not None and upper is not None and not lower < upper:
                raise InputError(f"censor must give the lower limit first, not {censor!r}.")
            return cls(lower, upper)
        if censor is None:
            return None
        if not isinstance(censor, Hashable):
            raise InputError("censor must be two limits, or the name of a column of flags.")
        if str(censor) not in frame.columns:
            raise unknown("censor column", censor, frame.columns)
        return cls(column=str(censor))

    def indicators(self, frame: pd.DataFrame, target: np.ndarray) -> np.ndarray:
        """1 where the truth is at least the target, -1 where it is at most that, and else 0."""
        if self.column is not None:
            return self._flags(tidy(frame[self.column]), np.isnan(target))
        censored = np.zeros(len(target), dtype=int)
        for side, limit in ((-1, self.lower), (1, self.upper)):
            if limit is not None:
                if (beyond := side * target > side * limit).any():
                    raise InputError(
                        f"The target is {target[beyond][0]:g} in row {frame.index[beyond][0]}, beyond "
                        f"the censoring limit of {limit:g}. Correct the limit, or flag rows in a column."
                    )
                censored[target == limit] = side
        return censored

    def _flags(self, cells: pd.Series, unlabelled: np.ndarray) -> np.ndarray:
        keys = [cell.lower() if isinstance(cell, str) else cell for cell in cells.tolist()]
        censored = np.array([_SIDES.get(key, np.nan) for key in keys], dtype=float)
        if (unread := np.isnan(censored) & ~unlabelled).any():
            row = int(unread.argmax())
            raise InputError(
                f"The censor column {self.column!r} has {keys[row]!r} in row {cells.index[row]}. Write "
                "True or 'right' for a value that is a lower bound, 'left' for an upper bound, and "
                "False or 'none' for a measured one."
            )
        return np.nan_to_num(censored).astype(int)
