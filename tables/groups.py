"""Groups of rows: those that the user names, repeats of the same inputs, and clusters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .columns import Input, tidy
from .errors import InputError

# Fewer repeats than this part of the rows are too few to mislead.
_MANY_REPEATS = 0.05
_FEWEST_POINTS = 10
_FEW_VALUES = 8
_ROWS_AN_INPUT = 5
_MOST_SETTINGS = 30  # of a factor in a designed experiment


@dataclass(frozen=True, eq=False)
class Groups:
    codes: np.ndarray  # each row's group, counted from 0
    columns: tuple[Input, ...] = ()  # that label them. Rows with identical inputs have none.
    labels: np.ndarray | None = None  # rows x columns, encoded

    @classmethod
    def of(cls, columns: tuple[Input, ...], labels: np.ndarray) -> Groups:
        """A row with no label is a group of its own."""
        alone = np.isnan(labels).any(axis=1) * np.arange(1, len(labels) + 1)
        return cls(_codes(np.column_stack([labels, alone])), columns, labels)

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def name(self) -> str:
        return ":".join(column.name for column in self.columns) or "repeated inputs"

    @property
    def are_repeats(self) -> bool:
        return not self.columns

    @property
    def are_named(self) -> bool:
        """By the user. Clusters are labelled by a number."""
        return any(column.kind == "category" for column in self.columns)

    def hold_constant(self, values: np.ndarray) -> bool:
        """Whether every group has just one of these values."""
        one = np.empty(self.count)
        one[self.codes] = values
        return np.array_equal(one[self.codes], values, equal_nan=True)

    def find(self, encode: Callable[[Input], np.ndarray]) -> np.ndarray | int:
        """The groups of other rows, whose columns `encode` gives. -1 stands for a new group."""
        if self.labels is None:
            return -1
        labelled = ~np.isnan(self.labels).any(axis=1)
        labels = pd.MultiIndex.from_arrays(list(self.labels[labelled].T))
        known = pd.Series(self.codes[labelled], labels)
        known = known[~known.index.duplicated()]
        asked = pd.MultiIndex.from_arrays([encode(column) for column in self.columns])
        return np.append(known.to_numpy(), -1)[known.index.get_indexer(asked)]

    def take(self, rows: np.ndarray) -> Groups:
        labels = None if self.labels is None else self.labels[rows]
        return Groups(pd.factorize(self.codes[rows])[0], self.columns, labels)


def named_groups(names: Sequence[str], frame: pd.DataFrame) -> tuple[Groups, ...]:
    """Each column's groups, and the cells of several columns where those hold repeated rows.

    With its cells, a column is right both when it is crossed with another and when it is nested in it
    under labels that recur, such as class 1 of each school.
    """
    columns = tuple(
        Input(name, "category", tuple(tidy(frame[name]).dropna().drop_duplicates().tolist()))
        for name in names
    )
    labels, groupings = [column.encode(frame[column.name]) for column in columns], []
    for column, own in zip(columns, labels, strict=True):
        if (groups := Groups.of((column,), own[:, None])).count in (1, len(frame)):
            kind = "the same in every row" if groups.count == 1 else "different in every row"
            raise InputError(
                f"The groups column {column.name!r} is {kind}, so it groups nothing. Omit it."
            )
        groupings.append(groups)
    for end in range(2, len(columns) + 1):
        cells = Groups.of(columns[:end], np.column_stack(labels[:end]))
        if 2 * cells.count <= len(frame) and all(cells.count != own.count for own in groupings):
            groupings.append(cells)
    return tuple(groupings)


def possible_clusters(inputs: Sequence[Input], values: np.ndarray) -> dict[int, Groups]:
    """By input: the sets of rows that share its values, where those might be subjects or sites.

    That rules out categories, evenly spaced values such as years, and the factors of a crossed design.
    """
    found, sizes = {}, _value_counts(values)
    for index, column in enumerate(inputs):
        if column.kind != "number" or not _FEWEST_POINTS <= sizes[index] <= len(values) / 2:
            continue
        levels, counts = np.unique(values[~np.isnan(values[:, index]), index], return_counts=True)
        gaps = np.diff(levels)
        if np.sum(counts > 1) < _FEWEST_POINTS or np.isclose(gaps, np.median(gaps)).mean() >= 0.5:
            continue
        groups = Groups.of((column,), values[:, [index]])
        few = min(2 * len(values) / groups.count, _MOST_SETTINGS)
        varying = (
            n
            for n, own in zip(sizes, values.T, strict=True)
            if n > few and not groups.hold_constant(own)
        )
        if any(varying) or len(inputs) == 1:
            found[index] = groups
    return found


def repeats(inputs: Sequence[Input], values: np.ndarray) -> Groups | None:
    """Rows with identical inputs, unless they are few, or are the cells of a factorial design.

    A random intercept for each cell of a few categories would be the very thing that the fit looks for.
    """
    if _mostly_distinct(values):
        return None
    codes = _codes(values)
    points = codes.max() + 1
    if not _FEWEST_POINTS <= points <= (1 - _MANY_REPEATS) * len(values):
        return None
    sizes = _value_counts(values)
    factors = [i for i, c in enumerate(inputs) if c.kind == "category" or sizes[i] <= _FEW_VALUES]
    largest = sorted(factors, key=lambda i: sizes[i])[-3:]
    if largest and 2 * (_codes(values[:, largest]).max() + 1) >= points:
        return None
    return Groups(codes)


def without_copies(values: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Positions of the rows to fit. Copied rows would pass for proof that there is no noise.

    Rows are taken for copies only where chance cannot explain them: they are many, some column has
    many values, and equal inputs bring an equal target ten times as surely as a shuffle would.
    """
    everything = np.arange(len(target))
    # A wide table can be fitted exactly, and then a single copy is enough to mislead.
    is_wide = _ROWS_AN_INPUT * values.shape[1] >= len(values)
    if not is_wide and _mostly_distinct(values):
        return everything
    points = _codes(values)
    firsts = np.unique(_codes(np.column_stack([points, target])), return_index=True)[1]
    most = len(target) - 1 if is_wide else (1 - _MANY_REPEATS) * len(target)
    if not _FEWEST_POINTS <= len(firsts) <= most:
        return everything
    if _value_counts(np.column_stack([values, target])).max() < min(len(firsts) / 2, 100):
        return everything
    shuffled = np.random.default_rng(0).permutation(target)
    by_chance = _codes(np.column_stack([points, shuffled])).max() - points.max()
    differing = len(firsts) - 1 - points.max()
    return firsts if 10 * differing < by_chance else everything


def _mostly_distinct(values: np.ndarray) -> bool:
    """Whether one column alone shows that few rows repeat, which spares comparing them whole."""
    return any(len(pd.unique(own)) > (1 - _MANY_REPEATS) * len(values) for own in values.T)


def _codes(values: np.ndarray) -> np.ndarray:
    """The same number for equal rows, in order of first appearance."""
    frame = pd.DataFrame(values)
    return frame.groupby(list(frame.columns), sort=False, dropna=False).ngroup().to_numpy()


def _value_counts(values: np.ndarray) -> np.ndarray:
    return pd.DataFrame(values).nunique(dropna=False).to_numpy()
