"""A Hamiltonian step for the weights, given their variances, under the real likelihood.

It works in coordinates that are standard normal under the surrogate. There the Gaussian part of the
motion is an exact rotation, and only the remainder is integrated by steps (Shahbaba et al., 2014).
"""

import numpy as np

from ...models.algebra.evidence import Moments, combine, factorised, normals_of, project, weights_at
from ...models.algebra.lapack import solve_lower
from .given_noise import GivenNoise
from .state import State

# A weight whose prior variance is under this part of its sampling variance is whitened by its prior.
_DETERMINED = 0.1
_TURN, _MOST_STEPS = 1.2, 5  # radians in all; a quarter turn would give an independent draw
_ACCEPTANCE = 0.75


class Hamiltonian:
    def __init__(self, functions: np.ndarray, rng: np.random.Generator) -> None:
        self.functions, self.rng, self.angle = functions, rng, 0.6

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

        def force(position: np.ndarray, standard: np.ndarray, f: np.ndarray) -> np.ndarray:
            gradient = sd * project(self.functions, active, likelihood.slope(f, width)) - standard
            solve_lower(factor, own := gradient[columns])
            gradient[columns] = own
            return gradient + position

        def energy(momentum: np.ndarray, standard: np.ndarray, f: np.ndarray) -> float:
            return (momentum @ momentum + standard @ standard) / 2 - likelihood.log_density(f)

        standard, momentum, ones = np.zeros(len(sd)), np.zeros(len(sd)), np.ones(len(columns))
        standard[active] = state.weight[active] / sd[active]
        fresh = active[standard[active] == 0]  # that have only just become active
        standard[fresh] = self.rng.standard_normal(len(fresh))
        start = combine(self.functions, sd * standard)
        momentum[active] = self.rng.standard_normal(len(active))
        position, moved = standard.copy(), start
        position[columns] = normals_of(factor, score, ones, standard[columns], self.rng)
        before, angle = energy(momentum, standard, start), self.angle * self.rng.uniform(0.7, 1.2)
        for step in range(min(int(np.ceil(_TURN / self.angle)), _MOST_STEPS)):
            momentum += angle * (1 if step else 0.5) * force(position, standard, moved)
            cos, sin = np.cos(angle), np.sin(angle)
            position, momentum = cos * position + sin * momentum, cos * momentum - sin * position
            standard = position.copy()
            standard[columns] = weights_at(factor, score, ones, position[columns])
            moved = combine(self.functions, sd * standard)
        momentum += angle / 2 * force(position, standard, moved)

        chance = acceptance(before - energy(momentum, standard, moved))
        if tuning:
            self.angle = min(self.angle * np.exp(0.2 * (chance - _ACCEPTANCE)), _TURN)
        if self.rng.random() >= chance:
            return f
        state.weight[:] = sd * standard
        return moved


def acceptance(log_ratio: float) -> float:
    return float(np.exp(min(log_ratio, 0))) if np.isfinite(log_ratio) else 0.0
