"""The posterior predictive distribution at new rows, worked through in bounded memory."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp, ndtri

from ..models.block import Draws, chunks
from ..models.problem import Problem
from .summaries import interval


def _evenly(count: int, seed: int) -> np.ndarray:
    """Probabilities in place of random numbers. Every row gets the same ones, so that no
    prediction depends on the rest of its batch."""
    return (np.random.default_rng(seed).permutation(count) + 0.5) / count


def _function(problem: Problem, draws: Draws, values: np.ndarray) -> np.ndarray:
    f = problem.block.evaluate(draws, values)
    unresolved = problem.block.unresolved_variance(draws, values)
    if unresolved.any():
        f += np.outer(np.sqrt(unresolved), ndtri(_evenly(f.shape[1], 1)))
    return f


def predict(problem: Problem, draws: Draws, values: np.ndarray, ci_prob: float) -> pd.DataFrame:
    count = len(draws["noise_sd"])
    noise = problem.likelihood.quantile(_evenly(count, 0), draws)
    noise_variance = problem.likelihood.noise_variance(draws).mean()
    summary = np.empty((len(values), 4))
    for part in chunks(len(values), count):
        f = _function(problem, draws, values[part])
        summary[part, 0] = f.mean(axis=1)
        summary[part, 1] = np.sqrt(f.var(axis=1) + noise_variance)
        summary[part, 2:] = interval(f + noise, ci_prob)
    summary = summary * problem.table.scale + problem.table.location * np.array([1, 0, 1, 1])
    return pd.DataFrame(summary, columns=["mean", "sd", "lower", "upper"])


def log_density(
    problem: Problem, draws: Draws, values: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """log p(target | the fitted table), for each row, in the target's own units."""
    count = len(draws["noise_sd"])
    density = np.empty(len(values))
    for part in chunks(len(values), count):
        residual = problem.table.standardise(target[part])[:, None] - _function(
            problem, draws, values[part]
        )
        density[part] = logsumexp(problem.likelihood.log_density(residual, draws), axis=1)
    return density - np.log(count * problem.table.scale)
