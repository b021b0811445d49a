"""What a search is shown. The searches assume plain noise, so the rest is taken out for them."""

from dataclasses import dataclass

import numpy as np

from ...models.noise import Noise
from ...models.problem import Problem
from ...models.sparse_anova import pilot_anova
from ..rounds import by_sweeps


@dataclass(frozen=True, eq=False)
class Sample:
    rows: np.ndarray
    target: np.ndarray
    group: np.ndarray  # counted from 0. Cross-validation keeps a group together.

    def folds(self, count: int) -> np.ndarray:
        return np.random.default_rng(0).permutation(self.group.max() + 1)[self.group] % count

    def at_most(self, count: int) -> "Sample":
        """In random order."""
        kept = np.random.default_rng(0).permutation(len(self.rows))[:count]
        group = np.unique(self.group[kept], return_inverse=True)[1]
        return Sample(self.rows[kept], self.target[kept], group)


def sample_for(noise: Noise) -> Sample:
    """Outliers are drawn in, a batch's offset is taken off, and repeats become their mean."""
    table, rows = noise.table, np.arange(noise.table.rows)
    target, group = table.standard_target, table.groups.codes if table.groups else rows
    if noise.is_plain:
        return Sample(rows, target, group)
    matched = by_sweeps(Problem(pilot_anova(table).bind(table), noise), np.random.default_rng(0))
    target = matched.surrogate.target
    if noise.offset_variance is None or noise.is_batched:
        return Sample(rows, target - matched.offset, group)
    firsts = np.unique(group, return_index=True)[1]
    # An offset that the pilot took for a gross error is an outlier too.
    precision = matched.surrogate.offset_precision
    doubt = 1 - np.minimum(2 * precision / np.median(precision), 1)
    means = np.bincount(group, target) / np.bincount(group) - doubt * matched.offset[firsts]
    return Sample(firsts, means, np.arange(len(firsts)))
