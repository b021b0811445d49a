"""Records, such as a model or a basis, as JSON. Only the package's own classes come back."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from ...models.bases.anova import AnovaBasis
from ...models.bases.expansions import Eigenfunctions, InducingPoints, StandardisedKernels
from ...models.bases.features import Features
from ...models.bases.imputation import Imputation
from ...models.bases.kernels import Kernel
from ...models.bases.long_tails import CompressedSpline
from ...models.bases.marginal import Levels, Marginal, Presence, WithMissing
from ...models.bases.remainder import RoughKernel
from ...models.bases.spline import Line, SplineFunctions
from ...models.core.selection import Selection
from ...models.observation.spread import Spread
from ...tables.amounts import Amounts
from ...tables.columns import Input
from ...tables.errors import InputError
from ...tables.groups import Groups
from ...tables.scale import Scale
from ...tables.target import Censoring
from ...tables.times import Times

_PACKAGE = __name__.partition(".")[0]
# What a file may name, besides the public records: data with no behaviour on creation.
_RECORDS = (
    *(Input, Amounts, Censoring, Groups, Times, Scale, Selection, Spread),
    *(
        AnovaBasis,
        Imputation,
        Features,
        Kernel,
        StandardisedKernels,
        Eigenfunctions,
        InducingPoints,
        RoughKernel,
    ),
    *(Marginal, Levels, Presence, WithMissing, Line, SplineFunctions, CompressedSpline),
)


def _known_class(name: str) -> Any:
    public = import_module(_PACKAGE)
    if name in public.__all__ and is_dataclass(kind := getattr(public, name)):
        return kind
    return {kind.__name__: kind for kind in _RECORDS}.get(name)


def to_plain(value: Any, numbers: list[float]) -> Any:
    """Containers are tagged with their kind. A label of any other type is kept as its text.

    The entries of arrays of floats go on the end of `numbers`, which is stored in binary.
    """
    if is_dataclass(value) or hasattr(value, "walk"):
        name = type(value).__name__
        if _known_class(name) is not type(value):
            raise InputError(f"A fit that uses your own {name} cannot be saved. Save fit.idata.")
        own = {f.name: to_plain(getattr(value, f.name), numbers) for f in fields(value)}
        return {"class": name, "fields": own}
    if isinstance(value, pd.DataFrame):
        return {"frame": value.to_dict("tight")}
    if isinstance(value, np.ndarray) and value.dtype == float:
        numbers += value.ravel().tolist()
        return {"numbers": [len(numbers) - value.size, len(numbers)], "shape": value.shape}
    if isinstance(value, np.ndarray):
        return {"array": value.tolist(), "dtype": value.dtype.name}
    if isinstance(value, Mapping):
        return {"pairs": to_plain(list(value.items()), numbers)}
    if isinstance(value, tuple | list):
        return [to_plain(item, numbers) for item in value]
    if isinstance(value, np.number | np.bool_):
        return value.item()
    return value if isinstance(value, str | int | float | None) else str(value)


def from_plain(value: Any, numbers: np.ndarray) -> Any:
    match value:
        case {"class": name, "fields": given}:
            return _known_class(name)(
                **{key: from_plain(item, numbers) for key, item in given.items()}
            )
        case {"frame": frame}:
            return pd.DataFrame.from_dict(frame, "tight")
        case {"numbers": [start, stop], "shape": shape}:
            return numbers[start:stop].reshape(shape).copy()
        case {"array": items, "dtype": dtype}:
            return np.array(items, dtype=dtype)
        case {"pairs": pairs}:
            return dict(from_plain(pairs, numbers))
        case list():
            return tuple(from_plain(item, numbers) for item in value)
    return value
