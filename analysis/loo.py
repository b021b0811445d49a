"""Leave-one-out cross-validation, in which a row's whole group is left out with it."""

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from ..inference.leave_out import LeaveOut
from ..inference.rounds import function_at
from ..inference.surrogate import Matcher, Surrogate, first_surrogate
from ..models.algebra.row_noise import whitened
from ..models.block import Draws, chunks, select
from ..models.problem import Problem

if TYPE_CHECKING:
    import arviz as az

# Past these sizes, of the table and of a group, plain importance sampling has to serve.
_INTEGRATED_ROWS, _INTEGRATED_GROUP = 3000, 300
_MATCHED_DRAWS = 100


def loo(problem: Problem, draws: Draws, chains: int) -> "az.ELPDData":
    import arviz as az
    from arviz_stats.base import array_stats

    def by_chain(values: np.ndarray) -> xr.DataArray:
        return xr.DataArray(
            values.reshape(chains, -1, values.shape[1]), dims=("chain", "draw", "row")
        )

    pointwise, joint = held_out_log_likelihood(problem, draws)
    noise_sd = by_chain(draws["noise_sd"][:, None])[..., 0]
    data = xr.DataTree.from_dict(
        {
            "posterior": xr.Dataset({"noise_sd": noise_sd}),
            "log_likelihood": xr.Dataset({"y": by_chain(pointwise)}),
        }
    )
    weights, k = array_stats.psislw(pointwise if joint is None else joint, axis=0)
    return az.loo(
        data,
        pointwise=True,
        reff=1.0,
        log_weights=by_chain(weights.T),
        pareto_k=xr.DataArray(k, dims="row"),
    )


def held_out_log_likelihood(problem: Problem, draws: Draws) -> tuple[np.ndarray, np.ndarray | None]:
    """Draws x rows: of each row in the target's own units, and of its whole group if there are any.

    Where it can, this is p(y_i | the other groups, hyperparameters), with the linear weights
    integrated out. Importance sampling then has to move only the hyperparameters, and so copes
    with rows of high leverage.
    """
    table, count = problem.table, len(draws["noise_sd"])
    group = table.groups.codes if table.groups else np.arange(table.rows)
    pointwise, joint = np.empty((count, table.rows)), None
    if table.rows > _INTEGRATED_ROWS or np.bincount(group).max() > _INTEGRATED_GROUP:
        for part in chunks(table.rows, count):
            values, sides = table.values[part], None if table.sides is None else table.sides[part]
            f, spread = (
                problem.block.evaluate(draws, values),
                problem.noise.spread_at(values, draws),
            )
            observed = problem.noise.observed[part]
            pointwise[:, part] = problem.noise.log_density(observed, sides, f, spread, draws).T
        if table.groups:
            joint = _by_group(problem, draws, group)
    else:
        leave_out, joint = LeaveOut(problem, _surrogate(problem, draws), group), pointwise.copy()
        for index in range(count):
            cavity = leave_out.cavity(draw := select(draws, index))
            pointwise[index], joint[index] = leave_out.log_density(cavity, draw), cavity.joint
        joint = joint if table.groups else None
    return pointwise + table.log_jacobian, joint


def _surrogate(problem: Problem, draws: Draws) -> Surrogate:
    if problem.is_plain:
        return first_surrogate(problem.noise)
    few = select(draws, slice(None, None, max(len(draws["noise_sd"]) // _MATCHED_DRAWS, 1)))
    return Matcher(problem.noise, np.random.default_rng(0))(function_at(problem, few))


def _by_group(problem: Problem, draws: Draws, group: np.ndarray) -> np.ndarray:
    """The surrogate's log density of each row's group given f, but for a constant."""
    surrogate = _surrogate(problem, draws)
    pattern, level = surrogate.pattern()
    level = np.mean(problem.normal.noise_variance(draws)) if problem.is_plain else level
    residual = whitened(surrogate.target - function_at(problem, draws).T.copy(), pattern)
    return np.stack([np.bincount(group, own**2)[group] for own in residual]) / (-2 * level)
