"""An event, whose log odds are f. Shares set f against logistic noise, of variance pi^2 / 3."""

from typing import Any

import numpy as np
from scipy.special import logit

from ...tables.errors import InputError
from ...tables.scale import Scale
from ...tables.table import Table
from .likelihood import NUMPY, Likelihood, Prediction

_UNIT = 2.0  # near the sd of the logistic noise, as 1 is for a standardised target
_LEAST_CURVATURE = 1e-6


class Bernoulli(Likelihood):
    name = "bernoulli"

    def distribution(self, f: Any, variables: Any, spread: Any) -> Any:
        import pymc as pm

        return pm.Bernoulli.dist(logit_p=self.scale.location + self.scale.unit * f)

    def statement(self) -> str:
        return "y ~ Bernoulli(logit p = f)"

    @classmethod
    def scale_for(cls, table: Table, log_target: bool) -> Scale:
        target = table.encoded_target
        if not table.outcome.levels:
            raise InputError(
                f"The bernoulli likelihood needs a target of two values, and {table.target_name!r} has "
                f"{len(np.unique(target))}. For counts, use 'poisson' or 'negative-binomial'."
            )
        return Scale("logit", float(logit(np.mean(target == target.max()))), _UNIT)

    @classmethod
    def is_default_for(cls, table: Table, is_free: bool) -> bool:
        is_event = table.outcome.kind == "category" or table.outcome.levels == (0, 1)
        return table.censored is None and bool(is_event or (table.outcome.levels and is_free))

    @classmethod
    def note(cls, table: Table, was_asked_for: bool) -> list[str]:
        return [
            f"{table.target_name} has two values, so the likelihood is bernoulli. Predictions are the "
            f"probability of {table.outcome.levels[1]!r}, and shares are on the logit scale."
        ]

    def log_likelihood(
        self, observed: Any, f: np.ndarray, draws: Any, spread: Any = 1.0, censored: Any = None
    ) -> np.ndarray:
        odds = (2 * observed - 1) * (self.scale.location + self.scale.unit * f)
        return np.minimum(odds, 0) - np.log1p(np.exp(-np.abs(odds)))

    def score(
        self,
        observed: np.ndarray,
        f: np.ndarray,
        draw: Any,
        spread: Any = 1.0,
        censored: Any = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        mean, unit = self.scale.restored(f), self.scale.unit
        return (observed - mean) * unit, (mean * (1 - mean) + _LEAST_CURVATURE) * unit**2

    def noise_variance(self, draws: Any, math: Any = NUMPY) -> Any:
        return np.pi**2 / 3 / self.scale.unit**2

    def simulate(
        self, f: np.ndarray, draws: Any, spread: Any, rng: np.random.Generator
    ) -> np.ndarray:
        return 1.0 * (rng.random(f.shape) < self.scale.restored(f))

    def predict(
        self, f: np.ndarray, group_effect: Any, spread: Any, variance: np.ndarray, draws: Any
    ) -> Prediction:
        probability = self.scale.restored(f + group_effect)
        return Prediction(probability.mean(axis=1), probability.std(axis=1), probability)
