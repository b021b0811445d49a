"""The covariance of normal noise over the rows, as the map that whitens it.

The covariance is level * R, and R^-1 = T'T with T = (I - shrink_g q q') diag(root) in each group g,
where q has length 1. Regressing T y on T Phi under independent noise is then the same model.
"""

from typing import NamedTuple

import numpy as np

from .chunks import whole_groups
from .evidence import Posterior, through_basis
from .lapack import compiled

_NONE = np.empty(0)


class Covariance(NamedTuple):
    """Independent, diagonal or by group. The parts that a kind lacks are empty.

    It is a tuple of arrays with one entry for each row, so that compiled code can take it.
    """

    root: np.ndarray = _NONE
    group: np.ndarray = np.empty(0, dtype=np.int64)
    direction: np.ndarray = _NONE
    shrink: np.ndarray = _NONE

    @classmethod
    def diagonal(cls, precision: np.ndarray) -> tuple["Covariance", float]:
        """R, and the level that leaves a typical basis function its length."""
        level = 1 / float(precision.mean())
        return cls(np.sqrt(precision * level)), level

    @classmethod
    def by_group(
        cls,
        precision: np.ndarray,
        group: np.ndarray,
        group_variance: np.ndarray,
        loading: np.ndarray,
        inputs_vary_within: bool,
    ) -> tuple["Covariance", float]:
        """As `diagonal`, for the noise plus loading * the group's effect.

        A function's length depends on whether it varies within a group. The samplers' tests of what
        is negligible count on that length.
        """
        root = np.sqrt(precision)
        weight = np.bincount(group, precision * loading**2)
        direction = root * loading / np.sqrt(weight)[group]
        kept = 1 / (1 + group_variance * weight)[group]
        level = len(root) / (
            precision @ (kept + inputs_vary_within * (1 - kept) * (1 - direction**2))
        )
        return cls(
            root * np.sqrt(level), group.astype(np.int64), direction, 1 - np.sqrt(kept)
        ), level

    def whiten(self, functions: np.ndarray, transposed: bool = False) -> np.ndarray:
        """T, or T', applied to one vector over the rows, or to each row of functions x rows."""
        rows = np.ascontiguousarray(np.atleast_2d(functions), dtype=float)
        return whitened(rows, self, transposed).reshape(functions.shape)

    def solve(self, functions: np.ndarray) -> np.ndarray:
        """R^-1, applied likewise."""
        return self.whiten(self.whiten(functions), transposed=True)

    @property
    def log_determinant(self) -> float:
        """Of R."""
        return log_determinant(self)

    @property
    def precision(self) -> np.ndarray | float:
        """Of each row's own noise."""
        return self.root**2 if self.root.size else 1.0

    def take(self, rows: np.ndarray) -> "Covariance":
        """Of rows that are whole groups."""
        own = Covariance(*(part[rows] if part.size else part for part in self))
        return own._replace(group=np.unique(own.group, return_inverse=True)[1].astype(np.int64))

    def independent_parts(self, rows: int, width: int) -> list[np.ndarray]:
        """The rows in parts of bounded memory, each of which can be whitened on its own."""
        return whole_groups(self.group if self.group.size else np.arange(rows), width)

    def precision_blocks(self, rows: np.ndarray) -> np.ndarray:
        """For sets x size of rows, the sets x size x size blocks of R^-1."""
        root = self.root[rows] if self.root.size else np.ones(rows.shape)
        blocks = np.eye(rows.shape[1]) * root[:, None] ** 2
        if not self.group.size:
            return blocks
        along, group = root * self.direction[rows], self.group[rows]
        shared = (1 - (1 - self.shrink[rows]) ** 2) * along
        return blocks - (group[:, :, None] == group[:, None]) * shared[:, :, None] * along[:, None]


@compiled
def whitened(functions: np.ndarray, covariance: Covariance, transposed: bool) -> np.ndarray:
    root, group, direction, shrink = covariance
    if not root.size:
        return functions
    result, along = np.empty_like(functions), np.empty(group.max() + 1 if group.size else 0)
    for index in range(len(functions)):
        own = result[index]
        for i in range(len(own)):
            own[i] = functions[index, i] * (1.0 if transposed else root[i])
        along[:] = 0.0
        for i in range(len(group)):
            along[group[i]] += direction[i] * own[i]
        for i in range(len(group)):
            own[i] -= shrink[i] * direction[i] * along[group[i]]
        if transposed:
            own *= root
    return result


@compiled
def through_whitened(
    functions: np.ndarray,
    target: np.ndarray,
    covariance: Covariance,
    variance: np.ndarray,
    noise_variance: float,
) -> tuple[Posterior, np.ndarray]:
    """`through_basis`, under this covariance."""
    white_target = whitened(np.ascontiguousarray(target).reshape(1, -1), covariance, False)[0]
    result, gradient = through_basis(
        whitened(functions, covariance, False), white_target, variance, noise_variance
    )
    return result, whitened(gradient, covariance, True)


@compiled
def log_determinant(covariance: Covariance) -> float:
    root, _, direction, shrink = covariance
    return -2 * (np.sum(np.log(root)) + np.sum(direction**2 * np.log1p(-shrink)))


@compiled
def covariance_at(covariance: Covariance, i: int, j: int) -> float:
    """An entry of R."""
    root, group, direction, shrink = covariance
    entry = 1.0 * (i == j)
    if group.size and group[i] == group[j]:
        entry += (1 / (1 - shrink[i]) ** 2 - 1) * direction[i] * direction[j]
    return entry / (root[i] * root[j]) if root.size else entry
