"""Vapnik's epsilon-insensitive loss, max(|r| - epsilon, 0): flat in a tube, with exponential tails."""

from dataclasses import dataclass
from typing import Any

from ..priors import Gamma
from .loss import Loss


class Laplace(Loss):
    """The absolute loss, which is that with no tube: its epsilon is 0."""

    name = "laplace"

    def loss(self, distance: Any, epsilon: Any, math: Any) -> Any:
        tilt = 1e-12 * distance  # nutpie cannot start where a variable's gradient is exactly zero
        return math.maximum(distance - epsilon, 0) + tilt + math.log(2 + 2 * epsilon)

    def unit_variance(self, epsilon: Any) -> Any:
        return (epsilon**3 / 3 + epsilon**2 + 2 * epsilon + 2) / (1 + epsilon)

    def log_tail(self, distance: Any, epsilon: Any, math: Any) -> Any:
        return math.log(1 + math.maximum(epsilon - distance, 0)) - self.loss(
            distance, epsilon, math
        )

    def tail_quantile(self, tail: Any, epsilon: Any, math: Any) -> Any:
        mass = tail * (2 + 2 * epsilon)
        return epsilon + math.where(mass < 1, -math.log(mass), 1 - mass)


@dataclass(frozen=True, kw_only=True)
class EpsilonInsensitive(Laplace):
    epsilon: Gamma

    name = "epsilon-insensitive"

    def declare(self) -> dict[str, Any]:
        import pymc as pm

        return super().declare() | {"epsilon": pm.Gamma("epsilon", *self.epsilon)}

    @property
    def priors(self) -> dict[str, Gamma]:
        return super().priors | {"epsilon": self.epsilon}
