"""A loss as a density, exp(-loss(residual / scale)) / normaliser, which is set by its variance."""

from abc import abstractmethod
from typing import Any

import numpy as np

from .additive import Additive
from .likelihood import NUMPY


class Loss(Additive):
    """`epsilon` is the half-width, in scales, of the loss's flat part. Most losses have none."""

    @abstractmethod
    def loss(self, distance: Any, epsilon: Any, math: Any) -> Any:
        """Of the absolute residual in scales, with the log normaliser added."""

    @abstractmethod
    def unit_variance(self, epsilon: Any) -> Any:
        """The variance at a scale of 1."""

    @abstractmethod
    def log_tail(self, distance: Any, epsilon: Any, math: Any) -> Any:
        """The log probability that one side exceeds this distance, at a scale of 1."""

    @abstractmethod
    def tail_quantile(self, tail: Any, epsilon: Any, math: Any) -> Any:
        """The distance that one side exceeds with probability `tail`, at a scale of 1."""

    def around(self, mean: Any, size: Any, variables: Any, unit: float = 1.0) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        def draw(mean: Any, sd: Any, epsilon: Any, size: Any) -> Any:
            return mean + self._quantile(pm.Uniform.dist(size=size), sd, epsilon, pt)

        def logp(value: Any, mean: Any, sd: Any, epsilon: Any) -> Any:
            return self._log_density(value - mean, sd, epsilon, pt)

        def logcdf(value: Any, mean: Any, sd: Any, epsilon: Any) -> Any:
            return self._log_above(mean - value, sd, epsilon, pt)

        mean, epsilon = pt.as_tensor(mean), variables.get("epsilon", 0.0)
        return pm.CustomDist.dist(
            mean, unit * size, epsilon, dist=draw, logp=logp, logcdf=logcdf, shape=mean.shape
        )

    def log_pdf(self, residual: Any, size: Any, draws: Any) -> Any:
        return self._log_density(residual, size, draws.get("epsilon", 0.0), NUMPY)

    def log_beyond(self, residual: Any, side: Any, size: Any, draws: Any) -> Any:
        return self._log_above(side * residual, size, draws.get("epsilon", 0.0), NUMPY)

    def variate(self, probability: np.ndarray, size: Any, draws: Any) -> np.ndarray:
        return self._quantile(probability, size, draws.get("epsilon", 0.0), NUMPY)

    def _log_density(self, residual: Any, sd: Any, epsilon: Any, math: Any) -> Any:
        scale = sd / self.unit_variance(epsilon) ** 0.5
        return -self.loss(abs(residual) / scale, epsilon, math) - math.log(scale)

    def _log_above(self, residual: Any, sd: Any, epsilon: Any, math: Any) -> Any:
        tail = self.log_tail(abs(residual) / sd * self.unit_variance(epsilon) ** 0.5, epsilon, math)
        return math.where(residual > 0, tail, math.log(1 - math.exp(tail)))

    def _quantile(self, probability: Any, sd: Any, epsilon: Any, math: Any) -> Any:
        distance = self.tail_quantile(math.minimum(probability, 1 - probability), epsilon, math)
        return math.sign(probability - 0.5) * distance * sd / self.unit_variance(epsilon) ** 0.5
