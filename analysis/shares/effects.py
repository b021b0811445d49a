"""The shape of one term: where to evaluate it, and the table of its values."""

from collections.abc import Sequence
from itertools import product
from math import prod

import numpy as np
import pandas as pd

from ...tables.columns import Input
from ...tables.errors import InputError, unknown
from ...tables.formula import term_label
from ...tables.table import Table

# Grid points along each axis, for a term of one, two, and three or more inputs.
_POINTS = (100, 25, 9)
_FEW_VALUES = 12
_MOST_POINTS = 50_000


def term_inputs(term: str | Sequence[str], names: list[str]) -> list[int]:
    """The inputs that "a:b" or ("a", "b") names. A name may itself hold a colon."""
    if pd.api.types.is_list_like(term):
        parts = [str(part) for part in term]
    else:
        parts = _split(str(term), names) or str(term).split(":")
    for part in parts:
        if part not in names:
            raise unknown("input", part, names)
    if not parts or len(set(parts)) < len(parts):
        raise InputError(f"A term names each of its inputs once, which {term!r} does not.")
    return [names.index(part) for part in parts]


def _split(label: str, names: list[str]) -> list[str] | None:
    spelled = {term_label([name], names): name for name in names}
    if label in spelled:
        return [spelled[label]]
    for start, name in spelled.items():
        if label.startswith(f"{start}:") and (rest := _split(label[len(start) + 1 :], names)):
            return [name, *rest]
    return None


def grid(table: Table, inputs: list[int]) -> tuple[np.ndarray, pd.DataFrame]:
    """Points that cover the inputs' ranges: encoded, and in the user's own units."""
    count = _POINTS[min(len(inputs), len(_POINTS)) - 1]
    axes = [_axis(table.inputs[index], table.values[:, index], count) for index in inputs]
    if (size := prod(map(len, axes))) > _MOST_POINTS:
        raise InputError(f"That term's grid would have {size:,} points. Name fewer inputs.")
    points = np.zeros((size, len(table.inputs)))
    points[:, inputs] = list(product(*axes))
    shown = {}
    for index in inputs:
        name = table.names[index]
        label = f"{name} (input)" if name in ("mean", "sd", "lower", "upper") else name
        shown[label] = table.inputs[index].decode(points[:, index])
    return points, pd.DataFrame(shown)


def _axis(column: Input, values: np.ndarray, count: int) -> np.ndarray:
    seen = np.unique(values[~np.isnan(values)])
    if column.kind != "category" and len(seen) > min(count, _FEW_VALUES):
        seen = np.linspace(seen[0], seen[-1], count)
    return np.append(seen, np.nan) if column.has_missing else seen
