"""A Weibull time, as an accelerated failure time: f is the mean of its logarithm.

The noise in that logarithm is a smallest extreme value. The Weibull's shape is pi / sqrt(6) over its sd.
"""

from typing import Any

import numpy as np

from ...tables.table import Table
from .additive import Additive
from .normal import LogNormal

_SD = np.pi / np.sqrt(6)  # of the standard distribution, whose mean is minus Euler's constant
_LARGEST_LOG = 50.0  # of a cumulative hazard


class Weibull(Additive):
    name = "weibull"
    rival = LogNormal.name
    is_logarithmic = True
    suits_groups = False

    def around(self, mean: Any, size: Any, variables: Any, unit: float = 1.0) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        def draw(mean: Any, sd: Any, size: Any) -> Any:
            return mean + sd * (pt.log(pm.Exponential.dist(1.0, size=size)) + np.euler_gamma) / _SD

        def logp(value: Any, mean: Any, sd: Any) -> Any:
            return _log_density(value - mean, sd, pt)

        def logcdf(value: Any, mean: Any, sd: Any) -> Any:
            return pt.log1mexp(-pt.exp(_log_hazard(value - mean, sd, pt)))

        mean = pt.as_tensor(mean)
        return pm.CustomDist.dist(
            mean, unit * size, dist=draw, logp=logp, logcdf=logcdf, shape=mean.shape
        )

    def statement(self) -> str:
        return (
            f"log y ~ SmallestExtremeValue(f, {'1 / ' * (self.on == 'precision')}{self.size_name})"
        )

    @classmethod
    def is_default_for(cls, table: Table, is_free: bool) -> bool:
        return table.is_survival

    @classmethod
    def is_worth_trying(cls, table: Table) -> bool:
        """For positive values, some of which are flagged as lower bounds."""
        is_flagged = table.censoring and table.censoring.column and table.censored is not None
        return bool(is_flagged and np.max(table.censored) > 0 and table.encoded_target.min() > 0)  # type: ignore[arg-type]

    def log_pdf(self, residual: Any, size: Any, draws: Any) -> Any:
        return _log_density(residual, size, np)

    def log_beyond(self, residual: Any, side: Any, size: Any, draws: Any) -> Any:
        hazard = np.exp(_log_hazard(residual, size, np))
        return np.where(side > 0, -hazard, np.log(1e-300 - np.expm1(-hazard)))

    def variate(self, probability: np.ndarray, size: Any, draws: Any) -> np.ndarray:
        return size * (np.log(-np.log1p(-probability)) + np.euler_gamma) / _SD


def _log_hazard(residual: Any, size: Any, math: Any) -> Any:
    return math.minimum(residual / size * _SD - np.euler_gamma, _LARGEST_LOG)


def _log_density(residual: Any, size: Any, math: Any) -> Any:
    log_hazard = _log_hazard(residual, size, math)
    return log_hazard - math.exp(log_hazard) + math.log(_SD / size)
