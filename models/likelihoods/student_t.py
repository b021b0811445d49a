"""Student's t, with a small chance that a row is a gross error from a wide Cauchy law.

The t alone explains a few wild rows by making every row's tails heavy, and its intervals are then
too wide for the rest: with 5% of them, an 89% interval holds over 99% of the sound rows.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, stdtr, stdtrit

from ..priors import Gamma
from .additive import NormalMixture
from .likelihood import NUMPY

GROSS_SCALE = 3.0  # of the Cauchy law, for a target whose sound rows have an sd of 1
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)


def _log_t(standard: Any, freedom: Any, math: Any = NUMPY) -> Any:
    height = math.gammaln((freedom + 1) / 2) - math.gammaln(freedom / 2)
    tail = (freedom + 1) * math.log(1 + standard**2 / freedom)
    return height - (math.log(np.pi * freedom) + tail) / 2


@dataclass(frozen=True, kw_only=True)
class StudentT(NormalMixture):
    degrees_of_freedom: Gamma
    outlier_odds: Gamma

    label = "StudentT"
    clip: ClassVar[float] = 3.0

    @property
    def priors(self) -> dict[str, Gamma]:
        tails = {"degrees_of_freedom": self.degrees_of_freedom, "outlier_odds": self.outlier_odds}
        return super().priors | tails

    def statement(self) -> str:
        return f"{super().statement()}, or Cauchy(f, scale {GROSS_SCALE:g}) at outlier_odds to 1"

    def noise_variance(self, draws: Any, math: Any = NUMPY) -> Any:
        """Of the t's noise cut off at `clip` scales. Gross errors are no part of it."""
        density = math.exp(_log_t(self.clip * _NODES, draws["degrees_of_freedom"][..., None], math))
        inside = (density * _WEIGHTS * (1 - _NODES**2)).sum(axis=-1) * self.clip
        return (self.size(draws) * self.clip) ** 2 * (1 - inside)

    def _parts(self, residual: Any, draws: Any, spread: Any) -> tuple[Any, Any]:
        """The log densities of a sound row and of a gross error, the second times its odds."""
        scale = self.size(draws) * spread
        sound = _log_t(residual / scale, draws["degrees_of_freedom"]) - np.log(scale)
        height = draws["outlier_odds"] * GROSS_SCALE / np.pi
        return sound, np.log(height / (GROSS_SCALE**2 + residual**2))

    def log_density(self, residual: Any, draws: Any, spread: Any = 1.0) -> Any:
        return np.logaddexp(*self._parts(residual, draws, spread)) - np.log1p(draws["outlier_odds"])

    def gross_probability(self, residual: np.ndarray, draws: Any, spread: Any) -> np.ndarray:
        sound, gross = self._parts(residual, draws, spread)
        return expit(gross - sound)

    def log_below(self, residual: np.ndarray, draws: Any, spread: Any) -> np.ndarray:
        odds = draws["outlier_odds"]
        sound = stdtr(draws["degrees_of_freedom"], residual / (self.size(draws) * spread))
        return np.log((sound + odds * np.arctan2(GROSS_SCALE, -residual) / np.pi) / (1 + odds))

    def variate(self, probability: np.ndarray, draws: Any, spread: Any = 1.0) -> np.ndarray:
        """The most extreme probabilities go to the gross errors."""
        share = draws["outlier_odds"] / (1 + draws["outlier_odds"])
        tail = np.minimum(probability, 1 - probability)
        gross = tail < share / 2
        tail = np.where(gross, tail / share, (tail - share / 2) / (1 - share)).clip(1e-12)
        size = -stdtrit(np.where(gross, 1, draws["degrees_of_freedom"]), tail)
        scale = np.where(gross, GROSS_SCALE, self.size(draws) * spread)
        return np.sign(probability - 0.5) * size * scale

    def draw_variances(
        self, residual: np.ndarray, draw: Any, spread: Any, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        gross = rng.random(len(residual)) < self.gross_probability(residual, draw, spread)
        freedom = np.where(gross, 1, draw["degrees_of_freedom"])
        scale = np.where(gross, GROSS_SCALE, self.size(draw) * spread)
        stretch = (freedom + (residual / scale) ** 2) / rng.chisquare(freedom + 1)
        return stretch * ~gross, stretch * gross * GROSS_SCALE**2

    def distribution(
        self, f: Any, variables: Any, spread: Any, location: float, unit: float
    ) -> Any:
        import pymc as pm

        mean, odds = location + unit * f, variables["outlier_odds"]
        scale = unit * self.size(variables) * spread
        sound = pm.StudentT.dist(variables["degrees_of_freedom"], mu=mean, sigma=scale)
        gross = pm.Cauchy.dist(mean, unit * GROSS_SCALE)
        return pm.Mixture.dist(pm.math.stack([1, odds]) / (1 + odds), [sound, gross])
