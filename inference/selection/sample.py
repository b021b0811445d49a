"""What a search is shown. The searches assume independent normal noise, so the rest is taken out."""

from dataclasses import dataclass

import numpy as np

from ...models.core.problem import Problem
from ...models.observation.noise import Noise
from ...models.sparse_anova import pilot_anova
from ...tables.table import Table
from ..gibbs.guide import by_sweeps


@dataclass(frozen=True, eq=False)
class Sample:
    rows: np.ndarray
    target: np.ndarray
    group: np.ndarray  # counted from 0. Cross-validation keeps a group together.

    def folds(self, count: int) -> np.ndarray:
        return np.random.default_rng(0).permutation(self.group.max() + 1)[self.group] % count

    def at_most(self, count: int) -> Sample:
        """In random order."""
        kept = np.random.default_rng(0).permutation(len(self.rows))[:count]
        group = np.unique(self.group[kept], return_inverse=True)[1]
        return Sample(self.rows[kept], self.target[kept], group)


def sample_for(table: Table, noise: Noise) -> Sample:
    """Outliers are winsorised, random effects are taken off, and repeats become their mean."""
    rows, group, effects = np.arange(table.rows), table.group_codes, noise.effects
    if noise.is_normal:
        return Sample(rows, table.standard_target, group)
    matched = by_sweeps(Problem.of(pilot_anova(table).bind(table), noise), np.random.default_rng(0))
    surrogate = matched.surrogate
    if not (repeats := effects and effects.repeats):
        return Sample(rows, surrogate.row_target - matched.row_effect, group)
    means = repeats.total(surrogate.target) / np.bincount(group := repeats.codes)
    return Sample(np.unique(group, return_index=True)[1], means, np.arange(len(means)))
