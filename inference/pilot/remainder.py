"""The proposer of a remainder: its inputs and length scales, from the evidence of a dense Gaussian process.

The trial's terms, noise and random effects are all parts of that process's covariance, each with a free
factor. So the remainder gets no input for what they could explain.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack
from scipy.optimize import minimize

from ...models.algebra.evidence import NOISE_FLOOR
from ...models.bases.features import Features
from ...models.bases.remainder import Remainder, distances
from ...models.core.model import Model
from ...models.likelihoods.normal import Normal
from .loop import Change
from .proposers import MARGIN
from .trial import Trial

_FEWEST_ROWS, _MOST_ROWS, _MOST_INPUTS = 60, 900, 24
_SIGN = 2.5  # standard errors of the score test, below which no length scales are fitted
_SCREENED_SCALES = (0.3, 3.0)  # of the sum of the inputs' relevances
_EVALUATIONS, _LIMITS = 25, (-12.0, 4.0)
_INPUT_PRICE = (
    4.0  # in log evidence. The length scales are not sampled, so no input may be in by luck.
)
_PLAIN: Any = dict.fromkeys(
    ["spread", "group_effects", "slopes", "clusters", "autocorrelation"], False
)
_LIVE = 1e-3  # of a weight's sampling variance
_ROW_PRICE = 0.02  # in log density: about 2% of the error


def remainder(trial: Trial, asked: Model, may_simplify: bool) -> list[Change]:
    """Beside the present noise; and with simpler noise, since the rest may have stood in for it."""
    model = trial.model
    if model.remainder or trial.table.rows < _FEWEST_ROWS or trial.is_noise_free:
        return []
    may_simplify = (
        may_simplify
        and not trial.problem.is_normal
        and trial.noise.likelihood.is_additive
        and trial.table.censored is None
        and not trial.lone_rows.any()
        and not any(getattr(asked, name) for name in _PLAIN)
    )
    plain = _Process(trial, is_plain=True).best_remainder() if may_simplify else None
    # Heavy tails can hide local structure. A kernel that was fitted without random effects may have
    # taken their place, and does not go beside them.
    beside = _Process(trial, is_plain=False).best_remainder()
    beside = beside or (None if trial.noise.effects else plain)

    def priced(found: Remainder, extra: float, **options: Any) -> Change:
        price = MARGIN + _ROW_PRICE * trial.table.rows + len(found.inputs) + extra
        return Change(replace(model, remainder=found, **options), price)

    # Noise that is not normal makes the fit approximate, so it must earn its place again.
    changes = [priced(beside, MARGIN * (not trial.problem.is_normal))] if beside else []
    if plain:
        changes.append(priced(plain, 0.0, likelihood=Normal.name, **_PLAIN))
    if plain and model.autocorrelation and trial.time and trial.time.column is None:
        # Neighbours in a sorted table are alike in their inputs. The remainder need only break a tie,
        # since the score lets each row lean on its neighbours, and a new row may have none.
        plain = replace(plain, nugget=plain.nugget * (not model.group_effects))
        changes.append(Change(replace(model, remainder=plain, autocorrelation=False), MARGIN))
    return changes


class _Process:
    """Its parameters are the logs of each input's relevance, the remainder's variance and the factors."""

    def __init__(self, trial: Trial, is_plain: bool) -> None:
        table, block, self.model = trial.table, trial.block, trial.model
        rows = np.setdiff1d(table.runs_of_rows(_MOST_ROWS), np.flatnonzero(trial.lone_rows))
        strength = np.median(block.hyperparameter(trial.draws), axis=0)
        inputs = np.sort(np.argsort(-strength, kind="stable")[:_MOST_INPUTS])
        self.strength, self.width = np.sqrt(strength[inputs]) + 1e-12, len(inputs)
        self.features = Features.of_some(table, inputs.tolist(), compressed=True)
        self.points = self.features(table.values[rows][:, inputs])

        variance = np.exp(block.log_variance(trial.draws)).mean(axis=0)
        live = variance * table.rows > _LIVE * trial.matched.surrogate.level
        scaled = block.functions[live][:, rows] * np.sqrt(variance[live, None])
        effects, self.is_noise_fixed = trial.noise.effects, not trial.noise.likelihood.is_additive
        self.parts = {"terms": scaled.T @ scaled}
        if is_plain:
            self.target = trial.noise.observed[rows]
            self.level = float(np.var(self.target - block.at_rows(trial.draws, rows).mean(axis=1)))
            self.level /= 1 + bool(has_repeats := effects and effects.repeats)
            self.parts["noise"] = self.level * np.eye(len(rows))
            if has_repeats:
                self.parts["repeats"] = self.level * (trial.group[rows, None] == trial.group[rows])
            return
        surrogate = trial.matched.surrogate.take(rows, trial.noise.take(rows))
        self.target, self.level = surrogate.target, float(np.median(1 / surrogate.precision))
        self.parts["noise"] = noise = np.diag(1 / surrogate.precision)
        if effects:
            self.parts["effects"] = surrogate.whole_covariance.dense(len(rows)) - noise

    def _correlation(self, relevance: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        points = self.points * np.sqrt(relevance)[self.features.owner, None]
        return np.exp(-(apart := distances(points, points))), apart, points

    def sign(self) -> float:
        """The highest of a few kernels' scores, less what changing the other parts' factors would give."""
        parts = list(self.parts.values())
        inverse = _inverse(
            cholesky(sum(parts) + NOISE_FLOOR * np.eye(len(self.target)), lower=True)
        )
        solved, single = inverse @ self.target, inverse.astype(np.float32)
        for weights in (np.ones(self.width), self.strength):
            relevances = np.outer(_SCREENED_SCALES, weights / weights.sum())
            parts += [self._correlation(own)[0] for own in relevances]
        products = [single @ part.astype(np.float32) for part in parts]
        score = np.array([solved @ part @ solved - np.vdot(inverse, part) for part in parts]) / 2
        turned = np.array([product.T.ravel() for product in products])
        information = (np.reshape(products, turned.shape) @ turned.T).astype(float) / 2
        known, new = slice(len(self.parts)), slice(len(self.parts), None)
        slope = np.linalg.lstsq(information[known, known], information[known, new], rcond=1e-6)[0]
        left = (information[new, new] - information[new, known] @ slope).diagonal()
        return float(np.max((score[new] - score[known] @ slope) / np.sqrt(left.clip(1e-3))))

    def evidence(self, logs: np.ndarray, with_gradient: bool = False) -> tuple[float, np.ndarray]:
        relevance, (variance, *factors) = np.exp(logs[: self.width]), np.exp(logs[self.width :])
        correlation, apart, points = self._correlation(relevance)
        parts = [correlation, *self.parts.values()]
        covariance = NOISE_FLOOR * np.eye(len(self.target))
        for size, part in zip([variance, *factors], parts, strict=True):
            covariance += size * part
        factor = cholesky(covariance, lower=True, check_finite=False)
        solved = cho_solve((factor, True), self.target, check_finite=False)
        value = float(-self.target @ solved / 2 - np.log(factor.diagonal()).sum())
        if not with_gradient:
            return value, np.empty(0)
        slope = (np.outer(solved, solved) - _inverse(factor)) / 2
        by_size = np.exp(logs[self.width :]) * [np.vdot(slope, part) for part in parts]
        slope *= correlation / (apart + 1e-6)
        by_feature = ((points @ slope) * points).sum(axis=1) - points**2 @ slope.sum(axis=1)
        return value, np.r_[variance * np.bincount(self.features.owner, by_feature), by_size]

    def mode(self) -> np.ndarray:
        priors = [self.model.remainder_relevance] * self.width + [self.model.remainder_variance]
        shape, rate = np.pad([(*own,) for own in priors], ((0, len(self.parts)), (0, 0))).T

        def cost(logs: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self.evidence(logs, with_gradient=True)
            return rate @ np.exp(logs) - shape @ logs - value, rate * np.exp(
                logs
            ) - shape - gradient

        start = np.log([0.5 / self.width] * self.width + [self.level] + [0.6] * len(self.parts))
        limits = [_LIMITS] * len(start)
        if self.is_noise_fixed:
            limits[self.width + 2] = (0.0, 0.0)
        options = {"maxfun": _EVALUATIONS, "ftol": 1e-4}
        return minimize(cost, start, jac=True, method="L-BFGS-B", bounds=limits, options=options).x

    def best_remainder(self) -> Remainder | None:
        """At the mode, less the inputs that do not earn their place, the least relevant tried first."""
        if not self.sign() > _SIGN:
            return None
        logs = self.mode()
        value = self.evidence(logs)[0]
        for index in np.argsort(logs[: self.width]):
            without = np.where(np.arange(len(logs)) == index, -np.inf, logs)
            if (lower := self.evidence(without)[0]) > value - _INPUT_PRICE:
                logs, value = without, lower
        named = zip(self.features.names, np.exp(-logs[: self.width] / 2), strict=True)
        scales = {name: _rounded(scale) for name, scale in named if np.isfinite(scale)}
        nugget = (
            self.level * np.exp(logs[-1] - logs[self.width]) if "repeats" in self.parts else 0.0
        )
        return Remainder(scales, _rounded(nugget)) if scales else None


def _rounded(number: float) -> float:
    return float(f"{number:.3g}")


def _inverse(factor: np.ndarray) -> np.ndarray:
    lower = lapack.dpotri(factor, lower=True)[0]
    return lower + np.tril(lower, -1).T
