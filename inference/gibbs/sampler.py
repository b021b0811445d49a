"""`method="gibbs"`: chains of collapsed Gibbs sweeps, for a sparse sum of terms."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
import xarray as xr

from ...models.algebra.chunks import Draws, select
from ...models.blocks.remainder import RemainderBlock
from ...models.core.problem import Problem
from ...models.core.structures import HasTermPrior
from ..results import marked_if_short, to_datatree
from ..settings import MOST_EXACT_ROWS, Settings
from .chain import Chain
from .corrected import CorrectedChain
from .guide import rematched, sampler_guide
from .legs import advance
from .remainder import normal_chain

# The chains' lengths at each look at the diagnostics, as multiples of the most draws to keep.
_LENGTHS = (0.5, 0.7, 1, 1.4, 2, 2.8, 4, 5.6, 8, 11, 16)
LONGEST = _LENGTHS[-1]
_USUAL_TUNE, _MATCHED_DRAWS = 150, 120


def supports(problem: Problem) -> bool:
    return isinstance(problem.block, HasTermPrior)


def takes_noise(problem: Problem) -> bool:
    """A remainder has about a weight for each row, and no proposal of so many would be accepted."""
    is_correctable = not isinstance(problem.block, RemainderBlock)
    return problem.is_normal or (is_correctable and problem.table.rows <= MOST_EXACT_ROWS)


def run(problem: Problem, settings: Settings) -> Iterator[xr.DataTree]:
    """Yield the draws. Each time more are asked for, lengthen every chain, and thin it to fit."""
    chains = _tuned_chains(problem, settings)
    first = _LENGTHS[0] if settings.draws_are_open else 1
    count, sweeps = round(first * settings.draws), 1
    draws = advance(chains, settings, "Sampling", count, sweeps, keep_part=True)
    yield marked_if_short(_numbered(problem, draws, sweeps), count)
    for length in _LENGTHS[_LENGTHS.index(first) + 1 :]:
        if length > sweeps:
            draws = [select(own, slice(1, None, 2)) for own in draws]
            count, sweeps = count // 2, 2 * sweeps
        added = max(round(length * settings.draws / sweeps) - count, 1)
        more = advance(chains, settings, "Sampling further", added, sweeps)
        draws, count = list(map(_joined, draws, more, strict=True)), count + added
        yield _numbered(problem, draws, sweeps)


def _tuned_chains(problem: Problem, settings: Settings) -> list[Chain]:
    """If proposals are often refused in the first part of the tuning, the surrogate is matched again."""
    tune = _USUAL_TUNE if settings.tune_is_open else settings.tune
    if problem.is_normal:
        chains = [normal_chain(problem, rng) for rng in settings.generators()]
        advance(chains, settings, "Tuning", tune, tuning=True)
        return chains
    guide = sampler_guide(problem, rng := np.random.default_rng(settings.seed))
    posed = guide.surrogate.pose(problem)
    corrected: list[Any] = [
        CorrectedChain(problem, guide, posed, own) for own in settings.generators()
    ]
    early = advance(corrected, settings, "Tuning", tune, tuning=True)
    if any(chain.caution > 1 for chain in corrected):
        later = reduce(_joined, (select(own, slice(tune // 3, None)) for own in early))
        few = select(later, slice(None, None, 1 + len(later["decay"]) // _MATCHED_DRAWS))
        guide = rematched(problem, guide.surrogate, {**few, **problem.block.derived(few)}, rng)
        posed = guide.surrogate.pose(problem)
        for chain in corrected:
            chain.follow(guide, posed)
        advance(corrected, settings, "Tuning further", tune, tuning=True)
    return corrected


def _numbered(problem: Problem, draws: list[Draws], sweeps: int) -> xr.DataTree:
    idata = to_datatree(problem, draws)
    idata.attrs["sweeps_a_draw"] = sweeps
    return idata


def _joined(old: Draws, new: Draws) -> Draws:
    return {name: np.concatenate([old[name], new[name]]) for name in old}
