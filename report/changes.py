"""For each leading input, one contrast that shows its direction and its size."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ..analysis.questions.contrast import ExtrapolationWarning
from .style import label_of
from .wording import number, quantity, value

if TYPE_CHECKING:
    from ..analysis.fit import Fit

_TAIL = 0.1  # of an input's values, at each end, that a move leaves out
_COMMON = 0.03  # of the rows, for a level to be compared
_MONOTONE = 0.75  # the part of an effect's range that lies between its ends


class Change(NamedTuple):
    name: str
    start: str
    end: str
    size: str  # with its sign and its interval
    prob_sign: float
    outside: float
    sentence: str


def _move(fit: Fit, name: str) -> tuple[Any, Any, bool] | None:
    """Two values, and whether the effect turns round. A curve that does is compared at its extremes."""
    index = fit.table.names.index(name)
    column, values = fit.table.inputs[index], fit.table.population[:, index]
    seen, counts = np.unique(present := values[~np.isnan(values)], return_counts=True)
    if len(seen) < 2:
        return None
    effect = fit.effect([name], latent=True) if name in fit.terms else None
    if column.kind == "category":
        seen = seen[counts >= min(_COMMON * len(values), np.sort(counts)[-2])]
        ends = seen[[0, -1]]
        if effect is not None and len(seen) > 2:
            heights = effect["mean"][np.isin(column.encode(effect.iloc[:, 0]), seen)].to_numpy()
            ends = seen[np.argsort(heights, kind="stable")[[0, -1]]]
        low, high = column.decode(ends)
        return low, high, False
    ends, turns = np.quantile(present, [_TAIL, 1 - _TAIL], method="nearest"), False
    ends = ends if np.ptp(ends) > 0 else seen[[0, -1]]
    if effect is not None:
        grid = column.encode((curve := effect[effect.iloc[:, 0].notna()]).iloc[:, 0])
        inside = seen[(ends[0] <= seen) & (seen <= ends[1])]
        heights = np.interp(inside, grid, curve["mean"])
        if turns := bool(abs(heights[-1] - heights[0]) < _MONOTONE * np.ptp(heights)):
            ends = np.sort(inside[[heights.argmin(), heights.argmax()]])
    if column.kind == "number" and np.ptp(ends) > 0:  # to three digits of the move, within the data
        ends = ends.round(2 - int(np.floor(np.log10(np.ptp(ends))))).clip(seen[0], seen[-1])
    low, high = column.decode(ends)
    return low, high, turns


def change(fit: Fit, name: str, main_part: float) -> Change | None:
    """`main_part` is the part of the input's share that its main effect has."""
    if (move := _move(fit, name)) is None:
        return None
    *ends, turns = move
    is_ratio, is_chance = fit.effects_are_ratios, fit.table.link in ("logit", "success")
    with warnings.catch_warnings(
        action="ignore", category=ExtrapolationWarning
    ):  # it is said below
        row = fit.contrast(name, *ends, scale="ratio" if is_ratio else "difference").iloc[0]
    three = row[["mean", "lower", "upper"]].to_numpy() * (100 if is_chance else 1)
    size, unit = 10 * min(np.abs(three).max() / 10, np.ptp(three)), " percentage points" * is_chance
    start, end = map(value, ends)
    if is_ratio:
        shown = "\N{MULTIPLICATION SIGN}{} ({} to {})".format(*(number(x, size) for x in three))
        how = "is {} times as long ({} to {})".format(*(number(x, size) for x in three))
    else:
        shown = "{}{unit} ({} to {})".format(
            *(number(x, size, signed=True) for x in three), unit=unit
        )
        mean, *limits = three * (1 if three[0] > 0 else -1)
        how = "is {}{unit} {way} ({} to {})".format(
            *(number(x, size) for x in (mean, *sorted(limits))),
            unit=unit,
            way="higher" if three[0] > 0 else "lower",
        )
    word = "For" if fit.table.inputs[fit.table.names.index(name)].kind == "category" else "At"
    sentence = f"{word} {end} rather than {start}, {quantity(fit)} {how}."
    if main_part < 0.5:
        sentence += " That average hides most of its effect, which depends on other inputs."
    elif turns:
        sentence += " The effect changes direction over its range."
    if row["outside"] > 0.5:
        sentence += " Few rows could make that move alone, so it is an extrapolation."
    return Change(label_of(name), start, end, shown, row["prob_sign"], row["outside"], sentence)


def changes(fit: Fit, inputs: pd.DataFrame, terms: pd.DataFrame) -> dict[str, Change]:
    """For each row of a table of relevance."""
    main_parts = terms["mean"].reindex(inputs.index, fill_value=0) / inputs["mean"].clip(1e-12)
    found = {str(name): change(fit, str(name), part) for name, part in main_parts.items()}
    return {name: own for name, own in found.items() if own}
