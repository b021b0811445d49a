"""Normal noise."""

from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtri

from .additive import NormalMixture


class Normal(NormalMixture):
    label = "Normal"

    def log_density(self, residual: Any, draws: Any, spread: Any = 1.0) -> Any:
        sd = self.size(draws) * spread
        return -((residual / sd) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * sd)

    def log_below(self, residual: np.ndarray, draws: Any, spread: Any) -> np.ndarray:
        return log_ndtr(residual / (self.size(draws) * spread))

    def variate(self, probability: np.ndarray, draws: Any, spread: Any = 1.0) -> np.ndarray:
        return ndtri(probability) * self.size(draws) * spread

    def draw_variances(
        self, residual: np.ndarray, draw: Any, spread: Any, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        return np.ones(len(residual)), np.zeros(len(residual))

    def distribution(
        self, f: Any, variables: Any, spread: Any, location: float, unit: float
    ) -> Any:
        import pymc as pm

        return pm.Normal.dist(location + unit * f, unit * self.size(variables) * spread)
