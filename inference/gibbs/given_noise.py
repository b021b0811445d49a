"""The real log likelihood as a function of f alone, with the noise's variables held still.

Holding the random effects still would pin f down. So each moves with f, by as much as the surrogate says
that it should. That is a shift, whose Jacobian is 1.
"""

import numpy as np

from ..rotation import secant
from ..surrogate.noise_chain import NoiseChain


class GivenNoise:
    def __init__(self, chain: NoiseChain, f: np.ndarray) -> None:
        """`f` is the one that the chain's effects go with."""
        self.noise, self.effects = chain.noise, chain.noise.effects
        self.variables, self.spread, self._effect, self._f = (
            chain.variables,
            chain.spread,
            chain.effect,
            f,
        )
        if self.effects:
            self._given = chain.given_f

    def effect_at(self, f: np.ndarray) -> np.ndarray:
        return self._effect + self._given.shift(f - self._f) if self.effects else self._effect

    def predictor(self, f: np.ndarray) -> np.ndarray:
        return self.noise.predictor(f, self.effect_at(f), self.spread)

    def log_density(self, f: np.ndarray) -> float:
        if self.effects:
            return self._given.log_density(f, self.effect_at(f))
        return self._rows(f).sum()

    def slope(self, f: np.ndarray, width: np.ndarray) -> np.ndarray:
        """The gradient, with each row's averaged over this distance on either side of its predictor."""
        if self.effects:
            slope, on_effects = self._given.slopes(f, self.effect_at(f), width)
            return slope + self._given.shift_transposed(on_effects)
        return secant(self._rows, f, width)

    def _rows(self, predictor: np.ndarray) -> np.ndarray:
        return self.noise.log_likelihood(predictor, self.variables, self.spread)
