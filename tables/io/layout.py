"""Where the table starts in a file.

The body is the rows that agree in the count and the types of their cells. The header is the row above
them that names them best.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

from ..spelling import is_gap, is_value
from .source import LayoutError, Rows

_COMMENT = re.compile(r"\s*(?:#(?!N/A|DIV/0|VALUE|REF|NUM|NAME)|//|%\s)")
_PROSE = re.compile(r"(?i:and|at|by|for|from|of|on|the|with)|.*\w[,:?!]")
_MOST_ABOVE = 30  # rows that look like data, such as "Year, 2024", and yet lie above the header


def is_comment(row: list[str]) -> bool:
    return bool(row and _COMMENT.match(row[0]))


def tidied(row: list[str]) -> list[str]:
    return [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in row]


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


@dataclass(frozen=True)
class Shape:
    """What most of a file's first rows have in common."""

    width: int  # their count of cells
    rows: list[list[str]]  # those that agree
    typed: list[int]  # the columns of numbers, dates or times
    used: list[int]  # the columns that are not blank throughout
    filled: int  # the usual count of cells that are not blank

    @classmethod
    def of(cls, head: Rows, least: int = 2) -> Shape:
        """A row needs `least` cells to count."""
        rows = [row for row in head.values() if _filled(row) >= least]
        rows = [row for row in rows if not is_comment(row)] if _has_comments(rows) else rows
        values = [sum(map(is_value, row)) for row in rows]
        if 4 * sum(map(bool, values)) >= len(rows):
            rows = [row for row, count in zip(rows, values, strict=True) if count]
        cells: Counter[int] = Counter()
        for row in rows:
            cells[len(row)] += _filled(row)
        if not cells:
            return cls(0, [], [], [], 0)
        width = cells.most_common(1)[0][0]
        rows = [row for row in rows if len(row) == width]
        # The median over cells, not rows: many short notes do not outweigh a few rows of the table.
        counts = sorted(count for count in map(_filled, rows) for _ in range(min(count, 20)))
        filled = counts[len(counts) // 2]
        full = [row for row in rows if 2 * _filled(row) > filled]
        columns = [[cell for cell in own if not is_gap(cell)] for own in zip(*full, strict=True)]
        typed = [i for i, own in enumerate(columns) if 2 * sum(map(is_value, own)) > len(own)]
        used = [i for i in range(width) if any(row[i].strip() for row in full)]
        return cls(width, rows, typed, used, filled)

    def counts(self, row: list[str]) -> tuple[int, int]:
        """Of the values and of the words in the typed columns."""
        cells = [row[i] for i in self.typed if i < len(row) and not is_gap(row[i])]
        return (values := sum(map(is_value, cells))), len(cells) - values

    def is_data(self, row: list[str]) -> bool:
        values, words = self.counts(row)
        return values > 0 == words and 2 * _filled(row) > self.filled and 2 * len(row) > self.width

    def completeness(self, row: list[str]) -> float:
        """The part of the columns to which `row` gives a name of their own. The first may have none."""
        if len(row) == self.width - 1 > 1:
            row = ["", *row]
        if len(row) <= self.used[-1] or any(cell.strip() for cell in row[self.width + 1 :]):
            return 0.0
        names = {row[i].strip() for i in self.used} - {""}
        is_index = len(self.used) > 2 and not row[self.used[0]].strip()
        return (len(names) + is_index) / len(self.used)

    def is_named_by(self, row: list[str]) -> bool:
        return bool(self.typed) and self.completeness(row) > 0.5 and self.counts(row)[1] > 0


def _has_comments(rows: list[list[str]]) -> bool:
    """Unless the rows themselves start so, as ranks and colours do."""
    return any(not is_comment(row) and any(map(is_value, row)) for row in rows)


@dataclass(frozen=True)
class Layout:
    shape: Shape
    labels: list[str]
    header: list[int]  # its lines. There are none if the labels are made up.
    start: int  # the first line that may be data
    has_row_names: bool = False  # a first column with no label above it, as R writes


def find_layout(head: Rows, header: bool | None, known: Collection[str], is_first: bool) -> Layout:
    """`known` are the names to expect. `is_first` says that any header is the first row."""
    if not (shape := Shape.of(head, least=2)).rows and known:
        shape = Shape.of(head, least=1)
    if not shape.rows:
        raise LayoutError(
            "no row has two cells. It needs a header row, and cells that are split by commas, "
            "semicolons, tabs or spaces"
        )
    above, first = _heading(head, shape)
    named = [line for line in head if _known(head[line], known)][:1]
    lines = [line for line in sorted({*above, *named}) if _may_name(head[line], shape, known)]
    if is_first and header is not False:
        lines = [line for line in list(head)[:1] if line in lines or header or line != first]
    if not lines and header is not False and (header or _is_in_steps(head[first], shape)):
        lines = [first]
    if header is False or not lines:
        start = min([first, *(line for line in lines if not is_comment(head[line]))])
        labels = [f"column{i + 1 - shape.used[0]}" * (i in shape.used) for i in range(shape.width)]
        return Layout(shape, labels, [], start)

    def merit(line: int) -> tuple[float, ...]:
        row = head[line]
        is_prose = any(_PROSE.fullmatch(cell) for cell in row)
        is_apart = any(own not in head for own in range(line, first))
        fit = shape.completeness(row), len(row) == shape.width
        return _known(row, known), not is_comment(row), *fit, not is_prose, not is_apart

    line = max(lines, key=merit)
    labels = _uncommented(tidied(head[line]), shape)
    labels, own = _completed(labels, line, {i: tidied(head[i]) for i in above}, shape)
    has_row_names = len(labels) == shape.width - 1 == shape.used[-1]
    return Layout(shape, [""] * has_row_names + labels, own, max(own) + 1, has_row_names)


def _known(row: list[str], known: Collection[str]) -> int:
    return sum(cell in known for cell in tidied(row) if not is_value(cell)) if known else 0


def _may_name(row: list[str], shape: Shape, known: Collection[str]) -> bool:
    row = _uncommented(row, shape)
    is_short = len(row) == shape.width - 1 == 1 and len(shape.typed) == 2
    is_known = _known(row, known) and 2 * _filled(row) > shape.filled
    is_wide = 2 * _filled(row) > len(shape.used) > 0 < shape.completeness(row)
    return bool(is_known or (is_wide and not is_short))


def _uncommented(row: list[str], shape: Shape) -> list[str]:
    """NumPy and others write a header as a comment."""
    if row[0].strip() == "#" and len(row) == shape.width + 1:
        return row[1:]
    return [row[0].removeprefix("# "), *row[1:]]


def _heading(head: Rows, shape: Shape) -> tuple[list[int], int]:
    """The lines above the body, and its first line."""
    lines = list(head)
    if not shape.typed:
        full = (line for line in lines if shape.completeness(head[line]) > 0.5)
        last = next((line for line in full if not is_comment(head[line])), lines[0])
        return [line for line in lines if line <= last], last
    data = [line for line in lines if shape.is_data(head[line])] or lines[-1:]
    if _has_comments([head[line] for line in data]):
        data = [line for line in data if not is_comment(head[line])]
    first, rows = data[0], [head[line] for line in lines]
    # What looked like data was a preamble if a new header follows it, with most of the data under that.
    for before, (earlier, later) in enumerate(pairwise(data[: _MOST_ABOVE + 1]), 1):
        for line in (own for own in range(earlier + 1, later) if own in head):
            row = head[line]
            is_new = not any(
                sum(cell in own[i : i + 1] for own in rows) > 1
                for i, cell in enumerate(row)
                if cell
            )
            if (
                2 * before < len(data)
                and shape.completeness(row) == 1
                and shape.counts(row) == (0, len(shape.typed))
                and not is_comment(row)
                and (len(shape.typed) > 1 or line - 1 not in head or data[0] == lines[0])
                and is_new
            ):
                first = later
    after = max((line for line in data if line < first), default=0)
    return [line for line in lines if after < line < first], first


def _is_in_steps(row: list[str], shape: Shape) -> bool:
    """Even steps, such as years, are names."""
    cells = [row[i].strip() for i in shape.typed if i < len(row)]
    if len(cells) < 2 or not all(cell.isdecimal() for cell in cells):
        return False
    steps = [int(later) - int(earlier) for earlier, later in pairwise(cells)]
    is_even = 5 * steps.count(min(steps)) >= 4 * len(steps)
    return is_even and min(steps) > 0 and (len(steps) > 1 or steps == [1])


def _completed(
    labels: list[str], line: int, above: Rows, shape: Shape
) -> tuple[list[str], list[int]]:
    """A header of two rows is joined where one of them leaves a column without a name of its own."""
    for other in (line - 1, line + 1):
        row = above.get(other, [])
        is_usable = len(row) == len(labels) and _filled(row) > 1 and not is_comment(row)
        if shape.completeness(labels) < 1 and is_usable:
            upper, lower = (row, labels) if other < line else (labels, row)
            joined, group = [], ""
            for top, bottom in zip(upper, lower, strict=True):
                group = top or group
                joined.append(" ".join(dict.fromkeys([group if bottom else top, bottom])).strip())
            if shape.completeness(joined) == 1:
                return joined, sorted([line, other])
    return labels, [line]
