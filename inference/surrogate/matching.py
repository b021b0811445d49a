"""Finding a surrogate that agrees with its own posterior, by rounds of fitting and matching."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...models.algebra.chunks import Draws, select
from ...models.core.problem import Problem
from .noise_chain import NoiseChain
from .surrogate import Surrogate, first_surrogate

# An approximation learns the noise's few variables from at most this many rows.
NOISE_ROWS = 4000
_TUNING_STEPS = 75
_CONVERGED = 0.25
_MATCHED_DRAWS = 100


@dataclass(frozen=True, eq=False)
class Matched:
    surrogate: Surrogate
    draws: Draws  # of the last round: the block's variables and the noise's
    row_effect: np.ndarray  # each row's mean sum of random effects
    converged: bool


class SampledNoise:
    """The noise given draws of f, from a sample of a long table's rows."""

    def __init__(self, problem: Problem, guide: Surrogate, rng: np.random.Generator) -> None:
        table = problem.table
        self.rows = table.runs_of_rows(NOISE_ROWS)
        self.is_whole = len(self.rows) == table.rows
        own = guide if self.is_whole else guide.take(self.rows, problem.noise.take(self.rows))
        self.chain, self._is_warm = NoiseChain(own, rng), False

    def follow(self, guide: Surrogate) -> None:
        self.chain.guide = guide if self.is_whole else guide.take(self.rows, self.chain.noise)

    def tune_at(self, f: np.ndarray) -> None:
        """With one f throughout, the chain learns no step that would move it."""
        for _ in range(_TUNING_STEPS):
            self.draw(f, tuning=True)
            self.chain.learn()

    def draw(self, f: np.ndarray, tuning: bool = False) -> dict[str, np.ndarray]:
        """`f` is at `rows`."""
        if not self._is_warm:
            self.chain.warm_up(f)
        self._is_warm = True
        self.chain.step(f, tuning)
        effects = self.chain.noise.effects
        partial = effects.spans if effects and not self.is_whole else ()
        return {name: x for name, x in self.chain.record().items() if name not in partial}


class Matcher:
    """Makes a surrogate from draws of f. Its draws of the noise carry on from call to call."""

    def __init__(self, problem: Problem, guide: Surrogate, rng: np.random.Generator) -> None:
        self.learner = SampledNoise(problem, guide, rng)
        self.whole = self.learner.chain if self.learner.is_whole else NoiseChain(guide, rng)
        self.records: list[dict[str, np.ndarray]] = []
        self.row_effect = np.zeros(problem.table.rows)  # the mean, in the last call

    def start_at(self, draws: Draws) -> Self:
        """At their spread. Over collinear inputs, a new chain would take too long to find it."""
        if self.whole.noise.spread:
            self.learner.chain.set_spread(draws["spread_weight"].mean(axis=0))
        return self

    def __call__(self, f: np.ndarray) -> Surrogate:
        """From rows x draws. Curvatures are averaged in units of each draw's own noise."""
        chain, count = self.whole, f.shape[1]
        self.records, self.row_effect, totals = [], np.zeros(len(f)), [0.0] * 7
        for own in np.ascontiguousarray(f.T):
            self.records.append(self.learner.draw(own[self.learner.rows], tuning=True))
            if not self.learner.is_whole:
                chain.follow(self.learner.chain)
                chain.draw_effects(own, tuning=True)
            self.row_effect += ((predictor := chain.predictor(own)) - own) / count
            at = chain.matched(own)
            rows, groups = at.precision * (at.size * at.spread) ** 2, at.group_curvature
            logs = np.log(at.spread), np.log(at.size)
            parts = (
                rows * at.row_target,
                rows * predictor,
                rows,
                groups * at.group_target,
                groups,
                *logs,
            )
            totals = [total + part / count for total, part in zip(totals, parts, strict=True)]
        row_sum, weighted, rows, group_sum, groups, *mean_logs = map(np.asarray, totals)
        if not chain.noise.likelihood.is_additive:
            # Under a link the curvature changes with f, so a mean weighted by it would shrink effects.
            row_sum = row_sum - weighted + rows * (f.mean(axis=1) + self.row_effect)
        spread, size = map(np.exp, mean_logs)
        by_row = row_sum / rows, rows / (size * spread) ** 2
        by_group, effects = (group_sum / groups, groups), chain.noise.effects
        chain.guide = Surrogate(
            chain.noise, *by_row, *by_group, spread, size, effects and effects.average(self.records)
        )
        self.learner.follow(chain.guide)
        return chain.guide


def matched_to(problem: Problem, draws: Draws) -> Surrogate:
    """The surrogate of a finished fit."""
    if problem.is_normal:
        return first_surrogate(problem)
    most = _MATCHED_DRAWS if problem.table.rows < 100_000 else _MATCHED_DRAWS // 10
    few = select(draws, slice(None, None, max(len(draws["noise_sd"]) // most, 1)))
    match = Matcher(problem, first_surrogate(problem), np.random.default_rng(0))
    return match.start_at(few)(problem.block.at_rows(few))


def match_in_rounds(
    problem: Problem,
    surrogate: Surrogate,
    sample: Callable[[Surrogate], Draws],
    least: int,
    most: int,
    rng: np.random.Generator,
) -> Matched:
    """`sample` draws the block's variables under a surrogate."""
    match = Matcher(problem, surrogate, rng)
    for index in range(1, most + 1):
        draws = sample(surrogate)
        f = problem.block.at_rows(draws)
        proposed = match(f)
        if surrogate.is_first_guess:
            surrogate, converged = proposed, False
            continue
        # Later steps are shorter, which averages away the noise of the draws.
        moved = surrogate.towards(proposed, min(0.8, 3 / index))
        converged = moved.distance(surrogate, f.mean(axis=1) + match.row_effect) < _CONVERGED
        surrogate = moved
        if converged and index >= least:
            break
    return Matched(surrogate, with_noise(draws, match.records), match.row_effect, converged)


def with_noise(draws: Draws, records: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Draws under a surrogate, with the real noise's variables in place of its own."""
    kept = {name: values for name, values in draws.items() if not name.startswith("noise_")}
    return kept | {name: np.stack([record[name] for record in records]) for name in records[0]}
