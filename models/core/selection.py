"""What a search chose, for the models that keep a subset of their functions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...tables.errors import InputError
from ...tables.table import Table


@dataclass(frozen=True, eq=False)
class Selection:
    """What a search kept, on a table of this `shape`."""

    kept: np.ndarray  # positions of rows, or of terms
    start: np.ndarray  # log variances at the search's end: of each group, and then of the noise
    shape: tuple[int, ...]
    record: pd.DataFrame  # the search, step by step
    length_scale: Any = None
    excess_variance: float = 0.0  # held-out error beyond what the kept model claims


def selection_of(model: Any, table: Table) -> Selection:
    """The selection that a fit made on this table."""
    if model.selection is None or model.selection.shape != table.values.shape:
        raise InputError(
            f"{type(model).__name__} must first choose what to keep from this table. Fit it, and "
            "then use fit.pymc_model, or fit.model.build."
        )
    return model.selection
