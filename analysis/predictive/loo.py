"""Leave-one-out cross-validation, in which a row's whole group, or block of time, is left out with it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

from ...inference.surrogate.leave_out import LeaveOut
from ...inference.surrogate.matching import matched_to
from ...models.algebra.chunks import Draws, chunks, evenly, select, whole_groups
from ...models.blocks.remainder import RemainderBlock
from ...models.core.problem import Problem
from ...tables.table import Table

if TYPE_CHECKING:
    import arviz as az

# Past these sizes, of the table and of a group, plain importance sampling has to serve.
_INTEGRATED_ROWS, _INTEGRATED_GROUP = 3000, 300
_ROWS_A_THINNING = 30_000
_REPLICATES, _LEAST_SMOOTHED = 5, 26
_USUAL_DRAWS, _REMAINDER_DRAWS = (1000, 100), (100, 32)  # in full, and briefly


def loo(problem: Problem, draws: Draws, chains: int) -> az.ELPDData:
    """By Pareto-smoothed importance sampling, in chunks of rows."""
    elpd, k = (xr.DataArray(np.empty(problem.table.rows), dims="row") for _ in range(2))
    worst = []
    for rows, pointwise, joint in held_out_log_likelihood(problem, draws):
        weights, k.values[rows] = _importance_weights(joint.T)
        elpd.values[rows] = logsumexp(weights + pointwise.T, axis=1)
        places = np.argsort(k.values[rows])[-2:]  # ArviZ refuses a single row
        worst.append((pointwise.T[places], weights[places], k.values[rows[places]]))
    elpd = (elpd - _cost_of_selection(problem, draws)) * problem.table.row_weight
    return replace(
        _as_arviz_judges(chains, *map(np.concatenate, zip(*worst, strict=True))),
        elpd=float(elpd.sum()),
        se=_standard_error(by_group(elpd, problem.table)),
        p=_in_sample_density(problem, draws) - float(elpd.sum()),
        n_data_points=elpd.size,
        elpd_i=elpd,
        pareto_k=k,
    )


def thinning(problem: Problem, draws: int, briefly: bool = False) -> int:
    """With a remainder, each draw costs a factorisation as large as the table. But that integrates out all
    but a few hyperparameters, so few draws serve."""
    is_costly = isinstance(problem.block, RemainderBlock) and _integrates(problem.table.group_codes)
    return max(draws // (_REMAINDER_DRAWS if is_costly else _USUAL_DRAWS)[briefly], 1)


def by_group(elpd: xr.DataArray, table: Table) -> xr.DataArray:
    """Sums over the groups, which are independent where their rows are not."""
    return xr.DataArray(np.bincount(table.group_codes, elpd.values), dims="row")


def _standard_error(parts: xr.DataArray) -> float:
    return float(np.sqrt(parts.size * parts.var(ddof=1)))


def _in_sample_density(problem: Problem, draws: Draws) -> float:
    """With the weights as they were drawn, so that they count among the effective parameters."""
    table, total = problem.table, 0.0
    few = select(draws, slice(None, None, 1 + table.rows // _ROWS_A_THINNING))
    for rows in chunks(table.rows, count := len(few["noise_sd"])):
        each = _as_new(problem, few, rows)
        density = logsumexp(each, axis=1, b=1 / count) + table.log_jacobian[rows]
        total += density @ table.row_weight[rows]
    return float(total)


def _as_new(problem: Problem, draws: Draws, rows: slice | np.ndarray) -> np.ndarray:
    """Rows x draws of the log density of fitted rows, as if each were in a new group."""
    noise, values = problem.noise, problem.table.values[rows]
    own = noise.at_new_rows(
        problem.block.evaluate(draws, values), values, noise.spread_at(values, draws), draws
    )
    return own.log_density(noise.response.take(rows))


def _cost_of_selection(problem: Problem, draws: Draws) -> float:
    """For each row. A search saw every row, and cross-validating it measured the error that this hides."""
    if (selection := getattr(problem.block, "selection", None)) is None:
        return 0.0
    return float(np.log1p(selection.excess_variance / problem.noise.variance(draws).mean()) / 2)


def _as_arviz_judges(
    chains: int, pointwise: np.ndarray, weights: np.ndarray, k: np.ndarray
) -> az.ELPDData:
    """ArviZ's result for the worst rows, which has its warning. It is too slow to be given them all."""
    import arviz as az

    def by_chain(values: np.ndarray) -> xr.DataArray:
        return xr.DataArray(
            values.T.reshape(chains, -1, len(values)), dims=("chain", "draw", "row")
        )

    result = az.loo(
        xr.DataTree.from_dict(
            dict.fromkeys(["posterior", "log_likelihood"], xr.Dataset({"y": by_chain(pointwise)}))
        ),
        pointwise=True,
        reff=1.0,
        log_weights=by_chain(weights),
        pareto_k=xr.DataArray(k, dims="row"),
    )
    return replace(result, log_weights=None)


def _importance_weights(log_likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Normalised log weights and Pareto k, from rows x draws.

    Ratios within a factor of e have no tail to smooth, and get a k of 0. So do most rows of a long table.
    """
    from arviz_stats.base import array_stats

    weights = -log_likelihood - logsumexp(-log_likelihood, axis=1, keepdims=True)
    if (count := log_likelihood.shape[1]) < _LEAST_SMOOTHED:  # too few, so k says to distrust them
        return weights, np.full(len(weights), np.inf)
    k = np.zeros(len(weights))
    if (is_wide := ~(np.ptp(log_likelihood, axis=1) < 1)).any():
        ramp = 1e-7 * evenly(count, 0)  # draws tie while every term is off, and ArviZ refuses ties
        weights[is_wide], k[is_wide] = array_stats.psislw(log_likelihood[is_wide] + ramp, axis=-1)
    return weights, k


def held_out_log_likelihood(
    problem: Problem, draws: Draws
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Chunks of rows, and draws x rows of their log likelihood in the target's own units, and of
    all that is left out with each.

    Where it can, this is p(y_i | the other groups, hyperparameters), with the linear weights
    integrated out. Importance sampling then has to move only the hyperparameters, and so copes
    with rows of high leverage.
    """
    table, count = problem.table, len(draws["noise_sd"])
    group, log_jacobian = table.group_codes, table.log_jacobian
    if _integrates(group):
        leave_out = LeaveOut(problem, matched_to(problem, draws), group)
        pointwise, joint = np.empty((2, count, table.rows))
        for index in range(count):
            cavity = leave_out.cavity(draw := select(draws, index))
            pointwise[index], joint[index] = leave_out.log_density(cavity, draw), cavity.joint
        joint = joint if table.is_dependent else pointwise * table.row_weight
        yield np.arange(table.rows), pointwise + log_jacobian, joint
        return
    alone = ((np.arange(*p.indices(table.rows)), None) for p in chunks(table.rows, count))
    for rows, whole in _with_their_groups(problem, draws) if table.is_dependent else alone:
        pointwise = _as_new(problem, draws, rows).T
        yield (
            rows,
            pointwise + log_jacobian[rows],
            pointwise * table.row_weight[rows] if whole is None else whole,
        )


def held_out_predictor(
    problem: Problem, draws: Draws
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Some rows; and as rows x draws, their predictors' held-out means and variances, and weights."""
    table, noise, count = problem.table, problem.noise, len(draws["noise_sd"])
    rows = table.sample_rows(_INTEGRATED_ROWS)
    if _integrates(table.group_codes):
        leave_out = LeaveOut(problem, matched_to(problem, draws), table.group_codes)
        mean, variance, joint, *_ = np.stack(
            [leave_out.cavity(select(draws, i)) for i in range(count)], -1
        )
        return rows, mean, variance, np.exp(_importance_weights(joint)[0])
    # One row among so many hardly moves f.
    f, spread = problem.block.at_rows(draws, rows), noise.spread_at(table.values[rows], draws)
    own = noise.at_new_rows(f, table.values[rows], spread, draws)
    return (
        rows,
        own.predictor + own.unknown_effect,
        np.zeros((1, 1)),
        np.full((1, count), 1 / count),
    )


def loo_pit(problem: Problem, draws: Draws) -> pd.Series:
    """From replicates of each held-out row. Ties, as of counts or at a bound, are broken at random."""
    table, noise, rng = problem.table, problem.noise, np.random.default_rng(0)
    count, (rows, mean, variance, weight) = (
        len(draws["noise_sd"]),
        held_out_predictor(problem, draws),
    )
    spread, response = noise.spread_at(table.values[rows], draws), noise.response.take(rows).upright
    observed, (below, up_to) = response.observed, np.zeros((2, len(rows)))
    for _ in range(_REPLICATES):
        f = mean + np.sqrt(variance) * rng.standard_normal(mean.shape)
        replicate = noise.likelihood.simulate(f, draws, spread, response.denominator, rng)
        below += ((replicate < observed) * weight).sum(axis=1) / _REPLICATES
        up_to += ((replicate <= observed) * weight).sum(axis=1) / _REPLICATES
    if table.censored is not None:
        below, up_to = (
            np.where(table.censored[rows] < 0, 0, below),
            np.where(table.censored[rows] > 0, 1, up_to),
        )
    step = 1 / (count * _REPLICATES)  # no estimate from so few draws is exactly 0 or 1
    pit = (below + rng.random(len(rows)) * (up_to - below + step)) / (1 + step)
    return pd.Series(pit.clip(0, 1), table.index[rows], name="loo_pit")


def _integrates(group: np.ndarray) -> bool:
    return len(group) <= _INTEGRATED_ROWS and int(np.bincount(group).max()) <= _INTEGRATED_GROUP


def _with_their_groups(problem: Problem, draws: Draws) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Chunks of rows, and draws x rows of the surrogate's log density of each one's group given f,
    but for a constant. One group may be larger than a chunk."""
    surrogate, group = matched_to(problem, draws), problem.table.group_codes
    level = surrogate.level_in(draws)
    count = len(draws["noise_sd"])
    for rows in whole_groups(group, count):
        places = np.unique(group[rows], return_inverse=True)[1]
        own = surrogate.take(rows, problem.noise.take(rows)).whole_covariance.over(surrogate.level)
        squares = []
        for part in chunks(count, len(rows)):
            f = problem.block.at_rows(select(draws, part), rows).T.copy()
            residual = surrogate.target[rows] - f
            squares += [np.bincount(places, x) for x in residual * own.solve(residual)]
        density = np.array(squares) / (-2 * level)
        yield from ((rows[part], density[:, places[part]]) for part in chunks(len(rows), count))
