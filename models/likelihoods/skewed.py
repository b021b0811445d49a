"""Skewed noise with a mean of zero, so that f stays the target's mean: Johnson's SU distribution.

    noise = size * (sinh(tail_weight * z + log(asymmetry)) - its mean) / its sd,   z ~ Normal(0, 1)

It runs from the normal, at a tail weight of 0, to a lognormal of either sign at a far asymmetry.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import log_ndtr, ndtri

from ...tables.table import Table
from ..priors import Gamma
from .additive import Additive


@dataclass(frozen=True, kw_only=True)
class Skewed(Additive):
    tail_weight: Gamma
    asymmetry: Gamma

    name = "skewed"
    downweights = True
    clip: ClassVar[float] = 4.0

    def declare(self) -> dict[str, Any]:
        import pymc as pm

        return super().declare() | {
            "tail_weight": pm.Gamma("tail_weight", *self.tail_weight),
            "asymmetry": pm.Gamma("asymmetry", *self.asymmetry),
        }

    def around(self, mean: Any, size: Any, variables: Any, unit: float = 1.0) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        def draw(mean: Any, sd: Any, tail: Any, asymmetry: Any, size: Any) -> Any:
            return mean + sd * _from_normal(pm.Normal.dist(size=size), tail, asymmetry, pt)

        def logp(value: Any, mean: Any, sd: Any, tail: Any, asymmetry: Any) -> Any:
            return _log_density(value - mean, sd, tail, asymmetry, pt)

        def logcdf(value: Any, mean: Any, sd: Any, tail: Any, asymmetry: Any) -> Any:
            return pm.logcdf(
                pm.Normal.dist(), _to_normal((value - mean) / sd, tail, asymmetry, pt)[0]
            )

        mean = pt.as_tensor(mean)
        return pm.CustomDist.dist(
            mean,
            unit * size,
            *_shape(variables),
            dist=draw,
            logp=logp,
            logcdf=logcdf,
            shape=mean.shape,
        )

    @property
    def priors(self) -> dict[str, Gamma]:
        return super().priors | {"tail_weight": self.tail_weight, "asymmetry": self.asymmetry}

    def core(self, draws: Any) -> Any:
        """Half the width of the middle two thirds."""
        return (_from_normal(1.0, *_shape(draws), np) - _from_normal(-1.0, *_shape(draws), np)) / 2

    @classmethod
    def note(cls, table: Table, was_asked_for: bool) -> list[str]:
        note = (
            "The noise is skewed, and is modelled as such. Predictions are still means, and their "
            "intervals reach further on one side."
        )
        return [] if was_asked_for else [note]

    def log_pdf(self, residual: Any, size: Any, draws: Any) -> Any:
        return _log_density(residual, size, *_shape(draws), np)

    def log_beyond(self, residual: Any, side: Any, size: Any, draws: Any) -> Any:
        return log_ndtr(-side * _to_normal(residual / size, *_shape(draws), np)[0])

    def variate(self, probability: np.ndarray, size: Any, draws: Any) -> np.ndarray:
        return size * _from_normal(ndtri(probability), *_shape(draws), np)


def _shape(draws: Any) -> tuple[Any, Any]:
    return draws["tail_weight"], draws["asymmetry"]


def _moments(tail: Any, asymmetry: Any, math: Any) -> tuple[Any, Any]:
    """The mean and sd of the sinh."""
    variance = (
        math.expm1(tail**2) * (math.exp(tail**2) * (asymmetry**2 + asymmetry**-2) / 2 + 1) / 2
    )
    return math.exp(tail**2 / 2) * (asymmetry - 1 / asymmetry) / 2, variance**0.5


def _from_normal(z: Any, tail: Any, asymmetry: Any, math: Any) -> Any:
    mean, sd = _moments(tail, asymmetry, math)
    return (math.sinh(tail * z + math.log(asymmetry)) - mean) / sd


def _to_normal(standard: Any, tail: Any, asymmetry: Any, math: Any) -> tuple[Any, Any]:
    """z, and the log of its slope."""
    mean, sd = _moments(tail, asymmetry, math)
    sinh = mean + sd * standard
    return (math.arcsinh(sinh) - math.log(asymmetry)) / tail, math.log(sd / tail) - math.log1p(
        sinh**2
    ) / 2


def _log_density(residual: Any, size: Any, tail: Any, asymmetry: Any, math: Any) -> Any:
    z, log_slope = _to_normal(residual / size, tail, asymmetry, math)
    return log_slope - z**2 / 2 - math.log(np.sqrt(2 * np.pi) * size)
