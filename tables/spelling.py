"""Numbers and dates as people write them in a cell."""

import re
from datetime import timezone
from typing import Literal

import numpy as np
import pandas as pd

from .errors import InputError

type Decimal = Literal[".", ","]

MISSING = (
    *("", "?", "NA", "na", "N/A", "n/a", "n.a.", "N.A.", "<NA>", "NaN", "nan", "NaT", "NULL", "null"),
    *("missing", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"),
)  # fmt: skip
# These can be labels too, so they stand for a gap only among numbers or dates.
_MARKS = [mark * count for mark in "-.*\u2013\u2014\u2026" for count in range(1, 13)]
_NO_VALUE = frozenset([*MISSING, *_MARKS, "None", "none", "nil", "NAN"])
_CURRENCY = "[$€£¥₹]"
_UNIT = r"(?:[%$€£¥₹]|°?[^\W\d_][\w/]*)"
_DIGITS = r"[-+]?[\d.,' \u2019]*\d(?:[eE][-+]?\d+)?"
_DRESSED = rf"(?P<before>{_CURRENCY})?\s?(?P<digits>{_DIGITS})\s?(?P<after>{_UNIT})?"
_PLAIN = {
    point: rf"[-+]?(?:\d*|[1-9]\d{{0,2}}(?:[{group}' \u2019]\d{{3}})+)(?:[{point}]\d+)?(?:[eE][-+]?\d+)?"
    for point, group in ((".", ","), (",", "."))
}
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME = r"(?:,?[ T]\d\d?:\d\d.*)?"
_IN_EITHER_ORDER = r"(\d\d?)([-/.])(\d\d?)\2(?:\d{4}|\d\d)"
_DATE = (
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d{{4}}-\d\d|{_IN_EITHER_ORDER}|(?:\d\d?[-. ]+)?{_MONTH}[-., ]+"
    rf"(?:\d\d?,? )?\d{{4}}|\d\d?[- ]{_MONTH}[- ]\d\d){_TIME}"
)
_CLOCK = r"([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([AaPp][Mm])?"
_OFFSET = r":\d\d(?:\.\d+)? ?(Z|UTC|[-+]\d\d(?::?\d\d)?)$"
# Anything that is meant as a number, a date or a time, whether or not it can be read as one.
_VALUE = (
    "[-+\u2212(<>≤≥]{0,2}[$€£¥₹]?[ \xa0]?[-+\u2212]?[.,]?[0-9]+"
    "(?:[.,'\u2019][0-9]+|[ \xa0\u202f][0-9]{3})*[.]?(?:[eE][-+]?[0-9]+)?"
    "[ \xa0]?(?:[-%$€£¥₹)]|°?[A-Za-zµ][A-Za-z/]{0,5})?"
    f"|[-+]?(?i:inf)|{_DATE}|{_CLOCK}"
)
_IS_VALUE = re.compile(_VALUE).fullmatch
_MOSTLY = 0.8


def is_value(cell: str) -> bool:
    return bool(_IS_VALUE(cell.strip()))


def is_gap(cell: str) -> bool:
    return cell.strip() in _NO_VALUE


def are_values(cells: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(cells):
        return cells.notna().to_numpy()
    text = cells.astype("str").str.strip()
    return text.str.fullmatch(_VALUE, na=False).to_numpy(bool) & cells.notna().to_numpy()


def clock_hours(cells: pd.Series) -> pd.Series:
    """Times of day, such as 13:20 and 1:20 pm, in hours since midnight. Any other cell gives NaN."""
    parts = cells.astype("str").str.extract(f"^{_CLOCK}$")
    hours, minutes, seconds = (parts[place].astype(float) for place in range(3))
    hours = hours.where(parts[3].isna(), hours % 12 + 12 * parts[3].isin(["pm", "PM", "Pm"]))
    return hours + minutes / 60 + seconds.fillna(0) / 3600


def readings(cells: pd.Series) -> dict[Decimal, pd.Series]:
    """A column of text as numbers, under each decimal mark that every cell allows."""
    text = _written(cells)
    if (
        text.str.fullmatch(r"[-+]?[0-9]{1,19}").all()
        and (whole := pd.to_numeric(text)).dtype == "int64"
    ):
        is_exact = len(text) == len(cells) or not len(text) or whole.abs().max() < 2**53
        return dict.fromkeys(
            (".", ","), (whole if is_exact else whole.astype("Int64")).reindex(cells.index)
        )
    text = text.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
    text = text.str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True)
    parts = text.str.replace(rf"^([-+])({_CURRENCY})", r"\2\1", regex=True).str.extract(
        f"^{_DRESSED}$"
    )
    if parts["digits"].isna().any() or max(parts["before"].nunique(), parts["after"].nunique()) > 1:
        return {}
    unit = parts["after"].dropna()
    if 0 < len(unit) < len(parts) and not re.fullmatch(_CURRENCY, unit.iloc[0]):
        return {}
    result: dict[Decimal, pd.Series] = {}
    for point in (".", ","):
        if parts["digits"].str.fullmatch(_PLAIN[point]).all():
            digits = parts["digits"].str.replace(rf"[^-+\deE{point}]", "", regex=True)
            values = pd.to_numeric(digits.str.replace(",", ".")).reindex(cells.index)
            result[point] = values / 100 if (unit == "%").any() else values
    return result


def as_dates(name: str, cells: pd.Series, dayfirst: bool | None = None) -> pd.Series | None:
    """A column of text as dates, or None if it is not meant as dates. They keep any offset from UTC."""
    text = _written(pd.Series(cells.dropna().unique()).astype(str))
    if not len(text) or text.head(50).str.fullmatch(_DATE).mean() < _MOSTLY:
        return None
    if dayfirst is None and (dayfirst := day_order(text)) is None:
        _check_order(name, text)
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    rest = text[dates.isna() & text.str.fullmatch(_DATE)]
    for year_first, own in rest.groupby(rest.str.match(r"\d{4}")):
        order = bool(dayfirst) and not year_first
        dates[own.index] = pd.to_datetime(
            own, format="mixed", dayfirst=order, errors="coerce", utc=True
        ).dt.as_unit("us")
    if dates.notna().mean() < _MOSTLY:
        return None
    if dates.isna().any():
        raise InputError(
            f"Column {name!r} should hold dates, but has {text[dates.isna()].iloc[0]!r}. Correct "
            "that cell, or leave it blank."
        )
    offsets = text[:: 1 + len(text) // 1000].str.extract(_OFFSET)[0].dropna()
    offset = (
        pd.Timestamp(f"2000-01-01 00:00{offsets.mode()[0]}").utcoffset() if len(offsets) else None
    )
    dates = dates.dt.tz_convert(None if offset is None else timezone(offset))
    return dates.set_axis(text.to_numpy()).reindex(cells.astype(str)).set_axis(cells.index)


def day_order(cells: pd.Series) -> bool | None:
    """Whether the day comes first, if these dates show it."""
    parts = _leading_numbers(cells)
    days, months = (parts[0] > 12).any() or (parts[1] == ".").any(), (parts[2] > 12).any()
    return bool(days) if days != months else None


def _leading_numbers(cells: pd.Series) -> pd.DataFrame:
    text = cells[cells.str.match(r"\d\d?[-/.]", na=False)].drop_duplicates()
    return text.str.extract(f"^{_IN_EITHER_ORDER}").dropna().astype({0: int, 2: int})


def _check_order(name: str, text: pd.Series) -> None:
    parts = _leading_numbers(text)
    if len(open_rows := parts.index[parts[0] != parts[2]]):
        raise InputError(
            f"Column {name!r} has dates such as {text[open_rows[0]]!r}, where either the day or the "
            "month could come first. Say which, with read_table's dayfirst or with --dates."
        )


def _written(cells: pd.Series) -> pd.Series:
    present = cells.dropna()
    return present[~present.isin(list(_NO_VALUE))]
