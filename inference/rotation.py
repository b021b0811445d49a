"""A Hamiltonian step in coordinates that are close to standard normal.

The Gaussian part of the motion is an exact rotation, and only the remainder is integrated by steps
(Shahbaba et al., 2014).
"""

from collections.abc import Callable

import numpy as np

_TURN, _MOST_STEPS = 1.2, 5  # radians in all; a quarter turn would give an independent draw
_ACCEPTANCE = 0.75


class Rotation:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, self.angle = rng, 0.6

    def moves(
        self,
        position: np.ndarray,
        momentum: np.ndarray,
        force: Callable[[np.ndarray], np.ndarray],
        log_density: Callable[[], float],
        tuning: bool,
    ) -> bool:
        """Whether to move to the last position that `force` was given.

        That is the gradient of the log density, plus the position. `log_density` is at the last one too.
        """
        angle = self.angle * self.rng.uniform(0.7, 1.2)
        cos, sin, push = np.cos(angle), np.sin(angle), force(position)
        before = log_density() - momentum @ momentum / 2
        for _ in range(min(int(np.ceil(_TURN / self.angle)), _MOST_STEPS)):
            momentum = momentum + angle / 2 * push
            position, momentum = cos * position + sin * momentum, cos * momentum - sin * position
            momentum += angle / 2 * (push := force(position))
        chance = acceptance(log_density() - momentum @ momentum / 2 - before)
        if tuning:
            self.angle = min(self.angle * np.exp(0.2 * (chance - _ACCEPTANCE)), _TURN)
        return self.rng.random() < chance


def acceptance(log_ratio: float) -> float:
    return float(np.exp(min(log_ratio, 0))) if np.isfinite(log_ratio) else 0.0


def secant(
    function: Callable[[np.ndarray], np.ndarray], at: np.ndarray, width: np.ndarray | float
) -> np.ndarray:
    """A slope that needs no derivative, and allows corners."""
    return (function(at + width) - function(at - width)) / (2 * width)
