"""The posterior predictive distribution at new rows, worked through in bounded memory."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp, ndtri

from ..models.block import Draws, chunks
from ..models.likelihoods import Additive, Poisson
from ..models.noise import evenly
from ..models.problem import Problem
from .extrapolation import variance_beyond_the_data
from .summaries import interval
from .unknown_cells import fillings, mixed

# The most doubt about a logarithm that is allowed to raise a mean.
_MOST_LOG_SD = 0.5


def function_and_spread(
    problem: Problem, draws: Draws, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Rows x draws of f, with all the doubt that new rows add, and of the noise's relative size."""
    block, known = problem.block, values
    if len(rows := np.flatnonzero(problem.table.unknown(values).any(axis=1))):
        filled, known = fillings(problem.table, values[rows]), values.copy()
        known[rows] = filled[0]
    f, spread = block.evaluate(draws, known), problem.noise.spread_at(known, draws)
    if len(rows):
        f[rows] = mixed(block, draws, values[rows], filled)
        spread[rows] = np.sqrt(
            np.mean([problem.noise.spread_at(own, draws) ** 2 for own in filled], 0)
        )
    unresolved = np.maximum(
        block.unresolved_variance(draws, known), variance_beyond_the_data(block, draws, known)
    )
    if unresolved.any():
        f += np.outer(np.sqrt(unresolved), ndtri(evenly(f.shape[1], 1)))
    return f, spread


def _steadied(f: np.ndarray, unit: float) -> np.ndarray:
    """With less scatter, where the mean of its exponential would be set by a few wild draws."""
    centre, sd = np.median(f, axis=1, keepdims=True), unit * f.std(axis=1, keepdims=True)
    scatter = unit * (f - centre) * _MOST_LOG_SD / np.maximum(sd, _MOST_LOG_SD)
    return centre + scatter.clip(-3 * _MOST_LOG_SD, 3 * _MOST_LOG_SD) / unit


def predict(problem: Problem, draws: Draws, values: np.ndarray, ci_prob: float) -> pd.DataFrame:
    summary = np.empty((len(values), 4))
    for part in chunks(len(values), 2 * len(draws["noise_sd"])):
        mean, sd, outcomes = predictive(problem, draws, values[part])
        summary[part] = np.column_stack([mean, sd, interval(outcomes, ci_prob)])
    if problem.table.link == "count":
        summary[:, 2:] = np.round(summary[:, 2:])
    return pd.DataFrame(summary, columns=["mean", "sd", "lower", "upper"])


def predictive(
    problem: Problem, draws: Draws, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's mean and sd, and rows x draws of a new observation. An event has its probability."""
    noise, law, scale = problem.noise, problem.noise.law, problem.table.scale
    f, spread = function_and_spread(problem, draws, values)
    offset = noise.new_offset(spread, draws)
    if isinstance(law, Additive):
        error = law.variate(evenly(f.shape[1], 0), draws, spread) + offset
        outcomes, variance = scale.restored(f + error), noise.variance_at(spread**2, draws)
        if scale.link == "identity":
            sd = scale.unit * np.sqrt(f.var(axis=1) + variance.mean(axis=1))
            return scale.restored(f.mean(axis=1)), sd, outcomes
        limit = law.clip * np.sqrt(variance)  # heavy tails on a log scale have no mean
        error = error.clip(-limit, limit)
        mean = scale.restored(_steadied(f, scale.unit) + error).mean(axis=1)
        return mean, scale.restored(f + error).std(axis=1), outcomes
    rate = scale.restored(f + offset)
    if not isinstance(law, Poisson):
        return rate.mean(axis=1), rate.std(axis=1), rate
    # Each row has the same random numbers, so that no prediction depends on the rest of its batch.
    counts = np.array([law.simulate(own, draws, 1, np.random.default_rng(0)) for own in f + offset])
    variance = rate.var(axis=1) + law.variance_and_curvature(rate, draws)[0].mean(axis=1)
    return scale.restored(_steadied(f, scale.unit) + offset).mean(axis=1), np.sqrt(variance), counts


def log_density(
    problem: Problem, draws: Draws, values: np.ndarray, target: np.ndarray, sides: np.ndarray | None
) -> np.ndarray:
    """log p(target | the fitted table), for each row, in the target's own units."""
    noise, scale, count = problem.noise, problem.table.scale, len(draws["noise_sd"])
    impossible = {"log": target <= 0, "count": (target < 0) | (target % 1 > 0)}.get(
        scale.link, False
    )
    target = np.where(impossible, 1.0, target)
    density = np.empty(len(values))
    for part in chunks(len(values), 2 * count):
        f, spread = function_and_spread(problem, draws, values[part])
        own_sides = None if sides is None else sides[part]
        with np.errstate(invalid="ignore"):  # a missing target
            each = noise.log_density(scale.observed(target[part]), own_sides, f, spread, draws)
        density[part] = logsumexp(each, axis=1) - np.log(count)
    return np.where(impossible, -np.inf, density + scale.log_jacobian(target, sides))
