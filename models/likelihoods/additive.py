"""Noise that is added to f, and whose size has a Gamma prior on its square or on the reciprocal."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from ..priors import Gamma
from .likelihood import NOISE_FLOOR, NUMPY, Likelihood

# In the noise's own sizes: the width that a loss is smoothed over, and the least curvatures.
_SMOOTHING = 0.5
_LEAST_MEAN_CURVATURE, _LEAST_CENSORED_CURVATURE = 0.05, 1e-4


@dataclass(frozen=True)
class Additive(Likelihood):
    prior: Gamma
    on: Literal["variance", "precision"] = "variance"

    clip: ClassVar[float] = np.inf  # in sizes: where moments cut the noise off

    @abstractmethod
    def log_density(self, residual: Any, draws: Any, spread: Any = 1.0) -> Any: ...

    @abstractmethod
    def variate(self, probability: np.ndarray, draws: Any, spread: Any = 1.0) -> np.ndarray:
        """Noise, from one uniform number for each draw."""

    @property
    def name(self) -> str:
        return f"noise_{self.on}"

    @property
    def priors(self) -> dict[str, Gamma]:
        return {self.name: self.prior}

    def statement(self) -> str:
        return f"y ~ {self.label}(f, {'1 / ' * (self.on == 'precision')}{self.name})"

    def converted(self, value: Any) -> Any:
        """The free variable as a variance, or a variance as the free variable."""
        return value if self.on == "variance" else 1 / value

    def size(self, draws: Any) -> Any:
        """The sd, or for a law that may have none, the scale."""
        return (self.converted(draws[self.name]) + NOISE_FLOOR) ** 0.5

    def noise_variance(self, draws: Any, math: Any = NUMPY) -> Any:
        return self.converted(draws[self.name]) + NOISE_FLOOR

    def log_likelihood(
        self, observed: np.ndarray, f: np.ndarray, draws: Any, spread: Any = 1.0, sides: Any = None
    ) -> np.ndarray:
        return self.log_density(observed - f, draws, spread)

    def simulate(
        self, f: np.ndarray, draws: Any, spread: Any, rng: np.random.Generator
    ) -> np.ndarray:
        return f + self.variate(rng.random(f.shape), draws, spread)

    def score(
        self, observed: np.ndarray, f: np.ndarray, draw: Any, spread: Any = 1.0, sides: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fisher's scoring. A loss may be straight or bend back, so rows share its mean curvature."""
        size = self.size(draw) * spread
        below, at, above = (
            self.log_likelihood(observed, f + step * size, draw, spread, sides)
            for step in (-_SMOOTHING, 0, _SMOOTHING)
        )
        curvature = np.maximum((2 * at - below - above) / _SMOOTHING**2, -2)
        measured = np.ones(len(f), dtype=bool) if sides is None else sides == 0
        curvature[measured] = max(curvature[measured].mean(), _LEAST_MEAN_CURVATURE)
        slope = (above - below) / (2 * _SMOOTHING * size)
        return slope, np.maximum(curvature, _LEAST_CENSORED_CURVATURE) / size**2


class NormalMixture(Additive):
    """Normal, given a variance for each row. Gibbs can sample that, and so censoring and spread."""

    @abstractmethod
    def log_below(self, residual: np.ndarray, draws: Any, spread: Any) -> np.ndarray:
        """The log of the distribution function."""

    @abstractmethod
    def draw_variances(
        self, residual: np.ndarray, draw: Any, spread: Any, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's variance as a multiple of its size squared, plus a fixed part."""

    def log_likelihood(
        self, observed: np.ndarray, f: np.ndarray, draws: Any, spread: Any = 1.0, sides: Any = None
    ) -> np.ndarray:
        residual = observed - f
        result = self.log_density(residual, draws, spread)
        if sides is not None and (bound := np.ravel(sides) != 0).any():
            spread = np.broadcast_to(spread, residual.shape)[bound]
            result[bound] = self.log_below((-sides * residual)[bound], draws, spread)
        return result
