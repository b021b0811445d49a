"""A Gaussian surrogate for the noise: a target and a precision for each row, and for each random effect.

It matches the log likelihood's slope and curvature, averaged over posterior draws of f. Under it the
noise is normal, so the linear weights can be integrated out. A sampler only proposes from it, or takes
its coordinates from it. An approximation takes it for the likelihood.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...models.algebra.covariance import Covariance
from ...models.algebra.response import Response
from ...models.core.problem import Problem
from ...models.likelihoods.additive import Additive
from ...models.likelihoods.normal import Normal
from ...models.observation.noise import Noise
from ...models.priors import Gamma

_FIRMNESS = 100  # the shape, for each row, of a prior that holds the noise's level still


@dataclass(frozen=True, eq=False)
class Surrogate:
    noise: Noise
    row_target: np.ndarray  # of f plus the random effects
    precision: Any
    group_target: np.ndarray  # of each effect's innovation
    group_curvature: np.ndarray  # its precision, times the square of its size
    # What the noise was, on average, when it was matched.
    spread: Any
    size: Any
    variables: Any  # at least those of the random effects
    is_first_guess: bool = False

    @cached_property
    def law(self) -> tuple[np.ndarray, np.ndarray]:
        effects: Any = self.noise.effects
        return effects.law(self.variables)

    @cached_property
    def loading(self) -> np.ndarray:
        effects: Any = self.noise.effects
        return effects.loading(self.spread)

    @cached_property
    def group_precision(self) -> np.ndarray:
        return self.group_curvature / self.law[1] ** 2

    @cached_property
    def prior_mean(self) -> np.ndarray:
        """Of the effects. Only an intercept has a target, and it has no parent."""
        if (effects := self.noise.effects) is None:
            return self.group_target
        return effects.innovations(self.group_target, -self.law[0])

    @cached_property
    def target(self) -> np.ndarray:
        """Of f, with the random effects integrated out."""
        return self.noise.predictor(self.row_target, -self.prior_mean, self.spread)

    @cached_property
    def whole_covariance(self) -> Covariance:
        """Of `target`, with its level included."""
        if (effects := self.noise.effects) is None:
            return Covariance(np.sqrt(self.precision))
        prior = self.law[0], self.group_precision**-0.5
        return Covariance.with_effects(self.precision, effects.pattern, self.loading, *prior)

    @cached_property
    def covariance(self) -> Covariance:
        return self.whole_covariance.over(self.level)

    @cached_property
    def level(self) -> float:
        """It leaves a typical basis function its length, which the tests of what is negligible count on."""
        signs = np.random.default_rng(0).choice([-1.0, 1.0], len(self.row_target))
        if repeats := self.noise.effects and self.noise.effects.repeats:
            signs = signs[repeats.codes]
        return 1 / float(np.mean(self.whole_covariance.whiten(signs) ** 2))

    def level_in(self, draws: Any) -> float:
        """Normal noise has a level of its own in each draw, and this is their mean."""
        noise = self.noise
        return float(
            np.mean(noise.likelihood.noise_variance(draws)) if noise.is_normal else self.level
        )

    def level_under(self, variables: Any) -> Any:
        """About the level for these values of the noise's variables: in a graph too, if not serial."""
        effects = self.noise.effects
        if effects and effects.is_serial:
            own = self.under(variables, self.spread).whole_covariance
            change = own.log_determinant - self.whole_covariance.log_determinant
            return self.level * np.exp(change / len(self.row_target))
        change = (self.noise.likelihood.size(variables) / self.size) ** 2
        if not (repeats := effects and effects.repeats):
            return self.level * change
        between, (now, then) = (
            self.part_between,
            (repeats.laws(own)[0][1] for own in (variables, self.variables)),
        )
        return self.level * ((1 - between) * change + between * (now / then) ** 2)

    @cached_property
    def part_between(self) -> float:
        """For repeats alone: of the error in a group's mean, the part that is its effect."""
        own = self.whole_covariance
        return float(1 - np.mean((own.prior / own.factor)[own.effect] ** 2))

    def under(self, variables: Any, spread: Any) -> Surrogate:
        """With the precisions of these values of the noise's variables."""
        size = self.noise.likelihood.size(variables)
        precision = self.precision * (self.size * self.spread / (size * spread)) ** 2
        targets = self.row_target, precision, self.group_target, self.group_curvature
        return Surrogate(self.noise, *targets, spread, size, variables)

    def pose(self, problem: Problem) -> Problem:
        """The normal problem. Its noise's level is free unless the likelihood itself fixes that."""
        own, rows = self.noise.likelihood, self.noise.response
        is_measured = rows.censored is None and rows.weight is None
        if isinstance(own, Additive) and (self.is_first_guess or is_measured):
            normal = Normal(own.prior, own.on)
        else:
            firm = _FIRMNESS * len(self.target)
            normal = Normal(
                Gamma(0.5, 0.5) if self.is_first_guess else Gamma(firm, firm / self.level)
            )
        return Problem((problem.block,), Response(self.target, None, self.covariance), normal)

    def take(self, rows: np.ndarray, noise: Noise) -> Surrogate:
        """At some of the rows, whose noise this is."""
        kept = np.empty(noise.effects.count if noise.effects else 0, dtype=int)
        if noise.effects and self.noise.effects:
            kept[noise.effects.pattern.touched] = self.noise.effects.pattern.touched[rows]
        return replace(
            self,
            noise=noise,
            **{name: getattr(self, name)[rows] for name in ("row_target", "precision", "spread")},
            **{name: getattr(self, name)[kept] for name in ("group_target", "group_curvature")},
        )

    def towards(self, other: Surrogate, step: float) -> Surrogate:
        """Part of the way, in the Gaussian's natural parameters."""

        def moved(name: str) -> Any:
            return getattr(self, name) ** (1 - step) * getattr(other, name) ** step

        effects = self.noise.effects
        old, new = (1 - step) * self.precision, step * other.precision
        return replace(
            other,
            row_target=(old * self.row_target + new * other.row_target) / (old + new),
            precision=old + new,
            group_target=(1 - step) * self.group_target + step * other.group_target,
            **{name: moved(name) for name in ("group_curvature", "spread", "size")},
            variables=effects
            and effects.average([self.variables, other.variables], [1 - step, step]),
        )

    def distance(self, other: Surrogate, predictor: np.ndarray) -> float:
        """The root mean square change in a row's score, in sds, and in its relative precision."""
        precision = (self.precision + other.precision) / 2
        first, second = (own.precision * (own.row_target - predictor) for own in (self, other))
        moved = (self.precision - other.precision) ** 2 @ (1 / precision) / precision.sum()
        return float(np.sqrt(max(np.mean((first - second) ** 2 / precision), moved)))


def first_surrogate(problem: Problem) -> Surrogate:
    """Before any fit."""
    noise, ones = problem.noise, np.ones(problem.table.rows)
    target, precision = noise.likelihood.first_guess(noise.response)
    precision = noise.response.weighted(precision * ones)
    parts, count = (noise.effects.parts, noise.effects.count) if noise.effects else ((), 0)
    variables = {name: value for part in parts for name, value in part.first_guess(target).items()}
    groups = np.zeros(count), np.ones(count)
    return Surrogate(
        noise, target, precision / precision.mean(), *groups, ones, 1.0, variables, True
    )
