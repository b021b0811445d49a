"""Columns of text as the numbers, dates or truth values that they spell. A file has one decimal mark."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from ..errors import InputError
from ..spelling import Decimal, as_dates, day_order, readings
from .source import Source

_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_EXACT = 2.0**53  # a float holds every whole number up to this


@dataclass
class Spelling:
    """How a file writes its cells. What is unset is taken from the file, and failing that from `usual`."""

    decimal: Decimal | None = None
    dayfirst: bool | None = None
    usual: Spelling | None = None


def typed(
    frame: pd.DataFrame,
    labels: list[str],
    source: Source,
    spelling: Spelling,
    as_text: Callable[[], pd.DataFrame],
) -> pd.DataFrame:
    """`as_text` reads the rows again, with no numbers parsed. `spelling` gains what the file shows."""
    frame = frame.infer_objects()
    texts, options = _readings(frame)
    floats = list(map(int, frame.select_dtypes("float").columns))
    dotted = [
        row[place].strip()
        for line, row in source.head.items()
        if line in frame.index
        for place in floats
        if place < len(row) and "." in row[place]
    ]
    shows_point = any(not (source.separator and _THOUSANDS.fullmatch(cell)) for cell in dotted)
    if spelling.decimal is None and shows_point and "," not in _shown(options):
        spelling.decimal = "."
    # The parser took every point for a decimal mark, and rounded long whole numbers beside a gap.
    if source.separator and any(
        (spelling.decimal != "." and (dotted or (frame[place] % 1 > 0).any()))
        or _EXACT < frame[place].abs().min() < 2.0**63
        for place in floats
    ):
        frame = as_text().loc[frame.index, frame.columns]
        texts, options = _readings(frame)
    if spelling.decimal is None:
        spelling.decimal = min(_shown(options), default=None)  # a comma before a point
    usual, orders = spelling.usual or Spelling(), set()
    for place, cells in texts.items():
        if own := options.get(place):
            decimal = spelling.decimal or usual.decimal
            frame[place] = _one_reading(labels[place], cells, own, decimal, source.separator)
        elif _are_truths(words := cells.dropna().drop_duplicates()):
            frame[place] = cells.str.lower().map({"true": True, "false": False})
        else:
            orders.add(
                shown := day_order(words) if spelling.dayfirst is None else spelling.dayfirst
            )
            with suppress(InputError):  # a fit raises it, if it uses the column
                dates = as_dates(labels[place], cells, usual.dayfirst if shown is None else shown)
                frame[place] = cells if dates is None else dates
    if len(orders := orders - {None}) == 1:
        spelling.dayfirst = orders.pop()
    return frame


type _Options = dict[int, dict[Decimal, pd.Series]]


def _readings(frame: pd.DataFrame) -> tuple[dict[int, pd.Series], _Options]:
    places = frame.select_dtypes(["object", "string"]).columns.tolist()
    texts = {int(place): _tidied(frame[place]) for place in places}
    return texts, {
        place: readings(cells) for place, cells in texts.items() if readings(cells.head(200))
    }


def _shown(options: _Options) -> set[Decimal]:
    return {next(iter(own)) for own in options.values() if len(own) == 1}


def _are_truths(words: pd.Series) -> bool:
    return 0 < len(words) < 7 and bool(words.str.lower().isin(["true", "false"]).all())


def _tidied(cells: pd.Series) -> pd.Series:
    text = cells.astype("str").where(cells.notna())
    if pd.Series(text.unique()).str.contains(r"^\s|\s$|^$|[^\x00-\x7f]").any():
        return text.str.strip().str.normalize("NFC").replace("", None)
    return text


def _one_reading(
    name: str,
    cells: pd.Series,
    options: dict[Decimal, pd.Series],
    decimal: Decimal | None,
    separator: str,
) -> pd.Series:
    if len(options) == 1 or options["."].equals(options[","]):
        return next(iter(options.values()))
    if decimal is not None:
        return options[decimal]
    is_open = options["."].notna() & (options["."] != options[","])
    cell = cells[is_open].iloc[0]
    # A column written to three decimals has a point in every cell, and seldom lies between semicolons.
    has_whole = (~is_open & (options["."].fillna(0) != 0)).any()
    if "," in cell or has_whole or separator == ";":
        raise InputError(
            f"Column {name!r} has {cell!r} in line {cells.index[is_open][0]}, where the "
            f"{'comma' if ',' in cell else 'point'} could mark thousands or decimals. Name the decimal "
            "mark, with read_table's decimal or with --decimal."
        )
    return options["."]
