"""One short fit of a sparse ANOVA model, and what it leaves unexplained."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtri_exp

from ...models.block import select
from ...models.likelihoods import Additive
from ...models.sparse_anova import SparseAnova
from ...tables.table import Table
from ..leave_out import Cavity, LeaveOut
from ..rounds import by_sweeps

_ROUNDS = 6
_HELD_OUT_DRAWS = 4


class Trial:
    """Its seed is fixed, so that the settled model does not depend on the user's."""

    def __init__(self, model: SparseAnova, table: Table) -> None:
        self.model, self.problem = model, model.problem(table)
        self.table, self.noise = self.problem.table, self.problem.noise
        self.block: Any = self.problem.block
        self.matched = by_sweeps(self.problem, np.random.default_rng(0), _ROUNDS)
        self.draws = self.matched.draws
        # Repeats are left out together. A batch's other rows stay, or its offset would hide the rest.
        repeats = None if self.noise.is_batched else table.groups
        self.group = repeats.codes if repeats else np.arange(table.rows)

        leave_out = LeaveOut(self.problem, self.matched.surrogate, self.group)
        count = len(self.draws["weight"])
        draws = [
            select(self.draws, i) for i in np.linspace(0, count - 1, _HELD_OUT_DRAWS).astype(int)
        ]
        cavities = [leave_out.cavity(draw) for draw in draws]
        self.cavity = Cavity(*np.mean(cavities, axis=0))
        self.last_cavity, self.inverse_covariance = (
            cavities[-1],
            leave_out.inverse_covariance(draws[-1]),
        )
        densities = [leave_out.log_density(*pair) for pair in zip(cavities, draws, strict=True)]
        self.log_density = logsumexp(densities, axis=0, b=1 / len(draws)) + self.table.log_jacobian

    @cached_property
    def awake(self) -> np.ndarray:
        """The terms that mattered to the data in most draws."""
        sampling_variance = self.matched.surrogate.pattern()[1] / self.table.rows
        return np.flatnonzero(np.median(self.draws["term_variance"], axis=0) > sampling_variance)

    @cached_property
    def spread(self) -> np.ndarray:
        return self.noise.spread_at(self.table.values, self.draws).mean(axis=1)

    @cached_property
    def sd(self) -> np.ndarray:
        """Of each held-out residual, if the noise is additive."""
        assert isinstance(self.noise.law, Additive)
        size = np.median(self.noise.law.size(self.draws))
        return np.sqrt(self.cavity.variance + (size * self.spread) ** 2)

    @cached_property
    def residual(self) -> np.ndarray:
        """Held out and standardised. A censored row's is drawn from beyond its bound."""
        residual = (self.noise.observed - self.cavity.mean) / self.sd
        if (sides := self.table.sides) is None:
            return residual
        tail = log_ndtr(-sides * residual) - np.random.default_rng(0).exponential(size=len(sides))
        return np.where(sides == 0, residual, -sides * ndtri_exp(tail))
