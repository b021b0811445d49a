"""The average change in the target's mean when one input moves, with the others as they are."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from ...models.algebra.chunks import Draws, chunks
from ...models.core.problem import Problem
from ...tables.errors import InputError, listing, unknown
from ...tables.frames import Data, as_frame
from ...tables.table import Rows, Table, cells_of
from ..predictive.outside import is_new_combination, is_past_the_range
from ..predictive.prediction import new_rows
from ..summaries import summarise

SCALES = ("difference", "ratio", "odds-ratio")
_MOST_ROWS, _LEAST_IN_A_SUBGROUP = 3000, 300  # that are averaged over
_FEW_VALUES, _BINS = 12, 4


class ExtrapolationWarning(UserWarning):
    """A result rests mostly on rows unlike any that were fitted."""


def encoded_move(table: Table, name: Hashable, start: Any, end: Any) -> dict[int, np.ndarray]:
    """The two values of each input that moves. A formula's transforms move with their column."""
    name = str(name)
    word = re.compile(rf"(?<![\w.]){re.escape(name)}(?![\w(])")
    moved = [i for i, own in enumerate(table.inputs) if own.is_transform and word.search(own.name)]
    if name in table.names:
        moved = sorted({table.names.index(name), *moved})
    if not moved:
        raise unknown("input", name, table.names)
    if not all(map(pd.api.types.is_scalar, (start, end))):
        raise InputError(f"A contrast moves {name!r} from one value to one other.")
    frame, move = pd.DataFrame({name: pd.Series([start, end], dtype=object).infer_objects()}), {}
    for index in moved:
        column = table.inputs[index]
        move[index] = column.encode(frame[name] if column.name == name else cells_of(column, frame))
        for value, is_new in zip((start, end), column.unknown(move[index]), strict=True):
            if is_new:
                seen = f" Its levels are {listing(column.levels)}." * bool(column.levels)
                raise InputError(f"The fit never saw {name!r} at {value!r}.{seen}")
    return move


def check_scale(table: Table, scale: str) -> None:
    if scale not in SCALES:
        raise unknown("scale", scale, SCALES)
    is_chance = table.link in ("logit", "success") or table.scale.bounds == (0, 1)
    if scale == "odds-ratio" and not is_chance:
        raise InputError(
            f"The scale 'odds-ratio' is for a binary target or a proportion, and {table.target_name!r} is "
            "neither. Use 'difference' or 'ratio'."
        )
    if scale == "ratio" and not is_chance and table.target.min() < 0:
        raise InputError(
            f"The scale 'ratio' needs a target that is never negative, and {table.target_name!r} is. "
            "Use 'difference'."
        )


def population(table: Table, over: Data, by: Hashable) -> tuple[np.ndarray, np.ndarray, Any]:
    """Encoded rows, their weights, and their subgroups."""
    frame = None if over is None else as_frame(over)
    values = table.values if frame is None else table.encode(frame)
    if not len(values):
        raise InputError("over= has no rows to average over.")
    weight: Any = table.row_weight if frame is None else np.ones(len(values))
    if frame is not None and table.weights and table.weights.column.name in frame.columns:
        weight = table.amounts_of(table.weights, frame)
    if by is None:
        return (
            values,
            weight,
            pd.Categorical.from_codes(np.zeros(len(values), int), pd.Index(["all"])),
        )
    known = {c.name: (c, own) for c, own in zip(table.inputs, values.T, strict=True)}
    for groups in table.groupings if frame is None else ():
        if groups.are_named and groups.labels is not None and len(groups.columns) == 1:
            known.setdefault(groups.name, (groups.columns[0], groups.labels[:, 0]))
    if frame is not None and str(by) in frame.columns:
        cells = frame[str(by)]
    elif str(by) in known:
        cells = pd.Series(known[str(by)][0].decode(known[str(by)][1]))
    else:
        raise unknown("column for by", by, [*known, *(() if frame is None else frame.columns)])
    if cells.dtype.kind in "fiuM" and cells.nunique() > _FEW_VALUES:
        cells = pd.qcut(cells, _BINS, duplicates="drop")
    subgroups = pd.Categorical(cells).remove_unused_categories()
    if cells.hasnans:
        subgroups = subgroups.add_categories(["(missing)"]).fillna("(missing)")
    return values, weight, subgroups


def _compared(means: np.ndarray, scale: str) -> np.ndarray:
    before, after = means
    if scale == "odds-ratio":
        return np.exp(logit(after) - logit(before))
    return after / before if scale == "ratio" else after - before


def contrast(
    problem: Problem,
    draws: Draws,
    move: dict[int, np.ndarray],
    rows: tuple[np.ndarray, np.ndarray, pd.Categorical],
    scale: str,
    relevant: Sequence[int],
    ci_prob: float,
) -> pd.DataFrame:
    """A row for each subgroup. `relevant` has the inputs whose new combinations would matter."""
    table, (values, weight, subgroups) = problem.table, rows
    sizes, count = np.bincount(subgroups.codes), len(draws["noise_sd"])
    chance = np.maximum(_MOST_ROWS / len(values), _LEAST_IN_A_SUBGROUP / sizes)[subgroups.codes]
    kept = np.flatnonzero(np.random.default_rng(0).random(len(values)) < chance)
    average = (subgroups.codes[kept] == np.arange(len(sizes))[:, None]) * weight[kept]
    average = average / (average.sum(axis=1, keepdims=True) + 1e-300)

    (means, steady), is_outside = np.zeros((2, 2, len(sizes), count)), np.zeros(len(kept), bool)
    for side in range(2):
        moved = values[kept]
        moved[:, list(move)] = [own[side] for own in move.values()]
        is_outside |= is_past_the_range(table, moved)[:, list(move)].any(axis=1)
        is_outside |= is_new_combination(table, moved, sorted({*relevant, *move}))
        for part in chunks(len(moved), 2 * count):
            at = new_rows(problem, draws, Rows(moved[part]))
            means[side] += (total := average[:, part] @ at.expected())
            steady[side] += average[:, part] @ own.expected() if (own := at.steadied()) else total
    if scale != "difference" and not (means > 0).all():
        raise InputError(
            f"The mean can be zero or less here, so it has no {scale!r}. Use 'difference'."
        )
    result = summarise(_compared(means, scale), ci_prob, _compared(steady, scale))
    # A change that is all but zero, as while an input's terms are off, has no sign.
    change = means[1] - means[0]
    sign = np.sign(change) * (np.abs(change) > 1e-9 * np.abs(means).max(axis=0))
    sign *= np.sign(result[["mean"]].to_numpy() - (scale != "difference"))
    result = result.assign(
        prob_sign=(1 + sign.mean(axis=1)) / 2, outside=average @ is_outside, rows=sizes
    )
    return result.set_axis(subgroups.categories)
