"""Vapnik's epsilon-insensitive loss, max(|r| - epsilon, 0): flat in a tube, with exponential tails."""

from typing import Any

from .likelihood import Likelihood


class EpsilonInsensitive(Likelihood):
    label = "EpsilonInsensitive"

    def loss(self, size: Any, epsilon: Any, math: Any) -> Any:
        return math.maximum(size - epsilon, 0) + math.log(2 + 2 * epsilon)

    def unit_variance(self, epsilon: Any) -> Any:
        return (epsilon**3 / 3 + epsilon**2 + 2 * epsilon + 2) / (1 + epsilon)

    def tail_quantile(self, tail: Any, epsilon: Any, math: Any) -> Any:
        mass = tail * (2 + 2 * epsilon)
        return epsilon + math.where(mass < 1, -math.log(mass), 1 - mass)


class Laplace(EpsilonInsensitive):
    """The absolute loss, which is that with no tube."""

    label = "Laplace"
