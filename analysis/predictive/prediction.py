"""The posterior predictive distribution at new rows, worked through in bounded memory."""

import os

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from ...inference.settings import workers
from ...models.algebra.chunks import Draws, chunks, evenly, some
from ...models.algebra.response import Response
from ...models.core.block import Block, LinearBlock
from ...models.core.problem import Problem
from ...models.observation.noise import NewRows
from ...tables.table import Rows
from ..summaries import interval
from .extrapolation import beyond_the_data
from .unknown_cells import fillings, mixed

KINDS = ("mean", "observation", "latent")
_MANY_ROWS, _FEWER_DRAWS = 20_000, 400
_MOST_THREADS = 4  # for many rows. Each holds a chunk in memory.
_MOST_DOUBT = 9.0  # as `mean_log_density` takes it


def thinned(block: Block, draws: Draws, most: int) -> Draws:
    """Fewer draws. Linear weights are shifted to keep their mean, and so is f."""
    count = len(draws["noise_sd"])
    if count <= most:
        return draws
    few = some(draws, np.linspace(0, count - 1, most).astype(int))
    if isinstance(block, LinearBlock):
        few["weight"] = few["weight"] + (draws["weight"].mean(axis=0) - few["weight"].mean(axis=0))
    return few


def _in_single_precision(block: LinearBlock, draws: Draws, values: np.ndarray) -> np.ndarray:
    """f, twice as fast. Its mean keeps every digit."""
    mean, f = draws["weight"].mean(axis=0), np.empty((len(values), len(draws["weight"])))
    deviation = (draws["weight"] - mean).T.astype(np.float32)
    deviation[np.abs(deviation) < 1e-12] = 0  # subnormal products are slow
    for part in chunks(len(values), 4 * len(mean)):
        design = block.design(values[part])
        f[part] = design.astype(np.float32) @ deviation + (design @ mean)[:, None]
    return f


def new_rows(problem: Problem, draws: Draws, new: Rows, is_long: bool = False) -> NewRows:
    """With all the doubt about f that new rows add."""
    block, values, known = problem.block, new.values, new.values
    if len(rows := np.flatnonzero(problem.table.unknown(values).any(axis=1))):
        filled, known = fillings(problem.table, values[rows]), values.copy()
        known[rows] = filled[0]
    if is_long and isinstance(block, LinearBlock):
        f = _in_single_precision(block, draws, known)
    else:
        f = block.evaluate(draws, known)
    spread = problem.noise.spread_at(known, draws)
    if len(rows):
        f[rows] = mixed(block, draws, values[rows], filled)
        spread[rows] = np.sqrt(
            np.mean([problem.noise.spread_at(own, draws) ** 2 for own in filled], 0)
        )
    f, beyond = beyond_the_data(block, draws, known, f)
    if (unresolved := np.maximum(block.unresolved_variance(draws, known), beyond)).any():
        f += np.outer(np.sqrt(unresolved), ndtri(evenly(f.shape[1], 1)))
    return problem.noise.at_new_rows(f, known, spread, draws, new.places)


def draws_at(
    problem: Problem, draws: Draws, new: Rows, kind: str, rng: np.random.Generator
) -> np.ndarray:
    """Rows x draws of one of the `KINDS`."""
    result = np.empty((len(new.values), count := len(draws["noise_sd"])))
    for part in chunks(len(result), 2 * count):
        rows = new_rows(problem, draws, own := new.take(part))
        if kind == "latent":
            result[part] = problem.table.scale.linked(rows.predictor)
        elif kind == "mean":
            result[part] = rows.expected(own.denominator)
        else:
            result[part] = rows.simulate(own.denominator, rng)
    return result


def predict(
    problem: Problem, draws: Draws, new: Rows, ci_prob: float, kind: str = "observation"
) -> pd.DataFrame:
    table, levels = problem.table, problem.table.scale.levels
    if is_long := len(new.values) > _MANY_ROWS:
        draws = thinned(problem.block, draws, _FEWER_DRAWS)
    summary = np.empty((len(new.values), 4 + len(levels)))

    def fill(part: slice) -> None:
        rows = new_rows(problem, draws, own := new.take(part), is_long)
        mean, sd, outcomes, probabilities = rows.predict(own.denominator)
        if kind == "mean":
            sd = (outcomes := rows.expected(own.denominator)).std(axis=1)
        limits = interval(outcomes, ci_prob)
        if levels and kind != "mean":
            limits = np.take(levels, np.abs(limits[..., None] - levels).argmin(axis=-1))
        elif table.link in ("count", "success") and kind != "mean":
            limits = np.round(limits)
        summary[part, :4] = np.column_stack([mean, sd, limits])
        summary[part, 4:] = probabilities

    parts = chunks(len(summary), (2 + len(levels)) * len(draws["noise_sd"]))
    with workers(min(os.process_cpu_count() or 1, _MOST_THREADS)) as pool:
        list((pool.map if is_long else map)(fill, parts))
    labels = table.outcome.levels or [f"{level:g}" for level in levels]
    names = [f"prob[{label}]" for label in labels] if levels else []
    return pd.DataFrame(summary, columns=["mean", "sd", "lower", "upper", *names])


def log_density(
    problem: Problem, draws: Draws, new: Rows, target: np.ndarray, censored: np.ndarray | None
) -> np.ndarray:
    """log p(target | the fitted table), for each row, in the target's own units."""
    scale, count = problem.table.scale, len(draws["noise_sd"])
    is_possible = problem.likelihood.is_possible(target, new.denominator)
    density = np.where(is_possible, np.nan, -np.inf)
    scored = np.flatnonzero(is_possible & ~np.isnan(target))
    for part in chunks(len(scored), 2 * count):
        own, sides = (
            new.take(rows := scored[part]),
            None if censored is None else censored[scored[part]],
        )
        response = Response(scale.observed(target[rows]), sides, denominator=own.denominator)
        density[rows] = new_rows(problem, draws, own).mean_log_density(response, _MOST_DOUBT)
        density[rows] += scale.log_jacobian(target[rows], sides)
    return density


def labelled(drawn: np.ndarray, chains: int, index: pd.Index) -> xr.DataArray:
    """From rows x draws."""
    values = drawn.T.reshape(chains, drawn.shape[1] // chains, len(drawn))
    coords = {
        "chain": range(chains),
        "draw": range(values.shape[1]),
        "row": pd.Index(index.tolist(), tupleize_cols=False),
    }
    return xr.DataArray(values, dims=tuple(coords), coords=coords)
