"""A fit as a DataTree with every group that ArviZ's functions read."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from ..inference.results import flatten
from ..models.algebra.chunks import Draws, chunks, select
from ..models.core.model import Model
from ..models.core.problem import Problem
from ..tables.errors import InputError
from .predictive.shared_noise import with_effects
from .shares.relevance import shares_of
from .shares.sensitivity import log_hyperpriors

_USUAL_CELLS, _MOST_CELLS, _FEWEST_DRAWS = 2e7, 1e8, 200  # rows x draws
_PRIOR_DRAWS = 300


def arviz_groups(
    model: Model, problem: Problem, idata: xr.DataTree, pymc_model: Any
) -> xr.DataTree:
    table, posterior = problem.table, idata["posterior"].to_dataset()
    if table.rows * _FEWEST_DRAWS > _MOST_CELLS:
        raise InputError(
            f"to_arviz holds draws at every row, so its limit is {int(_MOST_CELLS / _FEWEST_DRAWS):,} "
            "rows. fit.loo() and fit.idata have none."
        )
    chains, count = posterior.sizes["chain"], posterior.sizes["chain"] * posterior.sizes["draw"]
    every = int(
        np.clip(np.ceil(count * table.rows / _USUAL_CELLS), 1, max(count // _FEWEST_DRAWS, 1))
    )
    posterior = posterior.isel(draw=slice(None, None, every))
    draws = with_effects(problem, flatten(idata, every))
    # Few enough to plot at once. `fit.idata` has the rest.
    shown = [
        str(name)
        for name, own in posterior.data_vars.items()
        if name == "input_share" or own.dims[2:] in ((), ("order",))
    ]

    def dataset(arrays: Mapping[str, np.ndarray], chains: int, last: str = "row") -> xr.Dataset:
        variables = {}
        for name, own in arrays.items():
            dims = (
                posterior[name].dims
                if name in posterior
                else ("chain", "draw", last)[: own.ndim + 1]
            )
            variables[name] = (dims, own.reshape(chains, -1, *own.shape[1:]))
        result = xr.Dataset(variables)
        known = {dim: posterior[dim] for dim in result.dims if dim in ("input", "order")}
        return result.assign_coords({d: range(n) for d, n in result.sizes.items()} | known)

    log_likelihood, replicates = _at_fitted_rows(problem, draws)
    prior = _prior(problem, pymc_model, draws)
    log_prior = {
        name: (("chain", "draw"), own.reshape(chains, -1))
        for name, own in log_hyperpriors(model, draws).items()
    }
    groups = {
        "posterior": (kept := dataset({name: draws[name] for name in shown}, chains)),
        "prior": dataset({name: prior[name] for name in shown if name in prior}, 1),
        "log_prior": xr.Dataset(log_prior, {dim: kept[dim] for dim in ("chain", "draw")}),
        "log_likelihood": dataset({"y": log_likelihood}, chains),
        "posterior_predictive": dataset({"y": replicates}, chains),
        "observed_data": idata["observed_data"].to_dataset()[["y"]],
    }
    if "sample_stats" in idata:
        stats = idata["sample_stats"].to_dataset().isel(draw=slice(None, None, every))
        groups["sample_stats"] = stats.assign_coords(draw=kept["draw"])
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = dict(idata.attrs)
    return tree


def _at_fitted_rows(problem: Problem, draws: Draws) -> np.ndarray:
    """Draws x rows of the log likelihood, and of replicates. Both are given the rows' random effects."""
    noise, table, rng = problem.noise, problem.table, np.random.default_rng(0)
    count = len(draws["noise_sd"])
    result, spans = np.empty((2, count, table.rows)), noise.effects.spans if noise.effects else {}
    whole = {name: own for name, own in draws.items() if name not in spans}
    for part in chunks(count, table.rows):
        own, rows = select(whole, part), noise.response.upright
        f, spread = problem.block.at_rows(own), noise.spread_at(table.values, own)
        for place, index in enumerate(range(count)[part] if noise.effects else ()):
            effect = np.concatenate([draws[name][index % len(draws[name])] for name in spans])
            f[:, place] = noise.predictor(f[:, place], effect, spread[:, place % spread.shape[1]])
        density = noise.likelihood.log_likelihood(rows, f, own, spread).T + table.log_jacobian
        simulated = noise.likelihood.simulate(f, own, spread, rows.denominator, rng)
        result[:, part] = density * table.row_weight, noise.likelihood.in_units(simulated).T
    return result


def _prior(problem: Problem, pymc_model: Any, posterior: Draws) -> dict[str, np.ndarray]:
    """From the PyMC model itself, run without compiling."""
    import pymc as pm

    names = [n for n in pymc_model.named_vars if n in posterior and not n.endswith("_share")]
    names = [name for name in names if name != "weight" or "standard_weight" not in names]
    with np.errstate(all="ignore"):  # a vague prior has extreme draws
        drawn = pm.draw([pymc_model[n] for n in names], _PRIOR_DRAWS, 0, mode="FAST_COMPILE")
        draws = dict(zip(names, drawn, strict=True))
        draws |= problem.derived(draws)
        return draws | {"input_share": shares_of(problem, draws, None).by_input}
