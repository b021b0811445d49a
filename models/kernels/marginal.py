"""The basis functions of one input, whatever its kind: the factors of every ANOVA term."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...tables.columns import Input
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


def marginal(column: Input, values: np.ndarray, count: int, compressed: bool = False) -> Marginal:
    if column.kind == "category":
        return _category(values, len(column.levels), column.has_gaps)
    present = values[~np.isnan(values)]
    if np.ptp(present) == 0:
        return _presence(values)
    curves: CompressedSpline | SplineFunctions | Line
    if compressed:
        curves = CompressedSpline(present, count)
        variance = curves.sd**2
    else:
        curves = centred_spline(present, count) if count > 1 else centred_line(present)
        variance = np.ones(len(curves.frequency))
    origin = curves(present.min(keepdims=True))[0]
    whole = Marginal(curves, curves.frequency, np.arange(1, len(variance) + 1), variance, origin)
    return _with_gaps(whole, values) if column.has_gaps else whole


def with_fixed_signs(vectors: np.ndarray) -> np.ndarray:
    """Columns, each turned to lean towards one irregular direction."""
    return vectors * np.sign(np.cos(np.arange(len(vectors)) ** 2) @ vectors + 1e-300)


def _category(values: np.ndarray, levels: int, has_gaps: bool) -> Marginal:
    """Exchangeable effects, one for each level, less their mean over the rows."""

    def position(codes: np.ndarray) -> np.ndarray:
        return np.nan_to_num(codes, nan=levels).astype(int)

    mass = np.bincount(position(values), minlength=levels + has_gaps) / len(values)
    # Levels of one size would leave the directions to the machine's LAPACK, and a saved fit has to
    # find the same ones again. So ties are broken, and signs are fixed.
    nudged = mass * (1 + 1e-4 * np.arange(len(mass)) / len(mass))
    nudged /= nudged.sum()
    directions = np.linalg.eigh(np.diag(nudged) - np.outer(nudged, nudged))[1]
    directions = with_fixed_signs(directions[:, :0:-1])
    variance = mass @ (directions - mass @ directions) ** 2
    effects = (directions - mass @ directions) / np.sqrt(variance.sum())
    ones = np.ones(len(variance), dtype=int)
    return Marginal(
        lambda codes: effects[position(codes)],
        ones * 1.0,
        ones,
        variance / variance.sum(),
        ones * 0.0,
    )


def _presence(values: np.ndarray) -> Marginal:
    """The one contrast between rows that have a value and rows that lack it."""
    missing = np.isnan(values).mean()
    scale = np.sqrt(missing * (1 - missing))
    return Marginal(
        lambda new: (np.isnan(new)[:, None] - missing) / scale,
        frequency=np.ones(1),
        rank=np.ones(1, dtype=int),
        variance=np.ones(1),
        at_origin=np.zeros(1),
    )


def _with_gaps(whole: Marginal, values: np.ndarray) -> Marginal:
    """A missing value is at the mean of every curve, and has a level of its own."""
    presence, filler = _presence(values), np.nanmin(values)

    def functions(new: np.ndarray) -> np.ndarray:
        curves = whole.functions(np.nan_to_num(new, nan=filler)) * ~np.isnan(new)[:, None]
        return np.column_stack([presence.functions(new), curves])

    return Marginal(
        functions,
        frequency=np.r_[1, whole.frequency],
        rank=np.r_[1, whole.rank],
        variance=np.r_[1, whole.variance * np.mean(~np.isnan(values))],
        at_origin=np.r_[0, whole.at_origin],
    )
