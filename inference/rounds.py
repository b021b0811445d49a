"""Finding a surrogate that agrees with its own posterior, by rounds of fitting and matching."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..models.block import Draws, chunks
from ..models.problem import Problem
from ..models.sparse_anova import pilot_anova
from ..models.structures import HasTermPrior
from .chain import Chain
from .laplace import fit_plain
from .results import flatten
from .settings import Settings
from .surrogate import Matcher, Surrogate, first_surrogate

_FIRST_SWEEPS, _SWEEPS = 60, 24
_LEAST_ROUNDS, _MOST_ROUNDS = 8, 30
_MOST_REFITS, _REFIT_DRAWS = 12, 50
_LONG = 20_000  # rows, past which a round is slow and its draws hardly differ
_SETTLED = 0.25


@dataclass(frozen=True, eq=False)
class Matched:
    surrogate: Surrogate
    draws: Draws  # of the last round: the block's variables and the noise's
    offset: np.ndarray  # each row's mean offset
    settled: bool


def function_at(problem: Problem, draws: Draws, rows: np.ndarray | None = None) -> np.ndarray:
    """Rows x draws of f at some of the table's rows, or all."""
    values = problem.table.values if rows is None else problem.table.values[rows]
    width = len(problem.block.coords["function"])
    return np.vstack([problem.block.evaluate(draws, values[p]) for p in chunks(len(values), width)])


def by_sweeps(problem: Problem, rng: np.random.Generator, most: int = _MOST_ROUNDS) -> Matched:
    """For a sparse sum of terms: one Gibbs chain, whose surrogate changes under it."""
    surrogate = first_surrogate(problem.noise)
    chain = Chain(surrogate.pose(problem), rng)
    for _ in range(_FIRST_SWEEPS):
        chain.step(tuning=True)

    def sample(current: Surrogate) -> Draws:
        if not (current.is_first_guess or problem.is_plain):
            chain.see(current.pose(problem))
            chain.state.noise_variance[0] = current.pattern()[1]
        records = []
        for _ in range(_SWEEPS):
            chain.step(tuning=True)
            records.append(chain.record())
        draws = chain.complete(records[_SWEEPS // 3 :])
        return {**draws, **problem.block.derived(draws)}

    least = (
        3 if problem.is_plain else min(_LEAST_ROUNDS // (1 + (problem.table.rows > _LONG)), most)
    )
    return _rounds(problem, surrogate, sample, least, least if problem.is_plain else most, rng)


def from_anova(problem: Problem, rng: np.random.Generator) -> Matched:
    """The surrogate that a sparse ANOVA model of the same table settles on: a cheap start."""
    if isinstance(problem.block, HasTermPrior):
        return by_sweeps(problem, rng)
    return by_sweeps(replace(problem, block=pilot_anova(problem.table).bind(problem.table)), rng)


def settle_surrogate(problem: Problem, settings: Settings) -> Matched:
    rng = np.random.default_rng(settings.seed)
    start = from_anova(problem, rng)
    if isinstance(problem.block, HasTermPrior):
        return start
    quick = replace(settings, draws=_REFIT_DRAWS, progressbar=False)

    def sample(current: Surrogate) -> Draws:
        return flatten(fit_plain(current.pose(problem), quick))

    return _rounds(problem, start.surrogate, sample, 1, _MOST_REFITS, rng)


def _rounds(
    problem: Problem,
    surrogate: Surrogate,
    sample: Callable[[Surrogate], Draws],
    least: int,
    most: int,
    rng: np.random.Generator,
) -> Matched:
    match = Matcher(problem.noise, rng)
    for index in range(1, most + 1):
        draws = sample(surrogate)
        f = function_at(problem, draws)
        proposed = match(f)
        if surrogate.is_first_guess:
            surrogate, settled = proposed, False
            continue
        # Later steps are shorter, which averages away the noise of the draws.
        moved = surrogate.towards(proposed, min(0.8, 3 / index))
        settled = moved.distance(surrogate, f.mean(axis=1) + match.offset) < _SETTLED
        surrogate = moved
        if settled and index >= least:
            break
    return Matched(surrogate, with_noise(draws, match.records), match.offset, settled)


def with_noise(draws: Draws, records: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Draws under a surrogate, with the real noise's variables in place of its own."""
    kept = {name: values for name, values in draws.items() if not name.startswith("noise_")}
    return kept | {name: np.stack([record[name] for record in records]) for name in records[0]}
