"""One column of a table as an input: what kind it is, and how its cells become numbers."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from datetime import timezone
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from .errors import InputError
from .spelling import as_dates, clock_hours

MAX_LEVELS = 200
UNSEEN = -1.0  # the code of a level that the fit never saw
_SECONDS_A_DAY = 86_400
# Text is taken for spoiled numbers, not for labels, when this part of its cells are numbers.
_MOSTLY = 0.8
_FEW_LABELS = 10
_LONG_NUMBER = 2**40  # from about here, floats blur the differences between whole numbers
_DRESSED_NUMBER = "[-+\u2212(<>≤≥]?[$€£]? ?[-+\u2212]?[0-9][0-9.,' ]*(?:[eE][-+]?[0-9]+)? ?[-%€£)]?"


@dataclass(frozen=True)
class Input:
    """An input as the fit saw it. Encoded, a category is its level's position, and a gap is NaN."""

    name: str
    kind: Literal["number", "time", "category"]
    levels: tuple[Hashable, ...] = ()
    has_missing: bool = False
    pools: bool = False  # whether the last level stands for every label but the others
    is_transform: bool = False  # whether the name is a formula's expression, not a column's
    is_ordered: bool = False  # of a target: whether it was an ordered categorical
    zone: str | None = None  # of times that have one
    is_clock: bool = False  # whether the numbers are times of day, in hours
    origin: int = 0  # which encoded numbers are measured from

    @classmethod
    def of(cls, name: str, cells: pd.Series) -> Input:
        cells = tidy(cells)
        present = cells.dropna()
        has_missing = len(present) < len(cells)
        if types.is_datetime64_any_dtype(cells):
            return cls(name, "time", has_missing=has_missing, zone=_zone(present))
        if isinstance(cells.dtype, pd.CategoricalDtype):
            levels = present.cat.remove_unused_categories().cat.categories.tolist()
        elif cells.dtype == object and (dates := as_dates(name, cells)) is not None:
            return cls(name, "time", has_missing=has_missing or dates.hasnans, zone=_zone(dates))
        elif cells.dtype == object and _are_clock_times(present):
            return cls(name, "number", has_missing=has_missing, is_clock=True)
        elif types.is_bool_dtype(present.infer_objects()) or not _holds_numbers(present):
            levels = sorted(present.drop_duplicates().tolist(), key=str)
        else:
            return cls(name, "number", has_missing=has_missing)
        if len(levels) <= MAX_LEVELS:
            return cls(name, "category", tuple(levels), has_missing)
        common = set(present.value_counts().index[: MAX_LEVELS - 1].tolist())
        kept = (*(level for level in levels if level in common), "(other levels)")
        return cls(name, "category", kept, has_missing, pools=True)

    def with_origin(self, cells: pd.Series) -> Input:
        """Long whole numbers, such as nanoseconds since 1970, are measured from their lowest."""
        present = tidy(cells).dropna().infer_objects()
        if self.kind != "number" or not (len(present) and types.is_integer_dtype(present)):
            return self
        lowest = int(present.min())
        is_blurred = abs(lowest) > _LONG_NUMBER * max(int(present.max()) - lowest, 1)
        return replace(self, origin=lowest) if is_blurred else self

    def encode(self, cells: pd.Series) -> np.ndarray:
        cells = tidy(cells)
        gaps, values = cells.isna().to_numpy(), np.full(len(cells), np.nan)
        if self.kind == "category":
            values[~gaps] = self._positions(cells[~gaps])
        elif self.kind == "time":
            values[~gaps] = self._days(cells[~gaps])
        else:
            values[~gaps] = self._numbers(cells[~gaps])
        return values

    def unknown(self, values: np.ndarray) -> np.ndarray:
        """Which encoded values the fit has learned nothing about: a new level, or a first gap."""
        is_new = values == UNSEEN if self.kind == "category" else False
        return is_new | (np.isnan(values) & (not self.has_missing))

    def decode(self, values: np.ndarray) -> pd.Index:
        """Encoded values back in the user's own terms."""
        if self.kind == "category":
            return pd.Index([None if np.isnan(v) else self.levels[int(v)] for v in values])
        if self.kind == "time":
            return pd.to_datetime(values * _SECONDS_A_DAY, unit="s", utc=True).tz_convert(self.zone)
        if self.origin:
            return pd.Index(pd.Series(values.round()).astype("Int64") + self.origin)
        return pd.Index(values)

    def _numbers(self, cells: pd.Series) -> np.ndarray:
        if self.is_clock:
            cells = (hours := clock_hours(cells)).astype(object).where(hours.notna(), cells)
        values = numbers(self.name, cells)
        if self.origin and types.is_integer_dtype(whole := pd.to_numeric(cells)):
            return (whole.astype(object) - self.origin).to_numpy(float)
        return values - self.origin

    def _positions(self, cells: pd.Series) -> np.ndarray:
        position = {level: index for index, level in enumerate(self.levels)}
        by_text = {_as_text(level): index for level, index in position.items()}
        other = len(self.levels) - 1 if self.pools else UNSEEN
        codes, seen = pd.factorize(cells)
        found = [position.get(x, by_text.get(_as_text(x), other)) for x in seen.tolist()]
        return np.array(found, dtype=float)[codes]

    def _days(self, cells: pd.Series) -> np.ndarray:
        dates: pd.Series | None = cells
        if len(cells) and not types.is_datetime64_any_dtype(cells):
            dates = as_dates(self.name, cells)
        if dates is None:
            raise InputError(f"Column {self.name!r} must hold dates, such as 2024-12-31.")
        if self.zone and len(dates) and dates.dt.tz is None:  # then they are in the fit's own zone
            summer = np.ones(len(dates), dtype=bool)
            dates = dates.dt.tz_localize(self.zone, ambiguous=summer, nonexistent="shift_forward")
        elapsed = pd.to_datetime(dates, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
        return elapsed.dt.total_seconds().to_numpy() / _SECONDS_A_DAY


def _zone(dates: pd.Series) -> str | None:
    """Its name, or failing that its offset from UTC."""
    dates = dates.dropna()
    if not len(dates) or (zone := dates.dt.tz) is None:
        return None
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return name or str(timezone(dates.iloc[0].utcoffset()))


def _are_clock_times(present: pd.Series) -> bool:
    """Ratios such as 1:10, 1:20 and 1:40 all start alike, and stay labels."""
    if clock_hours(present.head(5)).hasnans:
        return False
    hours = clock_hours(distinct := present.drop_duplicates())
    return not hours.hasnans and ((hours // 1).nunique() > 1 or len(distinct) > _FEW_LABELS)


def _as_text(level: object) -> str:
    """The same for 1, 1.0, True and "1": a file, or a saved fit, may keep only a label's text."""
    text = " ".join(str(level).split())
    return {"true": "1", "false": "0"}.get(text.lower(), re.sub(r"^(-?\d+)\.0$", r"\1", text))


def tidy(cells: pd.Series) -> pd.Series:
    """Durations as days, and text without its padding. A blank cell is a missing one."""
    if types.is_timedelta64_dtype(cells):
        return cells.dt.total_seconds() / _SECONDS_A_DAY
    if isinstance(cells.dtype, pd.PeriodDtype):
        return cells.dt.to_timestamp()
    if isinstance(cells.dtype, pd.SparseDtype):
        return pd.Series(cells.to_numpy(), cells.index)
    if isinstance(cells.dtype, pd.ArrowDtype) and isinstance(
        cells.dtype.pyarrow_dtype, pa.DictionaryType | pa.TimestampType
    ):
        return pa.array(cells).to_pandas().set_axis(cells.index)
    if cells.dtype != object and not isinstance(cells.dtype, pd.StringDtype | pd.ArrowDtype):
        return cells
    cells = cells.astype(object).where(cells.notna(), None)
    if types.infer_dtype(cells) in ("date", "datetime"):
        zone = getattr(cells.dropna().iloc[0], "tzinfo", None)
        return pd.to_datetime(cells, utc=True).dt.tz_convert(zone)
    return pd.Series([_tidy_cell(cell) for cell in cells], cells.index, dtype=object)


def _tidy_cell(cell: object) -> object:
    if isinstance(cell, str):
        return " ".join(cell.split()) or None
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


def is_written_number(cells: pd.Series) -> pd.Series:
    return cells.astype(str).str.fullmatch(_DRESSED_NUMBER)


def _holds_numbers(present: pd.Series) -> bool:
    """Whether the column is meant as numbers, even if some cells will then be refused."""
    if types.is_numeric_dtype(present) or pd.to_numeric(present, errors="coerce").notna().all():
        return True
    numeric, distinct = is_written_number(present), present.drop_duplicates()
    # Few labels such as 1, 2, "3+" are a category; many numbers and a stray word or "<3" are not.
    if len(distinct) <= _FEW_LABELS:
        return bool(numeric.all() and not distinct.astype(str).str.contains("[<>≤≥]").any())
    return bool(max(numeric.mean(), is_written_number(distinct).mean()) >= _MOSTLY)
