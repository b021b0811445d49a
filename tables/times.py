"""The order of the rows in time: one that the user names, or one that the table suggests."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from .columns import Input
from .errors import InputError, listing
from .groups import Groups

_A_TIME = re.compile(
    r"(?i)t|.*(?:time|date|day|week|month|quarter|year|hour|minute|period|wave|visit).*"
)
_FEWEST_TIMES = 5
# The part of a column's changes that go one way, if it is sorted; and if it is sorted in runs.
_SORTED, _IN_RUNS = 0.9, 2 / 3
_RETURNING = 0.75  # the part of its climb that it then gives back, where a trend would keep it
_ALIKE = 0.3  # a correlation between neighbours


@dataclass(frozen=True, eq=False)
class Times:
    values: np.ndarray
    column: Input | None = None  # None for the rows' own order
    is_named: bool = False  # by the user. Otherwise it is only worth a try.

    @property
    def name(self) -> str:
        return self.column.name if self.column else "the rows' order"

    def take(self, rows: np.ndarray) -> Times:
        return replace(self, values=self.values[rows])

    def series(self, groupings: Sequence[Groups]) -> Groups | None:
        """The finest named groups in which time passes. Each is a series of its own."""
        usable = [own for own in groupings if own.are_named and not own.hold_constant(self.values)]
        return max(usable, key=lambda own: own.count, default=None)

    def neighbours(
        self, groupings: Sequence[Groups], lag: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Earlier and later rows, `lag` apart in one series. Rows of one time are in a random order."""
        series = self.series(groupings)
        codes = series.codes if series else np.zeros(len(self.values))
        order = np.lexsort([np.random.default_rng(0).random(len(codes)), self.values, codes])
        earlier, later = order[:-lag], order[lag:]
        return earlier[same := codes[earlier] == codes[later]], later[same]


def named_times(name: str, cells: pd.Series) -> Times:
    column, start = Input.of(name, cells), f"The time column {name!r} cannot order the rows:"
    if column.kind == "category":
        if not getattr(cells.dtype, "ordered", False):
            raise InputError(
                f"{start} it holds labels such as {listing(column.levels, 3)}. Give numbers, dates or an "
                "ordered categorical."
            )
        column = Input(name, "category", tuple(cells.cat.categories.tolist()))
    if (gaps := np.isnan(values := column.encode(cells))).any():
        raise InputError(
            f"{start} it is missing in row {cells.index[gaps][0]}. Fill in or drop such rows."
        )
    if np.ptp(values) == 0:
        raise InputError(f"{start} it is the same in every row.")
    return Times(values, column, is_named=True)


def likely_times(
    inputs: Sequence[Input], values: np.ndarray, target: np.ndarray, groupings: Sequence[Groups]
) -> Times | None:
    """A date; or a time that the rows follow; or else their own order, unless a column is sorted.

    On a sorted table, autocorrelated noise would take the place of every effect.
    """
    rows = Times(np.arange(len(values), dtype=float))
    earlier, later = pairs = rows.neighbours(groupings)
    for column, own in sorted(
        zip(inputs, values.T, strict=True), key=lambda pair: pair[0].kind != "time"
    ):
        is_followed = (
            column.kind == "number"
            and _A_TIME.fullmatch(column.name)
            and abs(np.sign(own[later] - own[earlier]).sum())
            == np.sum(own[later] != own[earlier])
            > 0
        )
        is_usable = not column.has_missing and (column.kind == "time" or is_followed)
        if is_usable and len(pd.unique(own)) >= _FEWEST_TIMES:
            return Times(own, column)
    others = [own for c, own in zip(inputs, values.T, strict=True) if not _A_TIME.fullmatch(c.name)]
    if is_sorted_by_target(target) or any(map(_is_sorted, [target, *others])):
        return None
    return rows if likeness(values, pairs) > _ALIKE else None


def is_sorted_by_target(target: np.ndarray) -> bool:
    """Whether it falls, or rises, far less often than it would in a random order."""
    changes, shuffled = np.diff(target), np.diff(np.random.default_rng(0).permutation(target))
    return bool(
        min(np.sum(changes > 0), np.sum(changes < 0)) < (1 - _SORTED) * np.sum(shuffled != 0)
    )


def _is_sorted(values: np.ndarray) -> bool:
    """Throughout, or in runs. One or two steps may be events in a series."""
    values = values[~np.isnan(values)]
    steps = values[1:] > values[:-1], values[1:] < values[:-1]
    rare, common = sorted(map(np.flatnonzero, steps), key=len)
    count = len(rare) + len(common)
    if len(common) >= max(_SORTED * count, 3):
        return True
    if len(common) < max(_IN_RUNS * count, len(rare) + 3 * np.sqrt(count), 3):
        return False
    changes = np.abs(np.diff(rankdata(values)))
    return bool(changes[rare].sum() >= _RETURNING * changes[common].sum())


def likeness(values: np.ndarray, pairs: tuple[np.ndarray, np.ndarray]) -> float:
    """The highest correlation of any column's ranks between these pairs of rows, from a sample of them."""
    earlier, later = (rows[:: 1 + len(rows) // 2000] for rows in pairs)
    ranks = rankdata(np.nan_to_num(values[np.r_[earlier, later]]), axis=0)
    first, second = np.split(ranks - ranks.mean(axis=0), 2)
    return float(
        np.max(2 * (first * second).sum(axis=0) / ((first**2 + second**2).sum(axis=0) + 1e-9))
    )
