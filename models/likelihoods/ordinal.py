"""Ordered levels, by proportional odds: f plus logistic noise falls between two cutpoints.

The cutpoint nearest the median is at zero, and the gaps between neighbours have Gamma priors. Shares set f
against that noise.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from ...tables.errors import InputError
from ...tables.scale import Scale
from ...tables.table import Table
from ..algebra.chunks import evenly
from ..algebra.response import Response
from ..priors import Gamma
from .bernoulli import Bernoulli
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

MOST_LEVELS = 20
_OUTSIDE = 500.0  # the cutpoints beyond the first level and the last


@dataclass(frozen=True)
class Ordinal(Likelihood):
    cutpoint_gap: Gamma

    name = "ordinal"

    def distribution(self, f: Any, variables: Any, spread: Any, denominator: Any) -> Any:
        import pymc as pm

        cutpoints = pm.math.stack(self._cutpoints(variables))
        return pm.OrderedLogistic.dist(eta=self.scale.linked(f), cutpoints=cutpoints)

    def _cutpoints(self, draws: Any) -> list[Any]:
        positions: list[Any] = [0.0]
        for name in self.priors:
            positions.append(positions[-1] + draws[name])
        return [own - positions[self.scale.middle - 1] for own in positions]

    @property
    def priors(self) -> dict[str, Gamma]:
        count = len(self.scale.levels) - 2
        return {f"cutpoint_gap_{index + 1}": self.cutpoint_gap for index in range(count)}

    def describe(self) -> list[str]:
        return [f"cutpoint_gap[level] ~ {self.cutpoint_gap}", self.statement()]

    def statement(self) -> str:
        return "y ~ OrderedLogistic(f, cutpoints that are cutpoint_gap apart)"

    @classmethod
    def for_table(cls, table: Table) -> type[Likelihood]:
        return Bernoulli if len(table.outcome.levels) == 2 else cls

    @classmethod
    def scale_for(cls, table: Table, power: float) -> Scale:
        levels, counts = np.unique(table.encoded_target, return_counts=True)
        if len(levels) > MOST_LEVELS:
            raise InputError(
                f"The ordinal likelihood takes up to {MOST_LEVELS} levels, and {table.target_name!r} has "
                f"{len(levels)}. Merge some, or give it as numbers and leave the likelihood unset."
            )
        above = 1 - np.cumsum(counts)[:-1] / table.rows
        cut = int(np.abs(above - 0.5).argmin())
        location = float(logit(above[cut]))
        return Scale(
            "cumulative", location, LOGIT_UNIT, levels=tuple(levels.tolist()), middle=cut + 1
        )

    @classmethod
    def is_default_for(cls, table: Table, is_free: bool) -> bool:
        if not table.outcome.is_ordered or table.censoring or table.denominators:
            return False
        is_short = len(np.unique(table.encoded_target)) <= MOST_LEVELS
        return table.outcome.kind == "category" or (is_free and is_short)

    @classmethod
    def note(cls, table: Table, was_asked_for: bool) -> list[str]:
        units = "levels, counted from 0" if table.outcome.kind == "category" else "its own units"
        return [
            f"{table.target_name} is ordinal, with proportional odds. Shares are of the log odds of a "
            f"higher level. Means and effects are in {units}, and predictions give each level's "
            "probability."
        ]

    def _sides(self, rows: Response, draws: Any) -> tuple[np.ndarray, np.ndarray]:
        """The cutpoints below and above each row's level."""
        cutpoints, level = self._cutpoints(draws), rows.observed.astype(int).ravel()
        ends = np.empty((len(cutpoints) + 2, *np.shape(cutpoints[-1])))
        ends[0], ends[-1] = -_OUTSIDE, _OUTSIDE
        for place, own in enumerate(cutpoints, 1):
            ends[place] = own
        shape = (len(level), -1)[: rows.observed.ndim]
        return ends[level].reshape(shape), ends[level + 1].reshape(shape)

    def log_likelihood(self, rows: Response, f: np.ndarray, draws: Any, spread: Any) -> np.ndarray:
        (below, above), odds = self._sides(rows, draws), self.scale.linked(f)
        width = np.log(-np.expm1(below - above) + 1e-300)
        return log_expit(odds - below) + log_expit(above - odds) + width

    def score(
        self, rows: Response, f: np.ndarray, draw: Any, spread: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        odds, unit = self.scale.linked(f), self.scale.unit
        low, high = (expit(side - odds) for side in self._sides(rows, draw))
        information = (1 - (self._probabilities(f, draw) ** 3).sum(axis=0)) / 3
        return (low + high - 1) * unit, (information + LEAST_CURVATURE) * unit**2

    def first_guess(self, rows: Response) -> tuple[np.ndarray, Any]:
        """From each level's mid-rank."""
        parts = np.bincount(level := rows.observed.astype(int)) / len(level)
        return 6 * (np.cumsum(parts) - parts / 2 - 0.5)[level] / self.scale.unit, 1.0

    def noise_variance(self, draws: Any, math: Any = NUMPY) -> Any:
        return LOGISTIC_VARIANCE / self.scale.unit**2

    def _probabilities(self, f: np.ndarray, draws: Any) -> np.ndarray:
        """With the levels on a new first axis."""
        below = [expit(cut - self.scale.linked(f)) for cut in self._cutpoints(draws)]
        return np.diff(below, axis=0, prepend=0, append=1)

    def _level(self, f: np.ndarray, noise: np.ndarray, draws: Any) -> np.ndarray:
        latent = self.scale.linked(f) + noise
        return np.sum([latent > cut for cut in self._cutpoints(draws)], axis=0)

    def simulate(
        self, f: np.ndarray, draws: Any, spread: Any, denominator: Any, rng: np.random.Generator
    ) -> np.ndarray:
        return 1.0 * self._level(f, rng.logistic(size=f.shape), draws)

    def is_possible(self, target: np.ndarray, denominator: Any) -> np.ndarray:
        return np.isin(target, self.scale.levels) | np.isnan(target)

    def typical(self, f: np.ndarray, draws: Any) -> np.ndarray:
        return np.tensordot(self.scale.levels, self._probabilities(f, draws), 1)

    def predict(self, new: AtRows) -> Prediction:
        f, levels = new.f + new.unknown_effect, np.array(self.scale.levels)
        probabilities = self._probabilities(f, new.draws).mean(axis=-1).T
        mean = probabilities @ levels
        sd = np.sqrt((probabilities * (levels - mean[:, None]) ** 2).sum(axis=1))
        outcomes = levels[self._level(f, logit(evenly(f.shape[1], 0)), new.draws)]
        return Prediction(mean, sd, outcomes, probabilities)
