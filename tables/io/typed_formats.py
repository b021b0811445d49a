"""Files that store their columns' types: Parquet, Feather, Stata, SPSS and SAS."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd


def _arrow(read: Callable[[Path], pd.DataFrame], file: Path) -> pd.DataFrame:
    frame = read(file)
    return frame.reset_index(drop=not any(frame.index.names))


def _statistical(reader: str, file: Path) -> pd.DataFrame:
    """A column whose values all have labels is a category, in the order of its codes."""
    import pyreadstat

    frame, about = getattr(pyreadstat, reader)(str(file))
    for name, labels in about.variable_value_labels.items():
        if frame[name].dropna().isin(list(labels)).all():
            order: Any = list(dict.fromkeys(labels[code] for code in sorted(labels, key=_by_code)))
            is_ordered = about.variable_measure.get(name) == "ordinal"
            frame[name] = pd.Categorical(frame[name].map(labels), order, is_ordered)
    return frame.replace("", None).infer_objects()


def _by_code(code: float | str) -> tuple[bool, float | str]:
    return isinstance(code, str), code


PARQUET = (".parquet", ".pq")
READERS: dict[str, Callable[[Path], pd.DataFrame]] = {
    **dict.fromkeys(PARQUET, partial(_arrow, pd.read_parquet)),
    **dict.fromkeys((".feather", ".arrow", ".ipc"), partial(_arrow, pd.read_feather)),
    **dict.fromkeys((".sav", ".zsav"), partial(_statistical, "read_sav")),
    ".por": partial(_statistical, "read_por"),
    ".dta": partial(_statistical, "read_dta"),
    ".sas7bdat": partial(_statistical, "read_sas7bdat"),
    ".xpt": partial(_statistical, "read_xport"),
}


def is_parquet(path: Path) -> bool:
    """One file, or a folder of them."""
    return path.suffix.lower() in PARQUET or path.is_dir()
