"""A data file as a DataFrame."""

import codecs
import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import chardet
import pandas as pd

from ..errors import InputError, check_count, unknown
from ..spelling import MISSING, Decimal
from ..table import Table
from .body import data_rows
from .cells import Spelling, typed
from .layout import Layout, find_layout
from .plain_file import plain_file
from .source import LayoutError, Source, lines_named
from .text import Text
from .totals import without_totals
from .typed_formats import READERS, is_parquet
from .workbook import Sheet

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_UNMISTAKABLE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_ENCODINGS = [*_UNMISTAKABLE, "cp1252", "cp1251", "koi8-r", "cp932", "gb18030", "big5", "cp949"]
_NAME_THE_ENCODING = "name its encoding, with read_table's encoding or with --encoding"
_SPLIT_CELLS = bytes.maketrans(b",;\t\r", b"\n\n\n\n")


class Fitted(Protocol):
    @property
    def table(self) -> Table: ...


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    header: bool | None = None,
    skip: int | None = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    dayfirst: bool | None = None,
    missing: Iterable[str | float] | None = None,
    like: Fitted | None = None,
) -> pd.DataFrame:
    """Read a text table, a workbook, or a Parquet, Feather, Stata, SPSS or SAS file.

    The file may be compressed, and "-" is standard input. Rows are numbered as in the file. Titles,
    comments, units and totals are left out, and `frame.attrs["notes"]` gives their lines.

    The options are for a file that is ambiguous.

    Parameters
    ----------
    sheet
        The sheet of a workbook that has the table.
    header, skip
        Whether a row names the columns, and how many lines come before it.
    encoding
        Of a text file, such as "cp1250".
    decimal, dayfirst
        The decimal mark, and whether the day comes first in 01/02/2024.
    missing
        Cells that stand for a missing value. Words given here replace the usual ones, such as NA, in
        columns of labels.
    like
        A fit. Where this file is ambiguous, it is read as the fit's file was.
    """
    name, file = os.fspath(path), Path(path).expanduser()
    if decimal not in (None, ".", ","):
        raise unknown("decimal mark", decimal, ".,")
    if skip is not None:
        check_count("skip", skip, least=0)
    if like is not None and not isinstance(getattr(like, "table", None), Table):
        raise InputError(f"like must be a fit, not this {type(like).__name__}.")
    usual, names, levels = _remembered(like.table if like else None)
    header = usual.get("header") if header is None else header
    gaps = usual.get("missing") if missing is None else _spelled(missing)
    spelling = Spelling(decimal, dayfirst, Spelling(usual.get("decimal"), usual.get("dayfirst")))
    try:
        with plain_file(file) as plain:
            if read := READERS.get(".parquet" if is_parquet(plain) else plain.suffix.lower()):
                frame = read(plain)
                return _without_codes(frame, gaps) if gaps else frame
            if plain.suffix.lower() in _WORKBOOKS:
                source: Source = Sheet(plain, sheet, skip or 0, usual.get("sheet"))
                notes = []
            else:
                used = _checked(encoding) if encoding else _encoding(plain, usual.get("encoding"))
                source = Text(plain, used, skip or 0, names)
                notes = [] if encoding or used in _UNMISTAKABLE else [_encoding_note(used)]
            layout = find_layout(source.head, header, names, is_first=skip is not None)
            frame, more = _table(source, layout, spelling, gaps, levels, header)
    except OSError as error:
        cause = error.strerror or "it is damaged, or not what its suffix says"
        raise InputError(f"Cannot read {name}: {cause}.") from error
    except LayoutError as error:
        raise InputError(f"Cannot read {name} as a table: {error}.") from None
    except UnicodeError as error:
        raise InputError(
            f"{name} is not text in {encoding or 'one encoding'}. If it is a text file, "
            f"{_NAME_THE_ENCODING}."
        ) from error
    except InputError, MemoryError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise InputError(
            f"Cannot read {name} as a table: it is damaged, or not what its suffix says."
        ) from error
    reading = {
        "decimal": spelling.decimal,
        "dayfirst": spelling.dayfirst,
        "encoding": encoding,
        "header": header,
        "sheet": sheet,
        "missing": gaps,
    }
    frame.attrs = {"reading": {key: own for key, own in reading.items() if own is not None}}
    if notes + more:
        frame.attrs["notes"] = notes + more
    return frame


def _remembered(table: Table | None) -> tuple[dict[str, Any], set[str], set[str]]:
    """How a fit's file was read, its columns' names, and their labels."""
    if table is None:
        return {}, set(), set()
    columns = (*table.inputs, table.outcome, *(c for own in table.groupings for c in own.columns))
    levels = {str(level) for column in columns for level in column.levels}
    return table.reading, {column.name for column in columns}, levels


def _spelled(missing: Iterable[str | float]) -> list[str]:
    cells = [missing] if isinstance(missing, str | int | float) else missing
    return [cell if isinstance(cell, str) else f"{cell:.15g}" for cell in cells]


def _without_codes(frame: pd.DataFrame, gaps: list[str]) -> pd.DataFrame:
    codes = pd.to_numeric(pd.Series(gaps), errors="coerce").dropna().tolist()
    return frame.mask(frame.isin([*gaps, *codes]))


def _checked(encoding: str) -> str:
    try:
        name = codecs.lookup(encoding).name
    except LookupError:
        raise unknown("encoding", encoding, _ENCODINGS) from None
    return "utf-8-sig" if name == "utf-8" else name


def _encoding(file: Path, usual: str | None) -> str:
    """Numbers say nothing of an encoding, and would drown the few cells that do."""
    with file.open("rb") as lines:
        blocks = iter(lambda: lines.read(2**16) + lines.readline(), b"")
        telling = b"".join(islice((block for block in blocks if not block.isascii()), 16))
        lines.seek(0)
        cells = dict.fromkeys(telling.translate(_SPLIT_CELLS).split(b"\n"))
        sample = b" ".join(cell for cell in cells if not cell.isascii()) or lines.read(4096)
    among = [*_UNMISTAKABLE, usual] if usual else _ENCODINGS
    found = chardet.detect(sample, include_encodings=among, compat_names=False)["encoding"]
    if found is None:
        raise UnicodeError
    return found


def _encoding_note(encoding: str) -> str:
    return f"The file was read as {encoding}. If its labels look wrong, {_NAME_THE_ENCODING}."


def _table(
    source: Source,
    layout: Layout,
    spelling: Spelling,
    gaps: list[str] | None,
    levels: set[str],
    header: bool | None,
) -> tuple[pd.DataFrame, list[str]]:
    are_codes = bool(gaps) and pd.to_numeric(pd.Series(gaps), errors="coerce").notna().all()
    words = MISSING if gaps is None or are_codes else ("",)
    missing = [cell for cell in (*words, *(gaps or ())) if cell not in levels]
    frame = source.body(layout.start, missing, as_text=spelling.decimal == ",")
    frame, others, notes = data_rows(frame, source, layout, levels)
    labels = layout.labels + [""] * (frame.shape[1] - len(layout.labels))
    frame = frame.reindex(columns=range(len(labels)))
    if layout.has_row_names:
        _check_row_names(frame[0], source)
    kept = [place for place, label in enumerate(labels) if label or frame[place].notna().any()]
    labels = [label or f"Unnamed: {place}" for place, label in enumerate(labels)]
    frame = typed(
        frame[kept[layout.has_row_names :]],
        labels,
        source,
        spelling,
        lambda: source.body(layout.start, missing, as_text=True),
    )
    frame, summaries = without_totals(_without_codes(frame, gaps) if gaps else frame, levels)
    if (len(frame) and frame.index[-1] - layout.start >= len(frame)) or others or summaries:
        frame = frame.apply(_whole_if_it_was)
    others += [line for line in source.head if line < layout.start and line not in layout.header]
    if others:
        named = f" The header is {lines_named(layout.header)}." if layout.header else ""
        notes.insert(0, f"Left out the file's {lines_named(others)}, as not data.{named}")
    if not layout.header and header is None:
        notes.append(
            "The file's first row is data, so its columns are named column1, column2 and so on."
        )
    return frame.set_axis(
        [labels[int(place)] for place in frame.columns], axis=1
    ), notes + summaries


def _whole_if_it_was(cells: pd.Series) -> pd.Series:
    """A row that was left out may have made a column of whole numbers one of floats."""
    is_whole = cells.dtype == float and ((cells % 1 == 0) & (cells.abs() < 2**53)).all()
    return cells.astype("int64") if is_whole else cells


def _check_row_names(names: pd.Series, source: Source) -> None:
    """Otherwise the header only lacks a name, and nothing shows whose."""
    is_counter = names.astype("str").tolist() == list(map(str, range(1, len(names) + 1)))
    are_numbers = pd.api.types.is_numeric_dtype(names)
    may_be = is_counter or not are_numbers or (source.separator in " \t" and (names % 1 == 0).all())
    if len(names) and not (names.is_unique and may_be):
        raise LayoutError(
            f"line {names.index[0]} has one cell more than the header. Every row needs the same "
            "number of cells"
        )
