"""Notes for a fit whose residuals contradict the noise that it was told to assume."""

import numpy as np

from ...inference.pilot.residuals import gross_rows, is_noise_free, spread_inputs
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
            f"The noise's spread changes with {', '.join(names)}, and the model takes it as constant. Doubt "
            "small terms, and intervals where the noise is largest."
        )
    return notes
