"""Normal noise of constant spread."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import ndtri

from ..priors import Gamma

# Added to the noise variance of the standardised target, so that a noise-free table has a posterior.
NOISE_FLOOR = 1e-6


@dataclass(frozen=True)
class Normal:
    """y ~ Normal(f, noise variance), with a Gamma prior on that variance or on its precision."""

    prior: Gamma
    on: Literal["variance", "precision"] = "variance"

    @property
    def name(self) -> str:
        return f"noise_{self.on}"

    def describe(self) -> list[str]:
        spread = self.name if self.on == "variance" else f"1 / {self.name}"
        return [f"{self.name} ~ {self.prior}", f"y ~ Normal(f, {spread})"]

    def converted(self, value: Any) -> Any:
        """The free variable as a variance, or a variance as the free variable."""
        return value if self.on == "variance" else 1 / value

    def declare(self) -> Any:
        """Add the noise to the current `pm.Model`, and return its variance."""
        return self.converted(self.prior.declare(self.name)) + NOISE_FLOOR

    def observe(self, mean: Any, noise_sd: Any, target: np.ndarray) -> Any:
        import pymc as pm

        return pm.Normal("y", mean, noise_sd, observed=target, dims="row")

    def noise_variance(self, draws: Any) -> np.ndarray:
        return self.converted(draws[self.name]) + NOISE_FLOOR

    def log_density(self, residual: np.ndarray, draws: Any) -> np.ndarray:
        """Of residuals with the draws on their last axis."""
        variance = self.noise_variance(draws)
        return -0.5 * (residual**2 / variance + np.log(2 * np.pi * variance))

    def quantile(self, probability: np.ndarray, draws: Any) -> np.ndarray:
        """Of the noise, at one probability for each draw."""
        return ndtri(probability) * np.sqrt(self.noise_variance(draws))
