"""The rows that a model is fitted to, encoded, and the encoding of other rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .amounts import Amounts, kish_weights, resampled
from .columns import Input
from .errors import InputError, listing
from .formula import transformed
from .frames import Data, as_frame
from .groups import Groups
from .missing_codes import Codes, blanked
from .scale import Link, Scale
from .target import Censoring
from .times import Times

_BLOCKS, _LEAST_BLOCK, _RUN = 20, 5, 10
_LEAST_POPULATION = 4000


class Rows(NamedTuple):
    """Encoded rows to predict."""

    values: np.ndarray
    places: np.ndarray | None = None  # as `Table.places` gives them. Unset, they are in new groups.
    denominator: np.ndarray | None = None

    @property
    def has_places(self) -> bool:
        """Whether any row is in a group that the fit knows, or has a time."""
        places = self.places
        return places is not None and bool(
            (places[:, :-1] >= 0).any() or not np.isnan(places[:, -1]).all()
        )

    def take(self, rows: np.ndarray | slice) -> Rows:
        return Rows(self.values[rows], *(None if own is None else own[rows] for own in self[1:]))


@dataclass(frozen=True, eq=False)
class Table:
    inputs: tuple[Input, ...]
    values: np.ndarray  # rows x inputs, encoded
    outcome: Input  # the target's column. It has levels if it has two values, or holds labels.
    encoded_target: np.ndarray
    index: pd.Index
    notes: tuple[str, ...] = ()
    groupings: tuple[Groups, ...] = ()
    time: Times | None = None
    censoring: Censoring | None = None
    censored: np.ndarray | None = (
        None  # 1 for a lower bound and -1 for an upper one, if there are any
    )
    interactions: tuple[tuple[str, ...], ...] | None = None  # those that a formula names
    slopes: tuple[tuple[str, str], ...] = ()  # a formula's random ones: the groups, and the input
    unsampled_rows: int = 0  # of a table out of memory, of which these rows are a sample
    missing_codes: Codes = field(default_factory=dict)
    reading: dict[str, Any] = field(default_factory=dict)  # how `read_table` read its file
    given_scale: Scale | None = None  # a likelihood's. Unset, the target is standardised.
    denominators: Amounts | None = None  # an exposure, or trials
    weights: Amounts | None = None

    @property
    def link(self) -> Link:
        return self.given_scale.link if self.given_scale else "identity"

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
    def all_rows(self) -> int:
        return self.rows + self.unsampled_rows

    @property
    def is_survival(self) -> bool:
        return bool(self.censoring and self.censoring.marks_events)

    @property
    def is_clipped(self) -> bool:
        """Whether some targets lie at a bound, so that f is of a latent value."""
        return bool(self.scale.sides(self.target).any())

    @property
    def variance_of(self) -> str:
        """What the shares are parts of the variance of."""
        name = self.scale.describe(self.target_name)
        return f"the latent value behind {name}" if self.is_clipped else name

    @property
    def denominator(self) -> np.ndarray | None:
        return self.denominators.values if self.denominators else None

    def has(self, role: str) -> bool:
        """Whether it has an "exposure", or "trials"."""
        return bool(self.denominators and self.denominators.role == role)

    @cached_property
    def row_weight(self) -> Any:
        """The power of each row's likelihood."""
        return kish_weights(self.weights.values) if self.weights else np.ones(self.rows)

    @property
    def effective_rows(self) -> float:
        return float(self.row_weight.sum()) + self.unsampled_rows

    @cached_property
    def population(self) -> np.ndarray:
        """The inputs' values, with rows repeated in proportion to any weights."""
        if self.weights is None:
            return self.values
        return self.values[resampled(self.row_weight, max(self.rows, _LEAST_POPULATION))]

    @property
    def is_dependent(self) -> bool:
        return bool(self.groupings or self.time)

    @cached_property
    def group_codes(self) -> np.ndarray:
        """What is held out together: a row's group, or else its block of time, or the row alone.

        The groups are the first that were named, or the largest that those are nested in.
        """
        if self.groupings and not (self.time and all(own.are_repeats for own in self.groupings)):
            outer = [own for own in self.groupings if self.groupings[0].hold_constant(own.codes)]
            return min(outer, key=lambda own: own.count).codes
        if self.time is None:
            return np.arange(self.rows)
        before = np.searchsorted(np.sort(self.time.values), self.time.values)
        return pd.factorize(before // max(-(-self.rows // _BLOCKS), _LEAST_BLOCK))[0]

    def runs_of_rows(self, most: int) -> np.ndarray:
        """At most `most` rows at random, in short runs that keep neighbours in a group or in time."""
        if self.rows <= most:
            return np.arange(self.rows)
        rng = np.random.default_rng(0)
        order = rng.permutation(self.rows)
        keys = [self.time.values] if self.time else []
        keys += [own.codes for own in sorted(self.groupings, key=lambda own: own.count)[-1:]]
        if keys:
            order = order[np.lexsort([key[order] for key in keys])]
        starts = _RUN * rng.choice(self.rows // _RUN, most // _RUN, replace=False)
        return np.sort(order[(starts[:, None] + np.arange(_RUN)).ravel()])

    @property
    def frame(self) -> pd.DataFrame:
        return self.frame_at(slice(None))

    def frame_at(self, rows: np.ndarray | slice) -> pd.DataFrame:
        pairs = zip(self.inputs, self.values[rows].T, strict=True)
        return pd.DataFrame({c.name: c.decode(own) for c, own in pairs}).set_axis(self.index[rows])

    def sample_rows(self, most: int | None) -> np.ndarray:
        """The same random rows each time, in order."""
        count = min(most or self.rows, self.rows)
        return np.sort(np.random.default_rng(0).choice(self.rows, count, replace=False))

    @cached_property
    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        """Each input's lowest and highest value."""
        return np.fmin.reduce(self.values), np.fmax.reduce(self.values)

    @cached_property
    def target(self) -> np.ndarray:
        """In the user's units. An event is 1, and its absence 0."""
        return self._as_modelled(self.encoded_target, self.index)

    @cached_property
    def scale(self) -> Scale:
        return self.given_scale or Scale.standardising(self.target)

    @cached_property
    def standard_target(self) -> np.ndarray:
        """Without a link, what every model is written for: mean 0 and variance 1."""
        return self.scale.standard(self.target)

    @property
    def log_jacobian(self) -> np.ndarray:
        return self.scale.log_jacobian(self.target, self.censored)

    def encode(self, data: Data) -> np.ndarray:
        """Other rows, encoded as these were. Columns are matched by name."""
        frame = blanked(as_frame(data), self.missing_codes)
        _require(frame, self.inputs)
        return np.column_stack([column.encode(cells_of(column, frame)) for column in self.inputs])

    def rows_of(self, data: Data) -> Rows:
        """Other rows, with all that a prediction needs."""
        return Rows(self.encode(data), self.places(data), self.amounts_of(self.denominators, data))

    def rows_at(self, rows: np.ndarray | slice) -> Rows:
        """Fitted rows, as if each were in a new group."""
        return Rows(self.values, None, self.denominator).take(rows)

    @staticmethod
    def amounts_of(own: Amounts | None, data: Data) -> np.ndarray | None:
        if own is None:
            return None
        _require(frame := as_frame(data), [own.column])
        return Amounts.of(own.role, own.column, cells_of(own.column, frame)).values

    def places(self, data: Data) -> np.ndarray:
        """Of other rows: a column for each grouping, with -1 for a new group, and one for the time.

        A column that the rows lack is missing in each of them.
        """
        frame = blanked(as_frame(data), self.missing_codes)

        def encode(column: Input | None) -> np.ndarray:
            if column is None or not (column.is_transform or column.name in frame.columns):
                return np.full(len(frame), np.nan)
            return column.encode(cells_of(column, frame))

        time = encode(self.time.column if self.time else None)
        if self.time and self.time.column:
            time[self.time.column.unknown(time)] = np.nan
        return np.column_stack(
            np.broadcast_arrays(*(own.find(encode) for own in self.groupings), time)
        )

    def unknown(self, values: np.ndarray) -> np.ndarray:
        """Rows x inputs: where encoded rows have a new level, or an input's first gap."""
        return np.column_stack(
            [c.unknown(own) for c, own in zip(self.inputs, values.T, strict=True)]
        )

    def target_of(self, data: Data) -> tuple[np.ndarray, np.ndarray | None]:
        """The target of other rows, NaN where it is missing, and its censoring indicators."""
        frame, rule = blanked(as_frame(data), self.missing_codes), self.censoring
        _require(
            frame,
            [self.outcome, *([Input(rule.column, "category")] if rule and rule.column else [])],
        )
        cells = cells_of(self.outcome, frame)
        target = self._as_modelled(self.outcome.encode(cells), frame.index)
        has_labels = self.link == "logit" or self.outcome.kind == "category"
        if has_labels and (other := target < 0).any():
            raise InputError(
                f"The target {self.target_name!r} holds {listing(cells[other].unique().tolist())}, which "
                f"the fit never saw. Its values are {listing(self.outcome.levels)}."
            )
        censored = rule.indicators(frame, target) if rule else None
        return np.clip(target, *self.scale.bounds), self.with_bounds(target, censored)

    def with_bounds(self, target: np.ndarray, censored: np.ndarray | None) -> np.ndarray | None:
        """Censoring indicators. A target at a bound says only that its latent value is past it."""
        if not (sides := self.scale.sides(target)).any():
            return censored
        return sides if censored is None else np.where(censored == 0, sides, censored)

    def _as_modelled(self, encoded: np.ndarray, index: pd.Index) -> np.ndarray:
        if self.link != "logit" or self.outcome.kind == "category":
            return encoded
        return replace(self.outcome, kind="category").encode(pd.Series(encoded, index))

    def take(self, rows: np.ndarray) -> Table:
        """Some of the rows, without any input that is constant in them."""
        values = self.values[rows]
        kept = [i for i in range(len(self.inputs)) if len(np.unique(values[:, i])) > 1] or [0]
        return replace(
            self,
            inputs=tuple(
                replace(self.inputs[i], has_missing=bool(np.isnan(values[:, i]).any()))
                for i in kept
            ),
            values=values[:, kept],
            encoded_target=self.encoded_target[rows],
            index=self.index[rows],
            groupings=tuple(own.take(rows) for own in self.groupings),
            time=self.time and self.time.take(rows),
            censored=None if self.censored is None else self.censored[rows],
            denominators=self.denominators and self.denominators.take(rows),
            weights=self.weights and self.weights.take(rows),
        )


def require(
    table: Table,
    allowed: np.ndarray,
    need: str,
    remedy: str = "Correct it, or leave the likelihood unset.",
) -> None:
    if not allowed.all():
        row = int(allowed.argmin())
        raise InputError(
            f"{need}, but {table.target_name!r} is {table.encoded_target[row]:g} in row "
            f"{table.index[row]}. {remedy}"
        )


def cells_of(column: Input, frame: pd.DataFrame) -> pd.Series:
    return transformed(column.name, frame) if column.is_transform else frame[column.name]


def _require(frame: pd.DataFrame, columns: Iterable[Input]) -> None:
    if absent := [c.name for c in columns if not c.is_transform and c.name not in frame.columns]:
        raise InputError(f"These rows are missing a column that the fit uses: {listing(absent)}.")
