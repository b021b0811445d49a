"""Posterior draws as the DataTree that ArviZ reads."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from ..models.block import Draws
from ..models.problem import Problem


def to_datatree(
    problem: Problem, chains: Sequence[Draws], sample_stats: Mapping[str, np.ndarray] | None = None
) -> xr.DataTree:
    """From each chain's draws of the joint model's free variables."""
    completed = [{**draws, **problem.derived(draws)} for draws in chains]
    variables = {
        name: (
            ("chain", "draw", *problem.block.dims.get(name, ())),
            np.stack([draws[name] for draws in completed]),
        )
        for name in completed[0]
    }
    positions = {"chain": range(len(chains)), "draw": range(len(completed[0]["noise_sd"]))}
    groups = {
        "posterior": xr.Dataset(variables, coords={**positions, **problem.block.coords}),
        "observed_data": xr.Dataset(
            {"y": ("row", problem.table.target)}, coords={"row": range(problem.table.rows)}
        ),
    }
    if sample_stats:
        stats = {name: (("chain", "draw"), values) for name, values in sample_stats.items()}
        groups["sample_stats"] = xr.Dataset(stats, coords=positions)
    return xr.DataTree.from_dict(groups)


def flatten(idata: xr.DataTree) -> dict[str, np.ndarray]:
    """The posterior with its chains laid end to end. The arrays are views."""
    variables = idata["posterior"].data_vars
    return {str(name): v.values.reshape(-1, *v.shape[2:]) for name, v in variables.items()}
