"""Weights that are integrated out over their prior, and the likelihood that they leave for others.

Columns can join such a set and leave it at the square of its size, where a new factor costs the cube.
Units are those of unit noise.
"""

from typing import NamedTuple

import numpy as np

from .compiling import compiled
from .evidence import factorise
from .lapack import lower_gram_of, mirror, solve_lower, solve_rows


class Integrated(NamedTuple):
    columns: np.ndarray
    scale: np.ndarray  # their prior sds
    factor: np.ndarray  # of the standardised weights' posterior precision
    score: np.ndarray  # factor' times their posterior mean


class Reduced(NamedTuple):
    """The likelihood of some weights, with others integrated out."""

    gram: np.ndarray
    projection: np.ndarray
    coupling: np.ndarray  # these x those: how much a weight here lowers the score there


@compiled
def integrate_out(
    gram: np.ndarray, projection: np.ndarray, columns: np.ndarray, variance: np.ndarray
) -> Integrated:
    """`projection` is of these columns alone."""
    scale, factor = np.sqrt(variance[columns]), np.empty((len(columns), len(columns)))
    if not factorise(gram, columns, scale, factor):
        raise FloatingPointError("The posterior precision of the weights lost its positivity.")
    score = scale * projection
    solve_lower(factor, score)
    return Integrated(columns, scale, factor, score)


@compiled
def reduced(
    gram: np.ndarray, projection: np.ndarray, kept: np.ndarray, rest: Integrated
) -> Reduced:
    """The Schur complement onto the `kept` columns. `projection` is of those alone."""
    size, count = len(kept), len(rest.columns)
    coupling = np.empty((size, count))
    for j in range(count):  # a term's columns lie side by side, so this way reads least
        row = np.uint64(rest.columns[j])
        for i in range(size):
            coupling[i, j] = gram[row, np.uint64(kept[i])] * rest.scale[j]
    solve_rows(rest.factor, coupling)
    schur, left = lower_gram_of(coupling), np.empty(size)
    for i in range(size):
        row = np.uint64(kept[i])
        for j in range(i + 1):
            schur[i, j] = gram[row, np.uint64(kept[j])] - schur[i, j]
        total = projection[i]
        for j in range(count):
            total -= coupling[i, j] * rest.score[j]
        left[i] = total
    return Reduced(mirror(schur), left, coupling)


@compiled
def score_given(score: np.ndarray, coupling: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Once the kept weights have grown by so much."""
    score = score.copy()
    for i, own in enumerate(weight):
        if own != 0:
            for j in range(len(score)):
                score[j] -= coupling[i, j] * own
    return score


@compiled
def without(whole: Integrated, leaves: np.ndarray) -> Integrated:
    """The weights that `leaves` marks are put at zero. Givens rotations fold their columns of the factor
    into the others, which is as accurate as a new factorisation."""
    if not leaves.any():
        return whole
    stay = np.flatnonzero(~leaves)
    count, score = len(stay), whole.score[stay]
    factor, spare = np.empty((count, count)), np.empty(count)
    for i in range(count):
        row = np.uint64(stay[i])
        for j in range(i + 1):
            factor[i, j] = whole.factor[row, np.uint64(stay[j])]
    for gone, place in enumerate(np.flatnonzero(leaves)):
        first, spare_score = place - gone, whole.score[place]
        for i in range(first, count):
            spare[i] = whole.factor[stay[i], place]
        for j in range(np.uint64(first), np.uint64(count)):
            length = np.sqrt(factor[j, j] ** 2 + spare[j] ** 2)
            cos, sin = factor[j, j] / length, spare[j] / length
            for i in range(j, np.uint64(count)):
                a, b = factor[i, j], spare[i]
                factor[i, j], spare[i] = cos * a + sin * b, cos * b - sin * a
            a, b = score[j], spare_score
            score[j], spare_score = cos * a + sin * b, cos * b - sin * a
    return Integrated(whole.columns[stay], whole.scale[stay], factor, score)


@compiled
def joined(
    rest: Integrated, kept: np.ndarray, coupling: np.ndarray, more: Integrated
) -> Integrated:
    """`more` were integrated out of the likelihood that `rest` left for the `kept` columns."""
    if not len(more.columns):
        return rest
    count = len(rest.columns)
    factor = np.empty((count + len(more.columns), count + len(more.columns)))
    for i in range(count):
        for j in range(i + 1):
            factor[i, j] = rest.factor[i, j]
    for i, place in enumerate(more.columns):
        for j in range(count):
            factor[count + i, j] = more.scale[i] * coupling[place, j]
        for j in range(i + 1):
            factor[count + i, count + j] = more.factor[i, j]
    return Integrated(
        np.concatenate((rest.columns, kept[more.columns])),
        np.concatenate((rest.scale, more.scale)),
        factor,
        np.concatenate((rest.score, more.score)),
    )
