"""What a text file and a workbook have in common: numbered rows of cells."""

from collections.abc import Collection, Iterable
from typing import Protocol

import pandas as pd

# Rows as they are written, by the number of the line on which each starts.
type Rows = dict[int, list[str]]


class LayoutError(ValueError):
    """Why a file is no table. The message lacks only the file's name."""


class Source(Protocol):
    head: Rows  # the first rows that are not blank
    separator: str  # empty for a workbook

    def written(self, lines: Collection[int]) -> Rows:
        """The rows that start on these lines."""

    def short(self, lines: Collection[int], width: int) -> list[int]:
        """Those of these lines that may have fewer than `width` cells."""

    def body(self, start: int, missing: Collection[str], as_text: bool) -> pd.DataFrame:
        """Every row from line `start` on, indexed by line, with columns numbered from 0."""


def lines_named(lines: Iterable[int], most: int = 8) -> str:
    """Such as "lines 1 to 3, 9 and 12"."""
    runs: list[list[int]] = []
    for line in (ordered := sorted(lines)):
        if runs and runs[-1][1] == line - 1:
            runs[-1][1] = line
        else:
            runs.append([line, line])
    parts = [f"{first}" if first == last else f"{first} to {last}" for first, last in runs[:most]]
    if rest := sum(last - first + 1 for first, last in runs[most:]):
        parts.append(f"{rest:,} more")
    listed = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    return f"line{'s' * (len(ordered) > 1)} {listed}"
