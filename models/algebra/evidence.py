"""The Gaussian evidence of a basis: y = Phi w + noise, with w_j ~ Normal(0, variance_j).

Everything works from Phi'Phi and Phi'y, so no cost depends on the number of rows. With
D = diag(sqrt(variance)) and noise precision beta, the posterior of z = w / sqrt(variance) has
precision B = I + beta D Phi'Phi D, which stays well conditioned however small a variance gets.
"""

from typing import NamedTuple

import numpy as np

from .lapack import cholesky, compiled, invert_lower, solve_lower, solve_rows, solve_transposed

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
def _posterior(
    moments: Moments, variance: np.ndarray, noise_variance: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The columns that matter, the factor of their B, factor^-1 beta D Phi'y, and the log gain."""
    columns = np.empty(len(variance), dtype=np.int64)
    count = 0
    for j in range(len(variance)):
        if variance[j] * moments.gram[j, j] > NEGLIGIBLE * noise_variance:
            columns[count] = j
            count += 1
    scale, pull, factor = np.empty(count), np.empty(count), np.empty((count, count))
    for i in range(count):
        scale[i] = np.sqrt(variance[columns[i]] / noise_variance)
        pull[i] = scale[i] * moments.projection[columns[i]] / np.sqrt(noise_variance)
    columns = columns[:count]
    gain = log_gain(factor, pull) if factorise(moments.gram, columns, scale, factor) else -np.inf
    return columns, factor, pull, gain


@compiled
def _noise_alone(moments: Moments, noise_variance: float) -> float:
    misfit = moments.sum_squares / noise_variance
    return -0.5 * (misfit + moments.rows * np.log(2 * np.pi * noise_variance))


@compiled
def log_evidence_value(moments: Moments, variance: np.ndarray, noise_variance: float) -> float:
    """log p(y), at half the cost of `log_evidence`."""
    return _posterior(moments, variance, noise_variance)[3] + _noise_alone(moments, noise_variance)


@compiled
def log_evidence(
    moments: Moments, variance: np.ndarray, noise_variance: float
) -> tuple[float, np.ndarray, float]:
    """log p(y), and its derivatives in log variance and in log noise variance.

    The derivatives are MacKay's: (E[z_j^2] - 1) / 2 for column j, and for the noise
    (beta |y - Phi E[w]|^2 - rows + gamma) / 2, where gamma counts the well-determined weights.
    """
    columns, factor, mean, gain = _posterior(moments, variance, noise_variance)
    gradient = np.zeros(len(variance))
    if not np.isfinite(gain):
        return -np.inf, gradient, 0.0
    misfit = moments.sum_squares / noise_variance
    for i in range(len(mean)):
        misfit -= mean[i] ** 2
    solve_transposed(factor, mean)
    invert_lower(factor)
    spread = np.zeros(len(mean))
    for i in range(len(mean)):
        for j in range(i + 1):
            spread[j] += factor[i, j] ** 2
    noise_gradient = 0.5 * (misfit - moments.rows)
    for i in range(len(mean)):
        gradient[columns[i]] = 0.5 * (mean[i] ** 2 + spread[i] - 1)
        noise_gradient -= gradient[columns[i]]
    return gain + _noise_alone(moments, noise_variance), gradient, noise_gradient


@compiled
def draw_standard_weights(
    moments: Moments, variance: np.ndarray, noise_variance: float, normals: np.ndarray
) -> None:
    """Turn standard normal numbers into a posterior draw of z, in place."""
    columns, factor, draw, _ = _posterior(moments, variance, noise_variance)
    for i in range(len(columns)):
        draw[i] += normals[columns[i]]
    solve_transposed(factor, draw)
    for i in range(len(columns)):
        normals[columns[i]] = draw[i]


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

    schur = coupling @ coupling.T if count else np.zeros((size, size))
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
