"""Inference on a table out of memory. A sample fixes the basis, and partitions reduce to its moments.

Plain noise needs one pass. Any other has no sufficient statistics, so its Gaussian surrogate is matched
afresh in each of a few more passes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from ..models.algebra.evidence import Moments, moments_of
from ..models.block import Draws, LinearBlock, accumulate, chunks, select
from ..models.problem import Problem
from ..tables.errors import InputError
from ..tables.partitions import Partitions
from .indirect import with_real_noise
from .methods import METHODS
from .results import flatten
from .rounds import by_sweeps
from .settings import Settings, one_blas_thread

_PASSES, _DRAWS, _SWEEPS = 3, 16, 60


@dataclass(frozen=True, eq=False)
class _Pass:
    """With `draws`, the surrogate's moments around them, for noise whose variance is `level`."""

    problem: Problem
    draws: Draws | None = None
    level: float = 1.0

    def __call__(self, part: pd.DataFrame) -> Moments:
        block, table = self.problem.block, self.problem.table
        assert isinstance(block, LinearBlock)
        target, sides = table.target_of(part)
        labelled = ~np.isnan(target)
        values, target = table.encode(part)[labelled], target[labelled]
        if (unknown := table.unknown(values).any(axis=0)).any():
            name = table.names[unknown.argmax()]
            raise InputError(
                f"Column {name!r} has labels or gaps that its sample lacks. Clean it first."
            )
        empty = Moments(np.zeros((block.size,) * 2), np.zeros(block.size), 0.0, 0)
        with one_blas_thread():
            return accumulate(
                (
                    self._moments(
                        block.design(values[p]),
                        values[p],
                        target[p],
                        sides if sides is None else sides[labelled][p],
                    )
                    for p in chunks(len(values), block.size)
                ),
                empty,
            )

    def _moments(
        self, design: np.ndarray, values: np.ndarray, target: np.ndarray, sides: np.ndarray | None
    ) -> Moments:
        scale, noise, draws = self.problem.table.scale, self.problem.noise, self.draws
        if draws is None:
            return moments_of(np.ascontiguousarray(design.T), scale.standard(target))
        f, spread = design @ draws["weight"].T, noise.spread_at(values, draws)
        spread, totals = np.broadcast_to(spread, f.shape), np.zeros((2, len(f)))
        for index in range(f.shape[1]):
            draw = select(draws, index)
            totals += noise.law.score(
                scale.observed(target), f[:, index], draw, spread[:, index], sides
            )
        slope, precision = totals / f.shape[1]
        root = np.sqrt(precision * self.level)
        working = f.mean(axis=1) + slope / precision
        return moments_of(np.ascontiguousarray(design.T) * root, working * root)


def over_all_rows(problem: Problem, partitions: Partitions) -> Problem:
    """The problem of a sample, with the moments of every row."""
    moments = Moments(*partitions.total(_Pass(problem)))
    table = replace(problem.table, unsampled_rows=moments.rows - problem.table.rows)
    block = problem.block.on(table)
    block.moments = moments  # type: ignore[attr-defined]
    return replace(problem, block=block)


def infer_in_passes(
    name: str, problem: Problem, partitions: Partitions, settings: Settings
) -> Iterator[xr.DataTree]:
    if problem.is_plain:
        return METHODS[name].run(problem, settings)
    matched = by_sweeps(problem, np.random.default_rng(settings.seed))
    plain, level = matched.surrogate.pose(problem), matched.surrogate.pattern()[1]
    brief = Settings(_DRAWS, _SWEEPS, chains=1, cores=1, seed=settings.seed, progressbar=False)
    light, draws = replace(problem, block=problem.block.on(problem.table)), matched.draws
    for remaining in reversed(range(_PASSES)):
        plain.block.moments = Moments(*partitions.total(_Pass(light, draws, level)))  # type: ignore[attr-defined]
        if remaining:
            draws = flatten(
                next(with_real_noise(METHODS["gibbs"].run(plain, brief), problem, matched, brief))
            )
    return with_real_noise(METHODS[name].run(plain, settings), problem, matched, settings)
