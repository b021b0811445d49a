"""A DataFrame, checked and encoded for fitting."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from .columns import Input, tidy
from .errors import InputError, listing, unknown
from .groups import Groups, batches, repeats, without_copies
from .scale import Link, Scale
from .target import Censor, Censoring, target_column

MIN_ROWS = 10
MAX_LEVELS = 200
_ROW_NUMBER = re.compile(r"Unnamed: 0|id|row|rownames", re.IGNORECASE)

# The name of a column of batches; None to look for repeated inputs; False for independent rows.
type Grouping = Hashable | Literal[False] | None


@dataclass(frozen=True, eq=False)
class Table:
    """The rows that a model is fitted to."""

    inputs: tuple[Input, ...]
    values: np.ndarray  # rows x inputs, encoded
    outcome: Input  # the target's column. It has levels if it has only two values.
    encoded_target: np.ndarray
    index: pd.Index
    notes: tuple[str, ...] = ()
    groups: Groups | None = None
    censoring: Censoring | None = None
    sides: np.ndarray | None = None  # from the censoring, if any row is censored
    link: Link = "identity"
    robust: bool = False  # whether outliers are kept from setting the scale
    # A Gaussian surrogate: a target in place of the standardised one, and its noise's pattern.
    working_target: np.ndarray | None = None
    row_noise: np.ndarray | None = None

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.inputs]

    @property
    def target_name(self) -> str:
        return self.outcome.name

    @property
    def rows(self) -> int:
        return len(self.values)

    @property
    def frame(self) -> pd.DataFrame:
        pairs = zip(self.inputs, self.values.T, strict=True)
        return pd.DataFrame({c.name: c.decode(values) for c, values in pairs}).set_axis(self.index)

    @cached_property
    def target(self) -> np.ndarray:
        """In the user's units. An event is 1, and its absence 0."""
        return self._as_modelled(self.encoded_target, self.index)

    @cached_property
    def scale(self) -> Scale:
        return Scale.of(self.target, self.link, self.robust)

    @cached_property
    def standard_target(self) -> np.ndarray:
        """What every model is written for: mean 0 and variance 1."""
        working = self.working_target
        return self.scale.standard(self.target) if working is None else working

    @property
    def log_jacobian(self) -> np.ndarray:
        return self.scale.log_jacobian(self.target, self.sides)

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """Other rows, encoded as these were. Columns are matched by name."""
        frame = _with_text_names(frame)
        _require(frame, self.names)
        return np.column_stack([column.encode(frame[column.name]) for column in self.inputs])

    def target_of(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray | None]:
        """The target of other rows, NaN where it is missing, and the sides it is censored on."""
        frame = _with_text_names(frame)
        flags = [self.censoring.column] if self.censoring and self.censoring.column else []
        _require(frame, [self.target_name, *flags])
        target = self._as_modelled(self.outcome.encode(frame[self.target_name]), frame.index)
        return target, self.censoring.sides(frame, target) if self.censoring else None

    def _as_modelled(self, encoded: np.ndarray, index: pd.Index) -> np.ndarray:
        if self.link != "logit" or self.outcome.kind == "category":
            return encoded
        return replace(self.outcome, kind="category").encode(pd.Series(encoded, index))

    def take(self, rows: np.ndarray) -> "Table":
        """Some of the rows, without any input that is constant in them."""
        values = self.values[rows]
        kept = [i for i in range(len(self.inputs)) if len(np.unique(values[:, i])) > 1] or [0]
        return replace(
            self,
            inputs=tuple(
                replace(self.inputs[i], has_gaps=bool(np.isnan(values[:, i]).any())) for i in kept
            ),
            values=values[:, kept],
            encoded_target=self.encoded_target[rows],
            index=self.index[rows],
            groups=self.groups and self.groups.take(rows),
            sides=None if self.sides is None else self.sides[rows],
        )


def prepare(
    frame: pd.DataFrame,
    target: Hashable,
    inputs: Iterable[Hashable] | None = None,
    groups: Grouping = None,
    censor: Censor = None,
) -> Table:
    """Check a frame and encode it. Whatever is left out is named in the notes."""
    frame = _with_text_names(frame)
    target, censoring = str(target), Censoring.of(censor, frame)
    if target not in frame.columns:
        raise unknown("target column", target, frame.columns)
    batch = None if groups is None or groups is False else str(groups)
    if not isinstance(groups, Hashable):
        raise InputError("groups must be the name of one column. Put the batches' labels in one.")
    if batch is not None and batch not in frame.columns:
        raise unknown("groups column", groups, frame.columns)
    roles = {
        "target": target,
        "groups column": batch,
        "censor column": censoring.column if censoring else None,
    }
    names = _input_names(frame, roles, inputs)

    frame, notes = _labelled_rows(frame, target)
    outcome = target_column(target, frame[target])
    encoded_target = outcome.encode(frame[target])
    if _is_constant(encoded_target):
        raise InputError(f"The target {target!r} is constant, so there is nothing to explain.")
    kept, remarks = _encoded_inputs(frame, names, asked_for=inputs is not None)
    notes += remarks
    if not kept:
        raise InputError(" ".join([f"No input is left to explain {target!r}.", *notes]))
    values = np.column_stack(list(kept.values()))

    if groups is not False:
        labels = [] if batch is None else [batches(batch, frame[batch]).codes]
        rows = without_copies(np.column_stack([values, *labels]), encoded_target)
        if copies := len(frame) - len(rows):
            notes.append(
                f"Grouped repeated rows: {copies} exact copies of others are no new evidence, so each "
                "row counts once."
            )
            frame, values, encoded_target = frame.iloc[rows], values[rows], encoded_target[rows]
    table = Table(tuple(kept), values, outcome, encoded_target, frame.index, tuple(notes))
    if batch is not None:
        table = replace(table, groups=batches(batch, frame[batch]))
    elif groups is None:
        table = replace(table, groups=repeats(table.inputs, values))
    return _censored(table, frame, censoring) if censoring else table


def _labelled_rows(frame: pd.DataFrame, target: str) -> tuple[pd.DataFrame, list[str]]:
    labelled, notes = tidy(frame[target]).notna().to_numpy(), []
    if len(frame) and not labelled.any():
        raise InputError(f"The target {target!r} is missing in every row. Choose another column.")
    if not labelled.all():
        notes.append(f"Left out {(~labelled).sum()} of {len(frame)} rows, which have no {target}.")
        frame = frame[labelled]
    if len(frame) < MIN_ROWS:
        raise InputError(f"A fit needs at least {MIN_ROWS} rows with a target; got {len(frame)}.")
    return frame, notes


def _encoded_inputs(
    frame: pd.DataFrame, names: list[str], asked_for: bool
) -> tuple[dict[Input, np.ndarray], list[str]]:
    kept, notes = {}, []
    for name in names:
        column = Input.of(name, frame[name])
        values = column.encode(frame[name])
        if reason := _reason_to_drop(column, values, asked_for):
            notes.append(f"Left out {name}, which {reason}.")
            continue
        kept[column] = values
        if column.has_gaps:
            gaps = np.isnan(values).sum()
            notes.append(f"{name} is missing in {gaps} rows; being missing counts as part of it.")
    return kept, notes


def _censored(table: Table, frame: pd.DataFrame, censoring: Censoring) -> Table:
    sides = censoring.sides(frame, table.target)
    if (count := np.count_nonzero(sides)) > table.rows - MIN_ROWS // 2:
        raise InputError(
            f"{count} of the {table.rows} targets are censored, which leaves too few measured ones. "
            "A flag is True where the value is only a bound."
        )
    note = (
        f"{count} of the {table.rows} targets are censored. Results are for the uncensored target."
    )
    return replace(
        table, censoring=censoring, sides=sides if count else None, notes=(*table.notes, note)
    )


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


def _input_names(
    frame: pd.DataFrame, roles: dict[str, str | None], inputs: Iterable[Hashable] | None
) -> list[str]:
    """`roles` are the columns that have another job."""
    taken = [name for name in roles.values() if name is not None]
    if len(set(taken)) < len(taken):
        raise InputError("The target, the groups and the censor flags must be different columns.")
    if inputs is None:
        return [name for name in frame.columns if name not in taken]
    asked = [inputs] if isinstance(inputs, str) else [str(name) for name in inputs]
    for name in asked:
        if name not in frame.columns:
            raise unknown("input column", name, frame.columns)
    for role, other in roles.items():
        if other in asked:
            raise InputError(
                f"The {role} {other!r} cannot be an input too. Take it out of the inputs."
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
