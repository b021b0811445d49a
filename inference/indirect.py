"""A method that cannot take a problem's noise runs on its surrogate. The noise is drawn afterwards."""

from collections.abc import Iterable, Iterator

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
    for plain in results:
        count = plain["posterior"].sizes["chain"]
        chains = [flatten(plain.isel(chain=[index])) for index in range(count)]
        chains = settings.map(
            lambda pair: _noise_given(problem, *pair), zip(chains, generators, strict=False)
        )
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


def _noise_given(problem: Problem, draws: Draws, rng: np.random.Generator) -> dict[str, np.ndarray]:
    table, count = problem.table, len(draws["noise_sd"])
    rows = runs_of_rows(table.rows, table.groups, NOISE_ROWS)
    chain = NoiseChain(problem.noise, rng, rows)
    records: list[dict[str, np.ndarray]] = []
    for part in chunks(count, len(rows)):
        for f in np.ascontiguousarray(function_at(problem, select(draws, part), rows).T):
            if not records:
                chain.warm_up(f)
            chain.step(f)
            records.append(chain.record())
    return with_noise(draws, records)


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
