"""The posterior predictive distribution at new rows, worked through in bounded memory."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp, ndtri

from ...models.algebra.chunks import Draws, chunks, evenly
from ...models.algebra.response import Response
from ...models.core.problem import Problem
from ...models.observation.noise import NewRows
from ...tables.table import Rows
from ..summaries import interval
from .extrapolation import beyond_the_data
from .unknown_cells import fillings, mixed


def new_rows(problem: Problem, draws: Draws, new: Rows) -> NewRows:
    """With all the doubt about f that new rows add."""
    block, values, known = problem.block, new.values, new.values
    if len(rows := np.flatnonzero(problem.table.unknown(values).any(axis=1))):
        filled, known = fillings(problem.table, values[rows]), values.copy()
        known[rows] = filled[0]
    f, spread = block.evaluate(draws, known), problem.noise.spread_at(known, draws)
    if len(rows):
        f[rows] = mixed(block, draws, values[rows], filled)
        spread[rows] = np.sqrt(
            np.mean([problem.noise.spread_at(own, draws) ** 2 for own in filled], 0)
        )
    f, beyond = beyond_the_data(block, draws, known, f)
    if (unresolved := np.maximum(block.unresolved_variance(draws, known), beyond)).any():
        f += np.outer(np.sqrt(unresolved), ndtri(evenly(f.shape[1], 1)))
    return problem.noise.at_new_rows(f, known, spread, draws, new.places)


def predict(problem: Problem, draws: Draws, new: Rows, ci_prob: float) -> pd.DataFrame:
    table, levels = problem.table, problem.table.scale.levels
    summary = np.empty((len(new.values), 4 + len(levels)))
    for part in chunks(len(summary), (2 + len(levels)) * len(draws["noise_sd"])):
        own = new.take(part)
        mean, sd, outcomes, probabilities = new_rows(problem, draws, own).predict(own.denominator)
        limits = interval(outcomes, ci_prob)
        if levels:
            limits = np.take(levels, np.abs(limits[..., None] - levels).argmin(axis=-1))
        elif table.link in ("count", "success"):
            limits = np.round(limits)
        summary[part, :4] = np.column_stack([mean, sd, limits])
        summary[part, 4:] = probabilities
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
        each = new_rows(problem, draws, own).log_density(response)
        density[rows] = logsumexp(each, axis=1, b=1 / count) + scale.log_jacobian(
            target[rows], sides
        )
    return density
