"""A loss as a density, exp(-loss(residual / scale)) / normaliser, which is set by its variance."""

from abc import abstractmethod
from typing import Any

import numpy as np

from .additive import Additive
from .likelihood import NUMPY


class Loss(Additive):
    """`epsilon` is the half-width, in scales, of the loss's flat part. Most losses have none."""

    @abstractmethod
    def loss(self, size: Any, epsilon: Any, math: Any) -> Any:
        """Of the absolute residual in scales, with the log normaliser added."""

    @abstractmethod
    def unit_variance(self, epsilon: Any) -> Any:
        """The variance at a scale of 1."""

    @abstractmethod
    def tail_quantile(self, tail: Any, epsilon: Any, math: Any) -> Any:
        """The size that one side exceeds with probability `tail`, at a scale of 1."""

    def log_density(self, residual: Any, draws: Any, spread: Any = 1.0) -> Any:
        sd = self.size(draws) * spread
        return self._log_density(residual, sd, draws.get("epsilon", 0.0), NUMPY)

    def variate(self, probability: np.ndarray, draws: Any, spread: Any = 1.0) -> np.ndarray:
        sd = self.size(draws) * spread
        return self._quantile(probability, sd, draws.get("epsilon", 0.0), NUMPY)

    def distribution(
        self, f: Any, variables: Any, spread: Any, location: float, unit: float
    ) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        def draw(mean: Any, sd: Any, epsilon: Any, size: Any) -> Any:
            return mean + self._quantile(pm.Uniform.dist(size=size), sd, epsilon, pt)

        def logp(value: Any, mean: Any, sd: Any, epsilon: Any) -> Any:
            return self._log_density(value - mean, sd, epsilon, pt)

        mean, sd = pt.as_tensor(location + unit * f), unit * self.size(variables) * spread
        epsilon = variables.get("epsilon", 0.0)
        return pm.CustomDist.dist(mean, sd, epsilon, dist=draw, logp=logp, shape=mean.shape)

    def _log_density(self, residual: Any, sd: Any, epsilon: Any, math: Any) -> Any:
        scale = sd / self.unit_variance(epsilon) ** 0.5
        return -self.loss(abs(residual) / scale, epsilon, math) - math.log(scale)

    def _quantile(self, probability: Any, sd: Any, epsilon: Any, math: Any) -> Any:
        size = self.tail_quantile(math.minimum(probability, 1 - probability), epsilon, math)
        return math.sign(probability - 0.5) * size * sd / self.unit_variance(epsilon) ** 0.5
