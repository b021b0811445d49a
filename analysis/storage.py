"""A fit as one netCDF file: ArviZ's groups, and one more with the table and the model.

The basis functions are not stored, but rebuilt from those two. So the file also holds f at a few rows,
and a release that would rebuild them differently refuses the file instead of misreading it.
"""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.results import flatten
from ..inference.settings import one_blas_thread
from ..models.algebra.evidence import Moments
from ..models.block import select
from ..models.model import Model
from ..models.problem import Problem
from ..tables.errors import InputError
from ..tables.groups import Groups
from ..tables.table import Table
from .files import PathLike, replacing
from .specification import from_plain, to_plain

FORMAT = 2
_GROUP = "pymc_relevance"
_CHECKED_ROWS = 50
_LONG = 50_000  # rows


def moments_to_keep(problem: Problem) -> Moments | None:
    """Those of a long table, which are slow to find again, or of rows that are not kept."""
    is_long = problem.table.unsampled_rows or problem.table.rows > _LONG
    return vars(problem.block).get("moments") if is_long else None


def problem_of(model: Model, table: Table, moments: Moments | None) -> Problem:
    problem = model.problem(table)
    if moments is not None:
        problem.block.moments = moments  # type: ignore[attr-defined]
    return problem


def write(
    path: PathLike, model: Model, problem: Problem, idata: xr.DataTree, notes: list[str]
) -> None:
    table, index = problem.table, problem.table.index
    description = {
        "model": model,
        "notes": notes,
        "inputs": table.inputs,
        "outcome": table.outcome,
        "censoring": table.censoring,
        "unsampled_rows": table.unsampled_rows,
        "groups": table.groups and table.groups.column,
    }
    text = json.dumps({name: to_plain(value) for name, value in description.items()})
    labels = index if pd.api.types.is_integer_dtype(index) and not index.hasnans else index.map(str)
    by_row = {
        "target": table.encoded_target,
        "label": np.asarray(labels, dtype=int if labels is index else object),
        "group": table.groups and table.groups.codes,
        "side": table.sides,
    }
    own = xr.Dataset(
        {
            "inputs": (("row", "input"), table.values),
            "check": ("checked_row", _check(problem, idata)),
            "description": text,
            **{name: ("row", values) for name, values in by_row.items() if values is not None},
        },
        attrs={"format": FORMAT},
    )
    if moments := moments_to_keep(problem):
        dims = (("function", "other_function"), "function", (), ())
        own = own.assign(
            {f"moment_{k}": (d, x) for k, d, x in zip(Moments._fields, dims, moments, strict=True)}
        )
    tree = idata.copy()
    tree[_GROUP] = own
    with replacing(path) as scratch:
        tree.to_netcdf(scratch, engine="h5netcdf")


def read(path: PathLike) -> tuple[Model, Problem, xr.DataTree, list[str]]:
    name = os.fspath(path)
    if not (file := Path(path).expanduser()).is_file():
        raise InputError(f"Cannot read {name}: there is no such file.")
    try:
        with xr.open_datatree(file, engine="h5netcdf", phony_dims="access") as opened:
            _check_format(name, opened)
            tree = opened.load()
        own = tree[_GROUP].to_dataset()
        parts = {
            key: from_plain(value) for key, value in json.loads(own["description"].item()).items()
        }
        idata, model = tree.drop_nodes(_GROUP), parts["model"]
        problem = problem_of(model, _table(own, parts), _moments(own))
        check = _check(problem, idata)
    except InputError:
        raise
    except (OSError, LookupError, ValueError, TypeError, AttributeError, RuntimeError) as error:
        raise InputError(
            f"{name} is not a whole saved fit: it is damaged, cut short or another kind of file."
        ) from error
    if not np.allclose(check, own["check"], atol=1e-4, rtol=1e-4):
        raise InputError(
            f"{name} does not give the fitted values it was saved with: it is damaged."
        )
    return model, problem, idata, list(parts["notes"])


def _check_format(name: str, tree: xr.DataTree) -> None:
    if _GROUP not in tree.children:
        raise InputError(f"{name} is a netCDF file, but not one from fit.save.")
    if (found := int(tree[_GROUP].attrs["format"])) > FORMAT:
        raise InputError(
            f"{name} has the newer format {found}, and this release reads up to {FORMAT}. "
            "Upgrade pymc-relevance."
        )


def _moments(own: xr.Dataset) -> Moments | None:
    if "moment_gram" not in own:
        return None
    gram, projection, sum_squares, rows = (own[f"moment_{name}"].values for name in Moments._fields)
    return Moments(gram, projection, float(sum_squares), int(rows))


def _table(own: xr.Dataset, parts: dict) -> Table:
    return Table(
        parts["inputs"],
        own["inputs"].values,
        parts["outcome"],
        own["target"].values,
        pd.Index(own["label"].values),
        groups=Groups(own["group"].values, parts["groups"]) if "group" in own else None,
        censoring=parts["censoring"],
        unsampled_rows=parts["unsampled_rows"],
        sides=own["side"].values if "side" in own else None,
    )


@one_blas_thread()
def _check(problem: Problem, idata: xr.DataTree) -> np.ndarray:
    rows = np.linspace(0, problem.table.rows - 1, _CHECKED_ROWS).astype(int)
    return problem.block.evaluate(select(flatten(idata), slice(1)), problem.table.values[rows])[
        :, 0
    ]
