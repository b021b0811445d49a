"""A method that cannot take a problem's noise runs on its surrogate. The noise is drawn afterwards."""

from collections.abc import Iterable, Iterator
from functools import partial
from operator import call

import numpy as np
import xarray as xr

from ..models.algebra.row_noise import log_determinant
from ..models.block import Draws, chunks, select
from ..models.problem import Problem
from ..tables.groups import runs_of_rows
from .noise_chain import NoiseChain
from .results import flatten, to_datatree
from .rounds import Matched, function_at, with_noise
from .settings import Settings
from .surrogate import NOISE_ROWS

_EVIDENCE_DRAWS = 50


def with_real_noise(
    results: Iterable[xr.DataTree], problem: Problem, matched: Matched, settings: Settings
) -> Iterator[xr.DataTree]:
    generators = np.random.default_rng(settings.seed + 1).spawn(settings.chains)
    noises = [_NoiseGivenF(problem, rng) for rng in generators]
    for plain in results:
        count, sweeps = plain["posterior"].sizes["chain"], plain.attrs.get("sweeps_a_draw")
        jobs = [
            partial(noises[index].draw, flatten(plain.isel(chain=[index])), sweeps)
            for index in range(count)
        ]
        chains = settings.map(call, jobs)
        idata = to_datatree(problem, chains)
        if "sample_stats" in plain:
            idata["sample_stats"] = plain["sample_stats"].to_dataset()
        if "approximation" in plain:
            outcome = plain["approximation"].to_dataset()
            gap = _evidence_gap(problem, matched, flatten(plain), generators[0])
            moved = outcome[["log_evidence", "objective", "final_objective"]] + gap
            idata["approximation"] = outcome.assign({**moved.data_vars, "pareto_k": np.nan})
        idata.attrs = {**plain.attrs, "surrogate": "settled" if matched.settled else "unsettled"}
        yield idata


class _NoiseGivenF:
    """One chain's noise. A chain that has only grown longer keeps what was drawn for its old sweeps."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.problem, table = problem, problem.table
        self.rows = runs_of_rows(table.rows, table.groups, NOISE_ROWS)
        self.chain = NoiseChain(problem.noise, rng, self.rows)
        self.records: dict[int, dict[str, np.ndarray]] = {}

    def draw(self, draws: Draws, sweeps_a_draw: int | None) -> dict[str, np.ndarray]:
        records = self.records if sweeps_a_draw else {}
        sweeps = (sweeps_a_draw or 1) * np.arange(1, len(draws["noise_sd"]) + 1)
        new = np.flatnonzero(~np.isin(sweeps, list(records)))
        for part in chunks(len(new), len(self.rows)):
            functions = function_at(self.problem, select(draws, new[part]), self.rows).T.copy()
            for sweep, f in zip(sweeps[new[part]], functions, strict=True):
                if not records:
                    self.chain.warm_up(f)
                self.chain.step(f)
                records[sweep] = self.chain.record()
        return with_noise(draws, [records[sweep] for sweep in sweeps.tolist()])


def _evidence_gap(
    problem: Problem, matched: Matched, draws: Draws, rng: np.random.Generator
) -> float:
    """What the log evidence gains, on average, when the real likelihood replaces the surrogate."""
    surrogate, table = matched.surrogate, problem.table
    few = select(draws, slice(None, None, max(len(draws["noise_sd"]) // _EVIDENCE_DRAWS, 1)))
    pattern, level = surrogate.pattern()
    chain, functions, gaps = NoiseChain(problem.noise, rng), function_at(problem, few).T.copy(), []
    chain.warm_up(functions[0])
    for f, noise_sd in zip(functions, few["noise_sd"], strict=True):
        chain.step(f)
        mean, precision = (
            chain.mean(f),
            surrogate.precision * level * (table.scale.unit / noise_sd) ** 2,
        )
        real = chain.law.log_likelihood(
            chain.observed, mean, chain.variables, chain.spread, chain.sides
        )
        normal = (np.log(precision / (2 * np.pi)) - precision * (surrogate.target - mean) ** 2) / 2
        gaps.append(np.sum(real - normal))
    uncensored = table.log_jacobian.sum() - table.scale.log_jacobian(table.target, None).sum()
    return float(np.mean(gaps) + log_determinant(pattern) + uncensored)
