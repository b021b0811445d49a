"""A Markov chain over everything in the noise, given f. It is exact for every likelihood.

A group's effect and its rows' noise can hardly be told apart in a small group. So while the noise's
variables move, each effect keeps its standardised place in the surrogate's distribution for it. Under
normal noise that is the same as integrating the effects out.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ...models.likelihoods.additive import Additive, fisher_score
from ...models.observation.group_effects import GroupEffects
from ..rotation import Rotation
from ..slices import shrink, window
from .effects_given import EffectsGiven
from .spread_step import SpreadStep
from .surrogate import Surrogate

_WARM_UPS, _WARM_UP_STEPS = 3, 5
_SPREAD_WEIGHTS_A_STEP = 6
_GROSS = 8.0  # sizes
_FIRST_WIDTH, _WIDEST = 3.0, 12.0
_LEARNING_STEPS = 30


class NoiseChain:
    def __init__(self, guide: Surrogate, rng: np.random.Generator) -> None:
        self.guide, self.noise, self.rng = guide, guide.noise, rng
        noise, rows = self.noise, len(guide.row_target)
        self._design = (
            noise.spread.design(noise.values).T.copy() if noise.spread else np.empty((0, rows))
        )
        self._spread_precision = noise.spread.prior_sd**-2 if noise.spread else np.empty(0)
        self._priors = list(noise.priors.items())
        self.variables = {name: np.float64(prior.mean) for name, prior in self._priors}
        if isinstance(noise.likelihood, Additive):
            self.variables[noise.likelihood.size_name] = np.float64(1.0)
        if (
            noise.effects and not guide.is_first_guess
        ):  # far from these, their parts can trade places
            self.variables |= {name: guide.variables[name] for name in noise.effects.priors}
        self.spread_weight, self.spread = np.zeros(len(self._design)), np.ones(rows)
        self.effect = np.zeros(len(guide.group_target))
        self._turn, self._rotation = 0, Rotation(rng)
        self._given: tuple[Surrogate, EffectsGiven] | None = None
        self.forget()
        self.f: Any = None  # the one that the effects go with

    def forget(self) -> None:
        """Start tuning afresh."""
        # A step in one variable's logarithm moves the later ones, and then f, by these multiples of it.
        # Steps take turns between the plain directions and the learned ones, which may be poor.
        self._directions = np.stack([np.eye(len(self._priors), len(self._priors) + 1)] * 2)
        self._widths = np.full((2, len(self._priors) + len(self._design)), _FIRST_WIDTH)
        self._history: list[list[float]] = []
        self._spread_weights: list[np.ndarray] = []
        self._spread_step: SpreadStep | None = None

    @property
    def given_f(self) -> EffectsGiven:
        """At the present variables. It is kept, since it holds a factorisation."""
        guide, own = self._given or (None, None)
        if (
            guide is not self.guide
            or own is None
            or own.variables is not self.variables
            or own.spread is not self.spread
        ):
            self._given = self.guide, (own := EffectsGiven(self.guide, self.variables, self.spread))
        return own

    @property
    def local(self) -> Surrogate:
        """The guide, with the precisions of the present variables."""
        return (
            self.given_f.local
            if self.noise.effects
            else self.guide.under(self.variables, self.spread)
        )

    def warm_up(self, f: np.ndarray) -> None:
        for _ in range(_WARM_UPS):
            for _ in range(_WARM_UP_STEPS):
                self.step(f, tuning=True)
            if self.guide.is_first_guess:
                self.guide = replace(self.matched(f), is_first_guess=True)

    def move_to(self, f: np.ndarray) -> None:
        """The effects make up for a change in f, or their rows would seem to have become outliers."""
        if self.noise.effects and self.f is not None and f is not self.f:
            self.effect = self.effect + self.given_f.shift(f - self.f)
        self.f = f

    def follow(self, other: NoiseChain) -> None:
        """Take the variables of a chain over other rows."""
        self.variables = other.variables
        self.set_spread(other.spread_weight)

    def set_spread(self, weight: np.ndarray) -> None:
        self.spread_weight, self.spread = weight, np.exp(weight @ self._design)

    @np.errstate(all="ignore")  # proposals probe extremes, and what is not finite is rejected
    def step(self, f: np.ndarray, tuning: bool, intercept: float = 0.0) -> float:
        """Returns how far f's `intercept` has moved, which is 0 unless `learn` has been called."""
        self.draw_effects(f, tuning)
        if not self._widths.size:
            return 0.0
        if self._spread_step:
            self.set_spread(self._spread_step.step(self.spread_weight, self._by_spread, tuning))
        place = self.given_f.place_of(f, self.effect) if self.noise.effects else None
        density, moved = self._log_density(f, place, self.variables, self.spread)[0], intercept
        count = min(len(self._design), _SPREAD_WEIGHTS_A_STEP) * (not self._spread_step)
        weights = [(self._turn * count + k) % len(self._design) for k in range(count)]
        self._turn += 1
        for index in [*range(len(self._priors)), *(len(self._priors) + k for k in weights)]:
            density, shift = self._draw_variable(index, moved, place, density, tuning)
            moved += shift
        return moved - intercept

    def learn(self) -> None:
        """How the variables and the level of f go together: under skewed noise, none moves far alone.
        And where the spread's weights lie, so that they can then move together."""
        self._spread_weights.append(self.spread_weight)
        level = np.average(self.f, weights=self.guide.precision)
        self._history.append(
            [*(own.unbounded(self.variables[name]) for name, own in self._priors), level]
        )
        if self._priors and (count := len(self._history)) % _LEARNING_STEPS == 0:
            covariance = np.cov(np.transpose(self._history[count // 4 :]))
            factor = np.linalg.cholesky(covariance + np.diag(np.diag(covariance) / count + 1e-12))
            self._directions[1] = (factor / np.diag(factor)).T[:-1]
            if self.noise.spread and not self.noise.effects:  # which would hold the spread back
                centre = np.mean(self._spread_weights[count // 2 :], axis=0)
                rotation = self._spread_step.rotation if self._spread_step else Rotation(self.rng)
                self._spread_step = SpreadStep(
                    self._design, self._spread_precision, centre, self._by_spread, rotation
                )

    def _by_spread(self, log_spread: np.ndarray) -> np.ndarray:
        return self.noise.log_likelihood(self.f, self.variables, np.exp(log_spread))

    def _log_density(
        self, f: np.ndarray, place: Any, variables: Any, spread: Any
    ) -> tuple[float, Any]:
        """Of the target and the effects' places; and the effects at those places."""
        if place is None:
            return self.noise.log_likelihood(f, variables, spread).sum(), self.effect
        self._given = self.guide, (given := EffectsGiven(self.guide, variables, spread))
        effect = given.at(f, place)
        return given.log_density(f, effect) + given.log_volume, effect

    def _moved(self, index: int, step: float) -> tuple[Any, np.ndarray, np.ndarray, float, float]:
        """The variables, the spread's weights, the spread and the shift in f after a step, and the log
        prior ratio of the noise."""
        if index < len(self._priors):
            *steps, shift = step * self._directions[self._turn % 2, index]
            variables, ratio = {}, 0.0
            for (name, prior), own in zip(self._priors, steps, strict=True):
                variables[name], change = prior.moved(self.variables[name], own)
                ratio += change
            return variables, self.spread_weight, self.spread, shift, ratio
        index, weight = index - len(self._priors), self.spread_weight.copy()
        ratio = -self._spread_precision[index] * step * (weight[index] + step / 2)
        weight[index] += step
        return self.variables, weight, self.spread * np.exp(step * self._design[index]), 0.0, ratio

    def _draw_variable(
        self, index: int, intercept: float, place: Any, density: float, tuning: bool
    ) -> tuple[float, float]:
        """Returns the new density, and the shift in f."""
        level = density - self.rng.standard_exponential()
        widths = self._widths[self._turn % 2 * (index < len(self._priors))]
        tried = window(widths[index], self.rng)
        while True:
            variables, weight, spread, shift, prior_ratio = self._moved(index, tried.step)
            f = self.f + shift if shift else self.f
            density, effect = self._log_density(f, place, variables, spread)
            if density + prior_ratio - shift * (intercept + shift / 2) >= level:
                break
            tried = shrink(tried, self.rng)
        self.variables, self.spread_weight, self.spread = variables, weight, spread
        self.f, self.effect = f, effect
        if tuning:  # towards a window of some six posterior sds
            widths[index] = min(0.75 * widths[index] + 0.25 * 7 * abs(tried.step), _WIDEST)
        return density, shift

    @np.errstate(all="ignore")
    def draw_effects(self, f: np.ndarray, tuning: bool) -> None:
        self.move_to(f)
        if self.noise.effects:
            self.effect = self.given_f.drawn(f, self.effect, self._rotation, tuning)

    def predictor(self, f: np.ndarray) -> np.ndarray:
        return self.noise.predictor(f, self.effect, self.spread)

    def matched(self, f: np.ndarray) -> Surrogate:
        """The surrogate at this one state."""
        noise, variables, predictor = self.noise, self.variables, self.predictor(f)
        slope, precision = noise.score(predictor, variables, self.spread)
        target, curvature = np.zeros(len(self.effect)), np.ones(len(self.effect))
        for part in noise.effects.grouped if noise.effects else ():
            own = noise.effects.spans[part.names[0]]  # type: ignore[union-attr]
            target[own], curvature[own] = self._matched_intercepts(part, self.effect[own])
        sizes = self.spread, noise.likelihood.size(variables), variables
        return Surrogate(noise, predictor + slope / precision, precision, target, curvature, *sizes)

    def _matched_intercepts(
        self, part: GroupEffects, effect: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        size = part.laws(self.variables)[0][1]
        slope, precision = fisher_score(
            lambda shift: part.distribution.log_pdf(effect + shift, size, self.variables), size
        )
        # Nothing holds a gross error where it is.
        loosening = 1 + self.noise.likelihood.is_robust * (effect / (_GROSS * size)) ** 4
        return effect + slope / precision, precision * size**2 / loosening

    def record(self) -> dict[str, np.ndarray]:
        record = {name: np.asarray(value) for name, value in self.variables.items()}
        if self.noise.spread:
            record["spread_weight"] = self.spread_weight
        return record | (self.noise.effects.record(self.effect) if self.noise.effects else {})
