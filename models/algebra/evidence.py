"""The Gaussian evidence of a basis: y = Phi w + noise, with w_j ~ Normal(0, variance_j).

Everything works from Phi'Phi and Phi'y, so no cost depends on the number of rows. With
D = diag(sqrt(variance)) and noise precision beta, the posterior of z = w / sqrt(variance) has
precision B = I + beta D Phi'Phi D, which stays well conditioned however small a variance gets.
"""

from typing import NamedTuple

import numpy as np

from .lapack import (
    cholesky,
    compiled,
    gram_of,
    invert_lower,
    solve_lower,
    solve_rows,
    solve_transposed,
)

# A column whose prior variance is under this part of its weight's sampling variance moves the log
# evidence by about half as much, and is skipped.
NEGLIGIBLE = 3e-3


class Moments(NamedTuple):
    """All that the evidence needs from the rows."""

    gram: np.ndarray  # Phi'Phi
    projection: np.ndarray  # Phi'y
    sum_squares: float  # y'y
    rows: int


@compiled
def factorise(gram: np.ndarray, columns: np.ndarray, scale: np.ndarray, factor: np.ndarray) -> bool:
    """Write the Cholesky factor of I + diag(scale) gram[columns, columns] diag(scale)."""
    for i in range(len(columns)):
        row = gram[columns[i]]
        for j in range(i + 1):
            factor[i, j] = scale[i] * row[columns[j]] * scale[j]
        factor[i, i] += 1
    return cholesky(factor)


@compiled
def log_gain(factor: np.ndarray, pull: np.ndarray) -> float:
    """The log evidence gained over no columns at all. Overwrites `pull` with factor^-1 pull."""
    solve_lower(factor, pull)
    gain = 0.0
    for i in range(len(pull)):
        gain += 0.5 * pull[i] ** 2 - np.log(factor[i, i])
    return gain


@compiled
def _factorised(
    moments: Moments, variance: np.ndarray, noise_variance: float, negligible: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The columns that matter, the factor of their B, factor^-1 beta D Phi'y, and log p(y)."""
    columns = np.empty(len(variance), dtype=np.int64)
    count = 0
    for j in range(len(variance)):
        if not variance[j] * moments.gram[j, j] < negligible * noise_variance:
            columns[count] = j
            count += 1
    scale, pull, factor = np.empty(count), np.empty(count), np.zeros((count, count))
    for i in range(count):
        scale[i] = np.sqrt(variance[columns[i]] / noise_variance)
        pull[i] = scale[i] * moments.projection[columns[i]] / np.sqrt(noise_variance)
    columns = columns[:count]
    gain = log_gain(factor, pull) if factorise(moments.gram, columns, scale, factor) else -np.inf
    misfit = moments.sum_squares / noise_variance
    value = gain - 0.5 * (misfit + moments.rows * np.log(2 * np.pi * noise_variance))
    return columns, factor, pull, value


@compiled
def log_evidence(moments: Moments, variance: np.ndarray, noise_variance: float) -> float:
    """log p(y) alone, at half the cost of `posterior`."""
    return _factorised(moments, variance, noise_variance, NEGLIGIBLE)[3]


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
    columns, root, pull, value = _factorised(moments, variance, noise_variance, negligible)
    gradient, mean, spread = (
        np.zeros(len(variance)),
        np.zeros(len(variance)),
        np.ones(len(variance)),
    )
    if not np.isfinite(value):
        return Posterior(-np.inf, gradient, 0.0, mean, spread, np.inf, root)
    misfit = moments.sum_squares / noise_variance
    for i in range(len(pull)):
        misfit -= pull[i] ** 2
    solve_transposed(root, pull)
    invert_lower(root)
    squares = np.zeros(len(pull))
    for i in range(len(pull)):
        for j in range(i + 1):
            squares[j] += root[i, j] ** 2
    determined = 0.0
    for i, column in enumerate(columns):
        mean[column], spread[column] = pull[i], squares[i]
        gradient[column] = 0.5 * (pull[i] ** 2 + squares[i] - 1)
        misfit -= pull[i] ** 2
        determined += 1 - squares[i]
    noise_gradient = 0.5 * (misfit - moments.rows + determined)
    return Posterior(value, gradient, noise_gradient, mean, spread, misfit * noise_variance, root)


@compiled
def moments_of(functions: np.ndarray, target: np.ndarray) -> Moments:
    """Of a basis given as functions x rows."""
    return Moments(gram_of(functions), functions @ target, target @ target, len(target))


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
        pull = weight[i] / noise_variance
        for row in range(len(target)):
            gradient[i, row] = pull * (target[row] - fitted[row]) - gradient[i, row]
    return result, gradient


@compiled
def draw_standard_weights(
    moments: Moments, variance: np.ndarray, noise_variance: float, normals: np.ndarray
) -> None:
    """Turn standard normal numbers into a posterior draw of z, in place."""
    columns, factor, draw, _ = _factorised(moments, variance, noise_variance, NEGLIGIBLE)
    for i in range(len(columns)):
        draw[i] += normals[columns[i]]
    solve_transposed(factor, draw)
    for i in range(len(columns)):
        normals[columns[i]] = draw[i]


@compiled
def linear_evidence(
    log_variance: np.ndarray,
    log_noise_variance: np.ndarray,
    gram: np.ndarray,
    projection: np.ndarray,
    totals: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The log evidence and its two gradients, in the form that `analytic` takes."""
    moments = Moments(gram, projection, totals[0], int(totals[1]))
    result = posterior(moments, np.exp(log_variance), np.exp(log_noise_variance.item()), NEGLIGIBLE)
    return np.array(result.log_evidence), result.gradient, np.array(result.noise_gradient)


class Reduced(NamedTuple):
    """The likelihood of some weights with others integrated out, and the way back to those."""

    gram: np.ndarray
    projection: np.ndarray
    factor: np.ndarray
    coupling: np.ndarray
    pull: np.ndarray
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
    scale, pull = np.empty(count), np.empty(count)
    for i in range(count):
        scale[i] = np.sqrt(variance[removed[i]])
        pull[i] = scale[i] * projection[size + i]
    factor, coupling = np.empty((count, count)), np.empty((size, count))
    if not factorise(gram, removed, scale, factor):
        raise FloatingPointError("The posterior precision of the weights lost its positivity.")
    for i in range(size):
        row = gram[kept[i]]
        for j in range(count):
            coupling[i, j] = row[removed[j]] * scale[j]
    solve_lower(factor, pull)
    solve_rows(factor, coupling)

    schur = gram_of(coupling)
    remainder = np.empty(size)
    for i in range(size):
        row = gram[kept[i]]
        for j in range(size):
            schur[i, j] = row[kept[j]] - schur[i, j]
        total = projection[i]
        for j in range(count):
            total -= coupling[i, j] * pull[j]
        remainder[i] = total
    return Reduced(schur, remainder, factor, coupling, pull, scale)


@compiled
def draw_removed(
    reduced: Reduced, kept_weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw the weights that were integrated out, given those that were kept."""
    draw = np.empty(len(reduced.pull))
    for j in range(len(draw)):
        draw[j] = reduced.pull[j] + rng.standard_normal()
    for i in range(len(kept_weights)):
        for j in range(len(draw)):
            draw[j] -= reduced.coupling[i, j] * kept_weights[i]
    solve_transposed(reduced.factor, draw)
    for j in range(len(draw)):
        draw[j] *= reduced.scale[j]
    return draw
