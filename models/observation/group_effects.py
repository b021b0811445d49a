"""One grouping's random effects: an intercept for each group, and any slopes that go with it.

The intercepts have the noise's own distribution if that is additive, so that a whole group can be an
outlier, and otherwise are normal. Each slope is normal, and is correlated with its group's intercept.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...tables.groups import Groups
from ..algebra.chunks import entries
from ..likelihoods.additive import Additive
from ..likelihoods.likelihood import NUMPY
from ..priors import Correlation, Gamma, Prior
from .slopes import Slopes

_TINY = 1e-30


@dataclass(frozen=True, eq=False)
class GroupEffects:
    groups: Groups
    place: int  # among the table's groupings
    prior: Gamma  # of each variance
    distribution: Additive
    slopes: tuple[Slopes, ...]
    values: np.ndarray  # the rows' inputs

    def declare(self, variables: dict[str, Any]) -> list[Any]:
        """Add the effects to the current `pm.Model`. `variables` has those of `priors`."""
        import pymc as pm

        (_, size), *slopes = self.laws(variables)
        around_zero = self.distribution.around(pm.math.zeros(self.count), size, variables)
        intercept = pm.modelcontext(None).register_rv(around_zero, self.names[0], dims=(self.dim,))
        return [intercept] + [
            pm.Normal(name, coefficient * intercept, sd, dims=self.dim)
            for name, (coefficient, sd) in zip(self.names[1:], slopes, strict=True)
        ]

    def laws(self, draws: Any) -> list[tuple[Any, Any]]:
        """For the intercept and each slope: its coefficient on the intercept, and the size of the rest."""
        laws = [(0.0, size := (draws[f"group_variance{self._tag}"] + _TINY) ** 0.5)]
        for tag in self._slope_tags:
            sd, r = (draws[f"slope_variance{tag}"] + _TINY) ** 0.5, draws[f"slope_correlation{tag}"]
            laws.append((r * sd / size, sd * (1 - r**2) ** 0.5))
        return laws

    @property
    def _tag(self) -> str:
        return f"_{self.place + 1}" * (self.place > 0)

    @cached_property
    def _slope_tags(self) -> list[str]:
        return [f"{self._tag}_{k + 1}" for k in range(sum(own.count for own in self.slopes))]

    @cached_property
    def names(self) -> list[str]:
        return [f"group_effect{self._tag}", *(f"slope_effect{tag}" for tag in self._slope_tags)]

    @property
    def dim(self) -> str:
        return f"row_group{self._tag}"

    @property
    def priors(self) -> dict[str, Prior]:
        priors: dict[str, Prior] = {f"group_variance{self._tag}": self.prior}
        for tag in self._slope_tags:
            priors |= {f"slope_variance{tag}": self.prior, f"slope_correlation{tag}": Correlation()}
        return priors

    @property
    def codes(self) -> np.ndarray:
        return self.groups.codes

    @cached_property
    def count(self) -> int:
        return self.groups.count

    @property
    def parent(self) -> np.ndarray:
        return np.tile(np.arange(self.count), len(self.names))

    def loadings(self, spread: Any) -> list[Any]:
        """What multiplies each of a row's effects. That of repeats grows with their noise."""
        return [spread if self.groups.are_repeats else 1.0, *self._design]

    @cached_property
    def _design(self) -> list[np.ndarray]:
        return [column for own in self.slopes for column in own.design(self.values).T]

    def total(self, by_row: Any) -> Any:
        """The sum over each group, in NumPy or in a graph."""
        if isinstance(by_row, np.ndarray):
            return np.bincount(self.codes, by_row)
        import pytensor.tensor as pt

        return pt.zeros((self.count, *tuple(by_row.shape)[1:]))[self.codes].inc(by_row)

    def variances(self, squared_spread: Any, draws: Any, math: Any = NUMPY) -> dict[str, Any]:
        """Over the rows, by label."""
        (_, size), *slopes = self.laws(draws)
        between = self.distribution.variance(size, draws, math)
        parts = {self.groups.name: between * self.loadings(squared_spread)[0]}
        labels = [
            f"{own.name} | {self.groups.name}" for own in self.slopes for _ in range(own.count)
        ]
        for label, (coefficient, sd) in zip(labels, slopes, strict=True):
            parts[label] = parts.get(label, 0) + coefficient**2 * between + sd**2
        return parts

    def realised(self, effects: list[Any], math: Any = np) -> dict[str, Any]:
        return {}

    def first_guess(self, target: np.ndarray) -> dict[str, float]:
        """In units of the noise's variance. All that lies between groups is put down to their effects."""
        means = self.total(target) / np.bincount(self.codes)
        within = np.sum((target - means[self.codes]) ** 2) / max(len(target) - self.count, 1)
        ratio = np.clip((means.var() + 1e-9) / (within + 1e-300), 0.1, 1e4)
        return {name: ratio * isinstance(own, Gamma) for name, own in self.priors.items()}

    def predicted(
        self, places: np.ndarray, values: np.ndarray, spread: np.ndarray, draws: Any
    ) -> tuple[Any, Any]:
        """Rows x draws: the sum of a known group's effects, and the variance of a new group's."""
        own, codes = replace(self, values=values), places[:, self.place].astype(int)
        loadings = [own.loadings(spread)[0], *(column[:, None] for column in own._design)]
        (_, size), *slopes = self.laws(draws)
        shared, variance, mean = loadings[0], 0.0, 0.0
        for loading, (coefficient, sd) in zip(loadings[1:], slopes, strict=True):
            shared, variance = shared + loading * coefficient, variance + (loading * sd) ** 2
        variance = variance + shared**2 * self.distribution.variance(size, draws)
        if (is_known := (codes >= 0)[:, None]).any():
            mean = sum(
                x * entries(draws, n, codes) for n, x in zip(self.names, loadings, strict=True)
            )
        return mean * is_known, variance * ~is_known

    def take(self, rows: np.ndarray) -> GroupEffects:
        return replace(self, groups=self.groups.take(rows), values=self.values[rows])
