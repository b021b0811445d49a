"""The Gaussian evidence of a basis: y = Phi w + noise, with w_j ~ Normal(0, variance_j).

Everything works from Phi'Phi and Phi'y, so no cost depends on the number of rows. With
D = diag(sqrt(variance)) and noise precision beta, the posterior of z = w / sqrt(variance) has
precision B = I + beta D Phi'Phi D, which stays well conditioned however small a variance gets.
"""

from collections.abc import Iterable
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from .compiling import compiled
from .lapack import (
    cholesky,
    invert_lower,
    lower_gram_of,
    mirror,
    solve_lower,
    solve_rows,
    solve_transposed,
)

# A column whose prior variance is under this part of its weight's sampling variance moves the log
# evidence by about half as much, and is skipped.
NEGLIGIBLE = 3e-3
# Added to the noise variance of the standardised target, so that a noise-free table has a posterior.
NOISE_FLOOR = 1e-6


class Moments(NamedTuple):
    """All that the evidence needs from the rows."""

    gram: np.ndarray  # Phi'Phi
    projection: np.ndarray  # Phi'y
    sum_squares: float  # y'y
    rows: int


def accumulate(parts: Iterable[Moments], *start: Moments) -> Moments:
    """The moments of all the rows, from those of each chunk."""
    return reduce(lambda total, part: Moments(*map(add, total, part, strict=True)), parts, *start)


@compiled
def factorise(gram: np.ndarray, columns: np.ndarray, scale: np.ndarray, factor: np.ndarray) -> bool:
    """Write the Cholesky factor of I + diag(scale) gram[columns, columns] diag(scale)."""
    for i in range(len(columns)):
        own = np.uint64(columns[i])  # an unsigned index needs no check for wrapping
        for j in range(i + 1):
            factor[i, j] = scale[i] * gram[own, np.uint64(columns[j])] * scale[j]
        factor[i, i] += 1
    return cholesky(factor)


@compiled
def log_gain(factor: np.ndarray, score: np.ndarray) -> float:
    """The log evidence gained over no columns at all. Overwrites `score` with factor^-1 score."""
    solve_lower(factor, score)
    gain = 0.0
    for i in range(len(score)):
        gain += 0.5 * score[i] ** 2 - np.log(factor[i, i])
    return gain


@compiled
def factorised(
    moments: Moments, variance: np.ndarray, noise_variance: float, negligible: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The columns that matter, the factor of their B, factor^-1 beta D Phi'y, and log p(y)."""
    columns = np.empty(len(variance), dtype=np.int64)
    count = 0
    for j in range(len(variance)):
        if not variance[j] * moments.gram[j, j] < negligible * noise_variance:
            columns[count] = j
            count += 1
    scale, score, factor = np.empty(count), np.empty(count), np.zeros((count, count))
    for i in range(count):
        scale[i] = np.sqrt(variance[columns[i]] / noise_variance)
        score[i] = scale[i] * moments.projection[columns[i]] / np.sqrt(noise_variance)
    columns = columns[:count]
    gain = log_gain(factor, score) if factorise(moments.gram, columns, scale, factor) else -np.inf
    misfit = moments.sum_squares / noise_variance
    value = gain - 0.5 * (misfit + moments.rows * np.log(2 * np.pi * noise_variance))
    return columns, factor, score, value


@compiled
def log_evidence(moments: Moments, variance: np.ndarray, noise_variance: float) -> float:
    """log p(y) alone, at half the cost of `posterior`."""
    return factorised(moments, variance, noise_variance, NEGLIGIBLE)[3]


class Posterior(NamedTuple):
    """The evidence, and the Gaussian over z. A skipped column keeps its prior."""

    log_evidence: float
    gradient: np.ndarray  # in each log variance: MacKay's (E[z^2] - 1) / 2
    noise_gradient: float  # in the log noise variance: (beta misfit - rows + gamma) / 2
    mean: np.ndarray
    spread: np.ndarray  # var z; gamma, the number of well-determined weights, sums 1 - spread
    misfit: float  # |y - Phi E[w]|^2
    root: np.ndarray  # R with R'R = cov z, over the columns that were not skipped


@compiled
def posterior(
    moments: Moments, variance: np.ndarray, noise_variance: float, negligible: float
) -> Posterior:
    """With `negligible` at 0, no column is skipped."""
    columns, root, score, value = factorised(moments, variance, noise_variance, negligible)
    gradient, mean, spread = (
        np.zeros(len(variance)),
        np.zeros(len(variance)),
        np.ones(len(variance)),
    )
    if not np.isfinite(value):
        return Posterior(-np.inf, gradient, 0.0, mean, spread, np.inf, root)
    misfit = moments.sum_squares / noise_variance
    for i in range(len(score)):
        misfit -= score[i] ** 2
    solve_transposed(root, score)
    invert_lower(root)
    squares = np.zeros(len(score))
    for i in range(len(score)):
        for j in range(i + 1):
            squares[j] += root[i, j] ** 2
    determined = 0.0
    for i, column in enumerate(columns):
        mean[column], spread[column] = score[i], squares[i]
        gradient[column] = 0.5 * (score[i] ** 2 + squares[i] - 1)
        misfit -= score[i] ** 2
        determined += 1 - squares[i]
    noise_gradient = 0.5 * (misfit - moments.rows + determined)
    return Posterior(value, gradient, noise_gradient, mean, spread, misfit * noise_variance, root)


@compiled
def moments_of(functions: np.ndarray, target: np.ndarray) -> Moments:
    """Of a basis given as functions x rows."""
    gram = mirror(lower_gram_of(functions))
    return Moments(gram, functions @ target, target @ target, len(target))


@compiled
def through_basis(
    functions: np.ndarray, target: np.ndarray, variance: np.ndarray, noise_variance: float
) -> tuple[Posterior, np.ndarray]:
    """The posterior, and the gradient of the log evidence in the functions x rows themselves.

    That is beta (E[w] residual' - cov w functions).
    """
    result = posterior(moments_of(functions, target), variance, noise_variance, 0.0)
    size = len(variance)
    weight, root = np.empty(size), np.empty((size, size))
    for i in range(size):
        weight[i] = result.mean[i] * np.sqrt(variance[i])
        for j in range(size):
            root[j, i] = result.root[j, i] * np.sqrt(variance[i] / noise_variance)
    fitted = weight @ functions
    gradient = (root.T @ root) @ functions
    for i in range(size):
        score = weight[i] / noise_variance
        for row in range(len(target)):
            gradient[i, row] = score * (target[row] - fitted[row]) - gradient[i, row]
    return result, gradient


@compiled
def draw_standard_weights(
    moments: Moments, variance: np.ndarray, noise_variance: float, normals: np.ndarray
) -> None:
    """Turn standard normal numbers into a posterior draw of z, in place."""
    columns, factor, draw, _ = factorised(moments, variance, noise_variance, NEGLIGIBLE)
    for i in range(len(columns)):
        draw[i] += normals[columns[i]]
    solve_transposed(factor, draw)
    for i in range(len(columns)):
        normals[columns[i]] = draw[i]


@compiled
def linear_evidence(
    sd: np.ndarray,
    log_noise_variance: np.ndarray,
    gram: np.ndarray,
    projection: np.ndarray,
    totals: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The log evidence and its first two gradients, in the form that `analytic` takes."""
    moments = Moments(gram, projection, totals[0], int(totals[1]))
    result = posterior(moments, sd**2, np.exp(log_noise_variance.item()), NEGLIGIBLE)
    gradient = 2 * result.gradient / np.maximum(sd, 1e-150)
    return np.array(result.log_evidence), gradient, np.array(result.noise_gradient)


class Reduced(NamedTuple):
    """The likelihood of some weights with others integrated out, and the way back to those."""

    gram: np.ndarray
    projection: np.ndarray
    factor: np.ndarray
    coupling: np.ndarray
    score: np.ndarray
    scale: np.ndarray


@compiled
def integrate_out(
    gram: np.ndarray,
    projection: np.ndarray,
    kept: np.ndarray,
    removed: np.ndarray,
    variance: np.ndarray,
) -> Reduced:
    """The Schur complement onto columns `kept`, integrating `removed` over their prior.

    Units are those of unit noise. `projection` lists the kept columns, then the removed ones.
    """
    size, count = len(kept), len(removed)
    scale, score = np.empty(count), np.empty(count)
    for i in range(count):
        scale[i] = np.sqrt(variance[removed[i]])
        score[i] = scale[i] * projection[size + i]
    factor, coupling = np.empty((count, count)), np.empty((size, count))
    if not factorise(gram, removed, scale, factor):
        raise FloatingPointError("The posterior precision of the weights lost its positivity.")
    for i in range(size):
        own = np.uint64(kept[i])
        for j in range(count):
            coupling[i, j] = gram[own, np.uint64(removed[j])] * scale[j]
    solve_lower(factor, score)
    solve_rows(factor, coupling)

    schur = lower_gram_of(coupling)
    remainder = np.empty(size)
    for i in range(size):
        own = np.uint64(kept[i])
        for j in range(i + 1):
            schur[i, j] = gram[own, np.uint64(kept[j])] - schur[i, j]
        total = projection[i]
        for j in range(count):
            total -= coupling[i, j] * score[j]
        remainder[i] = total
    return Reduced(mirror(schur), remainder, factor, coupling, score, scale)


@compiled
def removed_score(reduced: Reduced, kept_weights: np.ndarray) -> np.ndarray:
    """factor' times the mean of the standardised weights that were integrated out, given the kept."""
    score = reduced.score.copy()
    for i in range(len(kept_weights)):
        for j in range(len(score)):
            score[j] -= reduced.coupling[i, j] * kept_weights[i]
    return score


@compiled
def weights_at(
    factor: np.ndarray, score: np.ndarray, scale: np.ndarray, normals: np.ndarray
) -> np.ndarray:
    """The posterior draw of some weights that these standard normal numbers give."""
    draw = score + normals
    solve_transposed(factor, draw)
    return scale * draw


@compiled
def normals_of(
    factor: np.ndarray,
    score: np.ndarray,
    scale: np.ndarray,
    weight: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The inverse of `weights_at`. A weight of zero says nothing, so its number is drawn."""
    normals = -score
    for i in range(len(weight)):
        standard = weight[i] / scale[i] if weight[i] != 0 else rng.standard_normal()
        for j in range(i + 1):
            normals[j] += factor[i, j] * standard
    return normals


@compiled
def combine(functions: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """weight @ functions, at the cost of the weights that are not zero."""
    total = np.zeros(functions.shape[1])
    for column, own in enumerate(weight):
        if own != 0:
            for row in range(len(total)):
                total[row] += own * functions[column, row]
    return total


@compiled
def project(functions: np.ndarray, columns: np.ndarray, by_row: np.ndarray) -> np.ndarray:
    """functions @ by_row for some columns, and zero for the rest."""
    projection = np.zeros(len(functions))
    for column in columns:
        total = 0.0
        for row in range(len(by_row)):
            total += functions[column, row] * by_row[row]
        projection[column] = total
    return projection
