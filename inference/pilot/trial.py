"""One short fit of a sparse ANOVA model, and what it leaves unexplained."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtri, ndtri_exp

from ...models.algebra.chunks import evenly, select
from ...models.likelihoods.counts import are_counts
from ...models.sparse_anova import SparseAnova
from ...tables.table import Table
from ..gibbs.guide import by_sweeps
from ..settings import THRESHOLD
from ..surrogate.leave_out import Cavity, LeaveOut
from .residuals import FAR, gross_rows, is_noise_free

# Outliers and a spread take their time to part company with f.
_ROUNDS, _SLOW_ROUNDS = 6, 14
_HELD_OUT_DRAWS, _NODES = 4, 32
# When this part of the rows share one target, a narrow distribution can shrink onto it.
TIED = 0.2
_LONE = 0.5  # the part of a row's held-out variance that is doubt about f
_MUCH_WORSE = 1.6  # held-out squared error; short trials differ by a third by chance
_MOST_WRITTEN_OFF = (0.25, 0.03)  # of the rows, in a table without such ties and with them


class Trial:
    """Its seed is fixed, so that the selected model does not depend on the user's."""

    def __init__(self, model: SparseAnova, table: Table) -> None:
        self.model, self.problem, self.time = model, model.problem(table), table.time
        self.table, self.noise = self.problem.table, self.problem.noise
        self.block: Any = self.problem.block
        is_slow = self.noise.likelihood.downweights or self.noise.spread or model.autocorrelation
        rounds = _SLOW_ROUNDS if is_slow else _ROUNDS
        self.matched = by_sweeps(self.problem, np.random.default_rng(0), rounds)
        self.draws = self.matched.draws
        # For residuals, only repeats are left out together: a group's effect would hide the rest.
        repeats = [own.codes for own in table.groupings if own.are_repeats]
        self.group = repeats[0] if repeats else np.arange(table.rows)

        leave_out = LeaveOut(self.problem, self.matched.surrogate, self.group)
        count = len(self.draws["weight"])
        draws = [
            select(self.draws, i) for i in np.linspace(0, count - 1, _HELD_OUT_DRAWS).astype(int)
        ]
        cavities = [leave_out.cavity(draw) for draw in draws]
        self.cavity = Cavity(*np.mean(cavities, axis=0))
        self.last_draw = draws[-1]
        self.last_cavity, self.inverse_covariance = (
            cavities[-1],
            leave_out.inverse_covariance(draws[-1]),
        )
        densities = [leave_out.log_density(*pair) for pair in zip(cavities, draws, strict=True)]
        self.log_density = logsumexp(densities, axis=0, b=1 / len(draws)) + self.table.log_jacobian

        # The score leaves out whole groups, or blocks of time. Only those that the user named can serve,
        # since every trial must leave out the same rows.
        named = replace(table, time=table.time if table.time and table.time.is_named else None)
        self._cost_of_groups = 0.0
        if named.time or any(own.are_named for own in table.groupings):
            whole = LeaveOut(self.problem, self.matched.surrogate, named.group_codes)
            self._cost_of_groups = _joint_density(cavities, self.group) - _joint_density(
                [whole.cavity(draw) for draw in draws], named.group_codes
            )

    @cached_property
    def score(self) -> float:
        """The held-out log density, less 1 for each hyperparameter, since those saw every row."""
        density = self.log_density
        if are_counts(self.table.target).all():  # to stand beside a probability, it cannot pass 1
            density = np.minimum(density, 0)
        if self._has_collapsed:
            return -np.inf
        spread = len(self.noise.spread.labels) if self.noise.spread else 0
        total = density @ self.table.row_weight - self._cost_of_groups
        return float(total - len(self.active) - spread - len(self.noise.priors))

    @cached_property
    def tied(self) -> float:
        """The part of the rows that share the commonest target."""
        table = self.table
        measured = table.target if table.censored is None else table.target[table.censored == 0]
        return (np.unique(measured, return_counts=True)[1].max() - 1) / len(measured)

    @property
    def _has_collapsed(self) -> bool:
        """Heavy tails can shrink their core onto some of the rows, and write the rest off."""
        most = _MOST_WRITTEN_OFF[int(self.tied > TIED)]
        return self.noise.likelihood.downweights and bool(
            np.mean(np.abs(self.residual) > FAR) > most
        )

    @cached_property
    def error(self) -> float:
        """The variance of the held-out residuals, in the units of the linked target."""
        return float(np.var(self.noise.observed - self.cavity.mean) * self.table.scale.unit**2)

    @cached_property
    def target_error(self) -> float:
        """The mean squared error of the held-out means, as parts of the target's own range."""
        sd = self.sd if self.noise.likelihood.is_additive else np.sqrt(self.cavity.variance)
        f = self.cavity.mean[:, None] + sd[:, None] * ndtri(evenly(_NODES, 0))
        target = self.table.target
        error = (self.table.scale.restored(f).mean(axis=1) - target) / np.ptp(target)
        return float(np.average(error.clip(-1e3, 1e3) ** 2, weights=self.table.row_weight)) + 1e-12

    @property
    def most_error(self) -> float:
        """Past this, other noise has taken over a part of f that is large enough to matter."""
        whole = np.var(self.noise.observed) * self.table.scale.unit**2
        return max(_MUCH_WORSE * self.error, self.error + THRESHOLD * float(whole))

    @cached_property
    def is_noise_free(self) -> bool:
        return is_noise_free(self.noise.observed, self.cavity.mean)

    @cached_property
    def lone_rows(self) -> np.ndarray:
        """Whether f bends to each row alone, though it holds a notable share and looks like a gross error.

        Its held-out density is flattered, since the variances of the terms that bend have seen it.
        """
        if not self.noise.likelihood.is_additive:
            return np.zeros(self.table.rows, dtype=bool)
        residual = self.noise.observed - self.cavity.mean
        is_lone = self.cavity.variance > _LONE * self.sd**2
        is_notable = residual**2 > THRESHOLD * len(residual) * np.var(self.noise.observed)
        is_measured = self.table.censored is None or self.table.censored == 0
        return gross_rows(residual / self.spread) & is_lone & is_notable & is_measured

    @cached_property
    def active(self) -> np.ndarray:
        """The terms that mattered to the data in most draws."""
        sampling_variance = self.matched.surrogate.level / self.table.rows
        return np.flatnonzero(np.median(self.draws["term_variance"], axis=0) > sampling_variance)

    @cached_property
    def spread(self) -> np.ndarray:
        return self.noise.spread_at(self.table.values, self.draws).mean(axis=1)

    @cached_property
    def sd(self) -> np.ndarray:
        """Of each held-out residual, if the noise is additive."""
        size = np.median(self.noise.likelihood.size(self.draws))
        return np.sqrt(self.cavity.variance + (size * self.spread) ** 2)

    @property
    def standard_score(self) -> np.ndarray:
        """A standardised held-out residual that every likelihood has."""
        return self.cavity.score / np.sqrt(self.cavity.score_variance)

    @cached_property
    def residual(self) -> np.ndarray:
        """Held out and standardised. A censored row's is drawn from beyond its bound."""
        residual = (self.noise.observed - self.cavity.mean) / self.sd
        if (censored := self.table.censored) is None:
            return residual
        tail = log_ndtr(-censored * residual) - np.random.default_rng(0).exponential(
            size=len(censored)
        )
        return np.where(censored == 0, residual, -censored * ndtri_exp(tail))


def _joint_density(cavities: list[Cavity], group: np.ndarray) -> float:
    """The sum over the groups of the surrogate's log density of each, given the others."""
    by_row = logsumexp([own.joint for own in cavities], axis=0, b=1 / len(cavities))
    return float(np.sum(by_row / np.bincount(group)[group]))
