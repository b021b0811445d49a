"""A delimited text file as a DataFrame."""

import csv
import os
import unicodedata
import warnings
from io import StringIO
from itertools import islice
from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes

from .errors import InputError

_MISSING = ["?", "-", "--", ".", "\u2013", "\u2014", "na", "n.a.", "N.A.", "missing", "#DIV/0!"]
_SEPARATORS = ";\t|,"  # the comma last, since beside another it is a decimal comma
_SAMPLE_LINES = 50
_COMMA_NUMBER = r"[-+]?\d+(?:,\d+)?(?:[eE][-+]?\d+)?"
_GROUPED_NUMBER = r"[-+]?(?:\d{1,3}|[1-9]\d{0,2}(?:,\d{3})+)"
_ISO_DATE = r"\d{4}-\d\d-\d\d(?:[ T].*)?"


def read_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a CSV file with a header row. Its rows are numbered as the file's lines are."""
    name = os.fspath(path)
    try:
        decoded = from_bytes(
            Path(path).read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"]
        ).best()
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error
    if decoded is None:
        raise InputError(f"{name} is not text. Save the table as CSV, in UTF-8.")
    text = unicodedata.normalize("NFC", str(decoded)).replace("\N{MINUS SIGN}", "-")
    try:
        return _parse(StringIO(text, newline=None).getvalue())
    except (csv.Error, pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise InputError(
            f"Cannot read {name} as a table: {str(error).strip().rstrip('.')}. It needs a header "
            "row, and the same number of cells in each row, split by commas, semicolons or tabs."
        ) from error


def _parse(text: str) -> pd.DataFrame:
    lines = list(islice(StringIO(text), _SAMPLE_LINES))
    # The later lines are rows, where the first may be a title.
    sample = [line for line in lines if line.strip()]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    separator = sniffer.sniff("".join(sample[len(sample) // 2 :]), _SEPARATORS).delimiter
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    header = next((row for row in reader if sum(bool(cell.strip()) for cell in row) > 1), None)
    if header is None:
        raise csv.Error("no row has two cells")
    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
        frame = pd.read_csv(
            StringIO(text),
            sep=separator,
            header=None,
            names=range(len(header)),
            skiprows=reader.line_num,
            index_col=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            na_values=_MISSING,
            low_memory=False,
        )
    frame.index += reader.line_num + 1
    frame = frame.dropna(how="all")
    columns = {
        position: _typed(label.strip(), frame[position])
        for position, label in enumerate(header)
        if label.strip() or frame[position].notna().any()
    }
    labels = [header[position].strip() or f"Unnamed: {position}" for position in columns]
    return pd.DataFrame(columns).set_axis(labels, axis="columns")


def _typed(name: str, cells: pd.Series) -> pd.Series:
    """Text as dates, or as numbers with commas in them, where it is all of that form."""
    if not isinstance(cells.dtype, pd.StringDtype):
        return cells
    cells = cells.str.strip()
    present = cells.dropna()
    if present.str.fullmatch(_ISO_DATE).all():
        dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
        return dates if dates.count() == len(present) else cells
    if present.str.fullmatch(rf"{_GROUPED_NUMBER}(?:\.\d+)?").all() and "." in "".join(present):
        return pd.to_numeric(cells.str.replace(",", ""))
    if not present.str.fullmatch(_COMMA_NUMBER).all():
        return cells
    commas = present[present.str.contains(",")]
    if len(commas) and present.str.fullmatch(_GROUPED_NUMBER).all():
        raise InputError(
            f"Column {name!r} has {commas.iloc[0]!r} in line {commas.index[0]}, where the comma "
            "could mark thousands or decimals. Write the numbers with a decimal point only."
        )
    return pd.to_numeric(cells.str.replace(",", "."))
