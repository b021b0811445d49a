"""Normal noise of constant spread."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..priors import Gamma

# Added to the noise variance of the standardised target, so that a noise-free table has a posterior.
NOISE_FLOOR = 1e-6


@dataclass(frozen=True)
class Normal:
    """y ~ Normal(f, noise_variance), with a Gamma prior on that variance."""

    prior: Gamma

    def describe(self) -> list[str]:
        return [f"noise_variance ~ {self.prior}", "y ~ Normal(f, noise_variance)"]

    def declare(self) -> Any:
        """Add the noise to the current `pm.Model`, and return its variance."""
        return self.prior.declare("noise_variance") + NOISE_FLOOR

    def observe(self, mean: Any, noise_sd: Any, target: np.ndarray) -> Any:
        import pymc as pm

        return pm.Normal("y", mean, noise_sd, observed=target, dims="row")

    def noise_variance(self, draws: Any) -> np.ndarray:
        return draws["noise_variance"] + NOISE_FLOOR

    def log_density(self, residual: np.ndarray, draws: Any) -> np.ndarray:
        """Of residuals with the draws on their last axis."""
        variance = self.noise_variance(draws)
        return -0.5 * (residual**2 / variance + np.log(2 * np.pi * variance))

    def quantile(self, probability: np.ndarray, draws: Any) -> np.ndarray:
        """Of the noise, at one probability for each draw."""
        return ndtri(probability) * np.sqrt(self.noise_variance(draws))
