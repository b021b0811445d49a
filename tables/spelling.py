"""Numbers and dates as people write them in a cell."""

import re
from typing import Literal

import pandas as pd

from .errors import InputError

type Decimal = Literal[".", ","]

# These are labels too, so they stand for a gap only among numbers or dates.
_NO_VALUE = ["-", "--", ".", "\u2013", "\u2014", "None", "none", "nil"]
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
_MOSTLY = 0.8


def readings(cells: pd.Series) -> dict[Decimal, pd.Series]:
    """A column of text as numbers, under each decimal mark that every cell allows."""
    text = _written(cells).str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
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
    """A column of text as dates, or None if it is not meant as dates."""
    text = _written(pd.Series(cells.dropna().unique()).astype(str))
    if not len(text) or text.head(50).str.fullmatch(_DATE).mean() < _MOSTLY:
        return None
    if dayfirst is None:
        dayfirst = _day_comes_first(name, text)
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    rest = text[dates.isna() & text.str.fullmatch(_DATE)]
    for year_first, own in rest.groupby(rest.str.match(r"\d{4}")):
        order = dayfirst and not year_first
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
    return dates.set_axis(text.to_numpy()).reindex(cells.astype(str)).set_axis(cells.index)


def _day_comes_first(name: str, text: pd.Series) -> bool:
    parts = text.str.extract(f"^{_IN_EITHER_ORDER}").dropna()
    first, second = parts[0].astype(int), parts[2].astype(int)
    days, months = (first > 12).any() or (parts[1] == ".").any(), (second > 12).any()
    if days != months or (first == second).all():
        return bool(days)
    raise InputError(
        f"Column {name!r} has dates such as {text[first.index[first != second][0]]!r}, where either "
        "the day or the month could come first. Say which, with read_table's dayfirst or with --dates."
    )


def _written(cells: pd.Series) -> pd.Series:
    present = cells.dropna()
    return present[~present.isin(_NO_VALUE)]
