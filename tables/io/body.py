"""Which of the rows under a header are data. A row in doubt is kept, and a note says so."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from ..spelling import are_values, is_gap, is_value
from .layout import Layout, is_comment, tidied
from .source import LayoutError, Rows, Source, lines_named
from .totals import is_summary_label

_MOST_FOOTER_ROWS = 30


def data_rows(
    frame: pd.DataFrame, source: Source, layout: Layout, known: Collection[str]
) -> tuple[pd.DataFrame, list[int], list[str]]:
    """The data, the lines that were left out, and notes. `known` are labels to expect in the data."""
    shape, width = layout.shape, len(layout.labels)
    typed = [place for place in shape.typed if place in frame]
    has_value, has_word = np.zeros((2, len(frame)), dtype=bool)
    for place in typed or frame.columns:
        is_present = frame[place].notna().to_numpy()
        values = are_values(frame[place]) if typed else is_present
        has_value |= values
        has_word |= is_present & ~values
    first = frame[0]
    # Only rows that differ from a plain one are looked at as they were written.
    is_odd = ~has_value | has_word | _is_like(first, layout.labels[0])
    is_odd |= frame.loc[:, max(width, shape.width) :].notna().any(axis=1).to_numpy()
    is_sparse = 2 * frame.tail(_MOST_FOOTER_ROWS).count(axis=1).to_numpy() <= shape.filled
    is_odd[-_MOST_FOOTER_ROWS:] |= is_sparse
    if (last := shape.used[-1]) in frame:
        open_lines = frame.index[frame[last].isna().to_numpy()].tolist()
        is_odd[frame.index.get_indexer(pd.Index(source.short(open_lines, last + 1)))] = True
    rows = source.written(frame.index[is_odd].tolist())
    blank = [line for line, row in rows.items() if not "".join(row).strip()]
    for line in blank:
        del rows[line]
    judge = _Judge(frame, has_value, layout, source.head, known)
    others = judge.not_data(rows)
    for line in others:
        del rows[line]
    notes = _uneven(rows, layout, source.separator) if source.separator else []
    return frame.drop(index=blank + others) if blank or others else frame, others, notes


def _is_like(first: pd.Series, label: str) -> np.ndarray:
    """Where the first cell could start a comment or the header again."""
    if pd.api.types.is_numeric_dtype(first):
        return (first == pd.to_numeric(label, errors="coerce")).to_numpy()
    text = first.astype("str")
    is_marked = (text >= "#") & (text < "0")  # as the marks that start a comment are
    return (is_marked | (text == label)).to_numpy(bool)


class _Judge:
    def __init__(
        self,
        frame: pd.DataFrame,
        has_value: np.ndarray,
        layout: Layout,
        head: Rows,
        known: Collection[str],
    ) -> None:
        self.frame, self.has_value, self.shape, self.known = frame, has_value, layout.shape, known
        last = layout.start + 3 if layout.shape.typed else layout.start
        self.heading = [
            tidied(row)
            for line, row in head.items()
            if line in layout.header
            or (line < last and not self.shape.counts(row)[0] and _wide(row))
        ]
        self.header = [tidied(head[line]) for line in layout.header]
        self._counts: dict[int, pd.Series] = {}

    def not_data(self, rows: Rows) -> list[int]:
        others = {line for line, row in rows.items() if self._is_aside(row)}
        # Before the first row of data and after the last, a row has to show that it belongs.
        for edge in (self.frame.index, self.frame.index[::-1]):
            for line in edge:
                if line in others:
                    continue
                if line in rows and not self._belongs(rows[line]):
                    others.add(line)
                elif line in rows or self.frame.loc[line].notna().any():  # a blank line has neither
                    break
        repeated = [tidied(rows[line]) for line in others]
        heading = [row for row in self.heading if row in repeated or row in self.header]
        return sorted(others | {line for line, row in rows.items() if self._repeats(row, heading)})

    def _repeats(self, row: list[str], heading: list[list[str]]) -> bool:
        return any(row[-1].strip() == own[-1] for own in heading) and tidied(row) in heading

    def _is_aside(self, row: list[str]) -> bool:
        """A comment, or a line of text among the rows."""
        shape = self.shape
        if is_comment(row):
            return not (shape.is_data(row) and len(row) >= shape.width) and bool(shape.typed)
        if (counts := shape.counts(row))[0] or not shape.typed:
            return is_summary_label(row[0]) and 0 in shape.typed
        is_even = len(row) == shape.width
        return (not is_even and not self._has_known_label(row)) or (
            counts[1] > 0 and not _wide(row) and shape.filled > 2
        )

    def _belongs(self, row: list[str]) -> bool:
        shape, filled = self.shape, [cell for cell in row if cell.strip()]
        values, words = shape.counts(row)
        if tidied(row) in self.header:
            return False
        if not words and values > max(1, len(shape.typed) / 2) and len(row) == shape.width:
            return True
        if not shape.typed or self._has_known_label(row):
            return 2 * len(row) > shape.width or bool(shape.typed)
        if values:  # "Generated, 2024" has one too, but little else
            is_labelled = not is_value(filled[0]) and not is_gap(filled[0]) and row[0] == filled[0]
            is_sparse = 2 * len(filled) <= shape.filled or len(row) <= shape.used[-1]
            is_pair = len(row) <= shape.used[-1] or filled == row[:2]
            has_levels = is_pair and self._count(0).max() > 2
            is_foreign = 0 in shape.typed or filled[0].endswith(":") or has_levels
            return not (is_labelled and is_sparse and is_foreign)
        return not words and len(row) == shape.width and (len(filled) > 1 or is_gap(filled[0]))

    def _has_known_label(self, row: list[str]) -> bool:
        """Whether one of its words is also in that column of the data."""
        shape = self.shape
        is_counted = shape.counts(row)[0] > 0 and 2 * sum(not is_gap(c) for c in row) > shape.filled
        return any(
            cell in self.known or self._count(place).get(cell, 0) > is_counted
            for place, cell in enumerate(map(str.strip, row[: self.shape.width]))
            if not is_gap(cell) and not is_value(cell)
        )

    def _count(self, place: int) -> pd.Series:
        if place not in self._counts:
            is_full = 2 * self.frame.count(axis=1) > self.shape.filled
            cells = self.frame[place][self.has_value & is_full]
            self._counts[place] = cells.dropna().astype("str").str.strip().value_counts()
        return self._counts[place]


def _wide(row: list[str]) -> bool:
    return sum(bool(cell.strip()) for cell in row) > 1


def _uneven(rows: Rows, layout: Layout, separator: str) -> list[str]:
    """Refuse a row whose cells cannot be placed, and note those that only stop early."""
    width = max(len(layout.labels), layout.shape.width)
    for line, row in rows.items():
        if "".join(row[width:]).strip():
            raise LayoutError(
                f"line {line} has {len(row)} cells, and the other rows have {width}. Every row needs "
                "the same number of cells, and a cell that holds the separator needs quotation marks"
            )
    short = [line for line, row in rows.items() if len(row) <= layout.shape.used[-1]]
    if short and separator == " ":
        raise LayoutError(
            f"line {short[0]} has too few cells, and between spaces nothing shows which are missing. "
            "Write NA for a missing value"
        )
    return (
        [f"The last cells of {lines_named(short)} are absent, and count as missing."]
        if short
        else []
    )
