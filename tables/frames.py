"""Whatever holds a table in memory, as a pandas DataFrame whose columns are named by text."""

import os
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from .errors import InputError, listing

# A pandas, Polars or Arrow table, or an array of rows x inputs.
type Data = Any


def as_frame(data: Data) -> pd.DataFrame:
    """An array's columns are named x0, x1 and so on."""
    if isinstance(data, str | os.PathLike):
        raise InputError(f"Give the table, not its path: pmr.read_table({os.fspath(data)!r}).")
    if hasattr(data, "collect_schema"):  # Polars, lazy or not
        data = data.lazy().collect()
    if hasattr(data, "to_pandas"):
        data = data.to_pandas()
    rows = np.asarray(data, dtype=object) if isinstance(data, list) else data
    if isinstance(rows, np.ndarray) and rows.ndim == 2:
        data = pd.DataFrame(data).infer_objects().add_prefix("x")
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            f"The table must be a DataFrame, or an array of rows x inputs, not this {type(data).__name__}."
        )
    names = pd.Index([str(name) for name in data.columns], dtype=object)
    if names.has_duplicates:
        repeated = listing(names[names.duplicated()].unique())
        raise InputError(f"The table has duplicate column names: {repeated}. Rename or drop them.")
    return data.set_axis(names, axis="columns")


def with_target(data: Data, target: Hashable | Data) -> tuple[pd.DataFrame, str]:
    """The table and its target's name, whether the target came as a name or as the values."""
    frame = as_frame(data)
    if isinstance(target, tuple) or not pd.api.types.is_list_like(target):
        return frame, str(target)
    values: Any = target.to_pandas() if hasattr(target, "to_pandas") else target
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if np.shape(values) not in ((len(frame),), (len(frame), 1)):
        raise InputError(
            f"The target must be a column's name, or one value for each of the {len(frame)} rows; it has "
            f"the shape {np.shape(values)}."
        )
    if not isinstance(values, pd.Series):
        values = pd.Series(np.asarray(values).ravel(), frame.index)
    elif (
        isinstance(data, pd.DataFrame)
        and isinstance(target, pd.Series | pd.DataFrame)
        and not values.index.equals(frame.index)
    ):
        raise InputError("The target's index is not the table's. Align them, or pass its values.")
    name = "y" if values.name in (None, "") else str(values.name)
    values = values.set_axis(frame.index)
    if name in frame.columns and not frame[name].equals(values):
        name = f"{name} (target)"
    return frame.assign(**{name: values}), name
