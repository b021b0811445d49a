"""A Hamiltonian step for the weights, given their variances, under the real likelihood.

It works in coordinates that are standard normal under the surrogate.
"""

import numpy as np

from ...models.algebra.evidence import Moments, combine, factorised, normals_of, project, weights_at
from ...models.algebra.lapack import solve_lower
from ..rotation import Rotation
from .given_noise import GivenNoise
from .state import State

# A weight whose prior variance is under this part of its sampling variance is whitened by its prior.
_DETERMINED = 0.1


class Hamiltonian:
    def __init__(self, functions: np.ndarray, rng: np.random.Generator) -> None:
        self.functions, self.rng, self.rotation = functions, rng, Rotation(rng)

    def step(
        self,
        state: State,
        f: np.ndarray,
        variance: np.ndarray,
        moments: Moments,
        likelihood: GivenNoise,
        width: np.ndarray,
        tuning: bool,
    ) -> np.ndarray:
        """Update `state.weight`, and return the f that goes with it."""
        active, sd = np.flatnonzero(variance), np.sqrt(variance)
        columns, factor, score, _ = factorised(
            moments, variance, state.noise_variance[0], _DETERMINED
        )
        standard, momentum, ones = np.zeros(len(sd)), np.zeros(len(sd)), np.ones(len(columns))
        standard[active] = state.weight[active] / sd[active]
        fresh = active[standard[active] == 0]  # that have only just become active
        standard[fresh] = self.rng.standard_normal(len(fresh))
        momentum[active] = self.rng.standard_normal(len(active))
        start, moved = standard.copy(), f
        start[columns] = normals_of(factor, score, ones, standard[columns], self.rng)

        def force(position: np.ndarray) -> np.ndarray:
            nonlocal moved
            standard[:] = position
            standard[columns] = weights_at(factor, score, ones, position[columns])
            moved = combine(self.functions, sd * standard)
            gradient = (
                sd * project(self.functions, active, likelihood.slope(moved, width)) - standard
            )
            solve_lower(factor, own := gradient[columns])
            gradient[columns] = own
            return gradient + position

        def log_density() -> float:
            return float(likelihood.log_density(moved) - standard @ standard / 2)

        if not self.rotation.moves(start, momentum, force, log_density, tuning):
            return f
        state.weight[:] = sd * standard
        return moved
