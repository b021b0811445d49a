"""Notes for a fit whose residuals contradict the noise that it was told to assume."""

import numpy as np

from ...inference.pilot.residuals import FAR, gross_rows, is_noise_free, spread_inputs
from ...models.algebra.chunks import Draws, select
from ...models.core.problem import Problem
from ...models.likelihoods.normal import Normal

_MOST_ROWS, _DRAWS = 2000, 50


def residual_notes(problem: Problem, draws: Draws) -> list[str]:
    table, noise = problem.table, problem.noise
    if not noise.likelihood.is_additive or table.censored is not None or noise.spread:
        return []
    rows = table.sample_rows(_MOST_ROWS)
    few = select(draws, slice(None, None, 1 + len(draws["noise_sd"]) // _DRAWS))
    observed, fitted = noise.observed[rows], problem.block.at_rows(few, rows).mean(axis=1)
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
