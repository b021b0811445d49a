"""Notes for a fit whose residuals contradict the noise that it was told to assume."""

import numpy as np
import pandas as pd

from ...inference.pilot.dependence import HARMFUL
from ...inference.pilot.residuals import (
    FAR,
    autocorrelation,
    gross_rows,
    is_noise_free,
    spread_inputs,
)
from ...models.algebra.chunks import Draws, select
from ...models.core.problem import Problem
from ...models.likelihoods.normal import Normal
from ...tables.times import Times, is_sorted_by_target, likeness

_MOST_ROWS, _DRAWS, _LAGS = 2000, 50, 20


def residual_notes(problem: Problem, draws: Draws) -> list[str]:
    return _on_autocorrelation(problem, draws) + _on_tails_and_spread(problem, draws)


def residual_autocorrelation(problem: Problem, draws: Draws) -> pd.Series:
    table, residual = problem.table, _residual(problem, draws)
    time = table.time or Times(np.arange(table.rows, dtype=float))
    pairs = {lag: time.neighbours(table.groupings, lag) for lag in range(1, _LAGS + 1)}
    found = {
        lag: autocorrelation(residual, own)
        for lag, own in pairs.items()
        if 2 * len(own[0]) >= table.rows
    }
    return pd.Series(found, name="autocorrelation", dtype=float).rename_axis("lag")


def _residual(problem: Problem, draws: Draws) -> np.ndarray:
    few = select(draws, slice(None, None, 1 + len(draws["noise_sd"]) // 10))
    noise, f = problem.noise, problem.block.at_rows(few).mean(axis=1)
    if noise.likelihood.is_additive:
        return noise.observed - f
    return noise.likelihood.score(noise.response, f, select(few, 0), 1.0)[0]


def _on_autocorrelation(problem: Problem, draws: Draws) -> list[str]:
    """Named groups would show here too, and sorting by the target says nothing of the noise."""
    table, effects = problem.table, problem.noise.effects
    if (
        (effects and not effects.repeats)
        or table.unsampled_rows
        or is_sorted_by_target(table.target)
    ):
        return []
    time = table.time or Times(np.arange(table.rows, dtype=float))
    pairs = time.neighbours(table.groupings)
    if effects:  # a repeat shares its effect with the row before
        apart = np.not_equal(*(effects.parts[0].codes[own] for own in pairs))
        pairs = pairs[0][apart], pairs[1][apart]
    if len(pairs[0]) < 2 or (alike := likeness(table.values, pairs)) < HARMFUL:
        return []
    found = autocorrelation(_residual(problem, draws), pairs)
    if found * alike < HARMFUL or found * np.sqrt(len(pairs[0])) < 4:
        return []
    return [
        f"The residuals are autocorrelated in {time.name}, by {found:.2f} between neighbours, and the "
        "model takes them as independent. If the rows are a series or come in batches, inputs may seem to "
        "matter that do not. Name the order with time=, or the batches with groups=."
    ]


def _on_tails_and_spread(problem: Problem, draws: Draws) -> list[str]:
    table, noise = problem.table, problem.noise
    if not noise.likelihood.is_additive or table.censored is not None or noise.spread:
        return []
    rows = table.sample_rows(_MOST_ROWS)
    few = select(draws, slice(None, None, 1 + len(draws["noise_sd"]) // _DRAWS))
    observed, fitted = noise.observed[rows], problem.block.at_rows(few, rows).mean(axis=1)
    if (effects := noise.effects) and not effects.repeats and effects.spans.keys() <= few.keys():
        mean = effects.joined({name: few[name].mean(axis=0) for name in effects.spans})
        fitted += noise.predictor(np.zeros(table.rows), mean, 1.0)[rows]
    if is_noise_free(observed, fitted):
        return []
    residual, notes = observed - fitted, []
    if isinstance(noise.likelihood, Normal) and gross_rows(residual).any():
        notes.append(
            f"Some rows lie far outside the noise, row {table.index[rows][np.abs(residual).argmax()]} the "
            "most. They can distort the ranking, so check them."
        )
    if names := spread_inputs(table.take(rows), residual, table.group_codes[rows]):
        notes.append(
            f"The noise's spread changes with {', '.join(names)}, and the model takes it as constant. "
            "Doubt small terms, and intervals where the noise is largest."
        )
    return notes


def set_aside(problem: Problem, draws: Draws) -> str:
    table, noise = problem.table, problem.noise
    if not noise.likelihood.is_robust:
        return ""
    few = select(draws, slice(None, None, 1 + len(draws["noise_sd"]) // 10))
    residual = noise.observed - (fitted := problem.block.at_rows(few).mean(axis=1))
    sd = np.sqrt(noise.variance_at(noise.spread_at(table.values, few) ** 2, few).mean(axis=1))
    far = (np.abs(residual) > FAR * sd) & (True if table.censored is None else table.censored == 0)
    if not (count := int(far.sum())):
        return ""
    part = min(np.sum(residual[far] ** 2) / np.sum((noise.observed - fitted.mean()) ** 2), 1)
    rows = (
        "1 row is set aside as an outlier"
        if count == 1
        else f"{count} rows are set aside as outliers"
    )
    return f"{rows}, with {part:.0%} of the raw variance."
