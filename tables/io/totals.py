"""Rows that summarise the others. A label suggests one, and arithmetic confirms it."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from .source import lines_named

_TOTAL = (
    r"(?:sub-?)?totals?|totale|totaal|totaux|sum|summe|(?:ins)?gesamt|итого|всего|合计|合計|总计"
)
# What each kind of label may stand for.
_STATISTICS = {
    r"all|overall": ("sum", "mean"),
    r"mean|average|avg": ("mean",),
    r"median": ("median",),
    r"sd|std|stdev|std\.? dev|standard deviation": ("std",),
    r"min|minimum": ("min",),
    r"max|maximum": ("max",),
    r"count|n": ("count",),
}
# A total may be of anything, as in "North and East Total". The other words are too common for that.
_LABELS = {
    rf"(?i)(?:.*[\s(])?(?:{_TOTAL})(?:[\s:.)].*)?": ("sum", "mean"),
    **{rf"(?i)(?:\S+\s)?(?:{own})(?:\s\S+)?[:.]?": how for own, how in _STATISTICS.items()},
}
_ANY = "|".join(f"(?:{own.removeprefix('(?i)')})" for own in _LABELS)
_SURE = re.compile(rf"(?i)(?:grand )?(?:{_TOTAL}):?")
_MOST_CANDIDATES = 0.5  # of the rows
_LEAST_UNLABELLED = 4  # rows above a total that has no label


def is_summary_label(cell: str) -> bool:
    return bool(re.fullmatch(_ANY, cell.strip(), re.IGNORECASE))


def without_totals(frame: pd.DataFrame, known: Collection[str]) -> tuple[pd.DataFrame, list[str]]:
    """`known` labels are levels of an input, whatever they say."""
    labels = _labels(frame, known)
    numbers = frame.select_dtypes("number")
    if len(frame) < 3 or numbers.empty or len(labels) > _MOST_CANDIDATES * len(frame):
        return frame, []
    totals, doubtful = [], []
    if len(labels):
        is_summary = _confirmed(numbers, labels)
        for label, own in is_summary.groupby(labels):
            is_last = own.index[0] >= frame.index[-len(labels)]
            if own.mean() >= 0.75 or (len(own) == 1 and is_last and _SURE.fullmatch(str(label))):
                totals += own.index.tolist()
            elif (len(own) == 1 and is_last and " " not in str(label)) or _SURE.fullmatch(
                str(label)
            ):
                doubtful += own.index.tolist()
    if not totals and _ends_in_sum(numbers):
        totals = [frame.index[-1]]
    notes = [f"Left out the totals or other summaries in {lines_named(totals)}."] if totals else []
    if doubtful:
        notes.append(
            f"Kept {lines_named(doubtful)} as data: the label suggests a summary, but the numbers do "
            "not summarise the other rows."
        )
    return frame.drop(index=totals) if totals else frame, notes


def _labels(frame: pd.DataFrame, known: Collection[str]) -> pd.Series:
    """Of the rows that are labelled like a summary, in the first few columns of text."""
    found = pd.Series(dtype="str", index=frame.index[:0])
    for _, cells in frame.select_dtypes(["object", "string"]).iloc[:, :3].items():
        words = pd.Series(cells.dropna().unique(), dtype="str")
        words = words[words.str.fullmatch(_ANY, case=False) & ~words.isin(list(known))]
        if len(words) and (own := cells[cells.isin(words)]).size <= _MOST_CANDIDATES * len(frame):
            found = pd.concat([found, own[~own.index.isin(found.index)]])
    return found.sort_index()


def _confirmed(numbers: pd.DataFrame, labels: pd.Series) -> pd.Series:
    """Whether each labelled row summarises the block above it, the block below, or all the rows."""
    is_labelled = numbers.index.isin(labels.index)
    plain, before = numbers[~is_labelled], np.cumsum(~is_labelled)[is_labelled]
    edges = np.unique(np.r_[0, before, len(plain)])
    blocks = plain.groupby(np.searchsorted(edges, np.arange(len(plain)), side="right") - 1)
    place, values = np.searchsorted(edges, before), numbers[is_labelled].to_numpy(float)
    sizes, result = np.r_[np.diff(edges), 0], np.zeros(len(labels), dtype=bool)
    for pattern, statistics in _LABELS.items():
        applies = labels.str.fullmatch(pattern).to_numpy(bool)
        for statistic in statistics if applies.any() else ():
            part = 0.5 if statistic == "sum" else 0.75
            whole = plain.agg(statistic).mask(plain.std() == 0).to_numpy(float)
            is_placed = (statistic in ("sum", "mean")) | np.isin(before, [0, len(plain)])
            is_placed &= ~labels.duplicated(keep=False).to_numpy()
            result |= applies & is_placed & _agree(values, whole[None], part)
            if statistic in ("sum", "mean"):
                # A row that repeats its neighbours' value is no sign of their mean.
                own = blocks.agg(statistic).mask((blocks.std() == 0) & (statistic == "mean"))
                for block in (place - 1, place):
                    exact = own.reindex(block).to_numpy(float)
                    result |= applies & (sizes[block] > 1) & _agree(values, exact, part)
    return pd.Series(result, labels.index)


def _agree(written: np.ndarray, exact: np.ndarray, part: float) -> np.ndarray:
    """Whether at least this part of each row's numbers are the exact ones, but for rounding."""
    is_close = np.isclose(written, exact, rtol=1e-3, atol=0)
    for digits in (1, 2, 3):
        is_close |= np.isclose(written, exact.round(digits), rtol=1e-9, atol=0)
    is_telling = ~np.isnan(written) & (written != 0) & ~np.isnan(exact)
    return (is_close & is_telling).sum(axis=1) >= np.maximum(part * is_telling.sum(axis=1), 1)


def _ends_in_sum(numbers: pd.DataFrame) -> bool:
    """With no label to go by, every number of the last row has to be its column's sum."""
    last = numbers.iloc[-1:].to_numpy(float)
    if len(numbers) <= _LEAST_UNLABELLED or np.count_nonzero(np.nan_to_num(last)) < 2:
        return False
    sums = np.array([[cells.iloc[:-1].sum() for _, cells in numbers.items()]], dtype=float)
    is_large = (np.abs(last) > numbers.iloc[-1000:-1].abs().max().to_numpy(float)).any()
    return bool(is_large and _agree(last, sums, 1)[0])
