"""An event, whose log odds are f. Shares set f against logistic noise, of variance pi^2 / 3."""

from typing import Any

import numpy as np
from scipy.special import logit

from ...tables.errors import InputError
from ...tables.scale import Scale
from ...tables.table import Table
from ..algebra.response import Response
from .likelihood import (
    LEAST_CURVATURE,
    LOGISTIC_VARIANCE,
    LOGIT_UNIT,
    NUMPY,
    AtRows,
    Likelihood,
    Prediction,
    log_expit,
)


class Bernoulli(Likelihood):
    name = "bernoulli"

    def distribution(self, f: Any, variables: Any, spread: Any, denominator: Any) -> Any:
        import pymc as pm

        return pm.Bernoulli.dist(logit_p=self.scale.linked(f))

    def statement(self) -> str:
        return "y ~ Bernoulli(logit p = f)"

    @classmethod
    def scale_for(cls, table: Table, power: float) -> Scale:
        target = table.encoded_target
        if len(table.outcome.levels) != 2:
            raise InputError(
                f"The bernoulli likelihood needs a target of two values, and {table.target_name!r} has "
                f"{len(np.unique(target))}. For counts, use 'poisson' or 'negative-binomial'. For "
                "successes out of a total, name its column with trials=."
            )
        return Scale("logit", float(logit(np.mean(target == target.max()))), LOGIT_UNIT)

    @classmethod
    def is_default_for(cls, table: Table, is_free: bool) -> bool:
        is_event = table.outcome.kind == "category" or table.outcome.levels == (0, 1)
        is_plain = table.censored is None and not (table.denominators or table.is_survival)
        return is_plain and len(table.outcome.levels) == 2 and (is_event or is_free)

    @classmethod
    def note(cls, table: Table, was_asked_for: bool) -> list[str]:
        return [
            f"{table.target_name} has two values, so the likelihood is bernoulli. Predictions are the "
            f"probability of {table.outcome.levels[1]!r}, and shares are on the logit scale."
        ]

    def log_likelihood(self, rows: Response, f: np.ndarray, draws: Any, spread: Any) -> np.ndarray:
        return log_expit((2 * rows.observed - 1) * self.scale.linked(f))

    def score(
        self, rows: Response, f: np.ndarray, draw: Any, spread: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        mean, unit = self.scale.restored(f), self.scale.unit
        return (rows.observed - mean) * unit, (mean * (1 - mean) + LEAST_CURVATURE) * unit**2

    def first_guess(self, rows: Response) -> tuple[np.ndarray, Any]:
        return 4 * (rows.observed - self.scale.restored(np.zeros(1))) / self.scale.unit, 1.0

    def noise_variance(self, draws: Any, math: Any = NUMPY) -> Any:
        return LOGISTIC_VARIANCE / self.scale.unit**2

    def simulate(
        self, f: np.ndarray, draws: Any, spread: Any, denominator: Any, rng: np.random.Generator
    ) -> np.ndarray:
        return 1.0 * (rng.random(f.shape) < self.scale.restored(f))

    def predict(self, new: AtRows) -> Prediction:
        probability = self.scale.restored(new.f + new.unknown_effect)
        return Prediction(probability.mean(axis=1), probability.std(axis=1), probability)
