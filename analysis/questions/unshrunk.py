"""Draws in which a named input's main effect is no longer shrunk by the sparse prior.

That prior expects most inputs to do nothing, which suits a search among them. Someone who asks for one
input's effect expects no such thing, and a weak effect that is taken for zero gets too narrow an interval.
So a second copy of the main effect is added to f, with a wide prior, and the weights of every term are
moved to their posterior with it. Where the data already fix the effect, they hardly move.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from ...inference.surrogate.matching import matched_to
from ...models.algebra.chunks import Draws
from ...models.algebra.evidence import NEGLIGIBLE, Moments, integrate_out
from ...models.blocks.terms import AnovaBlock
from ...models.core.problem import Problem

# The copy is a cubic spline, whose straight part has this standard deviation in the standardised target.
_SD, _DECAY = 0.5, 4
# The most that it may give the move itself. A rare level's function is huge, and few rows restrain it.
_MOST_MOVED = 1.0


class Unshrunk:
    """The other terms keep their mean prior variances, so that one factorisation serves every draw."""

    def __init__(self, problem: Problem, draws: Draws) -> None:
        self.problem, self.draws = problem, draws

    def for_move(self, move: dict[int, np.ndarray]) -> Draws:
        """`move` has two values of each input that is named. A model with no sparse prior is left alone."""
        if not isinstance(block := self.problem.block, AnovaBlock):
            return self.draws
        (gram, projection, _, rows), level = self._evidence
        (own, sd), variance = _copy_prior(block, move), np.exp(block.log_variance(self.draws))
        usual = variance.mean(axis=0) / level
        others = np.setdiff1d(np.flatnonzero(usual * gram.diagonal() >= NEGLIGIBLE), own)
        reduced = integrate_out(gram, projection[np.r_[own, others]], own, others, usual)

        # Along these axes the copy's weights are standard normal, and the rows inform each separately.
        information, axes = np.linalg.eigh(sd[:, None] * reduced.gram * sd / level)
        information, score = information.clip(0), (sd * reduced.projection / level) @ axes
        # Out of memory, a surrogate has only a sample of the rows that the draws have already fitted.
        seen = information * block.table.all_rows / rows
        unfitted = 1 / (1 + seen * ((variance[:, own] / sd**2) @ axes**2))
        precision = 1 + unfitted * information
        normals = np.random.default_rng(0).standard_normal(precision.shape)
        copy = unfitted * score / precision + normals / np.sqrt(precision)

        weight, change = self.draws["weight"].copy(), (unfitted * copy) @ axes.T * sd
        response = solve_triangular(
            reduced.factor, reduced.coupling.T, trans="T", lower=True, check_finite=False
        )
        weight[:, own] += change
        weight[:, others] -= change @ response.T * reduced.scale
        return {**self.draws, "weight": weight}

    @cached_property
    def _evidence(self) -> tuple[Moments, float]:
        """The rows' moments under normal noise or its surrogate, and the variance of that noise."""
        surrogate = matched_to(problem := self.problem, self.draws)
        posed = problem if problem.is_normal else surrogate.pose(problem)
        return posed.moments, surrogate.level_in(self.draws)


def _copy_prior(block: AnovaBlock, move: dict[int, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The columns of the moved inputs' main effects, and the standard deviations of the copy's weights."""
    basis, ends = block.basis, block.table.values[[0, 0]]
    ends[:, list(move)] = np.transpose(list(move.values()))
    mains = np.flatnonzero((basis.order == 0) & np.isin(basis.inputs[:, 0], list(move)))
    own = np.flatnonzero(np.isin(basis.owner, mains))
    sd = _SD * np.exp(-_DECAY / 2 * basis.log_frequency[own])
    moved = np.linalg.norm(sd * np.diff(basis.design(ends)[:, own], axis=0))
    return own, sd / max(1.0, float(moved) / _MOST_MOVED)
