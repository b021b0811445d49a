"""The posterior predictive distribution at new rows, worked through in bounded memory."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp, ndtri

from ...models.algebra.chunks import Draws, chunks, evenly
from ...models.core.problem import Problem
from ...models.likelihoods.likelihood import Prediction
from ...models.observation.noise import NewRows
from ..summaries import interval
from .extrapolation import variance_beyond_the_data
from .unknown_cells import fillings, mixed


def new_rows(
    problem: Problem, draws: Draws, values: np.ndarray, places: np.ndarray | None
) -> NewRows:
    """With all the doubt about f that new rows add."""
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
    return problem.noise.at_new_rows(f, known, spread, draws, places)


def predict(
    problem: Problem,
    draws: Draws,
    values: np.ndarray,
    ci_prob: float,
    places: np.ndarray | None = None,
) -> pd.DataFrame:
    summary = np.empty((len(values), 4))
    for part in chunks(len(values), 2 * len(draws["noise_sd"])):
        mean, sd, outcomes = predictive(
            problem, draws, values[part], None if places is None else places[part]
        )
        summary[part] = np.column_stack([mean, sd, interval(outcomes, ci_prob)])
    if problem.table.link == "count":
        summary[:, 2:] = np.round(summary[:, 2:])
    return pd.DataFrame(summary, columns=["mean", "sd", "lower", "upper"])


def predictive(
    problem: Problem, draws: Draws, values: np.ndarray, places: np.ndarray | None = None
) -> Prediction:
    own = new_rows(problem, draws, values, places)
    return problem.likelihood.predict(
        own.predictor, own.unknown_effect, own.spread, own.variance, draws
    )


def log_density(
    problem: Problem,
    draws: Draws,
    values: np.ndarray,
    target: np.ndarray,
    censored: np.ndarray | None,
    places: np.ndarray | None = None,
) -> np.ndarray:
    """log p(target | the fitted table), for each row, in the target's own units."""
    noise, scale, count = problem.noise, problem.table.scale, len(draws["noise_sd"])
    impossible = ~noise.likelihood.is_possible(target)
    target = np.where(impossible, 1.0, target)
    density = np.empty(len(values))
    for part in chunks(len(values), 2 * count):
        own = new_rows(problem, draws, values[part], None if places is None else places[part])
        own_censored = None if censored is None else censored[part]
        with np.errstate(invalid="ignore"):  # a missing target
            each = own.log_density(scale.observed(target[part]), own_censored)
        density[part] = logsumexp(each, axis=1) - np.log(count)
    return np.where(impossible, -np.inf, density + scale.log_jacobian(target, censored))
