"""The migration of format 2, which named some things differently and stored no basis.

The basis is rebuilt from the table, and the file's check of f shows that it is the one that was fitted.
So a change to how a basis is built must leave this function giving the old one.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from ...models.bases.anova import AnovaBasis
from ...models.priors import Gamma
from ...models.sparse_anova import SparseAnova
from ...tables.columns import Input
from ...tables.groups import Groups
from .parts import Parts
from .specification import to_plain

_RENAMED = {
    "offsets": "group_effects",
    "offset_variance": "group_variance",
    "has_gaps": "has_missing",
}


def renamed(record: dict[str, Any]) -> dict[str, Any]:
    """For each object of the description's JSON."""
    return {_RENAMED.get(key, key): value for key, value in record.items()}


def dependence(own: xr.Dataset, description: dict[str, Any]) -> dict[str, Any]:
    """It kept no labels of its groups, so every row that it predicts is in a new one."""
    columns = (Input(name, "category"),) if (name := description["groups"]) else ()
    groupings = (Groups(own["group"].values, columns),) if "group" in own else ()
    return {"groupings": to_plain(groupings, []), "time": None}


def migrated(parts: Parts, idata: xr.DataTree) -> tuple[Parts, xr.DataTree]:
    problem = parts.model.problem(parts.table)
    basis = problem.block.basis
    if isinstance(basis, AnovaBasis):  # a missing input's functions stayed at their means
        basis = replace(basis, imputations=())
    if isinstance(parts.model, SparseAnova):
        # Above pairs, its prior counted only the terms that it had.
        candidates = np.r_[basis.candidates[:2], np.bincount(basis.order)[2:]]
        basis = replace(basis, candidates=candidates)
        # Every input had the same activity.
        parts = replace(parts, model=replace(parts.model, input_activity=Gamma(1e8, 1e8)))
        sizes = {dim: idata["posterior"].sizes[dim] for dim in ("chain", "draw", "input")}
        idata["posterior"]["input_activity"] = xr.Variable(
            tuple(sizes), np.ones(tuple(sizes.values()))
        )

    # Its group effects were not drawn jointly with f. Its shares are worked out again, by today's rules.
    dropped = ["offset", "offset_group", "input_share", "term_share"]
    posterior = idata["posterior"].to_dataset().drop_vars(dropped, errors="ignore")
    idata["posterior"] = posterior.rename(
        {old: new for old, new in _RENAMED.items() if old in posterior}
    )
    if "surrogate" in idata.attrs:
        idata.attrs["surrogate"] = {"settled": "converged"}.get(
            idata.attrs["surrogate"], "unconverged"
        )
    for old, new in _RENAMED.items():
        idata.attrs["call"] = idata.attrs["call"].replace(f"{old}=", f"{new}=")
    return replace(parts, table=problem.table, basis=basis, spread=problem.spread), idata
