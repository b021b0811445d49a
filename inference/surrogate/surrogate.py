"""A Gaussian surrogate for the noise: a target and a precision for each row, and for each group's effect.

It matches the log likelihood's slope and curvature, averaged over posterior draws of f. Under it the
noise is normal, so the linear weights can be integrated out. A sampler only proposes from it, or takes
its coordinates from it. An approximation takes it for the likelihood.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...models.algebra.covariance import Covariance
from ...models.core.problem import Problem
from ...models.likelihoods.additive import Additive
from ...models.likelihoods.normal import Normal
from ...models.observation.noise import Noise
from ...models.observation.response import Response
from ...models.priors import Gamma

_FURTHEST = 30.0  # a robust first target is winsorised at this many of its sds
_FIRMNESS = 100  # the shape, for each row, of a prior that holds the noise's level still


@dataclass(frozen=True, eq=False)
class Surrogate:
    noise: Noise
    row_target: np.ndarray  # of f plus the group's effect
    precision: Any
    group_target: np.ndarray
    group_precision: Any
    # What the noise was, on average, when it was matched.
    spread: Any
    size: Any
    group_size: Any
    is_first_guess: bool = False

    @cached_property
    def target(self) -> np.ndarray:
        """Of f, with the group effects integrated out."""
        return self.noise.predictor(self.row_target, -self.group_target, self.spread)

    @cached_property
    def _covariance_and_level(self) -> tuple[Covariance, float]:
        if (effects := self.noise.group_effects) is None:
            return Covariance.diagonal(self.precision)
        return Covariance.by_group(
            self.precision,
            effects.groups.codes,
            1 / self.group_precision,
            effects.loading(self.spread),
            inputs_vary_within=not effects.are_repeats,
        )

    @property
    def covariance(self) -> Covariance:
        return self._covariance_and_level[0]

    @property
    def level(self) -> float:
        return self._covariance_and_level[1]

    def level_under(self, variables: Any) -> Any:
        """About the level for these values of the noise's variables, in NumPy or in a graph."""
        noise, effects = self.noise, self.noise.group_effects
        change = (noise.likelihood.size(variables) / self.size) ** 2
        if effects is None or not effects.are_repeats:
            return self.level * change
        between = self._part_between
        return self.level * (
            (1 - between) * change + between * (effects.size(variables) / self.group_size) ** 2
        )

    @cached_property
    def _part_between(self) -> float:
        """Of the error in a group's mean, the part that is its effect."""
        return float(np.mean(1 - (1 - self.covariance.shrink) ** 2))

    def under(self, variables: Any, spread: Any) -> "Surrogate":
        """With the precisions of these values of the noise's variables."""
        effects, size = self.noise.group_effects, self.noise.likelihood.size(variables)
        group_size = effects.size(variables) if effects else self.group_size
        precision = self.precision * (self.size * self.spread / (size * spread)) ** 2
        group_precision = self.group_precision * (self.group_size / group_size) ** 2
        targets = self.row_target, precision, self.group_target, group_precision
        return Surrogate(self.noise, *targets, spread, size, group_size)

    @cached_property
    def coupling(self) -> tuple[Any, Any]:
        """Each row's weight in its group's effect, and each effect's variance, given f."""
        effects: Any = self.noise.group_effects
        weight = self.precision * (loading := effects.loading(self.spread))
        return weight, 1 / (effects.total(weight * loading) + self.group_precision)

    def effects_given(self, f: Any) -> tuple[Any, Any]:
        """The means and sds of the group effects."""
        effects: Any = self.noise.group_effects
        weight, variance = self.coupling
        score = (
            effects.total(weight * (self.row_target - f)) + self.group_precision * self.group_target
        )
        return variance * score, variance**0.5

    def effects_shift(self, change: np.ndarray) -> np.ndarray:
        """How far those means move with a change in f."""
        effects: Any = self.noise.group_effects
        weight, variance = self.coupling
        return -variance * effects.total(weight * change)

    def pose(self, problem: Problem) -> Problem:
        """The normal problem. Its noise's level is free unless the likelihood itself fixes that."""
        own, is_measured = self.noise.likelihood, self.noise.response.censored is None
        if isinstance(own, Additive) and (self.is_first_guess or is_measured):
            normal = Normal(own.prior, own.on)
        else:
            firm = _FIRMNESS * len(self.target)
            normal = Normal(
                Gamma(0.5, 0.5) if self.is_first_guess else Gamma(firm, firm / self.level)
            )
        return Problem((problem.block,), Response(self.target, None, self.covariance), normal)

    def take(self, rows: np.ndarray, noise: Noise) -> "Surrogate":
        """At some of the rows, whose noise this is."""
        effects = self.noise.group_effects
        groups = pd.unique(effects.groups.codes[rows]) if effects else rows[:0]
        return replace(
            self,
            noise=noise,
            **{name: getattr(self, name)[rows] for name in ("row_target", "precision", "spread")},
            **{name: getattr(self, name)[groups] for name in ("group_target", "group_precision")},
        )

    def towards(self, other: "Surrogate", step: float) -> "Surrogate":
        """Part of the way, in the Gaussian's natural parameters."""

        def moved(name: str) -> Any:
            return getattr(self, name) ** (1 - step) * getattr(other, name) ** step

        old, new = (1 - step) * self.precision, step * other.precision
        return replace(
            other,
            row_target=(old * self.row_target + new * other.row_target) / (old + new),
            precision=old + new,
            group_target=(1 - step) * self.group_target + step * other.group_target,
            **{name: moved(name) for name in ("group_precision", "spread", "size", "group_size")},
        )

    def distance(self, other: "Surrogate", predictor: np.ndarray) -> float:
        """The root mean square change in a row's score, in sds, and in its relative precision."""
        precision = (self.precision + other.precision) / 2
        first, second = (own.precision * (own.row_target - predictor) for own in (self, other))
        moved = (self.precision - other.precision) ** 2 @ (1 / precision) / precision.sum()
        return float(np.sqrt(max(np.mean((first - second) ** 2 / precision), moved)))


def first_surrogate(problem: Problem) -> Surrogate:
    """Before any fit. All the variance between groups is put down to their effects."""
    table, noise, ones = problem.table, problem.noise, np.ones(problem.table.rows)
    target = table.standard_target
    if noise.likelihood.is_robust:
        target = target.clip(-_FURTHEST, _FURTHEST)
    precision = np.sqrt(table.target + 0.5) if table.link == "count" else ones
    count, ratio = 0, 1.0
    if effects := noise.group_effects:
        count, means = effects.groups.count, effects.total(target) / effects.total(ones)
        within = np.sum((target - means[effects.groups.codes]) ** 2) / max(table.rows - count, 1)
        ratio = np.clip(within / (means.var() + 1e-9), 1e-4, 10)
    groups = np.zeros(count), np.full(count, ratio)
    return Surrogate(
        noise, target, precision / precision.mean(), *groups, ones, 1.0, ratio**-0.5, True
    )
