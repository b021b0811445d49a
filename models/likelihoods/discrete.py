"""Events and counts. f sets the logit of the probability, or the logarithm of the mean count.

The noise variances are those of Nakagawa and Schielzeth, on that latent scale.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaln, log_expit

from ...tables.scale import Scale
from ..priors import Gamma
from .likelihood import NUMPY, Likelihood

_LEAST_CURVATURE = 1e-6
_MOST_COUNTS = 1e15  # NumPy draws no Poisson number much past this


@dataclass(frozen=True)
class Discrete(Likelihood):
    scale: Scale

    @property
    def priors(self) -> dict[str, Gamma]:
        return {}

    @abstractmethod
    def variance_and_curvature(self, mean: np.ndarray, draw: Any) -> tuple[np.ndarray, np.ndarray]:
        """Of y at this mean, and Fisher's information about the linked mean."""

    def score(
        self, observed: np.ndarray, f: np.ndarray, draw: Any, spread: Any = 1.0, sides: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        mean = self.scale.restored(f)
        variance, information = self.variance_and_curvature(mean, draw)
        slope = (observed - mean) * np.sqrt((information + 1e-300) / (variance + 1e-300))
        return slope * self.scale.unit, (information + _LEAST_CURVATURE) * self.scale.unit**2


class Bernoulli(Discrete):
    label = "Bernoulli"

    def statement(self) -> str:
        return "y ~ Bernoulli(logit p = f)"

    def noise_variance(self, draws: Any, math: Any = NUMPY) -> Any:
        return np.pi**2 / 3 / self.scale.unit**2

    def log_likelihood(
        self, observed: np.ndarray, f: np.ndarray, draws: Any, spread: Any = 1.0, sides: Any = None
    ) -> np.ndarray:
        return log_expit((2 * observed - 1) * (self.scale.location + self.scale.unit * f))

    def variance_and_curvature(self, mean: np.ndarray, draw: Any) -> tuple[np.ndarray, np.ndarray]:
        return mean * (1 - mean), mean * (1 - mean)

    def simulate(
        self, f: np.ndarray, draws: Any, spread: Any, rng: np.random.Generator
    ) -> np.ndarray:
        return 1.0 * (rng.random(f.shape) < self.scale.restored(f))

    def distribution(
        self, f: Any, variables: Any, spread: Any, location: float, unit: float
    ) -> Any:
        import pymc as pm

        return pm.Bernoulli.dist(logit_p=location + unit * f)


class Poisson(Discrete):
    label = "Poisson"

    def statement(self) -> str:
        return "y ~ Poisson(mean = exp(f))"

    def noise_variance(self, draws: Any, math: Any = NUMPY) -> Any:
        excess = np.exp(-self.scale.location) + draws.get("overdispersion", 0.0)
        return math.log(1 + excess) / self.scale.unit**2

    def log_likelihood(
        self, observed: np.ndarray, f: np.ndarray, draws: Any, spread: Any = 1.0, sides: Any = None
    ) -> np.ndarray:
        mean = self.scale.restored(f) + 1e-300
        return observed * np.log(mean) - mean - gammaln(observed + 1)

    def variance_and_curvature(self, mean: np.ndarray, draw: Any) -> tuple[np.ndarray, np.ndarray]:
        inflation = 1 + draw.get("overdispersion", 0.0) * mean
        return mean * inflation, mean / inflation

    def simulate(
        self, f: np.ndarray, draws: Any, spread: Any, rng: np.random.Generator
    ) -> np.ndarray:
        return 1.0 * rng.poisson(np.minimum(self.scale.restored(f), _MOST_COUNTS))

    def distribution(
        self, f: Any, variables: Any, spread: Any, location: float, unit: float
    ) -> Any:
        import pymc as pm

        return pm.Poisson.dist(pm.math.exp(location + unit * f))


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    overdispersion: Gamma

    label = "NegativeBinomial"

    @property
    def priors(self) -> dict[str, Gamma]:
        return {"overdispersion": self.overdispersion}

    def statement(self) -> str:
        return "y ~ NegativeBinomial(mean = exp(f), variance = mean + overdispersion * mean ** 2)"

    def log_likelihood(
        self, observed: np.ndarray, f: np.ndarray, draws: Any, spread: Any = 1.0, sides: Any = None
    ) -> np.ndarray:
        shape = _shape(draws)
        ratio = self.scale.restored(f) / shape + 1e-300
        ways = gammaln(observed + shape) - gammaln(shape) - gammaln(observed + 1)
        return ways + observed * np.log(ratio) - (observed + shape) * np.log1p(ratio)

    def simulate(
        self, f: np.ndarray, draws: Any, spread: Any, rng: np.random.Generator
    ) -> np.ndarray:
        excess = np.log(rng.gamma(_shape(draws), 1 / _shape(draws), f.shape) + 1e-300)
        return super().simulate(f + excess / self.scale.unit, draws, spread, rng)

    def distribution(
        self, f: Any, variables: Any, spread: Any, location: float, unit: float
    ) -> Any:
        import pymc as pm

        return pm.NegativeBinomial.dist(
            mu=pm.math.exp(location + unit * f), alpha=_shape(variables)
        )


def _shape(draws: Any) -> Any:
    # Past this the law is Poisson's, and differences of log-gammas lose their digits.
    return 1 / (draws["overdispersion"] + 1e-7)
