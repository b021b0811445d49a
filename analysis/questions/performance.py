"""Scores of held-out predictions, with standard errors from a bootstrap of the independent units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ...models.algebra.chunks import Draws, evenly
from ...models.core.problem import Problem
from ...models.observation.noise import NewRows
from ...tables.table import Table
from ..predictive.loo import held_out_predictor
from ..predictive.survival import concordance
from ..summaries import interval

_FOLDS = 5
_RESAMPLES, _MOST_RESAMPLED = 200, 20_000


@dataclass(frozen=True, eq=False)
class Scorer:
    """Some rows' targets. Each score is an array: of these rows, and then of each resample of them."""

    table: Table
    target: np.ndarray
    censored: np.ndarray | None
    weight: np.ndarray
    group: np.ndarray
    fold: Any = 0  # rows are put in order only within one

    @classmethod
    def of(cls, table: Table, new: pd.DataFrame) -> Scorer:
        """Of other rows. Those in one group of the first grouping are resampled together."""
        weights = table.amounts_of(table.weights, new)
        group: np.ndarray = np.arange(len(new))
        names = [c.name for own in table.groupings[:1] if own.are_named for c in own.columns]
        if names and set(names) <= set(new.columns):
            group = new.groupby(names, dropna=False, observed=True).ngroup().to_numpy()
        return cls(
            table, *table.target_of(new), np.ones(len(new)) if weights is None else weights, group
        )

    @cached_property
    def weights(self) -> np.ndarray:
        """The Bayesian bootstrap's, which leave no event out."""
        codes = np.unique(self.group, return_inverse=True)[1] % _MOST_RESAMPLED
        drawn = np.random.default_rng(0).exponential(size=(1 + _RESAMPLES, codes.max() + 1))
        drawn[0] = 1
        weights = drawn.astype(np.float32)[:, codes] * self.weight.astype(np.float32)
        return weights.astype(float) / weights.sum(axis=1, keepdims=True, dtype=float)

    def scores(
        self, mean: np.ndarray, limits: np.ndarray, density: np.ndarray, order: np.ndarray
    ) -> dict[str, Any]:
        """`order` is what the rows are ranked by."""
        table, target, average = self.table, self.target, self.weights
        sides = 0 if self.censored is None else self.censored * (table.scale.sides(target) == 0)
        scores: dict[str, Any] = {}
        if table.censoring:
            is_upper_bound = np.broadcast_to(sides < 0, len(target))
            scores["concordance"] = concordance(
                order, target, sides, average * ~is_upper_bound, self.fold
            )
        else:
            size = np.ptp(target) or 1.0  # squares of extreme units would overflow
            error, centred = (mean - target) / size, (target - average[0] @ target) / size
            squared, variance = average @ error**2, average @ centred**2 - (average @ centred) ** 2
            if table.link == "logit":
                scores["auc"] = concordance(order, target, None, average, self.fold)
                scores |= {
                    "brier": squared * size**2,
                    "accuracy": average @ ((mean > 0.5) == target),
                }
            scores["r_squared"] = 1 - squared / np.where(variance > 0, variance, np.nan)
            scores["rmse"] = size * np.sqrt(squared)
            if table.link != "logit":
                scores["mae"] = size * average @ np.abs(error)
        if (
            table.link != "logit"
        ):  # a bound is a miss only if the whole interval is on its wrong side
            is_low, is_high = target < limits[:, 0], target > limits[:, 1]
            scores["coverage"] = average @ ~((is_low & (sides <= 0)) | (is_high & (sides >= 0)))
        return scores | {"log_density": average @ density}


def with_errors(scores: dict[str, np.ndarray]) -> pd.DataFrame:
    with np.errstate(invalid="ignore"):  # a target that cannot occur has a log density of -inf
        rows = {name: (own[0], own[1:].std()) for name, own in scores.items()}
    return pd.DataFrame.from_dict(rows, "index", columns=["mean", "se"]).rename_axis("name")


class HeldOut:
    """What the other groups say of each fitted row's predictor, as a normal distribution."""

    def __init__(self, problem: Problem, few: Draws, draws: Draws) -> None:
        """Cross-validation takes `few` draws, and the noise in its predictions `draws`."""
        self.problem, self.draws, table = problem, draws, problem.table
        self.rows, mean, variance, weight = held_out_predictor(problem, few)
        self.mean = (mean * weight).sum(axis=1)
        self.variance = ((variance + (mean - self.mean[:, None]) ** 2) * weight).sum(axis=1)
        if selection := getattr(problem.block, "selection", None):
            # A search saw every row, and cross-validating it measured the error that this hides.
            self.mean += np.sqrt(selection.excess_variance) * ndtri(evenly(len(self.rows), 4))
        self.spread = problem.noise.spread_at(table.values[self.rows], draws)
        self.response = own = problem.response.take(self.rows)
        self.f = problem.block.at_rows(draws, self.rows)
        codes = np.unique(table.group_codes[self.rows], return_inverse=True)[1]
        self.fold = np.random.default_rng(0).permutation(codes.max() + 1)[codes] % _FOLDS
        # Leaving a row out tilts the posterior along that row's own f. This is the tilt of each draw.
        deviation = self.f - (fitted := self.f.mean(axis=1, keepdims=True))
        self._along = deviation / ((deviation**2).sum(axis=1, keepdims=True) + 1e-300)
        self._shift = self.mean - fitted[:, 0]
        by_fold = (
            (self.fold == np.arange(_FOLDS)[:, None]) * self._shift / np.bincount(codes)[codes]
        )
        self._fold_tilt = by_fold @ self._along
        self.scorer = Scorer(
            table,
            table.target[self.rows],
            own.censored,
            table.row_weight[self.rows],
            codes,
            self.fold,
        )

    def scores(
        self, ci_prob: float, part: np.ndarray | None = None, spread: Any = None
    ) -> dict[str, np.ndarray]:
        """Of f, or of a projection of it, which `part` has as rows x draws, with its own `spread`."""
        problem, draws = self.problem, self.draws
        own, spread = self.f if part is None else part, self.spread if spread is None else spread
        slope = 1.0 if part is None else (own * self._along).sum(axis=1).clip(0, 1)
        mean = (fitted := own.mean(axis=1)) + slope * self._shift
        lost = np.average((self.f.mean(axis=1) - fitted) ** 2, weights=self.scorer.weight)
        # Rows that were each left out alone would have their ties broken the wrong way round. So they are
        # ranked with a whole fold left out.
        order = (fitted + (own * self._fold_tilt[self.fold]).sum(axis=1)).round(9)
        normals = ndtri(evenly(len(draws["noise_sd"]), 1))
        f = mean[:, None] + np.outer(np.sqrt(self.variance + lost), normals)
        noise = replace(problem.noise, effects=None)
        new = NewRows(noise, draws, f, spread, 0.0)
        predicted = new.predict(self.response.denominator)
        density = new.mean_log_density(self.response, 1.0) + problem.table.log_jacobian[self.rows]
        limits = interval(predicted.outcomes, ci_prob)
        is_whole = problem.table.link in ("count", "success")
        return self.scorer.scores(
            predicted.mean, limits.round() if is_whole else limits, density, order
        )
