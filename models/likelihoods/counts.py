"""A count, whose log mean for each unit of exposure is f: Poisson, or negative binomial.

Shares set f against Nakagawa and Schielzeth's noise variance, on the log scale.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaln

from ...tables.scale import Scale
from ...tables.table import Table, require
from ..algebra.response import Response
from ..priors import Gamma
from .likelihood import (
    FAINT_OVERDISPERSION,
    LEAST_CURVATURE,
    NUMPY,
    AtRows,
    Likelihood,
    Prediction,
    replicates,
    steadied,
)

_MOST_COUNTS = 1e15  # NumPy draws no Poisson number much past this
# Whole numbers whose lowest tenth, zeros aside, is past this are amounts. Such counts have other scales.
_LARGE_COUNT = 50


def are_counts(target: np.ndarray) -> np.ndarray:
    return (target >= 0) & (target == np.round(target)) & (target < 2**53)


def are_small_counts(target: np.ndarray) -> bool:
    return bool(are_counts(target).all() and np.quantile(target[target > 0], 0.1) < _LARGE_COUNT)


def _exposed(rate: Any, exposure: Any) -> Any:
    return rate if exposure is None else rate * exposure


class Poisson(Likelihood):
    name = "poisson"
    takes = "exposure"

    def distribution(self, f: Any, variables: Any, spread: Any, denominator: Any) -> Any:
        import pymc as pm

        return pm.Poisson.dist(mu=_exposed(pm.math.exp(self.scale.linked(f)), denominator))

    def statement(self) -> str:
        return "y ~ Poisson(mean = exposure * exp(f))"

    @classmethod
    def scale_for(cls, table: Table, power: float) -> Scale:
        target = table.encoded_target
        if table.denominators:
            require(table, are_counts(target), "An exposure goes with counts", "Correct it.")
        require(table, are_counts(target), f"The {cls.name} likelihood needs counts")
        exposure = _exposed(np.ones(table.rows), table.denominator)
        rate = target.mean() / exposure.mean()
        unit = max(float(np.log((target + 0.5) / (rate * exposure + 0.5)).std()), 0.1)
        return Scale("count", float(np.log(rate)), unit, denominator=float(exposure.mean()))

    @classmethod
    def note(cls, table: Table, was_asked_for: bool) -> list[str]:
        if table.denominators:
            return [
                f"{table.target_name} is a {cls.name} count in proportion to "
                f"{table.denominators.column.name}. Shares are of the log of that rate, effects are "
                "changes in it, and predictions are counts."
            ]
        note = (
            f"{table.target_name} behaves as a count, so the likelihood is {cls.name}: it predicts "
            "held-out rows best. Shares are on the scale of the log of the mean count."
        )
        return [] if was_asked_for else [note]

    def _mean(self, f: np.ndarray, exposure: Any) -> np.ndarray:
        return _exposed(self.scale.restored(f), exposure) + 1e-300

    def log_likelihood(self, rows: Response, f: np.ndarray, draws: Any, spread: Any) -> np.ndarray:
        mean = self._mean(f, rows.denominator)
        return rows.observed * np.log(mean) - mean - rows.log_factorial

    def score(
        self, rows: Response, f: np.ndarray, draw: Any, spread: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        mean, unit = self._mean(f, rows.denominator), self.scale.unit
        inflation = 1 + self._excess(draw) * mean
        slope = (rows.observed - mean) / inflation * unit
        return slope, (mean / inflation + LEAST_CURVATURE) * unit**2

    def first_guess(self, rows: Response) -> tuple[np.ndarray, Any]:
        ratio = (rows.observed + 0.5) / (self._mean(np.zeros(1), rows.denominator) + 0.5)
        return np.log(ratio) / self.scale.unit, np.sqrt(rows.observed + 0.5)

    def noise_variance(self, draws: Any, math: Any = NUMPY) -> Any:
        count = np.exp(self.scale.location) * self.scale.denominator
        return math.log(1 + 1 / count + self._excess(draws)) / self.scale.unit**2

    def simulate(
        self, f: np.ndarray, draws: Any, spread: Any, denominator: Any, rng: np.random.Generator
    ) -> np.ndarray:
        return 1.0 * rng.poisson(np.minimum(self._mean(f, denominator), _MOST_COUNTS))

    def is_possible(self, target: np.ndarray, denominator: Any) -> np.ndarray:
        return are_counts(target) | np.isnan(target)

    def predict(self, new: AtRows) -> Prediction:
        each = self._mean(new.f + new.unknown_effect, new.denominator)
        variance = each.var(axis=1) + (each * (1 + self._excess(new.draws) * each)).mean(axis=1)
        steady = self._mean(steadied(new.f, self.scale.unit) + new.unknown_effect, new.denominator)
        return Prediction(steady.mean(axis=1), np.sqrt(variance), replicates(self, new))

    def _excess(self, draws: Any) -> Any:
        """The variance is mean + this * mean^2."""
        return 0.0


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    overdispersion: Gamma

    name = "negative-binomial"
    simpler = Poisson.name

    def distribution(self, f: Any, variables: Any, spread: Any, denominator: Any) -> Any:
        import pymc as pm

        mean = _exposed(pm.math.exp(self.scale.linked(f)), denominator)
        return pm.NegativeBinomial.dist(mu=mean, alpha=concentration(variables))

    @property
    def priors(self) -> dict[str, Gamma]:
        return {"overdispersion": self.overdispersion}

    def statement(self) -> str:
        return (
            "y ~ NegativeBinomial(mean = exposure * exp(f), "
            "variance = mean + overdispersion * mean ** 2)"
        )

    @classmethod
    def is_default_for(cls, table: Table, is_free: bool) -> bool:
        return table.has("exposure")

    @classmethod
    def is_worth_trying(cls, table: Table) -> bool:
        return not table.censoring and are_small_counts(table.encoded_target)

    def is_nearly_simpler(self, draws: Any, rows: Response) -> bool:
        excess = (
            np.median(draws["overdispersion"]) * np.mean(rows.observed**2) / rows.observed.mean()
        )
        return bool(excess < FAINT_OVERDISPERSION)

    def log_likelihood(self, rows: Response, f: np.ndarray, draws: Any, spread: Any) -> np.ndarray:
        shape, observed = concentration(draws), rows.observed
        ratio = self._mean(f, rows.denominator) / shape + 1e-300
        ways = gammaln(observed + shape) - gammaln(shape) - rows.log_factorial
        return ways + observed * np.log(ratio) - (observed + shape) * np.log1p(ratio)

    def simulate(
        self, f: np.ndarray, draws: Any, spread: Any, denominator: Any, rng: np.random.Generator
    ) -> np.ndarray:
        shape = concentration(draws)
        excess = np.log(rng.gamma(shape, 1 / shape, f.shape) + 1e-300)
        return super().simulate(f + excess / self.scale.unit, draws, spread, denominator, rng)

    def _excess(self, draws: Any) -> Any:
        return draws["overdispersion"]


def concentration(draws: Any) -> Any:
    # Past this there is no overdispersion to see, and differences of log-gammas lose their digits.
    return 1 / (draws["overdispersion"] + 1e-7)
