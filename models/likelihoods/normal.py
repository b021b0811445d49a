"""Normal noise, in the target or in its logarithm."""

from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtri

from .additive import Additive


class Normal(Additive):
    name = "normal"

    def around(self, mean: Any, size: Any, variables: Any, unit: float = 1.0) -> Any:
        import pymc as pm

        return pm.Normal.dist(mu=mean, sigma=unit * size)

    def log_pdf(self, residual: Any, size: Any, draws: Any) -> Any:
        return -((residual / size) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * size)

    def log_beyond(self, residual: Any, side: Any, size: Any, draws: Any) -> Any:
        return log_ndtr(-side * residual / size)

    def variate(self, probability: np.ndarray, size: Any, draws: Any) -> np.ndarray:
        return ndtri(probability) * size

    @classmethod
    def named(cls, log_target: bool) -> str:
        return LogNormal.name if log_target else Normal.name


class LogNormal(Normal):
    name = "lognormal"
    is_logarithmic = True

    def statement(self) -> str:
        return Normal(self.prior, self.on).statement()
