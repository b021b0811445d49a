"""A short Gibbs run whose surrogate is matched to the likelihood as it goes."""

from dataclasses import replace

import numpy as np

from ...models.algebra.chunks import Draws, select
from ...models.core.problem import Problem
from ...models.core.structures import HasTermPrior
from ...models.sparse_anova import pilot_anova
from ..surrogate.matching import Matched, Matcher, match_in_rounds
from ..surrogate.surrogate import Surrogate, first_surrogate
from .chain import HASTY, THOROUGH
from .remainder import normal_chain

_FIRST_SWEEPS, _SWEEPS, _BRIEF_SWEEPS = 60, 24, 11
_LEAST_ROUNDS, _MOST_ROUNDS = 8, 30
_STEP, _LEAST_CURVATURE = 0.5, 0.1  # in a row's sds; and as a part of the curvature that rows share
_LONG = 20_000  # rows, past which a round is slow and its draws hardly differ


def by_sweeps(problem: Problem, rng: np.random.Generator, rounds: int | None = None) -> Matched:
    """For a sparse sum of terms. The first sweeps take every row at its word, so that none is called an
    outlier before f has tried to fit it.

    Given `rounds`, it is a trial, of which only the last round's draws are read. So the others are brief.
    """
    surrogate = first_surrogate(problem)
    chain = normal_chain(problem if problem.is_normal else surrogate.pose(problem), rng)
    chain.attention = HASTY if rounds else THOROUGH
    for _ in range(_FIRST_SWEEPS):
        chain.step(tuning=True)
    least, most = (rounds, rounds) if rounds else (_LEAST_ROUNDS, _MOST_ROUNDS)
    least //= 1 + (problem.table.rows > _LONG)
    least, most = (3, 3) if problem.is_normal else (least, most)
    lengths = iter([_BRIEF_SWEEPS if rounds else _SWEEPS] * (most - 1) + [_SWEEPS])

    def sample(current: Surrogate) -> Draws:
        if not (current.is_first_guess or problem.is_normal):
            chain.see(current.pose(problem))
            chain.state.noise_variance[0] = current.level
        records = []
        for _ in range(next(lengths)):
            chain.step(tuning=True)
            records.append(chain.record())
        draws = chain.complete(records[len(records) // 3 :])
        return {**draws, **problem.block.derived(draws)}

    return match_in_rounds(problem, surrogate, sample, least, most, rng)


def from_anova(problem: Problem, rng: np.random.Generator) -> Matched:
    """For any model: the surrogate that a sparse ANOVA model of the same table arrives at."""
    if not isinstance(problem.block, HasTermPrior):
        problem = Problem.of(pilot_anova(problem.table).bind(problem.table), problem.noise)
    return by_sweeps(problem, rng)


def sampler_guide(problem: Problem, rng: np.random.Generator) -> Matched:
    return _with_own_curvatures(problem, by_sweeps(problem, rng))


def rematched(
    problem: Problem, guide: Surrogate, draws: Draws, rng: np.random.Generator
) -> Matched:
    """At draws from the real posterior, which can lie far from the surrogate's own."""
    match = Matcher(problem, guide, rng).start_at(draws)
    surrogate = match(problem.block.at_rows(draws))
    return _with_own_curvatures(problem, Matched(surrogate, draws, match.row_effect, True))


def _with_own_curvatures(problem: Problem, matched: Matched) -> Matched:
    """For proposals, each row does best with its own curvature, where an approximation needs them to
    share one. With many weights to a row, an outlier would otherwise seem to hold f where it does not."""
    noise = problem.noise
    if not noise.likelihood.is_additive:
        return matched
    surrogate, draws = matched.surrogate, matched.draws
    f = problem.block.at_rows(draws)
    # A row that says little, as a censored one may, must not be probed far out in its tails.
    step = _STEP * np.minimum(surrogate.precision**-0.5, 2 * surrogate.size * surrogate.spread)
    curvature, centre = 0.0, f.mean(axis=1) + matched.row_effect
    for index, own in enumerate(f.T):
        draw = select(draws, index)
        is_stored = noise.effects and noise.effects.spans.keys() <= draw.keys()
        predictor = (
            noise.predictor(own, noise.effects.joined(draw), surrogate.spread)
            if noise.effects and is_stored
            else own + matched.row_effect
        )
        below, at, above = (
            noise.log_likelihood(predictor + k * step, draw, surrogate.spread) for k in (-1, 0, 1)
        )
        curvature += (2 * at - below - above) / step**2 / f.shape[1]
    precision = np.maximum(curvature, _LEAST_CURVATURE * surrogate.precision)
    target = centre + (surrogate.row_target - centre) * surrogate.precision / precision
    return replace(matched, surrogate=replace(surrogate, row_target=target, precision=precision))
