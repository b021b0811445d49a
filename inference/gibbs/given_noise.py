"""The real log likelihood as a function of f alone, with the noise's variables held still.

Holding the group effects still would pin f down. So each moves with f, by as much as the surrogate says
that it should. That is a shift, whose Jacobian is 1.
"""

from collections.abc import Callable

import numpy as np

from ..surrogate.noise_chain import NoiseChain


class GivenNoise:
    def __init__(self, chain: NoiseChain, f: np.ndarray) -> None:
        """`f` is the one that the chain's effects go with."""
        self.noise, self.effects = chain.noise, chain.noise.group_effects
        self.variables, self.spread, self._effect, self._f = (
            chain.variables,
            chain.spread,
            chain.effect,
            f,
        )
        if self.effects:
            self._local = chain.guide.under(self.variables, self.spread)

    def effect_at(self, f: np.ndarray) -> np.ndarray:
        if self.effects is None:
            return self._effect
        return self._effect + self._local.effects_shift(f - self._f)

    def predictor(self, f: np.ndarray) -> np.ndarray:
        return self.noise.predictor(f, self.effect_at(f), self.spread)

    def log_density(self, f: np.ndarray) -> float:
        effect = self.effect_at(f)
        total = self._rows(self.noise.predictor(f, effect, self.spread)).sum()
        return total + (
            self.effects.log_density(effect, self.variables).sum() if self.effects else 0
        )

    def slope(self, f: np.ndarray, width: np.ndarray) -> np.ndarray:
        """The gradient, with each row's averaged over this distance on either side of its predictor.

        So a likelihood needs no derivative of its own, and may have corners.
        """
        effect = self.effect_at(f)
        slope = _secant(self._rows, self.noise.predictor(f, effect, self.spread), width)
        if (effects := self.effects) is None:
            return slope
        weight, variance = self._local.coupling
        own = _secant(lambda x: effects.log_density(x, self.variables), effect, variance**0.5 / 4)
        own += effects.total(slope * effects.loading(self.spread))
        return slope - weight * (variance * own)[effects.groups.codes]

    def _rows(self, predictor: np.ndarray) -> np.ndarray:
        return self.noise.log_likelihood(predictor, self.variables, self.spread)


def _secant(
    function: Callable[[np.ndarray], np.ndarray], at: np.ndarray, width: np.ndarray
) -> np.ndarray:
    return (function(at + width) - function(at - width)) / (2 * width)
