"""Eigenfunctions of the cubic spline kernel of one numeric input."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import eigh, null_space

# Knots and flexibility follow a blend of the input's ranks (this part) and its values. Ranks put
# the detail where the rows are; values keep some for the tails.
_RANK_BLEND = 0.65
# Values closer than this part of the range share a knot, which keeps the splines well conditioned.
_CLOSEST_KNOTS = 1e-9
_FAINTEST = 1e-11


@dataclass(frozen=True, eq=False)
class SplineFunctions:
    """Functions that are orthonormal over the rows, smoothest first, and straight past the ends.

    The first is a straight line. The rest are the Demmler-Reinsch basis: they diagonalise both
    the roughness, a weighted integral of f''^2, and the variance over the rows.
    """

    lowest: float
    span: float
    knots: np.ndarray
    heights: np.ndarray  # knots x functions
    frequency: np.ndarray  # about 1, 2, 3, ...: the eigenvalue to the power -1/4

    @cached_property
    def curves(self) -> CubicSpline:
        return CubicSpline(self.knots, self.heights, bc_type="natural")

    def __call__(self, values: np.ndarray) -> np.ndarray:
        position = (values - self.lowest) / self.span
        inside = np.clip(position, 0, 1)
        functions = self.curves(inside)
        if (outside := position != inside).any():
            overshoot = (position - inside)[outside, None]
            functions[outside] += overshoot * self.curves(inside[outside], 1)
        return functions


@dataclass(frozen=True, eq=False)
class Line:
    """The first of those functions alone, which needs no spline: the standardised input."""

    mean: float
    sd: float
    frequency = np.ones(1)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values[:, None] - self.mean) / self.sd


def centred_line(values: np.ndarray) -> Line:
    span = np.ptp(values)
    return Line(values.mean(), span * (values / span).std())


def centred_spline(values: np.ndarray, count: int) -> SplineFunctions:
    """At most `count` eigenfunctions, each with mean 0 and variance 1 over `values`."""
    levels, mass, blend = blended_ranks(values, _RANK_BLEND)
    chosen = spread_evenly(blend, 2 * count + 4)
    knots = levels[chosen]

    cardinal = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    mean, covariance = _moments(cardinal, levels, mass)
    line = knots - mean @ knots
    line /= np.sqrt(line @ covariance @ line)
    heights, frequency = line[:, None], np.ones(1)
    if len(knots) > 2:
        bent = null_space(np.stack([mean, covariance @ line]))
        curvature = _curvature(cardinal, knots, blend[chosen]) @ bent
        # Whitening by the SVD avoids squaring the roughness, whose range is wide.
        _, stiffness, directions = np.linalg.svd(curvature, full_matrices=False)
        bent = bent @ directions.T / stiffness
        eigenvalue, vectors = eigh(bent.T @ covariance @ bent)
        leading = np.flatnonzero(eigenvalue > _FAINTEST * eigenvalue[-1])[::-1][: count - 1]
        bends = bent @ vectors[:, leading] / np.sqrt(eigenvalue[leading])
        heights = np.column_stack([line, bends * np.where(bends[-1] < 0, -1, 1)])
        frequency = np.r_[1, 2 * (eigenvalue[-1] / eigenvalue[leading]) ** 0.25]
    return SplineFunctions(values.min(), np.ptp(values), knots, heights, frequency)


def blended_ranks(values: np.ndarray, part: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct values on [0, 1], their parts of the rows, and their blend with their ranks."""
    steps = np.round((values - values.min()) / np.ptp(values) / _CLOSEST_KNOTS)
    levels, repeats = np.unique(steps / steps.max(), return_counts=True)
    mass = repeats / len(values)
    rank = np.cumsum(mass) - mass / 2
    return levels, mass, part * (rank - rank[0]) / np.ptp(rank) + (1 - part) * levels


def spread_evenly(positions: np.ndarray, count: int) -> np.ndarray:
    """Indices of at most `count` of the sorted positions on [0, 1], both ends included."""
    indices = np.arange(len(positions))
    if len(positions) <= count:
        return indices
    return np.unique(np.round(np.interp(np.linspace(0, 1, count), positions, indices)).astype(int))


def _moments(
    cardinal: CubicSpline, levels: np.ndarray, mass: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Between two knots, a spline is a blend of its heights and second derivatives at those two."""
    knots, intervals = cardinal.x, np.arange(len(cardinal.x) - 1)
    own = np.searchsorted(knots, levels, side="right").clip(max=len(intervals)) - 1
    width = np.diff(knots)
    after = (levels - knots[own]) / width[own]
    before = 1 - after
    blend = np.stack([before, after, before * (before**2 - 1), after * (after**2 - 1)])
    firsts = np.searchsorted(own, intervals)
    totals = np.array([np.add.reduceat(blend * (mass * one), firsts, axis=1) for one in blend])

    heights, second, scale = np.eye(len(knots)), cardinal(knots, 2), width[:, None] ** 2 / 6
    ends = np.stack([heights[:-1], heights[1:], scale * second[:-1], scale * second[1:]])
    mean = np.tensordot(totals[0] + totals[1], ends)
    products = np.tensordot(ends, np.einsum("abi,bif->aif", totals, ends), ((0, 1), (0, 1)))
    return mean, products - np.outer(mean, mean)


def _curvature(cardinal: CubicSpline, knots: np.ndarray, blend: np.ndarray) -> np.ndarray:
    """C with |C h|^2 the integral of f''^2 / (d blend / dx)^3, for heights h at the knots."""
    second = cardinal(knots, 2)
    width = np.diff(knots)
    weight = np.sqrt(width * (width / np.diff(blend)) ** 3)[:, None]
    middle, change = (second[1:] + second[:-1]) / 2, second[1:] - second[:-1]
    return np.vstack([weight * middle, weight * change / np.sqrt(12)])
