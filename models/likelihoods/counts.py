"""A count, whose log mean is f: Poisson, or with overdispersion, negative binomial.

Shares set f against Nakagawa and Schielzeth's noise variance, on the log scale.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaln

from ...tables.scale import Scale
from ...tables.table import Table
from ..priors import Gamma
from .likelihood import NUMPY, Likelihood, Prediction, require, steadied

_LEAST_CURVATURE = 1e-6
_MOST_COUNTS = 1e15  # NumPy draws no Poisson number much past this
# Whole numbers whose lowest tenth, zeros aside, is past this are amounts. Such counts have other scales.
_LARGE_COUNT = 50
_FAINT_OVERDISPERSION = 0.2  # as a part of the Poisson variance


def are_counts(target: np.ndarray) -> np.ndarray:
    return (target >= 0) & (target == np.round(target)) & (target < 2**53)


class Poisson(Likelihood):
    name = "poisson"

    def distribution(self, f: Any, variables: Any, spread: Any) -> Any:
        import pymc as pm

        return pm.Poisson.dist(mu=pm.math.exp(self.scale.location + self.scale.unit * f))

    def statement(self) -> str:
        return "y ~ Poisson(mean = exp(f))"

    @classmethod
    def scale_for(cls, table: Table, log_target: bool) -> Scale:
        target = table.encoded_target
        require(table, are_counts(target), f"The {cls.name} likelihood needs counts")
        return Scale(
            "count", float(np.log(target.mean())), max(float(np.log(target + 0.5).std()), 0.1)
        )

    @classmethod
    def note(cls, table: Table, was_asked_for: bool) -> list[str]:
        note = (
            f"{table.target_name} behaves as a count, so the likelihood is {cls.name}: it predicts "
            "held-out rows best. Shares are on the scale of the log of the mean count."
        )
        return [] if was_asked_for else [note]

    def log_likelihood(
        self, observed: Any, f: np.ndarray, draws: Any, spread: Any = 1.0, censored: Any = None
    ) -> np.ndarray:
        mean = self.scale.restored(f) + 1e-300
        return observed * np.log(mean) - mean - gammaln(observed + 1)

    def score(
        self,
        observed: np.ndarray,
        f: np.ndarray,
        draw: Any,
        spread: Any = 1.0,
        censored: Any = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        mean, unit = self.scale.restored(f), self.scale.unit
        inflation = 1 + self._excess(draw) * mean
        return (observed - mean) / inflation * unit, (mean / inflation + _LEAST_CURVATURE) * unit**2

    def noise_variance(self, draws: Any, math: Any = NUMPY) -> Any:
        return math.log(1 + np.exp(-self.scale.location) + self._excess(draws)) / self.scale.unit**2

    def simulate(
        self, f: np.ndarray, draws: Any, spread: Any, rng: np.random.Generator
    ) -> np.ndarray:
        return 1.0 * rng.poisson(np.minimum(self.scale.restored(f), _MOST_COUNTS))

    def is_possible(self, target: np.ndarray) -> np.ndarray:
        return are_counts(target) | np.isnan(target)

    def predict(
        self, f: np.ndarray, group_effect: Any, spread: Any, variance: np.ndarray, draws: Any
    ) -> Prediction:
        scale, linked = self.scale, f + group_effect
        rate = scale.restored(linked)
        # Each row has the same random numbers, so that no prediction depends on the rest of its batch.
        counts = np.array(
            [self.simulate(own, draws, 1, np.random.default_rng(0)) for own in linked]
        )
        variance = rate.var(axis=1) + (rate * (1 + self._excess(draws) * rate)).mean(axis=1)
        mean = scale.restored(steadied(f, scale.unit) + group_effect).mean(axis=1)
        return Prediction(mean, np.sqrt(variance), counts)

    def _excess(self, draws: Any) -> Any:
        """The variance is mean + this * mean^2."""
        return 0.0


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    overdispersion: Gamma

    name = "negative-binomial"
    simpler = Poisson.name

    def declare(self) -> dict[str, Any]:
        import pymc as pm

        return {"overdispersion": pm.Gamma("overdispersion", *self.overdispersion)}

    def distribution(self, f: Any, variables: Any, spread: Any) -> Any:
        import pymc as pm

        mean = pm.math.exp(self.scale.location + self.scale.unit * f)
        return pm.NegativeBinomial.dist(mu=mean, alpha=_shape(variables))

    @property
    def priors(self) -> dict[str, Gamma]:
        return {"overdispersion": self.overdispersion}

    def statement(self) -> str:
        return "y ~ NegativeBinomial(mean = exp(f), variance = mean + overdispersion * mean ** 2)"

    @classmethod
    def is_worth_trying(cls, table: Table) -> bool:
        target = table.encoded_target
        return bool(
            are_counts(target).all() and np.quantile(target[target > 0], 0.1) < _LARGE_COUNT
        )

    def is_nearly_simpler(self, draws: Any, target: np.ndarray) -> bool:
        excess = np.median(draws["overdispersion"]) * np.mean(target**2) / target.mean()
        return bool(excess < _FAINT_OVERDISPERSION)

    def log_likelihood(
        self, observed: Any, f: np.ndarray, draws: Any, spread: Any = 1.0, censored: Any = None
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

    def _excess(self, draws: Any) -> Any:
        return draws["overdispersion"]


def _shape(draws: Any) -> Any:
    # Past this the distribution is Poisson's, and differences of log-gammas lose their digits.
    return 1 / (draws["overdispersion"] + 1e-7)
