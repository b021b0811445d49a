"""Noise with a size for each row and an offset for each group, as a map that whitens it.

The covariance is level * R, and R^-1 = T'T with T = (I - shrink_g q q') diag(scale) in each group g,
where q has length 1. Regressing T y on T Phi under plain noise is then the same model. A pattern is
one array of four rows (scale, group, q, shrink), so that it passes into compiled graphs as data.
"""

import numpy as np

from .evidence import Posterior, through_basis
from .lapack import compiled

PLAIN = np.empty((4, 0))


def pattern_of(
    precision: np.ndarray,
    group: np.ndarray,
    offset_variance: np.ndarray,
    loading: np.ndarray,
    inputs_vary_within: bool,
) -> tuple[np.ndarray, float]:
    """The pattern and the level, of noise + loading * the group's offset.

    The level is set so that a typical basis function keeps its length, which depends on whether it
    varies within a group. The samplers' tests of what is negligible count on that.
    """
    root = np.sqrt(precision)
    weight = np.bincount(group, precision * loading**2)
    direction = root * loading / np.sqrt(weight)[group]
    kept = 1 / (1 + offset_variance * weight)
    if inputs_vary_within:
        length = precision @ (1 - (1 - kept[group]) * direction**2)
    else:
        along = np.bincount(group, root * direction)
        length = np.sum((root - along[group] * direction) ** 2) + kept @ along**2
    level = len(precision) / length
    return np.stack([root * np.sqrt(level), group, direction, 1 - np.sqrt(kept)[group]]), level


@compiled
def whitened(functions: np.ndarray, pattern: np.ndarray, transposed: bool = False) -> np.ndarray:
    """T, or T', applied to each row of functions x rows."""
    if not pattern.size:
        return functions
    scale, group, direction, shrink = (
        pattern[0],
        pattern[1].astype(np.uint64),
        pattern[2],
        pattern[3],
    )
    result, along = np.empty_like(functions), np.empty(int(group.max()) + 1)
    grouped = shrink.max() > 0
    for index in range(len(functions)):
        own = result[index]
        for i in range(len(own)):
            own[i] = functions[index, i] * (1.0 if transposed else scale[i])
        if grouped:
            along[:] = 0.0
            for i in range(len(own)):
                along[group[i]] += direction[i] * own[i]
            for i in range(len(own)):
                own[i] -= shrink[i] * direction[i] * along[group[i]]
        if transposed:
            own *= scale
    return result


@compiled
def through_whitened(
    functions: np.ndarray,
    target: np.ndarray,
    pattern: np.ndarray,
    variance: np.ndarray,
    noise_variance: float,
) -> tuple[Posterior, np.ndarray]:
    """`through_basis`, under this pattern of noise."""
    white_target = whitened(np.ascontiguousarray(target).reshape(1, -1), pattern, False)[0]
    result, gradient = through_basis(
        whitened(functions, pattern, False), white_target, variance, noise_variance
    )
    return result, whitened(gradient, pattern, True)


@compiled
def log_determinant(pattern: np.ndarray) -> float:
    """Of T."""
    return np.sum(np.log(pattern[0]) + pattern[2] ** 2 * np.log1p(-pattern[3]))


@compiled
def covariance_at(pattern: np.ndarray, i: int, j: int) -> float:
    """An entry of R."""
    if not pattern.size:
        return 1.0 * (i == j)
    if pattern[1, i] != pattern[1, j]:
        return 0.0
    shared = (1 / (1 - pattern[3, i]) ** 2 - 1) * pattern[2, i] * pattern[2, j]
    return ((i == j) + shared) / (pattern[0, i] * pattern[0, j])
