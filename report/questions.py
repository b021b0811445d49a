"""Plots of one row's explanation, and of the best subsets of inputs."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..analysis.questions.subsets import Subsets
from ..analysis.summaries import CI_PROB
from ..tables.errors import InputError, check_count
from ..tables.frames import Data, as_frame
from .style import BLUE, GREY, VERMILION, label_of, rows_panel, stamped, styled, text
from .wording import SCORES, number, quantity, value

if TYPE_CHECKING:
    from ..analysis.fit import Fit

_NAMED_STEPS = 12


@styled()
def plot_explanation(
    fit: Fit,
    row: Data,
    *,
    latent: bool = False,
    most: int = 10,
    ci_prob: float = CI_PROB,
    ax: Axes | None = None,
) -> Axes:
    """`fit.explain` of one row as a waterfall, from the baseline to the prediction.

    The `most` largest parts have a bar each, with the part's interval at its end.
    """
    check_count("most", most)
    frame = as_frame(row.to_frame().T.infer_objects() if isinstance(row, pd.Series) else row)
    if len(frame) != 1:
        raise InputError(
            f"A waterfall is of one row, not {len(frame)}. Give one, such as rows.iloc[[0]]."
        )
    table = fit.explain(frame, latent=latent, ci_prob=ci_prob).droplevel("row")
    baseline, parts = table["mean"].iloc[0], table.iloc[1:]
    parts = parts.iloc[np.argsort(-parts["mean"].abs().to_numpy(), kind="stable")]
    pairs = zip(fit.table.inputs, fit.table.encode(frame).T, strict=True)
    cells = {column.name: f" = {value(column.decode(own)[0])}" for column, own in pairs}
    names = [label_of(name) + cells.get(name, "") for name in parts.index[:most]]
    if len(rest := parts.iloc[most:]):
        names.append(f"{len(rest)} other{'s' * (len(rest) > 1)}")
        parts = pd.concat([parts.iloc[:most], rest[["mean"]].sum().to_frame().T])

    steps = parts["mean"].to_numpy()
    ends, rows = baseline + steps.cumsum(), np.arange(1, len(steps) + 1)
    ax = rows_panel(ax, ["Baseline", *names, "Prediction"], extra=1.1)
    ax.vlines(
        [baseline, *ends],
        np.arange(len(rows) + 1),
        np.r_[rows, len(rows) + 1],
        color=GREY,
        linewidth=0.6,
    )
    ax.barh(rows, steps, 0.6, ends - steps, color=np.where(steps > 0, VERMILION, BLUE))
    ax.hlines(
        rows,
        ends - steps + parts["lower"],
        ends - steps + parts["upper"],
        color="black",
        linewidth=0.9,
    )
    ax.plot([baseline, ends[-1]], [0, len(rows) + 1], "o", color="black", markersize=5)
    size = np.abs(steps).max()
    marks = [
        number(baseline, size),
        *(number(step, size, signed=True) for step in steps),
        number(ends[-1], size),
    ]
    for place, mark in enumerate(marks):
        ax.text(1.02, place, mark, transform=ax.get_yaxis_transform(), va="center", size=9)
    ax.use_sticky_edges = False
    ax.xaxis.set_major_locator(MaxNLocator(4))
    name = (
        fit.table.scale.describe(label_of(fit.table.target_name))
        if latent
        else quantity(fit, per_unit=False)
    )
    ax.set_xlabel(text(name[:1].upper() + name[1:] if name.startswith("the ") else name, 34))
    return stamped(ax, fit)


@styled()
def plot_subsets(found: Subsets | Fit, *, ax: Axes | None = None) -> Axes:
    """`fit.subsets()`: each size's held-out score with its standard error, and that of all inputs."""
    found = found if isinstance(found, Subsets) else found.subsets()
    path, score, names = found.path.head(_NAMED_STEPS + 1), found.score, ["None"]
    for before, after in zip(path["inputs"], path["inputs"][1:], strict=False):
        added = [label_of(name) for name in after if name not in before]
        removed = [f" \N{MINUS SIGN} {label_of(name)}" for name in before if name not in after]
        names.append(f"{len(after)}: + {' + '.join(added)}{''.join(removed)}")
    ax = rows_panel(ax, names, extra=1.2)
    mean, error = path[score], path[f"{score}_se"]
    ax.axvline(found.whole["mean"][score], color=GREY, linewidth=0.8, linestyle="--")
    ax.hlines(path.index, mean - error, mean + error, color=BLUE)
    ax.plot(mean, path.index, "o", color=BLUE, markerfacecolor="white", markersize=5)
    if (size := len(found.suggested)) in path.index:
        ax.plot(mean[size], size, "o", color=VERMILION, markersize=7)
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.set_xlabel(f"Held-out {SCORES[score]}")
    remarks = ["filled: suggested; dashed: all inputs", found.whole.columns.name]
    ax.set_title("\n".join(map(str, filter(None, remarks))), loc="right", size=8, color=GREY)
    return ax
