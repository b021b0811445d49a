"""`method="gibbs"`: chains of collapsed Gibbs sweeps, for a sparse sum of terms."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import xarray as xr

from ..models.block import Draws
from ..models.likelihoods import NormalMixture
from ..models.problem import Problem
from .chain import AugmentedChain, Chain
from .results import marked_if_short, to_datatree
from .settings import LEAST_DRAWS, Settings

_MOST_SWEEPS_A_DRAW = 8
_USUAL_TUNE = 150
_COSTLY = 600  # strong weights, past which the first check comes at half the draws
# Chains pause after this many sweeps, to show progress and to let an interrupt through.
_LEG = 50
# Noise that is not plain keeps needing a new Gram matrix, at rows x functions^2 operations.
_MOST_GRAM_COST = 3e8


def supports(problem: Problem) -> bool:
    return hasattr(problem.block, "term_prior")


def takes_noise(problem: Problem) -> bool:
    cost = problem.table.rows * len(problem.block.coords["function"]) ** 2
    return problem.is_plain or (
        isinstance(problem.noise.law, NormalMixture) and cost <= _MOST_GRAM_COST
    )


def run(problem: Problem, settings: Settings) -> Iterator[xr.DataTree]:
    """Yield the draws. Each time more are asked for, double every chain and keep every other draw."""
    kind = Chain if problem.is_plain else AugmentedChain
    chains = [kind(problem, rng) for rng in settings.generators()]
    tune = _USUAL_TUNE if settings.tune_is_open else settings.tune
    _advance(chains, settings, "Tuning", tune, sweeps=1, tuning=True)
    strong = np.median([chain.strong for chain in chains])
    count = settings.draws // 2 if strong > _COSTLY and settings.draws_are_open else settings.draws
    draws = _advance(chains, settings, "Sampling", count, sweeps=1, keep_part=True)
    yield marked_if_short(to_datatree(problem, draws), count)
    if count < settings.draws:
        draws = _joined(
            draws, _advance(chains, settings, "Sampling further", settings.draws - count, 1), 1
        )
        yield to_datatree(problem, draws)
    sweeps = 2
    while sweeps <= _MOST_SWEEPS_A_DRAW:
        more = _advance(chains, settings, "Sampling further", (settings.draws + 1) // 2, sweeps)
        draws = _joined(draws, more, every=2)
        yield to_datatree(problem, draws)
        sweeps *= 2


def _joined(old: list[Draws], new: list[Draws], every: int) -> list[Draws]:
    return [
        {name: np.concatenate([first[name][every - 1 :: every], second[name]]) for name in first}
        for first, second in zip(old, new, strict=True)
    ]


def _advance(
    chains: list[Chain],
    settings: Settings,
    label: str,
    count: int,
    sweeps: int,
    tuning: bool = False,
    keep_part: bool = False,
) -> list[Draws]:
    """`count` more draws of each chain, `sweeps` apart. With `keep_part`, Ctrl-C gives those so far."""
    kept: list[list[Draws]] = [[] for _ in chains]

    def leg(index: int, steps: int) -> None:
        for _ in range(steps):
            for _ in range(sweeps):
                chains[index].step(tuning)
            if not tuning:
                kept[index].append(chains[index].record())

    try:
        with settings.progress(label, count * len(chains)) as bar:
            for start in range(0, count, length := max(_LEG // sweeps, 1)):
                steps = min(length, count - start)
                settings.map(partial(leg, steps=steps), range(len(chains)))
                bar.update(steps * len(chains))
    except KeyboardInterrupt:
        if not keep_part or (count := min(map(len, kept))) < LEAST_DRAWS:
            raise
    return [chain.complete(own[:count]) for chain, own in zip(chains, kept, strict=True) if own]
