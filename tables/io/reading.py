"""A text file, a workbook or a Parquet file as a DataFrame."""

import csv
import os
import re
import unicodedata
import warnings
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO, TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from ..errors import InputError, listing, unknown
from ..spelling import Decimal, as_dates, readings

_MISSING = [
    *("", "?", "NA", "na", "N/A", "n/a", "n.a.", "N.A.", "<NA>", "NaN", "nan", "NaT", "NULL", "null"),
    *("missing", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"),
]  # fmt: skip
_BODY: Any = {"header": None, "na_values": _MISSING, "keep_default_na": False}
_WORKBOOKS, _PARQUET = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}, {".parquet", ".pq"}
_SEPARATORS = ";\t|,"  # the comma last, since beside another it is a decimal comma
_ALIGNED_NUMBERS = r"\d\.? {2,}-?\d"
_SAMPLE_LINES, _LEAST_ROWS = 50, 10
_SUMMARY = r"(?i)(?:grand )?(?:totals?|sum|mean|average):?"

# The first rows as text, by the lines before each; and a reader of the rows after so many lines.
type Source = tuple[dict[int, list[str]], Callable[[int, int, bool], pd.DataFrame]]


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    header: bool | None = None,
    decimal: Decimal | None = None,
    dayfirst: bool | None = None,
) -> pd.DataFrame:
    """Read CSV, TSV, a whitespace table, a workbook or Parquet. Rows are numbered as in the file.

    The options are for a file that leaves them open: which `sheet` has the table, whether it has a
    `header`, its `decimal` mark, and whether the day comes first in 01/02/2024.
    """
    name, file = os.fspath(path), Path(path).expanduser()
    if decimal not in (None, ".", ","):
        raise unknown("decimal mark", decimal, ".,")
    try:
        if is_parquet(file):
            frame = pd.read_parquet(file)
            return frame.reset_index(drop=not any(frame.index.names))
        source = _workbook(file, sheet) if file.suffix.lower() in _WORKBOOKS else _text(file)
        return _table(source, header, decimal, dayfirst)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error
    except InputError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        need = (
            ""
            if file.suffix.lower() in _WORKBOOKS | _PARQUET
            else (
                " It needs a header row, and the same number of cells in each row, split by commas, "
                "semicolons, tabs or spaces."
            )
        )
        cause = str(error).strip().rstrip(".")
        raise InputError(f"Cannot read {name} as a table: {cause}.{need}") from error


def is_parquet(path: Path) -> bool:
    """One file, or a folder of them."""
    return path.suffix.lower() in _PARQUET or path.is_dir()


def _text(file: Path) -> Source:
    decoded = from_bytes(file.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None:
        raise InputError(f"{file.name} is not text. Save the table as CSV, in UTF-8.")
    content = str(decoded).replace("\r\n", "\n").replace("\r", "\n").encode()
    lines = list(islice(TextIOWrapper(BytesIO(content), "utf-8"), _SAMPLE_LINES))
    separator = _separator([line for line in lines if line.strip()])
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    reader, head, before = csv.reader(lines, delimiter=separator, skipinitialspace=True), {}, 0
    for row in reader:
        head[before], before = row, reader.line_num

    def body(skip: int, width: int, as_text: bool) -> pd.DataFrame:
        rows = content.split(b"\n", skip)[-1] if content.count(b"\n") >= skip else b""

        def read(**options: Any) -> pd.DataFrame:
            with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
                return pd.read_csv(
                    BytesIO(rows),
                    sep=r"\s+" if separator == " " else separator,
                    names=range(width),
                    index_col=False,
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    low_memory=False,
                    **options,
                )

        if (
            separator == " "
        ):  # between spaces, nothing shows which of a short row's cells is missing
            filled = read(dtype=str, na_filter=False).fillna("") != ""
            if (short := filled[0] & ~filled[width - 1]).any():
                raise csv.Error(f"line {skip + 1 + short.argmax()} has too few cells")
        return read(dtype=str if as_text else None, **_BODY)

    return head, body


def _separator(lines: list[str]) -> str:
    rows = "".join(lines[len(lines) // 2 : -1] or lines[-1:])  # past any title, before any footer
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    with suppress(csv.Error):
        separator = sniffer.sniff(rows, _SEPARATORS).delimiter
        if separator != "\t" or not re.search(_ALIGNED_NUMBERS, rows):
            return separator
    return " "


def _workbook(file: Path, sheet: str | None) -> Source:
    with warnings.catch_warnings(
        action="ignore", category=DeprecationWarning
    ):  # Calamine's, to pandas
        sheets = pd.read_excel(file, sheet_name=None, engine="calamine", dtype=object, **_BODY)
    if sheet is None:
        sizes = {name: (cells.count(axis=1) > 1).sum() for name, cells in sheets.items()}
        tables = [
            name for name, size in sizes.items() if size >= min(max(sizes.values()), _LEAST_ROWS)
        ]
        if len(tables) > 1:
            raise InputError(
                f"{file.name} has tables on the sheets {listing(tables)}. Name one, with read_table's "
                "sheet or with --sheet."
            )
        sheet = tables[0]
    if sheet not in sheets:
        raise unknown("sheet", sheet, sheets)
    cells = sheets[sheet]
    head = cells.head(_SAMPLE_LINES).map(lambda cell: "" if pd.isna(cell) else str(cell))
    return (
        dict(enumerate(head.to_numpy().tolist())),
        lambda skip, *_: cells.iloc[skip:].reset_index(drop=True).infer_objects(),
    )


def _table(
    source: Source, header: bool | None, decimal: Decimal | None, dayfirst: bool | None
) -> pd.DataFrame:
    head, body = source
    filled = {line: sum(bool(cell.strip()) for cell in row) for line, row in head.items()}
    if not (counts := [count for count in filled.values() if count > 1]):
        raise csv.Error("no row has two cells")
    # A title, or a row that groups the columns, has fewer cells than the table.
    start = next(line for line, count in filled.items() if count > max(np.median(counts) / 2, 1))
    labels = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in head[start]]
    rows, notes = [row for line, row in head.items() if line > start], []
    if header is None and not (header := _is_header(labels, rows)):
        notes.append(
            "The file's first row is data, so its columns are named column1, column2 and so on."
        )
    if header:
        start = min((line for line in head if line > start), default=start + 1)
    else:
        labels = [f"column{place}" for place in range(1, len(labels) + 1)]

    def read(as_text: bool) -> pd.DataFrame:
        frame = body(start, len(labels), as_text)
        return frame.set_axis(frame.index + start + 1).dropna(how="all")

    frame = read(as_text=decimal == ",")
    if line := _summary_line(frame):
        notes.append(f"Left out the file's last row, line {line}, which sums up the others.")
    frame = _typed(frame.drop(index=line or []), labels, decimal, dayfirst, read)
    kept = [place for place, label in enumerate(labels) if label or frame[place].notna().any()]
    frame = frame[kept].set_axis([labels[place] or f"Unnamed: {place}" for place in kept], axis=1)
    frame.attrs = {"notes": notes} if notes else {}
    return frame


def _is_header(labels: list[str], rows: list[list[str]]) -> bool:
    """Unless it has a number above each column of numbers. Steps such as years are still names."""
    padded = [(row + [""] * len(labels))[: len(labels)] for row in [labels, *rows]]
    cells = pd.DataFrame(padded).replace(_MISSING, None)
    numbers = cells.apply(
        lambda own: pd.to_numeric(own.astype("str").str.replace(",", "."), errors="coerce")
    )
    numeric = (2 * numbers[1:].count() > cells[1:].count()) & cells.iloc[0].notna()
    above = numbers.iloc[0][numeric]
    in_steps = len(above) > 1 and above.diff().nunique() == 1 and above.iloc[1] > above.iloc[0]
    return bool(above.empty or above.isna().any() or (in_steps and (above % 1 == 0).all()))


def _summary_line(frame: pd.DataFrame) -> int | None:
    for place in frame.columns[:2] if len(frame) > 1 else []:
        last = frame[place].iloc[-1]
        if (
            isinstance(last, str)
            and re.fullmatch(_SUMMARY, last.strip())
            and (frame[place] == last).sum() == 1
        ):
            return int(frame.index[-1])
    return None


def _typed(
    frame: pd.DataFrame,
    labels: list[str],
    decimal: Decimal | None,
    dayfirst: bool | None,
    read: Callable[[bool], pd.DataFrame],
) -> pd.DataFrame:
    """Text as numbers or dates, where a column is all of that form. A file has one decimal mark."""
    frame = frame.infer_objects()
    places = frame.select_dtypes(["object", "string"]).columns.tolist()
    texts = {int(place): _as_text(frame[place]) for place in places}
    options = {
        place: readings(cells)
        for place, cells in texts.items()
        if readings(cells.dropna().head(20))
    }
    if decimal is None:
        shown = {next(iter(own)) for own in options.values() if len(own) == 1}
        if "," in shown:  # then pandas may have taken 1.234 for a fraction
            return _typed(read(True).loc[frame.index], labels, ",", dayfirst, read)
        if shown or (frame.select_dtypes("float") % 1 > 0).any(axis=None):
            decimal = "."
    for place, cells in texts.items():
        if own := options.get(place):
            frame[place] = _one_reading(labels[place], cells, own, decimal)
        elif len(cells.dropna()) and cells.dropna().str.lower().isin(["true", "false"]).all():
            frame[place] = cells.str.lower().map({"true": True, "false": False})
        else:
            with suppress(InputError):  # a fit raises it, if it uses the column
                dates = as_dates(labels[place], cells, dayfirst)
                frame[place] = cells if dates is None else dates
    return frame


def _as_text(cells: pd.Series) -> pd.Series:
    return (
        cells.astype("str").str.normalize("NFC").str.strip().where(cells.notna()).replace("", None)
    )


def _one_reading(
    name: str, cells: pd.Series, options: dict[Decimal, pd.Series], decimal: Decimal | None
) -> pd.Series:
    if len(options) == 1 or options["."].equals(options[","]):
        return next(iter(options.values()))
    commas = cells[cells.str.contains(",", na=False)]
    if decimal is None and len(commas):
        raise InputError(
            f"Column {name!r} has {commas.iloc[0]!r} in line {commas.index[0]}, where the comma could mark "
            "thousands or decimals. Name the decimal mark, with read_table's decimal or with --decimal."
        )
    return options[decimal or "."]
