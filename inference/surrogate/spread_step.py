"""A Hamiltonian step for all the weights of the noise's spread at once.

The inputs that the spread follows are often collinear, and then no one weight can move far alone.
"""

from collections.abc import Callable

import numpy as np

from ..rotation import Rotation, secant

_WIDTH = 0.02  # of the secant, in the logarithm of the spread
# On that logarithm, in a row. A sample's can pass it only by its outliers.
_NORMAL_INFORMATION = 2.0

type RowDensities = Callable[[np.ndarray], np.ndarray]  # from the logarithm of each row's spread


class SpreadStep:
    """Its coordinates are whitened by the Fisher information, of which each row brings an equal part."""

    def __init__(
        self,
        design: np.ndarray,
        prior_precision: np.ndarray,
        centre: np.ndarray,
        rows: RowDensities,
        rotation: Rotation,
    ) -> None:
        self.design, self.prior_precision = design, prior_precision
        self.centre, self.rotation = centre, rotation
        information = np.mean(secant(rows, centre @ design, _WIDTH) ** 2)
        self.factor = np.linalg.cholesky(
            min(information, _NORMAL_INFORMATION) * design @ design.T + np.diag(prior_precision)
        )
        self.inverse = np.linalg.inv(self.factor)

    def step(self, weight: np.ndarray, rows: RowDensities, tuning: bool) -> np.ndarray:
        moved = weight

        def force(position: np.ndarray) -> np.ndarray:
            nonlocal moved
            moved = self.centre + position @ self.inverse
            slope = self.design @ secant(rows, moved @ self.design, _WIDTH)
            return self.inverse @ (slope - self.prior_precision * moved) + position

        def log_density() -> float:
            return float(rows(moved @ self.design).sum() - self.prior_precision @ moved**2 / 2)

        start = (weight - self.centre) @ self.factor, self.rotation.rng.standard_normal(len(weight))
        return moved if self.rotation.moves(*start, force, log_density, tuning) else weight
