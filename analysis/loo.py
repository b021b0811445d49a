"""The pointwise log likelihood that leave-one-out cross-validation needs."""

import numpy as np

from ..models.algebra.evidence import NEGLIGIBLE, moments_of, posterior
from ..models.block import Draws, chunks, select
from ..models.problem import Problem

# Past this many rows a single one hardly moves the weights, and plain importance sampling serves.
_INTEGRATED_ROWS = 3000


def pointwise_log_likelihood(problem: Problem, draws: Draws) -> np.ndarray:
    """Draws x rows, in the target's own units.

    Where it can, this is p(y_i | the other rows, hyperparameters), with the linear weights
    integrated out. Importance sampling then has to move only the hyperparameters, and so copes
    with rows of high leverage.
    """
    table, block, count = problem.table, problem.block, len(draws["noise_sd"])
    target, result = table.standard_target, np.empty((count, table.rows))
    if table.rows > _INTEGRATED_ROWS or not problem.is_normal:
        for part in chunks(table.rows, count):
            residual = target[part, None] - block.evaluate(draws, table.values[part])
            result[:, part] = problem.likelihood.log_density(residual, draws).T
    else:
        for index, noise in enumerate(problem.likelihood.noise_variance(draws)):
            functions, variance, offset = block.linear_form(select(draws, index))
            result[index] = _held_out(functions, variance, noise, target - offset)
    return result - np.log(table.scale)


def _held_out(
    functions: np.ndarray, variance: np.ndarray, noise: float, target: np.ndarray
) -> np.ndarray:
    """With leverage h, a row's held-out residual is r / (1 - h), of variance noise / (1 - h)."""
    live = variance * np.einsum("ij,ij->i", functions, functions) >= NEGLIGIBLE * noise
    scaled = functions[live] * np.sqrt(variance[live])[:, None]
    result = posterior(moments_of(scaled, target), np.ones(len(scaled)), noise, 0.0)
    slack = np.maximum(1 - ((result.root @ scaled) ** 2).sum(axis=0) / noise, 1e-12)
    residual = target - result.mean @ scaled
    return -0.5 * (residual**2 / (noise * slack) + np.log(2 * np.pi * noise / slack))
