"""The target column: numbers, two labels or ordered ones, and which of its values are only bounds."""

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype

from .columns import Input, tidy
from .errors import InputError, listing, unknown

# The limits below and above which the target was not measured, or a column of flags.
type Censor = tuple[float | None, float | None] | str | None

_SIDES = {"left": -1, "none": 0, "right": 1, -1: -1, 0: 0, 1: 1, "false": 0, "true": 1}
_AFTER_EVENTS = {0: 1, 1: 0, "false": 1, "true": 0}


def target_column(name: str, cells: pd.Series) -> Input:
    """A number, two levels of which the second is the event, or ordered levels."""
    column, is_ordered = Input.of(name, cells), bool(getattr(cells.dtype, "ordered", False))
    if column.kind == "time":
        raise InputError(f"The target {name!r} holds dates. Give it as a number, such as of days.")
    if column.kind == "category" and len(column.levels) > 2:
        if all(isinstance(level, Real) for level in column.levels[: -1 if column.pools else None]):
            return Input(name, "number", has_missing=True, is_ordered=is_ordered)
        if is_ordered and not column.pools:
            return Input(name, "category", column.levels, has_missing=True, is_ordered=True)
        raise InputError(
            f"The target {name!r} should hold numbers, two labels or ordered ones, but has "
            f"{len(column.levels)}: {listing(column.levels, 5)}. If they have an order, make it an "
            "ordered categorical, or list them with --levels. To explain one against the rest, make a "
            f"column of True and False, such as data[{name!r}] == {column.levels[0]!r}."
        )
    if column.kind == "number":
        values = np.unique(column.encode(cells))
        if len(levels := values[~np.isnan(values)].tolist()) == 2:
            whole = [int(level) if level.is_integer() else level for level in levels]
            return Input(name, "number", tuple(whole), has_missing=True)
    return Input(name, column.kind, column.levels, has_missing=True)


def limits(name: str, given: Any) -> tuple[float | None, float | None]:
    """A lower and an upper one, with None where there is none."""
    is_pair = isinstance(given, tuple | list) and len(given) == 2
    if not (is_pair and all(x is None or (isinstance(x, Real) and x == x) for x in given)):
        raise InputError(f"{name} must be two limits such as (None, 50), not {given!r}.")
    lower, upper = (None if x is None or np.isinf(x) else float(x) for x in given)
    if lower is not None and upper is not None and not lower < upper:
        raise InputError(f"{name} must give the lower limit first, not {given!r}.")
    return lower, upper


@dataclass(frozen=True)
class Censoring:
    """The rule that says which rows' targets are bounds."""

    lower: float | None = None
    upper: float | None = None
    column: str | None = None
    marks_events: bool = False  # so the column is true where the target is no bound

    @classmethod
    def of(cls, censor: Censor, frame: pd.DataFrame) -> Censoring | None:
        if isinstance(censor, tuple | list):
            return cls(*limits("censor", censor))
        if censor is None:
            return None
        if not isinstance(censor, Hashable):
            raise InputError("censor must be two limits, or the name of a column of flags.")
        if str(censor) not in frame.columns:
            raise unknown("censor column", censor, frame.columns)
        cells = tidy(frame[str(censor)]).dropna()
        if not is_bool_dtype(cells.infer_objects()) and {1} <= set(cells) <= {0, 1}:
            raise InputError(
                f"The censor column {str(censor)!r} holds 0 and 1, which could mean either. If 1 marks an "
                f"event, such as a death, pass event={str(censor)!r}. If it marks a censored row, make "
                "the column True and False."
            )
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
        sides = _AFTER_EVENTS if self.marks_events else _SIDES
        censored = np.array([sides.get(key, np.nan) for key in keys], dtype=float)
        if (unread := np.isnan(censored) & ~unlabelled).any():
            row = int(unread.argmax())
            found = f"column {self.column!r} has {keys[row]!r} in row {cells.index[row]}. Write"
            raise InputError(
                f"The event {found} 1 or True where the event was seen, and 0 or False where it was not."
                if self.marks_events
                else f"The censor {found} True or 'right' for a value that is a lower bound, 'left' for "
                "an upper bound, and False or 'none' for a measured one."
            )
        return np.nan_to_num(censored).astype(int)
