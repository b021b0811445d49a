"""Which columns are no use as inputs, and what a reader should know about the rest."""

import re

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from .columns import MAX_LEVELS, Input, is_written_number
from .errors import listing

_IDENTIFIER = re.compile(
    r"(?i:Unnamed: 0|row_?names?|index|obs|case|record|serial|(?:.*[\W_])?(?:id|no|nr|key|row|number)\.?)"
    r"|.*[a-z](?:ID|Id)"
)
_A_SCALE = re.compile(
    r"(?i)[xtn]\d*|.*(?:time|day|week|month|year|hour|minute|second|age|step|period|trial|dose).*"
)
_FEWEST_LABELS = 5
_MOST_ROWS = 20_000
_DETERMINES = 0.999  # a rank correlation
LEAKAGE = "may be target leakage"


def is_constant(values: np.ndarray) -> bool:
    """Constant but for rounding, as a sum of fractions is."""
    return bool(np.ptp(values) <= 8 * np.spacing(np.abs(values).max()))


def counts_the_rows(name: str, cells: pd.Series) -> bool:
    """0, 1, 2, ... or 1, 2, 3, ... down the table, under a name that does not make it a measurement."""
    if _A_SCALE.fullmatch(name) or not pd.api.types.is_numeric_dtype(cells) or cells.hasnans:
        return False
    return bool(cells.iloc[0] in (0, 1) and (np.diff(cells.to_numpy(float)) == 1).all())


def reason_to_drop(
    column: Input, cells: pd.Series, values: np.ndarray, asked_for: bool
) -> str | None:
    present = values[~np.isnan(values)]
    if not len(present):
        return "is missing in every row"
    if is_constant(present) and not column.has_missing:
        return "is constant"
    if asked_for:
        return None
    if column.kind == "category":
        labels = (
            cells.astype(str)[~np.isnan(values)].nunique() if column.pools else len(column.levels)
        )
        if labels > max(len(present) / 2, _FEWEST_LABELS):
            return f"has {labels} different labels in {len(present)} rows, like a name or free text"
    elif _IDENTIFIER.fullmatch(column.name) and (present % 1 == 0).all():
        is_distinct = len(pd.unique(present)) > max(0.95 * len(present), _FEWEST_LABELS)
        return "only numbers the rows" if is_distinct else None
    return None


def remarks(column: Input, values: np.ndarray) -> list[str]:
    name, notes = column.name, []
    if gaps := int(np.isnan(values).sum()):
        notes.append(
            f"{name} is missing in {gaps} row{'s' * (gaps > 1)}; being missing counts as part of it."
        )
    if column.is_clock:
        notes.append(f"{name} is read as a time of day, in hours since midnight.")
    if column.pools:
        pooled = np.count_nonzero(values == MAX_LEVELS - 1)
        notes.append(
            f"{name} has over {MAX_LEVELS} levels, so its rarest, in {pooled} rows, count as one. "
            "Differences among those count as noise."
        )
    if column.levels:
        notes += _label_remarks(column)
    if column.kind == "number" and re.search(r"(?i:^id$|[\W_]id$)|[a-z]I[Dd]$", name):
        notes.append(
            f"{name} is named like an identifier. If it marks batches of rows, pass it as groups."
        )
    return notes


def _label_remarks(column: Input) -> list[str]:
    name, notes = column.name, []
    labels = pd.Series([level for level in column.levels if isinstance(level, str)], dtype="str")
    words = labels[~is_written_number(labels)]
    if len(words) and 2 * len(words) < len(column.levels) and not column.pools:
        notes.append(
            f"{name} is mostly numbers, but is read as labels because of {listing(words, 3)}. If that is a "
            "slip or a gap, correct or blank it."
        )
    alike = labels[labels.str.casefold().duplicated(keep=False)].sort_values(
        key=lambda own: own.str.casefold()
    )
    if len(alike):
        notes.append(
            f"{name} has labels that differ only in case, and count as different: {listing(alike, 4)}."
        )
    return notes


def leakage_notes(
    inputs: tuple[Input, ...], values: np.ndarray, outcome: Input, target: np.ndarray
) -> list[str]:
    """Inputs that rise and fall with the target, or that cut it into bands."""
    every = 1 + len(target) // _MOST_ROWS
    return [
        f"{column.name} {LEAKAGE}: it {sign} {outcome.name}. If it was worked out from {outcome.name}, or "
        "the other way round, leave it out: it hides what the other inputs do."
        for column, own in zip(inputs, values[::every].T, strict=True)
        if (sign := _sign_of_leakage(column, own, target[::every]))
    ]


def _sign_of_leakage(column: Input, values: np.ndarray, target: np.ndarray) -> str | None:
    present = ~np.isnan(values)
    if column.has_missing and _bands(present * 1.0, target):
        return "is missing for just one range of"
    values, target = values[present], target[present]
    if len(values) < 10 or np.ptp(values) == 0 or np.ptp(target) == 0:
        return None
    if column.kind != "category":
        if abs(np.corrcoef(rankdata(values), rankdata(target))[0, 1]) > _DETERMINES:
            return "is all but a rescaled copy of"
        if _bands(target, values):
            return "has a range of its own for each value of"
    return "marks out separate ranges of" if _bands(values, target) else None


def _bands(labels: np.ndarray, values: np.ndarray) -> bool:
    """Whether a few labels, each on many rows, hold ranges of the values that do not overlap."""
    counts = np.unique(labels, return_counts=True)[1]
    if not 2 <= len(counts) <= len(labels) / 10 or len(labels) - counts.max() < 8:
        return False
    ends = (
        pd.Series(values).groupby(labels).agg(["min", "max"]).sort_values(["min", "max"]).to_numpy()
    )
    is_one_value = ends[:, 0] == ends[:, 1]
    return bool(((ends[1:, 0] > ends[:-1, 1]) | (is_one_value[1:] & is_one_value[:-1])).all())
