"""Student's t, with a small chance that a row is a gross error from a wide Cauchy distribution.

The t alone explains a few wild rows by making every row's tails heavy, and its intervals are then
too wide for the rest: with 5% of them, an 89% interval holds over 99% of the sound rows.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np
from numba import vectorize
from numba.extending import register_jitable
from scipy.special import stdtr, stdtrit

from ..priors import Gamma
from .additive import Additive
from .likelihood import NUMPY

GROSS_SCALE = 3.0  # of the Cauchy, for a target whose sound rows have an sd of 1
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)


@dataclass(frozen=True, kw_only=True)
class StudentT(Additive):
    degrees_of_freedom: Gamma
    outlier_odds: Gamma

    name = "student-t"
    downweights = is_robust = True
    clip: ClassVar[float] = 3.0

    def declare(self) -> dict[str, Any]:
        import pymc as pm

        return super().declare() | {
            "degrees_of_freedom": pm.Gamma("degrees_of_freedom", *self.degrees_of_freedom),
            "outlier_odds": pm.Gamma("outlier_odds", *self.outlier_odds),
        }

    def around(self, mean: Any, size: Any, variables: Any, unit: float = 1.0) -> Any:
        import pymc as pm

        odds = variables["outlier_odds"]
        sound = pm.StudentT.dist(nu=variables["degrees_of_freedom"], mu=mean, sigma=unit * size)
        gross = pm.Cauchy.dist(mean, unit * GROSS_SCALE)
        return pm.Mixture.dist(pm.math.stack([1, odds]) / (1 + odds), [sound, gross])

    @property
    def priors(self) -> dict[str, Gamma]:
        tails = {"degrees_of_freedom": self.degrees_of_freedom, "outlier_odds": self.outlier_odds}
        return super().priors | tails

    def statement(self) -> str:
        return f"{super().statement()}, or Cauchy(f, scale {GROSS_SCALE:g}) at outlier_odds to 1"

    def variance(self, size: Any, draws: Any, math: Any = NUMPY) -> Any:
        """Of the t's noise cut off at `clip` scales. Gross errors are no part of it."""
        freedom = draws["degrees_of_freedom"][..., None]
        fall = _fall(self.clip * _NODES, freedom, math.log)
        density = math.exp(_log_height(freedom, math) - fall)
        inside = (density * _WEIGHTS * (1 - _NODES**2)).sum(axis=-1) * self.clip
        return (size * self.clip) ** 2 * (1 - inside)

    def log_pdf(self, residual: Any, size: Any, draws: Any) -> Any:
        freedom, odds = draws["degrees_of_freedom"], draws["outlier_odds"]
        height = _log_height(freedom) - np.log1p(odds)
        return _compiled_log_mixture()(residual, size, freedom, height, odds / (1 + odds))

    def log_beyond(self, residual: Any, side: Any, size: Any, draws: Any) -> Any:
        odds, distance = draws["outlier_odds"], side * residual
        sound = stdtr(draws["degrees_of_freedom"], -distance / size)
        gross = odds * np.arctan2(GROSS_SCALE, distance) / np.pi
        return np.log(sound + gross + 1e-300) - np.log1p(odds)

    def variate(self, probability: np.ndarray, size: Any, draws: Any) -> np.ndarray:
        """The most extreme probabilities go to the gross errors."""
        share = draws["outlier_odds"] / (1 + draws["outlier_odds"])
        tail = np.minimum(probability, 1 - probability)
        gross = tail < share / 2
        tail = np.where(gross, tail / share, (tail - share / 2) / (1 - share)).clip(1e-12)
        distance = -stdtrit(np.where(gross, 1, draws["degrees_of_freedom"]), tail)
        return np.sign(probability - 0.5) * distance * np.where(gross, GROSS_SCALE, size)


def _log_height(freedom: Any, math: Any = NUMPY) -> Any:
    """Of the standard t's density."""
    return (
        math.gammaln((freedom + 1) / 2) - math.gammaln(freedom / 2) - math.log(np.pi * freedom) / 2
    )


@register_jitable
def _fall(distance: Any, freedom: Any, log: Any) -> Any:
    """Of its log density, from that height."""
    return (freedom + 1) / 2 * log(1 + distance**2 / freedom)


def _log_mixture(
    residual: float, size: float, freedom: float, log_height: float, gross_part: float
) -> float:
    fall = _fall(residual / size, freedom, np.log)
    gross = gross_part * GROSS_SCALE / np.pi / (GROSS_SCALE**2 + residual**2)
    return np.log(np.exp(log_height - fall) / size + gross + 1e-300)


@cache
def _compiled_log_mixture() -> Any:
    """A sweep takes it dozens of times. Without a signature, threads would race to compile it, and warn."""
    return vectorize("f8(f8, f8, f8, f8, f8)")(_log_mixture)
