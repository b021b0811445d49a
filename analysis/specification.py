"""A model, or a table's description, as JSON and as Python source. Only known classes come back."""

from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from ..models.model import Selection
from ..tables.columns import Input
from ..tables.errors import InputError
from ..tables.target import Censoring


def _known_class(name: str) -> Any:
    public = import_module("..", __package__)
    if name in public.__all__ and is_dataclass(kind := getattr(public, name)):
        return kind
    return {kind.__name__: kind for kind in (Input, Censoring, Selection)}.get(name)


def to_plain(value: Any) -> Any:
    """Containers are tagged with their kind. A label of any other type is kept as its text."""
    if is_dataclass(value) or hasattr(value, "walk"):
        name = type(value).__name__
        if _known_class(name) is not type(value):
            raise InputError(f"A fit that uses your own {name} cannot be saved. Save fit.idata.")
        return {
            "class": name,
            "fields": {f.name: to_plain(getattr(value, f.name)) for f in fields(value)},
        }
    if isinstance(value, pd.DataFrame):
        return {"frame": value.to_dict("tight")}
    if isinstance(value, np.ndarray):
        return {"array": value.tolist(), "dtype": value.dtype.name}
    if isinstance(value, Mapping):
        return {"pairs": [[to_plain(key), to_plain(item)] for key, item in value.items()]}
    if isinstance(value, tuple | list):
        return [to_plain(item) for item in value]
    if isinstance(value, np.number | np.bool_):
        return value.item()
    return value if isinstance(value, str | int | float | None) else str(value)


def from_plain(value: Any) -> Any:
    match value:
        case {"class": name, "fields": given}:
            return _known_class(name)(**{key: from_plain(item) for key, item in given.items()})
        case {"frame": frame}:
            return pd.DataFrame.from_dict(frame, "tight")
        case {"array": items, "dtype": dtype}:
            return np.array(items, dtype=dtype)
        case {"pairs": pairs}:
            return {from_plain(key): from_plain(item) for key, item in pairs}
        case list():
            return tuple(map(from_plain, value))
    return value


def as_source(value: Any) -> str:
    """Python that makes this value, with the package imported as pmr. Defaults are left out."""
    if isinstance(value, np.ndarray | np.generic):
        return repr(value.tolist())
    if not is_dataclass(value):
        return repr(value)
    given = [
        f"{f.name}={as_source(getattr(value, f.name))}"
        for f in fields(value)
        if f.repr
        and (f.default is MISSING or not np.array_equal(getattr(value, f.name), f.default))
    ]
    return f"pmr.{type(value).__name__}({', '.join(given)})"
