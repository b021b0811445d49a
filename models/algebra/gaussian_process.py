"""The ARD covariance function: its evidence, exactly and in the Nystrom form, and its expansions.

Features are stored as features x rows. The evidence functions take one vector of logarithms: each
input's length scale, and then the bias, linear and signal variances.
"""

import numpy as np

from .compiling import compiled
from .covariance import Covariance, through_whitened
from .lapack import cholesky, invert_from_factor, invert_lower, solve_lower, solve_transposed
from .vector_math import exp_in_place

# Added to the diagonal of the centres' correlation matrix, which is all but singular.
JITTER = 1e-9
_ROWS_AT_ONCE = 64


@compiled
def _lifted(features: np.ndarray, length_scale: np.ndarray, first: bool) -> np.ndarray:
    """Scaled features with two more, so that one product gives -|x - z|^2 / 2."""
    size, count = features.shape
    lifted = np.ones((size + 2, count))
    squares = lifted[size if first else size + 1]
    squares[:] = 0.0
    for feature in range(size):
        scale = 1 / length_scale[feature]
        for i in range(count):
            lifted[feature, i] = features[feature, i] * scale
            squares[i] -= 0.5 * lifted[feature, i] ** 2
    return lifted


@compiled
def correlation(first: np.ndarray, second: np.ndarray, length_scale: np.ndarray) -> np.ndarray:
    """exp(-sum((x - z)^2 / length_scale^2) / 2), with a length scale for each feature."""
    # Differences, not `_lifted` products: their rounding at short scales would outgrow the jitter.
    result = np.zeros((first.shape[1], second.shape[1]))
    for i in range(len(result)):
        row = result[i]
        for feature in range(len(first)):
            weight, own, others = (
                -0.5 / length_scale[feature] ** 2,
                first[feature, i],
                second[feature],
            )
            for j in range(len(row)):
                row[j] += weight * (own - others[j]) ** 2
    exp_in_place(result)
    return result


@compiled
def centre_factor(centres: np.ndarray, length_scale: np.ndarray) -> np.ndarray:
    """The Cholesky factor of the centres' correlation matrix."""
    factor = correlation(centres, centres, length_scale)
    for i in range(len(factor)):
        factor[i, i] = 1 + JITTER
        factor[i, i + 1 :] = 0.0
    if not cholesky(factor):
        factor[:] = np.nan
    return factor


@compiled
def expansions(
    features: np.ndarray, centres: np.ndarray, length_scales: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """sum_m weight_m correlation(x, centre_m) for many draws, as draws x rows."""
    rows = features.shape[1]
    result = np.empty((len(weights), rows))
    for draw in range(len(weights)):
        left = np.ascontiguousarray(_lifted(features, length_scales[draw], True).T)
        right = _lifted(centres, length_scales[draw], False)
        for start in range(0, rows, _ROWS_AT_ONCE):
            kernel = left[start : start + _ROWS_AT_ONCE] @ right
            exp_in_place(kernel)
            np.dot(kernel, weights[draw], result[draw, start : start + _ROWS_AT_ONCE])
    return result


@compiled
def add_length_gradient(
    score: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    length_scale: np.ndarray,
    owner: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Add sum(score (x - z)^2) / length_scale^2, where score is the gradient in the log correlation."""
    crossed = first @ score
    by_first, by_second = score @ np.ones(score.shape[1]), np.ones(len(score)) @ score
    for feature in range(len(first)):
        total = 0.0
        for i in range(len(by_first)):
            total += by_first[i] * first[feature, i] ** 2
        for j in range(len(by_second)):
            total += second[feature, j] * (
                by_second[j] * second[feature, j] - 2 * crossed[feature, j]
            )
        gradient[owner[feature]] += total / length_scale[feature] ** 2


@compiled
def exact_evidence(
    logs: np.ndarray,
    log_noise_variance: np.ndarray,
    features: np.ndarray,
    owner: np.ndarray,
    target: np.ndarray,
    covariance: np.ndarray,
    log_determinant: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """log p(T y) and its gradients, each of which is tr((a a' - K^-1) dK) / 2 with a = K^-1 y."""
    values, noise = np.exp(logs), np.exp(log_noise_variance.item())
    length_scale, bias, linear, signal = values[owner], values[-3], values[-2], values[-1]
    rows, gradient = len(target), np.zeros(len(logs))
    smooth, products = correlation(features, features, length_scale), features.T @ features
    matrix = np.empty((rows, rows))
    for i in range(rows):
        for j in range(i + 1):
            matrix[i, j] = bias + linear * products[i, j] + signal * smooth[i, j]
            matrix[i, j] += noise * covariance[i, j]
    if not cholesky(matrix):
        return np.array(-np.inf), gradient, np.array(0.0)
    solved = target.copy()
    solve_lower(matrix, solved)
    value = -0.5 * (solved @ solved + rows * np.log(2 * np.pi)) + log_determinant / 2
    for i in range(rows):
        value -= np.log(matrix[i, i])
    solve_transposed(matrix, solved)
    invert_from_factor(matrix)

    on_bias, on_linear, on_signal, on_noise = 0.0, 0.0, 0.0, 0.0
    for i in range(rows):
        for j in range(rows):
            score = 0.5 * (solved[i] * solved[j] - matrix[i, j])
            smooth[i, j] *= signal * score
            on_noise += score * covariance[i, j]
            on_bias += score
            on_linear += score * products[i, j]
            on_signal += smooth[i, j]
    gradient[-3], gradient[-2], gradient[-1] = bias * on_bias, linear * on_linear, on_signal
    add_length_gradient(smooth, features, features, length_scale, owner, gradient)
    return np.array(value), gradient, np.array(noise * on_noise)


@compiled
def nystrom_basis(
    features: np.ndarray, centres: np.ndarray, length_scale: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A constant, the features and L^-1 K_zx, as functions x rows; and then L^-1 and K_zx."""
    whitening = centre_factor(centres, length_scale)
    invert_lower(whitening)
    crossed = correlation(centres, features, length_scale)
    functions = np.ones((1 + len(features) + len(crossed), features.shape[1]))
    for feature in range(len(features)):
        for row in range(features.shape[1]):
            functions[1 + feature, row] = features[feature, row]
    np.dot(whitening, crossed, functions[1 + len(features) :])
    return functions, whitening, crossed


@compiled
def nystrom_evidence(
    logs: np.ndarray,
    log_noise_variance: np.ndarray,
    features: np.ndarray,
    owner: np.ndarray,
    target: np.ndarray,
    covariance: Covariance,
    centres: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """log p(T y) and its gradients, with K_xz K_zz^-1 K_zx in place of the correlation matrix."""
    values, first = np.exp(logs), 1 + len(features)
    length_scale = values[owner]
    functions, whitening, crossed = nystrom_basis(features, centres, length_scale)
    variance = np.full(len(functions), values[-1])
    variance[0], variance[1:first] = values[-3], values[-2]
    noise = np.exp(log_noise_variance.item())
    result, score = through_whitened(functions, target, covariance, variance, noise)

    gradient = np.zeros(len(logs))
    gradient[-3] = result.gradient[0]
    gradient[-2], gradient[-1] = result.gradient[1:first].sum(), result.gradient[first:].sum()
    on_crossed = whitening.T @ score[first:]
    on_centres = -0.5 * (on_crossed @ functions[first:].T) @ whitening
    on_centres *= correlation(centres, centres, length_scale)
    add_length_gradient(on_crossed * crossed, centres, features, length_scale, owner, gradient)
    add_length_gradient(on_centres, centres, centres, length_scale, owner, gradient)
    return np.array(result.log_evidence), gradient, np.array(result.noise_gradient)
