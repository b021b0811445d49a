"""The sparse Cholesky factor of random effects' posterior precision, H = V'V + G G' = U U'.

Each row of V touches a few effects. In the prior, an effect is a multiple of one earlier effect, its
parent, plus an innovation; so G is upper triangular, as U is. SciPy has no sparse Cholesky
factorisation, and a sampler needs thousands of them on one pattern.
"""

from typing import NamedTuple

import numpy as np

from ...tables.errors import InputError
from .compiling import compiled

_MOST_WORK = 1e8  # products in one factorisation


class Pattern(NamedTuple):
    """Where U can differ from zero, column by column. Each column ends at the diagonal."""

    starts: np.ndarray
    rows: np.ndarray
    touched: np.ndarray  # table's rows x parts: the effects that each row touches, in rising order
    slots: np.ndarray  # table's rows x pairs of those: their places in U
    parent: np.ndarray  # an effect that has none is its own
    parent_slots: np.ndarray


def pattern_of(index: np.ndarray, parent: np.ndarray) -> Pattern:
    count, (first, second) = len(parent), np.triu_indices(index.shape[1])
    keys = index[:, second] * count + index[:, first], np.arange(count) * count + parent
    above: list[set[int]] = [set() for _ in range(count)]
    for key in np.union1d(*keys).tolist():
        above[key // count].add(key % count)
    work = 0
    for column in reversed(range(count)):  # eliminating an effect joins all those that it touches
        above[column].discard(column)
        if own := above[column]:
            above[max(own)] |= own
        if (work := work + len(own) ** 2) > _MOST_WORK:
            raise InputError(
                "The groups cross in too many ways: beside the column with the most groups, the others "
                "can have about 600 in all. Leave one out, or pool its rarer groups."
            )
    rows = np.array([row for j, own in enumerate(above) for row in (*sorted(own), j)])
    lengths = [len(own) + 1 for own in above]
    every = np.repeat(np.arange(count), lengths) * count + rows
    slots, parent_slots = (np.searchsorted(every, own) for own in keys)
    return Pattern(np.r_[0, np.cumsum(lengths)], rows, index, slots, parent, parent_slots)


@compiled
def factorise(
    pattern: Pattern, loading: np.ndarray, coefficient: np.ndarray, sd: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """U and G. `loading` is V where it is touched. The others are of each effect's prior."""
    starts, rows = pattern.starts, pattern.rows
    factor, prior = np.zeros(len(rows)), np.zeros(len(rows))
    for row in range(len(loading)):
        pair = 0
        for a in range(loading.shape[1]):
            for b in range(a, loading.shape[1]):
                factor[pattern.slots[row, pair]] += loading[row, a] * loading[row, b]
                pair += 1
    for column in range(len(sd) - 1, -1, -1):
        first, last = starts[column], starts[column + 1] - 1
        prior[last] = 1 / sd[column]
        factor[last] += prior[last] ** 2
        if pattern.parent[column] != column:
            link = pattern.parent_slots[column]
            prior[link] = -coefficient[column] * prior[last]
            factor[link] += prior[link] * prior[last]
            factor[starts[pattern.parent[column] + 1] - 1] += prior[link] ** 2
        factor[last] = np.sqrt(factor[last])
        for b in range(first, last):
            factor[b] /= factor[last]
            slot = starts[rows[b]]
            for a in range(first, b + 1):
                while rows[slot] != rows[a]:
                    slot += 1
                factor[slot] -= factor[a] * factor[b]
    return factor, prior


# Each `x` below is a vector, or a matrix whose columns are such vectors.


@compiled
def _add(to: np.ndarray, place: int, weight: float, x: np.ndarray, source: int) -> None:
    if x.ndim == 1:
        to[np.uint64(place)] += weight * x[np.uint64(source)]
    else:
        for k in range(x.shape[1]):
            to[place, k] += weight * x[source, k]


@compiled
def _scale(x: np.ndarray, place: int, factor: float) -> None:
    if x.ndim == 1:
        x[np.uint64(place)] *= factor
    else:
        for k in range(x.shape[1]):
            x[place, k] *= factor


@compiled
def scale_rows(x: np.ndarray, factors: np.ndarray) -> None:
    for row, factor in enumerate(factors):
        _scale(x, row, factor)


@compiled
def solve(
    starts: np.ndarray, rows: np.ndarray, factor: np.ndarray, x: np.ndarray, transposed: bool
) -> None:
    """Overwrite `x`, over the effects, with U^-1 x or U^-T x."""
    for step in range(len(x)):
        column = step if transposed else len(x) - 1 - step
        last = starts[column + 1] - 1
        if not transposed:
            _scale(x, column, 1 / factor[last])
        for slot in range(starts[column], last):
            to, source = (column, rows[slot]) if transposed else (rows[slot], column)
            _add(x, to, -factor[slot], x, source)
        if transposed:
            _scale(x, column, 1 / factor[last])


@compiled
def add_totals(totals: np.ndarray, index: np.ndarray, loading: np.ndarray, x: np.ndarray) -> None:
    """Add V' x to `totals`, which are over the effects."""
    for row in range(len(index)):
        for part in range(index.shape[1]):
            _add(totals, index[row, part], loading[row, part], x, row)


@compiled
def add_at_rows(by_row: np.ndarray, index: np.ndarray, loading: np.ndarray, x: np.ndarray) -> None:
    """Add V x to `by_row`."""
    for row in range(len(index)):
        for part in range(index.shape[1]):
            _add(by_row, row, loading[row, part], x, index[row, part])
