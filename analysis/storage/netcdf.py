"""A fit as one netCDF file: ArviZ's groups, and one more with the table, the model and its basis."""

import json
import os
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...inference.results import flatten
from ...inference.settings import one_blas_thread
from ...models.algebra.chunks import select
from ...models.algebra.evidence import Moments
from ...tables.errors import InputError
from ...tables.table import Table
from . import format_2
from .files import PathLike, write_whole
from .parts import Parts
from .specification import from_plain, to_plain

FORMAT = 3
_GROUP = "pymc_relevance"
_CHECKED_ROWS = 50
# From format 3, this and the SHA-256 of the netCDF content end the file. Other readers ignore them.
_CHECKSUM, _DIGEST_BYTES = b"pymc-relevance sha256:", 32


def write(path: PathLike, parts: Parts, idata: xr.DataTree) -> None:
    table, index = parts.table, parts.table.index
    description = {
        "model": parts.model,
        "basis": parts.basis,
        "spread": parts.spread,
        "notes": parts.notes,
        "inputs": table.inputs,
        "outcome": table.outcome,
        "scale": table.scale,
        "censoring": table.censoring,
        "missing_codes": table.missing_codes,
        "reading": table.reading,
        "unsampled_rows": table.unsampled_rows,
        "groupings": table.groupings,
        "time": table.time,
        "denominators": table.denominators,
        "weights": table.weights,
    }
    numbers: list[float] = []
    text = json.dumps({name: to_plain(value, numbers) for name, value in description.items()})
    labels = index if pd.api.types.is_integer_dtype(index) and not index.hasnans else index.map(str)
    by_row = {
        "target": table.encoded_target,
        "label": np.asarray(labels, dtype=int if labels is index else object),
        "side": table.censored,
    }
    own = xr.Dataset(
        {
            "inputs": (("row", "input"), table.values),
            "check": ("checked_row", _check(parts, idata)),
            "description": text,
            "numbers": ("number", numbers),
            **{name: ("row", values) for name, values in by_row.items() if values is not None},
        },
        attrs={"format": FORMAT},
    )
    if moments := parts.moments:
        dims = (("function", "other_function"), "function", (), ())
        own = own.assign(
            {f"moment_{k}": (d, x) for k, d, x in zip(Moments._fields, dims, moments, strict=True)}
        )
    tree = idata.copy()
    tree[_GROUP] = own
    # Said near the start, so that a file whose end is lost is refused before HDF5 reads it.
    tree.attrs = {"ends_with": _CHECKSUM.decode()} | tree.attrs
    if tree.attrs.get("random_seed", 0) >= 2**63:  # past netCDF's integers
        tree.attrs = tree.attrs | {"random_seed": str(tree.attrs["random_seed"])}
    # HDF5 can crash the process when a write fails, so it only ever writes to memory.
    content = tree.to_netcdf(engine="h5netcdf")
    write_whole(path, content, _CHECKSUM + sha256(content).digest())


def read(path: PathLike) -> tuple[Parts, xr.DataTree]:
    name = os.fspath(path)
    if not (file := Path(path).expanduser()).is_file():
        raise InputError(f"Cannot read {name}: there is no such file.")
    try:
        content = file.read_bytes()
        _verify_checksum(content)
        with xr.open_datatree(BytesIO(content), engine="h5netcdf", phony_dims="access") as opened:
            _check_format(name, opened)
            tree = opened.load()
        own, idata = tree[_GROUP].to_dataset(), tree.drop_nodes(_GROUP)
        idata.attrs.pop("ends_with", None)
        if isinstance(seed := idata.attrs.get("random_seed"), str):
            idata.attrs["random_seed"] = int(seed)
        if own.attrs["format"] == FORMAT:
            parts = _parts(own, json.loads(own["description"].item()))
        else:
            description = json.loads(own["description"].item(), object_hook=format_2.renamed)
            description |= format_2.dependence(own, description)
            parts, idata = format_2.migrated(_parts(own, description), idata)
        check = _check(parts, idata)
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
    return parts, idata


def _verify_checksum(content: bytes) -> None:
    """Of a file that says it has one, which those of format 2 do not."""
    end = len(content) - len(_CHECKSUM) - _DIGEST_BYTES
    if (
        _CHECKSUM in content
        and content[end:] != _CHECKSUM + sha256(memoryview(content)[:end]).digest()
    ):
        raise ValueError("The checksum does not match.")


def _check_format(name: str, tree: xr.DataTree) -> None:
    if _GROUP not in tree.children:
        raise InputError(f"{name} is a netCDF file, but not one from fit.save.")
    if (found := int(tree[_GROUP].attrs["format"])) > FORMAT:
        raise InputError(
            f"{name} has the newer format {found}, and this release reads up to {FORMAT}. "
            "Upgrade pymc-relevance."
        )


def _parts(own: xr.Dataset, description: dict[str, Any]) -> Parts:
    numbers = np.asarray(own.get("numbers", []))
    saved = {key: from_plain(value, numbers) for key, value in description.items()}
    table = Table(
        saved["inputs"],
        own["inputs"].values,
        saved["outcome"],
        own["target"].values,
        pd.Index(own["label"].values),
        groupings=saved["groupings"],
        time=saved["time"],
        censoring=saved["censoring"],
        censored=own["side"].values if "side" in own else None,
        unsampled_rows=saved["unsampled_rows"],
        missing_codes=saved.get("missing_codes", {}),
        reading=saved.get("reading", {}),
        given_scale=saved.get("scale"),
        denominators=saved.get("denominators"),
        weights=saved.get("weights"),
    )
    return Parts(
        saved["model"],
        table,
        saved.get("basis"),
        saved.get("spread"),
        _moments(own),
        saved["notes"],
    )


def _moments(own: xr.Dataset) -> Moments | None:
    if "moment_gram" not in own:
        return None
    gram, projection, sum_squares, rows = (own[f"moment_{name}"].values for name in Moments._fields)
    return Moments(gram, projection, float(sum_squares), int(rows))


@one_blas_thread()
def _check(parts: Parts, idata: xr.DataTree) -> np.ndarray:
    """f at a few rows, in the first draw."""
    rows = np.linspace(0, parts.table.rows - 1, _CHECKED_ROWS).astype(int)
    block = parts.model.bind(parts.table, parts.basis)
    return block.at_rows(select(flatten(idata), slice(1)), rows)[:, 0]
