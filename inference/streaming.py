"""Inference on a table out of memory. A sample fixes the basis, and partitions reduce to its moments.

Independent normal noise needs one pass. Any other has no sufficient statistics, so its Gaussian surrogate
is matched afresh in each of a few more passes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from ..models.algebra.chunks import Draws, chunks, select
from ..models.algebra.evidence import Moments, accumulate, moments_of
from ..models.algebra.response import Response
from ..models.core.block import LinearBlock
from ..models.core.problem import Problem
from ..tables.errors import InputError
from ..tables.io.partitions import Partitions
from .gibbs.guide import by_sweeps
from .indirect import with_real_noise
from .methods import METHODS
from .results import flatten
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
        target, censored = table.target_of(part)
        labelled = ~np.isnan(target)
        values, denominator = (
            table.encode(part)[labelled],
            table.amounts_of(table.denominators, part[labelled]),
        )
        if not self.problem.likelihood.is_possible(target[labelled], denominator).all():
            raise InputError(
                f"The target {table.target_name!r} has values that its sample lacks, and that the "
                f"{self.problem.likelihood.name} likelihood cannot take. Clean it, or name another."
            )
        rows = Response(
            table.scale.observed(target[labelled]),
            None if censored is None else censored[labelled],
            denominator=denominator,
        )
        if (unknown := table.unknown(values).any(axis=0)).any():
            name = table.names[unknown.argmax()]
            raise InputError(
                f"Column {name!r} has labels or gaps that its sample lacks. Clean it first."
            )
        empty = Moments(np.zeros((block.size,) * 2), np.zeros(block.size), 0.0, 0)
        with one_blas_thread():
            return accumulate(
                (
                    self._moments(block.design(values[p]), values[p], rows.take(p))
                    for p in chunks(len(values), block.size)
                ),
                empty,
            )

    def _moments(self, design: np.ndarray, values: np.ndarray, rows: Response) -> Moments:
        noise, draws = self.problem.noise, self.draws
        if draws is None:
            return moments_of(np.ascontiguousarray(design.T), rows.observed)
        f, spread = design @ draws["weight"].T, noise.spread_at(values, draws)
        spread, totals = np.broadcast_to(spread, f.shape), np.zeros((2, len(f)))
        for index in range(f.shape[1]):
            draw = select(draws, index)
            totals += noise.likelihood.score(rows, f[:, index], draw, spread[:, index])
        slope, precision = totals / f.shape[1]
        root = np.sqrt(precision * self.level)
        working = f.mean(axis=1) + slope / precision
        return moments_of(np.ascontiguousarray(design.T) * root, working * root)


def over_all_rows(sample: Problem, partitions: Partitions) -> Problem:
    """The problem of a sample, with the moments of every row."""
    moments = Moments(*partitions.total(_Pass(sample)))
    table = replace(sample.table, unsampled_rows=moments.rows - sample.table.rows)
    return Problem.of(sample.block.model.bind(table, sample.block.basis), sample.noise, moments)


def infer_in_passes(
    name: str, problem: Problem, partitions: Partitions, settings: Settings
) -> Iterator[xr.DataTree]:
    if problem.is_normal:
        return METHODS[name].run(problem, settings)
    matched = by_sweeps(problem, np.random.default_rng(settings.seed))
    posed, draws = matched.surrogate.pose(problem), matched.draws
    brief = Settings(_DRAWS, _SWEEPS, chains=1, cores=1, seed=settings.seed, progressbar=False)
    light = Problem.of(problem.block, problem.noise)  # with no moments to send to the workers
    for remaining in reversed(range(_PASSES)):
        moments = Moments(*partitions.total(_Pass(light, draws, matched.surrogate.level)))
        posed = replace(posed, known_moments=moments)
        if remaining:
            results = with_real_noise(METHODS["gibbs"].run, posed, problem, matched, brief)
            draws = flatten(next(results))
    return with_real_noise(METHODS[name].run, posed, problem, matched, settings)
