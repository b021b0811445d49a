"""One column of a table as an input: what kind it is, and how its cells become numbers."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api import types

from .errors import InputError, listing

_SECONDS_A_DAY = 86_400
# Text is taken for spoiled numbers, not for labels, when this part of its cells are numbers.
_MOSTLY = 0.8
_FEW_LABELS = 10
_DRESSED_NUMBER = (
    r"[-+\u2212(]?[$€£]?\s?[-+\u2212]?\d[\d.,'\s\u00a0\u202f]*(?:[eE][-+]?\d+)?\s?[%€£)]?"
)


@dataclass(frozen=True)
class Input:
    """An input as the fit saw it. Encoded, a category is its level's position, and a gap is NaN."""

    name: str
    kind: Literal["number", "time", "category"]
    levels: tuple[Hashable, ...] = ()
    has_gaps: bool = False

    @classmethod
    def of(cls, name: str, cells: pd.Series) -> "Input":
        cells = tidy(cells)
        present = cells.dropna()
        has_gaps = len(present) < len(cells)
        if types.is_datetime64_any_dtype(cells):
            return cls(name, "time", has_gaps=has_gaps)
        if isinstance(cells.dtype, pd.CategoricalDtype):
            levels = present.cat.remove_unused_categories().cat.categories.tolist()
        elif types.is_bool_dtype(present.infer_objects()) or not _holds_numbers(present):
            levels = sorted(present.drop_duplicates().tolist(), key=str)
        else:
            return cls(name, "number", has_gaps=has_gaps)
        return cls(name, "category", tuple(levels), has_gaps)

    def encode(self, cells: pd.Series) -> np.ndarray:
        cells = tidy(cells)
        gaps = cells.isna().to_numpy()
        if gaps.any() and not self.has_gaps:
            raise InputError(
                f"Column {self.name!r} is missing in row {cells.index[gaps][0]}, but was never "
                "missing in the fitted table. Fill that cell in, or leave the row out."
            )
        values = np.full(len(cells), np.nan)
        if self.kind == "category":
            values[~gaps] = self._positions(cells[~gaps])
        elif self.kind == "time":
            values[~gaps] = self._days(cells[~gaps])
        else:
            values[~gaps] = numbers(self.name, cells[~gaps])
        return values

    def decode(self, values: np.ndarray) -> pd.Index:
        """Encoded values back in the user's own terms."""
        if self.kind == "category":
            return pd.Index([None if np.isnan(v) else self.levels[int(v)] for v in values])
        if self.kind == "time":
            return pd.to_datetime(values * _SECONDS_A_DAY, unit="s")
        return pd.Index(values)

    def _positions(self, cells: pd.Series) -> np.ndarray:
        # A dictionary, because it takes 1, 1.0 and True for one key.
        position = {level: index for index, level in enumerate(self.levels)}
        codes, seen = pd.factorize(cells)
        # A saved fit, or a file, has only the text of a label such as a date or an interval.
        by_text = {str(level): index for level, index in position.items()}
        position = {x: by_text[str(x)] for x in seen.tolist() if str(x) in by_text} | position
        if unseen := [level for level in seen.tolist() if level not in position]:
            raise InputError(
                f"Column {self.name!r} holds {listing(unseen)}, which the fit never saw. "
                f"Its levels are {listing(self.levels)}."
            )
        return np.array([position[level] for level in seen.tolist()], dtype=float)[codes]

    def _days(self, cells: pd.Series) -> np.ndarray:
        if len(cells) and not types.is_datetime64_any_dtype(cells):
            raise InputError(f"Column {self.name!r} must hold dates: use pandas.to_datetime.")
        elapsed = pd.to_datetime(cells, utc=True) - pd.Timestamp(0, tz="UTC")
        return elapsed.dt.total_seconds().to_numpy() / _SECONDS_A_DAY


def tidy(cells: pd.Series) -> pd.Series:
    """Durations as days, and text without its padding. A blank cell is a missing one."""
    if types.is_timedelta64_dtype(cells):
        return cells.dt.total_seconds() / _SECONDS_A_DAY
    if cells.dtype != object and not isinstance(cells.dtype, pd.StringDtype):
        return cells
    if types.infer_dtype(cells) in ("date", "datetime"):
        return pd.to_datetime(cells, utc=True)
    return cells.astype(object).map(_tidy_cell)


def _tidy_cell(cell: object) -> object:
    if isinstance(cell, str):
        return cell.strip() or None
    return cell if isinstance(cell, Hashable) else str(cell)


def numbers(name: str, cells: pd.Series) -> np.ndarray:
    """Cells that are all present, as finite floats."""
    if isinstance(cells.dtype, pd.CategoricalDtype) or types.is_datetime64_any_dtype(cells):
        cells = cells.astype(object)
    parsed = pd.to_numeric(cells, errors="coerce")
    if types.is_complex_dtype(parsed):
        raise InputError(f"Column {name!r} holds complex numbers. Give its parts as two columns.")
    values = parsed.to_numpy(dtype=float, na_value=np.nan)
    if not (finite := np.isfinite(values)).all():
        row = int(np.argmin(finite))
        where = f"in row {cells.index[row]}"
        if np.isinf(values[row]):
            raise InputError(f"Column {name!r} is infinite {where}. Correct or blank that cell.")
        raise InputError(
            f"Column {name!r} should hold numbers, but has {cells.iloc[row]!r} {where}. Write "
            "plain numbers with a decimal point, and leave a missing value blank."
        )
    return values


def _holds_numbers(present: pd.Series) -> bool:
    """Whether the column is meant as numbers, even if some cells will then be refused."""
    if types.is_numeric_dtype(present) or pd.to_numeric(present, errors="coerce").notna().all():
        return True
    numeric = present.astype(str).str.fullmatch(_DRESSED_NUMBER)
    # Few labels such as 1, 2, "3+" are a category; many numbers and a stray word are not.
    return bool(numeric.all() or (numeric.mean() >= _MOSTLY and present.nunique() > _FEW_LABELS))
