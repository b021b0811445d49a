"""A DataFrame, checked and encoded for fitting."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from .columns import Input, numbers, tidy
from .errors import InputError, listing, unknown

MIN_ROWS = 10
MAX_LEVELS = 200
_ROW_NUMBER = re.compile(r"Unnamed: 0|id|row|rownames", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Table:
    """The rows that a model is fitted to."""

    inputs: tuple[Input, ...]
    values: np.ndarray  # rows x inputs, encoded
    target_name: str
    target: np.ndarray  # in the user's units
    index: pd.Index
    notes: tuple[str, ...] = ()
    working_target: np.ndarray | None = None  # a stand-in for the standardised target

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.inputs]

    @property
    def rows(self) -> int:
        return len(self.target)

    @cached_property
    def location(self) -> float:
        return float(self.target.mean())

    @cached_property
    def scale(self) -> float:
        deviation = self.target - self.location
        largest = np.abs(deviation).max()  # squares of extreme units would overflow or vanish
        return float(largest * (deviation / largest).std())

    def standardise(self, target: np.ndarray) -> np.ndarray:
        return (target - self.location) / self.scale

    @cached_property
    def standard_target(self) -> np.ndarray:
        """What every model is written for: mean 0 and variance 1."""
        return self.standardise(self.target) if self.working_target is None else self.working_target

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """Other rows, encoded as these were. Columns are matched by name."""
        frame = _with_text_names(frame)
        _require(frame, self.names)
        return np.column_stack([column.encode(frame[column.name]) for column in self.inputs])

    def target_of(self, frame: pd.DataFrame) -> np.ndarray:
        """The target of other rows, NaN where it is missing."""
        frame = _with_text_names(frame)
        _require(frame, [self.target_name])
        return Input(self.target_name, "number", has_gaps=True).encode(frame[self.target_name])


def prepare(
    frame: pd.DataFrame, target: Hashable, inputs: Iterable[Hashable] | None = None
) -> Table:
    """Check a frame and encode it. Whatever is left out is named in the notes."""
    frame = _with_text_names(frame)
    target = str(target)
    if target not in frame.columns:
        raise unknown("target column", target, frame.columns)
    names = _input_names(frame, target, inputs)

    notes = []
    labelled = tidy(frame[target]).notna().to_numpy()
    if len(frame) and not labelled.any():
        raise InputError(f"The target {target!r} is missing in every row. Choose another column.")
    if not labelled.all():
        notes.append(f"Left out {(~labelled).sum()} of {len(frame)} rows, which have no {target}.")
        frame = frame[labelled]
    if len(frame) < MIN_ROWS:
        raise InputError(f"A fit needs at least {MIN_ROWS} rows with a target; got {len(frame)}.")
    outcome = numbers(target, tidy(frame[target]))
    if _is_constant(outcome):
        raise InputError(f"The target {target!r} is constant, so there is nothing to explain.")

    kept: dict[Input, np.ndarray] = {}
    for name in names:
        column = Input.of(name, frame[name])
        values = column.encode(frame[name])
        if reason := _reason_to_drop(column, values, asked_for=inputs is not None):
            notes.append(f"Left out {name}, which {reason}.")
            continue
        kept[column] = values
        if column.has_gaps:
            gaps = np.isnan(values).sum()
            notes.append(f"{name} is missing in {gaps} rows; being missing counts as part of it.")
    if not kept:
        raise InputError(" ".join([f"No input is left to explain {target!r}.", *notes]))
    encoded = np.column_stack(list(kept.values()))
    rows = _without_copies(encoded, outcome)
    if len(rows) < len(frame):
        notes.append(
            f"Left out {len(frame) - len(rows)} exact copies of other rows, which are no new evidence."
        )
    return Table(tuple(kept), encoded[rows], target, outcome[rows], frame.index[rows], tuple(notes))


def _without_copies(values: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Positions of the rows to fit. Copied rows would pass for proof that there is no noise.

    Rows are taken for copies only where chance cannot explain them: they are many, the target has
    many values, and equal inputs nearly always bring an equal target.
    """
    inputs = pd.DataFrame(values)
    firsts = np.flatnonzero(~inputs.assign(target=target).duplicated())
    many = MIN_ROWS <= len(firsts) < 0.9 * len(target)
    varied = len(np.unique(target)) >= len(firsts) / 2
    if many and varied and (~inputs.duplicated()).sum() >= 0.9 * len(firsts):
        return firsts
    return np.arange(len(target))


def _with_text_names(frame: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"The table must be a pandas DataFrame, not a {type(frame).__name__}.")
    names = pd.Index([str(name) for name in frame.columns])
    if names.has_duplicates:
        repeated = listing(names[names.duplicated()].unique())
        raise InputError(f"The table has duplicate column names: {repeated}. Rename or drop them.")
    return frame.set_axis(names, axis="columns")


def _require(frame: pd.DataFrame, names: list[str]) -> None:
    if absent := [name for name in names if name not in frame.columns]:
        raise InputError(f"These rows are missing a column that the fit uses: {listing(absent)}.")


def _input_names(frame: pd.DataFrame, target: str, inputs: Iterable[Hashable] | None) -> list[str]:
    if inputs is None:
        return [name for name in frame.columns if name != target]
    asked = [inputs] if isinstance(inputs, str) else [str(name) for name in inputs]
    for name in asked:
        if name not in frame.columns:
            raise unknown("input column", name, frame.columns)
    if target in asked:
        raise InputError(
            f"The target {target!r} cannot be an input too. Take it out of the inputs."
        )
    return [name for name in frame.columns if name in asked]


def _is_constant(values: np.ndarray) -> bool:
    """Constant but for rounding, as a sum of fractions is."""
    return bool(np.ptp(values) <= 8 * np.spacing(np.abs(values).max()))


def _reason_to_drop(column: Input, values: np.ndarray, asked_for: bool) -> str | None:
    present = values[~np.isnan(values)]
    if not len(present):
        return "is missing in every row"
    if _is_constant(present) and not column.has_gaps:
        return "is constant"
    if not asked_for and _ROW_NUMBER.fullmatch(column.name) and len(set(present)) == len(values):
        return "only numbers the rows"
    levels = len(column.levels)
    if not asked_for and levels > min(MAX_LEVELS, max(len(present) / 2, MIN_ROWS / 2)):
        return f"has {levels} different labels in {len(present)} rows, like a name or free text"
    if levels > MAX_LEVELS:
        raise InputError(
            f"Input {column.name!r} has {levels} levels, and the limit is {MAX_LEVELS}. "
            "Merge its rare levels, or leave it out."
        )
    return None
