"""Random intercepts: a block of the predictor with one effect for each group of rows.

They have the noise's own distribution if that is additive, so that a whole group can be an outlier, and
otherwise are normal. They count as noise, and as no input's share.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...tables.groups import Groups
from ..likelihoods.additive import Additive
from ..priors import Gamma


@dataclass(frozen=True, eq=False)
class GroupEffects:
    groups: Groups
    prior: Gamma  # of their variance
    distribution: Additive

    def declare(self, variables: dict[str, Any]) -> Any:
        """Add the effects to the current `pm.Model`. `variables` has their `group_variance`."""
        import pymc as pm

        model = pm.modelcontext(None)
        return model.register_rv(self.around_zero(variables), "group_effect", dims=("row_group",))

    def around_zero(self, variables: dict[str, Any]) -> Any:
        import pymc as pm

        zeros = pm.math.zeros(self.groups.count)
        return self.distribution.around(zeros, self.size(variables), variables)

    @property
    def are_repeats(self) -> bool:
        """Of identical inputs, and not batches that the user named."""
        return self.groups.column is None

    def loading(self, spread: Any) -> Any:
        """What multiplies a row's effect. That of repeats grows with their noise."""
        return spread if self.are_repeats else 1.0

    def size(self, draws: Any) -> Any:
        return (draws["group_variance"] + 1e-30) ** 0.5

    def log_density(self, effect: np.ndarray, draws: Any) -> np.ndarray:
        return self.distribution.log_pdf(effect, self.size(draws), draws)

    def total(self, by_row: Any) -> Any:
        """The sum over each group, in NumPy or in a graph."""
        if isinstance(by_row, np.ndarray):
            return np.bincount(self.groups.codes, by_row)
        import pytensor.tensor as pt

        return pt.zeros((self.groups.count, *tuple(by_row.shape)[1:]))[self.groups.codes].inc(
            by_row
        )

    def take(self, rows: np.ndarray) -> "GroupEffects":
        return replace(self, groups=self.groups.take(rows))
