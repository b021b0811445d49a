"""Rows that are not independent: batches that the user names, and repeats of the same inputs."""

from collections.abc import Sequence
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


@dataclass(frozen=True, eq=False)
class Groups:
    codes: np.ndarray  # each row's group, counted from 0
    column: str | None = None  # None for rows with identical inputs

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    def take(self, rows: np.ndarray) -> "Groups":
        return Groups(pd.factorize(self.codes[rows])[0], self.column)


def batches(name: str, cells: pd.Series) -> Groups:
    """A row with no label is a batch of its own."""
    codes = pd.factorize(tidy(cells))[0]
    unlabelled = codes < 0
    codes[unlabelled] = codes.max() + 1 + np.arange(unlabelled.sum())
    groups = Groups(pd.factorize(codes)[0], name)
    if groups.count in (1, len(codes)):
        kind = "the same in every row" if groups.count == 1 else "different in every row"
        raise InputError(f"The groups column {name!r} is {kind}, so it groups nothing. Omit it.")
    return groups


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


def runs_of_rows(rows: int, groups: Groups | None, most: int) -> np.ndarray:
    """At most `most` rows at random, in short runs that keep a group's rows together."""
    if rows <= most:
        return np.arange(rows)
    rng = np.random.default_rng(0)
    order = rng.permutation(rows)
    if groups is not None:
        order = order[np.argsort(groups.codes[order], kind="stable")]
    length = 10
    starts = length * rng.choice(rows // length, most // length, replace=False)
    return np.sort(order[(starts[:, None] + np.arange(length)).ravel()])


def _mostly_distinct(values: np.ndarray) -> bool:
    """Whether one column alone shows that few rows repeat, which spares comparing them whole."""
    return any(len(pd.unique(own)) > (1 - _MANY_REPEATS) * len(values) for own in values.T)


def _codes(values: np.ndarray) -> np.ndarray:
    """The same number for equal rows, in order of first appearance."""
    frame = pd.DataFrame(values)
    return frame.groupby(list(frame.columns), sort=False, dropna=False).ngroup().to_numpy()


def _value_counts(values: np.ndarray) -> np.ndarray:
    return pd.DataFrame(values).nunique(dropna=False).to_numpy()
