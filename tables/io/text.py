"""A text file as rows of cells. The body is streamed through pandas's parser."""

import csv
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..spelling import is_value
from .layout import Shape, is_comment
from .source import LayoutError, Rows

_SEPARATORS = ";\t|, "  # the comma comes late, since beside another it is a decimal comma
_SAMPLE_LINES, _SAMPLE_CHARACTERS = (40, 300), 100_000


class Text:
    def __init__(self, file: Path, encoding: str, skip: int, known: Collection[str]) -> None:
        """`known` are the column names to expect, if any."""
        self._file, self._encoding = file, encoding
        with self._lines() as lines:
            sample, size = [], 0
            for number, line in islice(lines, skip, None):
                sample.append((number, line))
                size += not is_comment([line]) and len(line)
                least, most = _SAMPLE_LINES
                if size > most * 20 and len(sample) > (
                    least if size > _SAMPLE_CHARACTERS else most
                ):
                    break
        heads = {own: _head(sample, own) for own in _SEPARATORS}
        is_one_column = any(line.strip().strip('"') in known for _, line in sample[:1])
        self.separator = "\t" if is_one_column else _best(heads)
        self.head = heads[self.separator]

    @contextmanager
    def _lines(self) -> Iterator[Iterator[tuple[int, str]]]:
        with self._file.open(encoding=self._encoding) as file:
            yield enumerate(file, 1)

    def _at(self, lines: Collection[int]) -> Iterator[tuple[int, str, Iterator[str]]]:
        """Each of these lines, with its number and the lines after it."""
        with self._file.open(encoding=self._encoding) as file:
            read = 0

            def later() -> Iterator[str]:
                nonlocal read
                for line in file:
                    read += 1
                    yield line

            for number in sorted(lines):
                line, read = next(islice(file, number - read - 1, None), ""), number
                yield number, line, later()

    def written(self, lines: Collection[int]) -> Rows:
        return {
            number: _row(line, later, self.separator) for number, line, later in self._at(lines)
        }

    def short(self, lines: Collection[int], width: int) -> list[int]:
        mark = self.separator
        return [
            number
            for number, line, _ in self._at(lines)
            if mark == " " or '"' in line or line.count(mark) + 1 < width
        ]

    def body(self, start: int, missing: Collection[str], as_text: bool) -> pd.DataFrame:
        width = max((len(row) for line, row in self.head.items() if line >= start), default=1)
        try:
            frame = self._parsed(start, width, missing, as_text)
        except pd.errors.ParserError, pd.errors.ParserWarning:  # a later row is longer
            last, widest = self._extent(start)
            try:
                frame = self._parsed(start, max(width, widest), missing, as_text)
            except pd.errors.ParserError:
                raise _unclosed(last) from None
        spans = np.ones(len(frame), dtype=int)
        texts = frame.select_dtypes(["object", "string"])
        for _, cells in texts.items():
            if pd.Series(cells.unique(), dtype="str").str.contains("\n", regex=False).any():
                spans += cells.astype("str").str.count("\n").fillna(0).to_numpy(int)
        if (spans == 1).all():
            return frame.set_axis(pd.RangeIndex(start, start + len(frame)))
        frame.index = pd.Index(start + spans.cumsum() - spans)
        self._check_quotes(frame.index[spans > 1], spans[spans > 1])
        return frame

    def _parsed(
        self, start: int, width: int, missing: Collection[str], as_text: bool
    ) -> pd.DataFrame:
        options: Any = {
            "sep": r"\s+" if self.separator == " " else self.separator,
            "header": None,
            "names": range(width),
            "index_col": False,
            "skipinitialspace": True,
            "skip_blank_lines": False,
            "na_values": list(missing),
            "keep_default_na": False,
            "dtype": "str" if as_text else None,
        }
        with self._file.open(encoding=self._encoding) as file, warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)
            warnings.simplefilter("error", pd.errors.DtypeWarning)
            for _ in range(start - 1):
                file.readline()
            with suppress(pd.errors.DtypeWarning):  # numbers in some chunks, and text in others
                return pd.read_csv(file, **options)
        return self._parsed(start, width, missing, as_text=True)

    def _extent(self, start: int) -> tuple[int, int]:
        """The line of the last row, and the most cells in any."""
        with self._lines() as lines:
            last, widest = start, 0
            for last, row in _rows(islice(lines, start - 1, None), self.separator):  # noqa: B007
                widest = max(widest, len(row))
        return last, widest

    def _check_quotes(self, starts: pd.Index, spans: np.ndarray) -> None:
        """A quoted cell may have several lines, but not ones that are rows of the table."""
        shape = Shape.of(self.head)
        owner = {first + i: first for first, n in zip(starts, spans, strict=True) for i in range(n)}
        alike = dict.fromkeys(starts, 0)
        for number, line, _ in self._at(owner):
            row = _row(line.replace('"', ""), iter(()), self.separator)
            alike[owner[number]] += len(row) == shape.width and all(
                is_value(row[place]) or len(row[place].strip()) < 3 for place in shape.typed
            )
        for first, span in zip(starts, spans, strict=True):
            if 2 * alike[first] > span:
                raise _unclosed(first)


def _unclosed(line: int) -> LayoutError:
    return LayoutError(
        f"line {line} opens a quotation mark that runs on into other rows. Close or remove it"
    )


def _row(line: str, later: Iterator[str], separator: str) -> list[str]:
    """The cells of the row that starts with `line`. A quoted cell takes `later` lines."""
    lines: Iterator[str] = chain([line], later)
    if separator == " ":
        lines = (" ".join(own.split()) for own in lines)
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # a cell too long for this parser, which the body's will judge
        return [line]


def _rows(lines: Iterator[tuple[int, str]], separator: str) -> Iterator[tuple[int, list[str]]]:
    return ((number, _row(line, (own for _, own in lines), separator)) for number, line in lines)


def _head(sample: list[tuple[int, str]], separator: str) -> Rows:
    return {number: row for number, row in _rows(iter(sample), separator) if "".join(row).strip()}


def _best(heads: dict[str, Rows]) -> str:
    """The separator under which the rows agree, a header names them, and the most text is values."""
    shapes = {separator: Shape.of(head) for separator, head in heads.items()}
    most = max(len(shape.rows) for shape in shapes.values())

    def merit(separator: str) -> tuple[int, ...]:
        shape = shapes[separator]
        is_named = any(map(shape.is_named_by, heads[separator].values()))
        if not shape.typed:  # a table of labels alone
            first = next(iter(heads[separator].values()), [])
            is_named = len(first) == shape.width and not any(map(str.isdigit, "".join(first)))
        characters = sum(len(row[i]) for row in shape.rows for i in shape.typed if is_value(row[i]))
        is_explicit = separator != " " and bool(shape.typed)  # labels often have spaces in them
        return 3 * len(shape.rows) >= most, is_named, is_explicit, characters, len(shape.rows)

    return max(heads, key=merit)
