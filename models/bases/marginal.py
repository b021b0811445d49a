"""The basis functions of one input, whatever its kind: the factors of every ANOVA term."""

from collections.abc import Callable
from dataclasses import dataclass
from weakref import finalize

import numpy as np

from ...tables.columns import Input
from ...tables.table import Table
from .long_tails import CompressedSpline
from .spline import Line, SplineFunctions, centred_line, centred_spline


@dataclass(frozen=True, eq=False)
class Marginal:
    """Functions of one input that have mean zero, and are uncorrelated, over the fitted rows."""

    functions: Callable[[np.ndarray], np.ndarray]
    frequency: np.ndarray  # 1 for a line or a contrast, higher for a bend
    rank: np.ndarray  # the frequency's place in order: 1, 2, 3, ...
    variance: np.ndarray
    at_origin: np.ndarray  # the values at the anchor of the anchored kernel

    def __len__(self) -> int:
        return len(self.frequency)


@dataclass(frozen=True, eq=False)
class Levels:
    effects: np.ndarray  # levels x functions. Being missing, if it occurs, is the last level.

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        return self.effects[np.nan_to_num(codes, nan=len(self.effects) - 1).astype(int)]


@dataclass(frozen=True, eq=False)
class Presence:
    missing: float  # the part of the fitted rows

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (np.isnan(values)[:, None] - self.missing) / np.sqrt(
            self.missing * (1 - self.missing)
        )


@dataclass(frozen=True, eq=False)
class WithMissing:
    presence: Callable[[np.ndarray], np.ndarray]
    curves: Callable[[np.ndarray], np.ndarray]
    filler: float  # any value in the range

    def __call__(self, values: np.ndarray) -> np.ndarray:
        curves = self.curves(np.nan_to_num(values, nan=self.filler)) * ~np.isnan(values)[:, None]
        return np.column_stack([self.presence(values), curves])


# By the identity of a table's values, and for as long as those live.
_BUILT: dict[int, dict[tuple[int, Input, int, bool], Marginal]] = {}


def marginal_of(table: Table, index: int, count: int, compressed: bool) -> Marginal:
    """Built once for all the tables that share these values, as a fit and its pilot's trials do."""
    if (rows := id(table.values)) not in _BUILT:
        finalize(table.values, _BUILT.pop, rows, None)
    built, column = _BUILT.setdefault(rows, {}), table.inputs[index]
    if (key := (index, column, count, compressed)) not in built:
        built[key] = marginal(column, table.values[:, index], count, compressed)
    return built[key]


def marginal(column: Input, values: np.ndarray, count: int, compressed: bool = False) -> Marginal:
    if column.kind == "category":
        return _category(values, len(column.levels), column.has_missing)
    present = values[~np.isnan(values)]
    if np.ptp(present) == 0:
        return _presence(values)
    curves: CompressedSpline | SplineFunctions | Line
    if compressed:
        curves = CompressedSpline.of(present, count)
        variance = curves.sd**2
    else:
        curves = centred_spline(present, count) if count > 1 else centred_line(present)
        variance = np.ones(len(curves.frequency))
    origin = curves(present.min(keepdims=True))[0]
    whole = Marginal(curves, curves.frequency, np.arange(1, len(variance) + 1), variance, origin)
    return _with_missing(whole, values) if column.has_missing else whole


def with_fixed_signs(vectors: np.ndarray) -> np.ndarray:
    """Columns, each turned to lean towards one irregular direction."""
    return vectors * np.sign(np.cos(np.arange(len(vectors)) ** 2) @ vectors + 1e-300)


def _category(values: np.ndarray, levels: int, has_missing: bool) -> Marginal:
    """Exchangeable effects, one for each level, less their mean over the rows."""
    positions = np.nan_to_num(values, nan=levels).astype(int)
    mass = np.bincount(positions, minlength=levels + has_missing) / len(values)
    # Levels of one size would leave the directions to the machine's LAPACK. So ties are broken, and
    # signs are fixed.
    nudged = mass * (1 + 1e-4 * np.arange(len(mass)) / len(mass))
    nudged /= nudged.sum()
    directions = np.linalg.eigh(np.diag(nudged) - np.outer(nudged, nudged))[1]
    directions = with_fixed_signs(directions[:, :0:-1])
    variance = mass @ (directions - mass @ directions) ** 2
    effects = (directions - mass @ directions) / np.sqrt(variance.sum())
    ones = np.ones(len(variance), dtype=int)
    return Marginal(
        Levels(effects),
        ones * 1.0,
        ones,
        variance / variance.sum(),
        ones * 0.0,
    )


def _presence(values: np.ndarray) -> Marginal:
    """The one contrast between rows that have a value and rows that lack it."""
    return Marginal(
        Presence(float(np.isnan(values).mean())),
        frequency=np.ones(1),
        rank=np.ones(1, dtype=int),
        variance=np.ones(1),
        at_origin=np.zeros(1),
    )


def _with_missing(whole: Marginal, values: np.ndarray) -> Marginal:
    """A missing value is at the mean of every curve, and has a level of its own."""
    return Marginal(
        WithMissing(_presence(values).functions, whole.functions, float(np.nanmin(values))),
        frequency=np.r_[1, whole.frequency],
        rank=np.r_[1, whole.rank],
        variance=np.r_[1, whole.variance * np.mean(~np.isnan(values))],
        at_origin=np.r_[0, whole.at_origin],
    )
