"""Posterior draws as the DataTree that ArviZ reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from ..models.algebra.chunks import Draws
from ..models.core.problem import Problem, observed_data


def to_datatree(
    problem: Problem, chains: Sequence[Draws], sample_stats: Mapping[str, np.ndarray] | None = None
) -> xr.DataTree:
    """From each chain's draws of the joint model's free variables."""
    completed = [{**draws, **problem.derived(draws)} for draws in chains]
    dims = problem.block.dims | problem.noise.dims
    positions = {"chain": range(len(chains)), "draw": range(len(completed[0]["noise_sd"]))}
    variables = {
        name: (
            ("chain", "draw", *dims.get(name, ())),
            np.stack([draws.pop(name) for draws in completed]),  # freed as they are copied
        )
        for name in list(completed[0])
    }
    table = problem.table
    name, target = observed_data(table)
    observed = {"y": ("row", table.target), name: ("row", target)}
    groups = {
        "posterior": xr.Dataset(variables, coords={**positions, **problem.coords}),
        "observed_data": xr.Dataset(observed, coords={"row": range(table.rows)}),
    }
    if sample_stats:
        stats = {name: (("chain", "draw"), values) for name, values in sample_stats.items()}
        groups["sample_stats"] = xr.Dataset(stats, coords=positions)
    return xr.DataTree.from_dict(groups)


def marked_if_short(idata: xr.DataTree, draws: int, chains: int = 0) -> xr.DataTree:
    """Only an interruption leaves fewer draws or chains than were asked for."""
    sizes = idata["posterior"].sizes
    if sizes["draw"] < draws or sizes["chain"] < chains:
        idata.attrs["interrupted"] = 1
    return idata


@dataclass(frozen=True)
class Approximation:
    """How an optimiser fared. It travels in the DataTree's "approximation" group."""

    converged: bool
    objective: str
    path: Sequence[float]  # the objective, step by step
    log_evidence: float = np.nan  # of the standardised target
    pareto_k: float = np.nan
    ends: Sequence[float] = ()  # the objective that each start reached
    notes: Sequence[str] = ()

    def to_datatree(self, problem: Problem, draws: Draws) -> xr.DataTree:
        """The draws are independent, and are kept as one chain. Densities go into the user's units."""
        shift = -problem.table.log_jacobian.sum()
        idata = to_datatree(problem, [draws])
        idata["approximation"] = xr.Dataset(
            {
                "objective": ("step", np.subtract(self.path, shift), {"long_name": self.objective}),
                "final_objective": ("start", np.subtract(self.ends or self.path[-1:], shift)),
                "converged": self.converged,
                "log_evidence": self.log_evidence - shift,
                "pareto_k": self.pareto_k,
            }
        )
        idata.attrs["notes"] = "\n".join(self.notes)
        return idata


def flatten(idata: xr.DataTree, every: int = 1) -> dict[str, np.ndarray]:
    """Every so many draws of the posterior, with the chains laid end to end."""
    arrays = {str(name): v.values[:, ::every] for name, v in idata["posterior"].data_vars.items()}
    return {name: a.reshape(a.shape[0] * a.shape[1], *a.shape[2:]) for name, a in arrays.items()}
