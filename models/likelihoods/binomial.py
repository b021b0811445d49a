"""Successes out of a number of trials, whose log odds are f: binomial, or beta-binomial.

Shares set f against logistic noise, averaged over as many independent trials as a mean row is worth.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import digamma, expit, gammaln, logit

from ...tables.errors import InputError
from ...tables.scale import Scale
from ...tables.table import Table, require
from ..algebra.response import Response
from ..priors import Gamma
from .bernoulli import Bernoulli
from .counts import are_counts, concentration
from .likelihood import (
    FAINT_OVERDISPERSION,
    LEAST_CURVATURE,
    LOGISTIC_VARIANCE,
    LOGIT_UNIT,
    NUMPY,
    AtRows,
    Likelihood,
    Prediction,
    log_expit,
    replicates,
)


class Binomial(Likelihood):
    name = "binomial"
    takes = "trials"

    def distribution(self, f: Any, variables: Any, spread: Any, denominator: Any) -> Any:
        import pymc as pm

        return pm.Binomial.dist(n=denominator, logit_p=self.scale.linked(f))

    def statement(self) -> str:
        return "y ~ Binomial(trials, logit p = f)"

    @classmethod
    def for_table(cls, table: Table) -> type[Likelihood]:
        return Bernoulli if len(table.outcome.levels) == 2 and not table.denominators else cls

    @classmethod
    def scale_for(cls, table: Table, power: float) -> Scale:
        if table.denominators is None:
            raise InputError(
                f"The {cls.name} likelihood needs the total that each {table.target_name!r} is out of. "
                "Name its column with trials=."
            )
        target, trials = table.encoded_target, table.denominators.values
        require(table, are_counts(target), "Successes must be counts", "Give a number, not a rate.")
        name = table.denominators.column.name
        require(table, target <= trials, f"Successes cannot pass {name!r}", "Correct that row.")
        rate = (target.sum() + 0.5) / (trials.sum() + 1)
        return Scale("success", float(logit(rate)), LOGIT_UNIT, denominator=float(trials.mean()))

    @classmethod
    def note(cls, table: Table, was_asked_for: bool) -> list[str]:
        trials = table.denominators.column.name if table.denominators else ""
        return [
            f"{table.target_name} is a {cls.name} count out of {trials}. Shares are of the log odds of "
            "a success, effects are changes in its probability, and predictions are counts."
        ]

    def log_likelihood(self, rows: Response, f: np.ndarray, draws: Any, spread: Any) -> np.ndarray:
        odds = self.scale.linked(f)
        return rows.log_combinations + rows.observed * odds + rows.denominator * log_expit(-odds)

    def score(
        self, rows: Response, f: np.ndarray, draw: Any, spread: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        p, unit, trials = self.scale.restored(f), self.scale.unit, rows.denominator
        information = trials * p * (1 - p) / self._inflation(trials, draw)
        return self._slope(rows, p, draw) * unit, (information + LEAST_CURVATURE) * unit**2

    def _slope(self, rows: Response, p: np.ndarray, draw: Any) -> np.ndarray:
        return rows.observed - rows.denominator * p

    def first_guess(self, rows: Response) -> tuple[np.ndarray, Any]:
        """The log odds of each row, with one more trial at the overall rate."""
        rate = (rows.observed + expit(self.scale.location)) / (rows.denominator + 1)
        return (logit(rate) - self.scale.location) / self.scale.unit, np.sqrt(rows.denominator)

    def noise_variance(self, draws: Any, math: Any = NUMPY) -> Any:
        trials = self.scale.denominator
        return LOGISTIC_VARIANCE * self._inflation(trials, draws) / trials / self.scale.unit**2

    def simulate(
        self, f: np.ndarray, draws: Any, spread: Any, denominator: Any, rng: np.random.Generator
    ) -> np.ndarray:
        return 1.0 * rng.binomial(denominator.astype(np.int64), self._chance(f, draws, rng))

    def _chance(self, f: np.ndarray, draws: Any, rng: np.random.Generator) -> np.ndarray:
        return self.scale.restored(f)

    def is_possible(self, target: np.ndarray, denominator: Any) -> np.ndarray:
        return (are_counts(target) & (target <= denominator)) | np.isnan(target)

    def predict(self, new: AtRows) -> Prediction:
        p, trials = self.scale.restored(new.f + new.unknown_effect), new.denominator
        within = trials * p * (1 - p) * self._inflation(trials, new.draws)
        sd = np.sqrt((trials * p).var(axis=1) + within.mean(axis=1))
        return Prediction((trials * p).mean(axis=1), sd, replicates(self, new))

    def _inflation(self, trials: Any, draws: Any) -> Any:
        """The variance, over the binomial's."""
        return 1.0


@dataclass(frozen=True)
class BetaBinomial(Binomial):
    """A row's own chance has a Beta distribution, whose parameters add up to 1 / overdispersion."""

    overdispersion: Gamma

    name = "beta-binomial"
    simpler = Binomial.name

    def distribution(self, f: Any, variables: Any, spread: Any, denominator: Any) -> Any:
        import pymc as pm

        alpha, beta = _shapes(pm.math.sigmoid(self.scale.linked(f)), variables)
        return pm.BetaBinomial.dist(alpha=alpha, beta=beta, n=denominator)

    @property
    def priors(self) -> dict[str, Gamma]:
        return {"overdispersion": self.overdispersion}

    def statement(self) -> str:
        return (
            "y ~ BetaBinomial(trials, logit of the mean p = f, alpha + beta = 1 / overdispersion)"
        )

    @classmethod
    def is_default_for(cls, table: Table, is_free: bool) -> bool:
        return table.has("trials")

    def is_nearly_simpler(self, draws: Any, rows: Response) -> bool:
        trials = np.mean(rows.denominator**2) / rows.denominator.mean()
        return bool(np.median(self._inflation(trials, draws)) - 1 < FAINT_OVERDISPERSION)

    def log_likelihood(self, rows: Response, f: np.ndarray, draws: Any, spread: Any) -> np.ndarray:
        alpha, beta = _shapes(self.scale.restored(f), draws)
        return (
            rows.log_combinations
            + _log_rising(alpha, rows.observed)
            + _log_rising(beta, rows.denominator - rows.observed)
            - _log_rising(concentration(draws), rows.denominator)
        )

    def _slope(self, rows: Response, p: np.ndarray, draw: Any) -> np.ndarray:
        (alpha, beta), failures = _shapes(p, draw), rows.denominator - rows.observed
        up, down = (
            digamma(alpha + rows.observed) - digamma(alpha),
            digamma(beta + failures) - digamma(beta),
        )
        return (up - down) * alpha * beta / (alpha + beta)

    def _chance(self, f: np.ndarray, draws: Any, rng: np.random.Generator) -> np.ndarray:
        return rng.beta(*_shapes(self.scale.restored(f), draws))

    def _inflation(self, trials: Any, draws: Any) -> Any:
        return 1 + (trials - 1) / (1 + concentration(draws))


def _shapes(p: Any, draws: Any) -> tuple[Any, Any]:
    return (p + 1e-14) * concentration(draws), (1 - p + 1e-14) * concentration(draws)


def _log_rising(start: Any, steps: Any) -> Any:
    return gammaln(start + steps) - gammaln(start)
