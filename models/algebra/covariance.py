"""The covariance of normal noise over the rows, as the map that whitens it.

The covariance is level * R, and R^-1 = T'T. Regressing T y on T Phi under independent noise is then the
same model. With random effects integrated out, T = (I - V (U + G)^-T U^-1 V') diag(root), in the terms of
`sparse.py`: that is Andrews's (1968) square root of I - V H^-1 V'.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from . import sparse
from .chunks import chunks
from .compiling import compiled
from .evidence import Moments, Posterior, accumulate, moments_of, through_basis

_NONE, _NO_PLACES = np.empty(0), np.empty(0, dtype=np.int64)
# Past so many functions a chunk keeps its length, or adding up the Gram matrices would take the time.
_WIDE = 1000


class Covariance(NamedTuple):
    """Independent, diagonal, or with random effects. The parts that a kind lacks are empty.

    It is a tuple of arrays, so that compiled code can take it.
    """

    root: np.ndarray = _NONE
    effect: np.ndarray = np.empty((0, 0), dtype=np.int64)  # those that each row touches
    loading: np.ndarray = np.empty((0, 0))  # V
    starts: np.ndarray = _NO_PLACES
    rows: np.ndarray = _NO_PLACES
    factor: np.ndarray = _NONE  # U
    prior: np.ndarray = _NONE  # G

    @classmethod
    def with_effects(
        cls,
        precision: np.ndarray,
        pattern: sparse.Pattern,
        loading: np.ndarray,
        coefficient: np.ndarray,
        sd: np.ndarray,
    ) -> Covariance:
        """Of noise with this precision, plus `loading` times the effects that each row touches."""
        weighted = (root := np.sqrt(precision))[:, None] * loading
        factors = sparse.factorise(pattern, weighted, coefficient, sd)
        return cls(root, pattern.touched, weighted, pattern.starts, pattern.rows, *factors)

    def over(self, level: float) -> Covariance:
        """R / level."""
        return self._replace(root=self.root * np.sqrt(level))

    def whiten(self, functions: np.ndarray, transposed: bool = False) -> np.ndarray:
        """T, or T', applied to one vector over the rows, or to each row of functions x rows."""
        if self.root.size and not self.factor.size:  # quicker than the call of compiled code
            return np.multiply(functions, self.root, order="C")
        if not self.root.size:
            return np.ascontiguousarray(functions, dtype=float)
        return _whitened_columns(np.array(functions.T, float, order="C"), self, transposed).T

    def solve(self, functions: np.ndarray) -> np.ndarray:
        """R^-1, applied likewise."""
        return self.whiten(self.whiten(functions), transposed=True)

    @property
    def log_determinant(self) -> float:
        """Of R."""
        return 2 * float(
            self.log_volume(self.factor) - self.log_volume(self.prior) - np.log(self.root).sum()
        )

    def log_volume(self, factor: np.ndarray) -> float:
        """The log determinant of U or of G."""
        return np.log(factor[self.starts[1:] - 1]).sum()

    @property
    def precision(self) -> np.ndarray | float:
        """Of each row's own noise."""
        return self.root**2 if self.root.size else 1.0

    def solve_factor(self, effects: np.ndarray, transposed: bool = False) -> np.ndarray:
        """U^-1, or U^-T, times a vector over the effects."""
        sparse.solve(self.starts, self.rows, self.factor, result := effects.copy(), transposed)
        return result

    def estimate(self, by_row: np.ndarray) -> np.ndarray:
        """H^-1 V' diag(root) by_row: the effects' mean, given these residuals."""
        return _through_factor(self, self.root * by_row, self.factor, self.factor)

    def estimate_transposed(self, effects: np.ndarray) -> np.ndarray:
        solved = self.solve_factor(self.solve_factor(effects), transposed=True)
        sparse.add_at_rows(by_row := np.zeros(len(self.root)), self.effect, self.loading, solved)
        return self.root * by_row

    def dense(self, rows: int) -> np.ndarray:
        precision = self.solve(np.eye(rows))
        return np.linalg.inv(precision) if self.factor.size else np.diag(1 / precision.diagonal())

    def precision_blocks(self, sets: np.ndarray) -> np.ndarray:
        """For sets x size of rows, the sets x size x size blocks of R^-1."""
        if not self.factor.size:
            root = self.root[sets] if self.root.size else np.ones(sets.shape)
            return np.eye(sets.shape[1]) * root[:, None] ** 2
        blocks = []
        for part in chunks(len(sets), sets.shape[1] * len(self.root)):
            units = 1.0 * (sets[part].reshape(-1, 1) == np.arange(len(self.root)))
            white = self.whiten(units).reshape(*sets[part].shape, -1)
            blocks.append(white @ white.mT)
        return np.concatenate(blocks)

    def moments(
        self, at: Callable[[slice], tuple[np.ndarray, np.ndarray]], rows: int, width: int
    ) -> Moments:
        """In chunks of rows, `at` which it is given `width` functions x rows, and the target."""
        if 2 * len(self.starts) > rows:  # with so many effects, one product costs less than two
            return moments_of(*map(self.whiten, at(slice(0, rows))))
        taken = np.zeros((max(len(self.starts) - 1, 0), width + 1))

        def of(part: slice) -> Moments:
            functions, target = (x * self.root[part] if self.root.size else x for x in at(part))
            if taken.size:
                both = np.ascontiguousarray(np.column_stack([functions.T, target]))
                sparse.add_totals(taken, self.effect[part], self.loading[part], both)
            return moments_of(np.ascontiguousarray(functions), target)

        total = accumulate(map(of, chunks(rows, min(width, _WIDE))))
        if not taken.size:
            return total
        sparse.solve(self.starts, self.rows, self.factor, taken, False)
        less = -(taken.T @ taken)
        return accumulate([total, Moments(less[:-1, :-1], less[-1, :-1], less[-1, -1], 0)])


@compiled
def _through_factor(
    covariance: Covariance, x: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """second^-T first^-1 V' x, for two factors with U's pattern."""
    _, effect, loading, starts, rows, _, _ = covariance
    totals = np.zeros((len(starts) - 1, *x.shape[1:]))
    sparse.add_totals(totals, effect, loading, x)
    sparse.solve(starts, rows, first, totals, False)
    sparse.solve(starts, rows, second, totals, True)
    return totals


@compiled
def _whitened_columns(x: np.ndarray, covariance: Covariance, transposed: bool) -> np.ndarray:
    """Overwrites `x`, which is over the rows or is rows x functions."""
    root, effect, loading, _, _, factor, prior = covariance
    if not transposed:
        sparse.scale_rows(x, root)
    if factor.size:
        first, second = (factor + prior, factor) if transposed else (factor, factor + prior)
        sparse.add_at_rows(x, effect, -loading, _through_factor(covariance, x, first, second))
    if transposed:
        sparse.scale_rows(x, root)
    return x


@compiled
def whitened(functions: np.ndarray, covariance: Covariance, transposed: bool) -> np.ndarray:
    """`Covariance.whiten` of functions x rows, for compiled code."""
    if not covariance.factor.size:
        return functions * covariance.root if covariance.root.size else functions
    return _whitened_columns(functions.T.copy(), covariance, transposed).T.copy()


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
