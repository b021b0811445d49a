"""Running chains side by side, in legs. Between legs they show progress and let an interrupt through.

A normal chain's sweep is one compiled call, so threads suffice. A corrected chain holds the interpreter's
lock for much of each step, and threads gain it nothing. So a long stage of those moves to other processes.
A chain carries its own generator, and where it runs changes no draw.
"""

from collections.abc import Iterator
from functools import partial
from multiprocessing import current_process
from time import perf_counter

import numpy as np
from joblib import Parallel, delayed, parallel_config

from ...models.algebra.chunks import Draws
from ..settings import LEAST_DRAWS, Settings
from .chain import Chain
from .corrected import CorrectedChain

_LEG = 50  # sweeps
# Seconds: the work left that repays starting processes, and a leg there that repays sending the chains.
_LONG_STAGE, _LONG_LEG = 12.0, 8.0
# Of a chain's basis and Gram matrix. Past that, copies are costly and threads do well.
_MOST_CELLS = 1e7


def advance(
    chains: list[Chain],
    settings: Settings,
    label: str,
    count: int,
    sweeps: int = 1,
    tuning: bool = False,
    keep_part: bool = False,
) -> list[Draws]:
    """`count` more draws of each chain, `sweeps` apart. With `keep_part`, Ctrl-C gives those so far."""
    kept: list[list[Draws]] = [[] for _ in chains]
    if not tuning:  # a term that one chain has found may be due in the others
        often = np.mean([chain.often for chain in chains], axis=0)
        for chain in chains:
            chain.attend(often)
    try:
        with settings.progress(label, count * len(chains)) as bar:
            for records in _legs(chains, settings, count, sweeps, tuning):
                kept = [old + new for old, new in zip(kept, records, strict=True)]
                bar.update(sum(map(len, records)))
    except KeyboardInterrupt:
        if not keep_part or len(kept[0]) < LEAST_DRAWS:
            raise
    return [chain.complete(own) for chain, own in zip(chains, kept, strict=True)]


def _legs(
    chains: list[Chain], settings: Settings, count: int, sweeps: int, tuning: bool
) -> Iterator[list[list[Draws]]]:
    """Each leg's records. A chain that comes back from a process takes the place of the one that went."""
    length, in_processes = max(_LEG // sweeps, 1), False
    while steps := min(length, count):
        start, count = perf_counter(), count - steps
        leg = partial(_leg, steps=steps, sweeps=sweeps, tuning=tuning)
        if in_processes:
            # Without max_nbytes, large arrays would arrive read-only.
            with parallel_config("loky", max_nbytes=None, inner_max_num_threads=1):
                done = Parallel(settings.cores)(map(delayed(leg), chains))
        else:
            done = settings.map(leg, chains)
            seconds = (perf_counter() - start) / steps
            if in_processes := count * seconds > _LONG_STAGE and _may_move(chains[0], settings):
                length = max(length, round(_LONG_LEG / seconds))
        chains[:] = [chain for chain, _ in done]
        yield [records for _, records in done]


def _may_move(chain: Chain, settings: Settings) -> bool:
    """A daemon, such as a Dask worker, cannot start processes."""
    return (
        isinstance(chain, CorrectedChain)
        and chain.functions.size + chain.moments.gram.size < _MOST_CELLS
        and settings.cores > 1
        and not current_process().daemon
    )


def _leg(chain: Chain, steps: int, sweeps: int, tuning: bool) -> tuple[Chain, list[Draws]]:
    records = []
    for _ in range(steps):
        for _ in range(sweeps):
            chain.step(tuning)
        records.append(chain.record())
    return chain, records
