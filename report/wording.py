"""Numbers, values and lists as a reader would write them."""

import numpy as np
import pandas as pd

from ..analysis.explanation import Explanation
from .style import label_of

SCORES = {
    "r_squared": "R-squared",
    "rmse": "root mean squared error",
    "mae": "mean absolute error",
    "auc": "AUC",
    "brier": "Brier score",
    "accuracy": "accuracy",
    "concordance": "concordance",
    "coverage": "coverage of 89% intervals",
    "log_density": "mean log density",
}
_LISTED = 6


def listed(names: list[str]) -> str:
    """By the reader's labels."""
    names = list(map(label_of, names))
    if len(names) > _LISTED:
        names = [*names[: _LISTED - 1], f"{len(names) - _LISTED + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def number(x: float, size: float | None = None, signed: bool = False) -> str:
    """To the decimal place of the third digit of `size`, which is the number itself unless given."""
    size, sign = abs(x if size is None else size), "+" * signed
    if not (np.isfinite(x) and 1e-5 < size < 1e12):
        return f"{x:{sign}z.3g}"
    places = 2 - int(np.floor(np.log10(size)))
    return f"{round(x, places):{sign}z,.{max(places, 0)}f}"


def value(cell: object) -> str:
    """Of an input."""
    if pd.isna(cell):
        return "missing"
    if isinstance(cell, pd.Timestamp):
        return str(cell.round("s")).removesuffix(" 00:00:00")
    return f"{cell:.6g}" if isinstance(cell, float) else str(cell)


def quantity(fit: Explanation, per_unit: bool = True) -> str:
    """What a predicted mean is of."""
    table, name = fit.table, label_of(fit.table.target_name)
    if table.link == "logit":
        levels = table.outcome.levels
        return (
            f"the chance that {name} is {value(levels[-1])}" if levels else f"the chance of {name}"
        )
    if per_unit and table.denominators:
        unit = label_of(table.denominators.column.name)
        return (
            f"{name} per unit of {unit}" if table.has("exposure") else f"{name} as a part of {unit}"
        )
    return f"the level of {name}" if table.outcome.kind == "category" else name
