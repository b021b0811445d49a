"""What every law of the noise offers. Each is a density exp(-loss(residual / scale)) / normaliser."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, ClassVar, Literal

import numpy as np
from scipy.special import erfinv

from ..priors import Gamma

# Added to the noise variance of the standardised target, so that a noise-free table has a posterior.
NOISE_FLOOR = 1e-6

# Each formula is written once, for `math` being this or pytensor.tensor.
NUMPY = SimpleNamespace(
    where=np.where, log=np.log, sign=np.sign, maximum=np.maximum, minimum=np.minimum, erfinv=erfinv
)


@dataclass(frozen=True)
class Likelihood(ABC):
    """Every law is set by its variance, with a Gamma prior on that or on its reciprocal.

    `epsilon` is the half-width, in scales, of the loss's flat part. Most losses have none.
    """

    prior: Gamma
    on: Literal["variance", "precision"] = "variance"
    epsilon: Gamma | None = None

    label: ClassVar[str]

    @abstractmethod
    def loss(self, size: Any, epsilon: Any, math: Any) -> Any:
        """Of the absolute residual in scales, with the log normaliser added."""

    @abstractmethod
    def unit_variance(self, epsilon: Any) -> Any:
        """The variance at a scale of 1."""

    @abstractmethod
    def tail_quantile(self, tail: Any, epsilon: Any, math: Any) -> Any:
        """The size that one side exceeds with probability `tail`, at a scale of 1."""

    @property
    def name(self) -> str:
        return f"noise_{self.on}"

    def describe(self) -> list[str]:
        spread = self.name if self.on == "variance" else f"1 / {self.name}"
        tube = [f"epsilon ~ {self.epsilon}"] if self.epsilon else []
        return [f"{self.name} ~ {self.prior}", *tube, f"y ~ {self.label}(f, {spread})"]

    def converted(self, value: Any) -> Any:
        """The free variable as a variance, or a variance as the free variable."""
        return value if self.on == "variance" else 1 / value

    def declare(self) -> dict[str, Any]:
        """Add the noise's variables to the current `pm.Model`, and return them by name."""
        priors = {self.name: self.prior, "epsilon": self.epsilon}
        return {name: prior.declare(name) for name, prior in priors.items() if prior}

    def noise_variance(self, draws: Any) -> Any:
        return self.converted(draws[self.name]) + NOISE_FLOOR

    def log_density(self, residual: Any, draws: Any, math: Any = NUMPY) -> Any:
        """Of residuals with the draws on their last axis."""
        return self._log_density(
            residual, self.noise_variance(draws) ** 0.5, draws.get("epsilon", 0.0), math
        )

    def quantile(self, probability: np.ndarray, draws: Any) -> np.ndarray:
        """Of the noise, at one probability for each draw."""
        return self._quantile(
            probability, self.noise_variance(draws) ** 0.5, draws.get("epsilon", 0.0), NUMPY
        )

    def observe(
        self, mean: Any, noise_sd: Any, variables: dict[str, Any], target: np.ndarray
    ) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        def draw(mean: Any, sd: Any, epsilon: Any, size: Any) -> Any:
            return mean + self._quantile(pm.Uniform.dist(size=size), sd, epsilon, pt)

        def logp(value: Any, mean: Any, sd: Any, epsilon: Any) -> Any:
            return self._log_density(value - mean, sd, epsilon, pt)

        epsilon = variables.get("epsilon", 0.0)
        return pm.CustomDist(
            "y", mean, noise_sd, epsilon, dist=draw, logp=logp, observed=target, dims="row"
        )

    def _log_density(self, residual: Any, sd: Any, epsilon: Any, math: Any) -> Any:
        scale = sd / self.unit_variance(epsilon) ** 0.5
        return -self.loss(abs(residual) / scale, epsilon, math) - math.log(scale)

    def _quantile(self, probability: Any, sd: Any, epsilon: Any, math: Any) -> Any:
        size = self.tail_quantile(math.minimum(probability, 1 - probability), epsilon, math)
        return math.sign(probability - 0.5) * size * sd / self.unit_variance(epsilon) ** 0.5
