"""Plots of how the fit went: its predictions, a network's weights, a search's or an optimiser's path."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from ..analysis.summaries import CI_PROB
from ..tables.errors import InputError
from .style import BLUE, GREY, VERMILION, chosen, label_of, panel, rows_panel, stamped, styled, text

if TYPE_CHECKING:
    from ..analysis.fit import Fit

MOST_POINTS = 1000
_BINS = 10


@styled()
def plot_autocorrelation(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """`fit.residual_autocorrelation()`, with the band that holds 95% of independent residuals'."""
    found, ax, chance = fit.residual_autocorrelation(), panel(ax, 2.6), 2 / np.sqrt(fit.table.rows)
    ax.axhspan(-chance, chance, color=GREY, alpha=0.2, linewidth=0)
    ax.bar(found.index, found, width=0.4, color=BLUE)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Lag, in rows", ylabel="Autocorrelation of the residuals")
    return stamped(ax, fit)


@styled()
def plot_predictions(fit: Fit, *, ci_prob: float = CI_PROB, ax: Axes | None = None) -> Axes:
    """`fit.fitted()`, at up to 1,000 rows. Events are shown as their rate in each tenth of the rows."""
    table, ax = fit.fitted(most=MOST_POINTS, ci_prob=ci_prob), panel(ax, 3.8)
    if fit.table.link == "logit":
        bins = table.groupby(
            pd.qcut(table["mean"].rank(method="first"), min(_BINS, len(table) // 5)), observed=True
        )
        ax.plot(bins["mean"].mean(), bins["observed"].mean(), "o-", color=BLUE)
        ax.set(xlabel="Predicted probability", ylabel="Observed rate")
        ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
        return stamped(ax, fit)
    # A bound is a miss only if the whole interval is on its wrong side.
    side = table.get("censored", pd.Series(0, table.index))
    inside = (table["observed"] >= table["lower"]) | (side > 0)
    inside &= (table["observed"] <= table["upper"]) | (side < 0)
    level = f"the {100 * ci_prob:g}% interval"
    for rows, colour, marker, label in (
        (inside, BLUE, ".", f"{'consistent with' if side.any() else 'inside'} {level}"),
        (~inside, VERMILION, "x", f"outside {level}"),
    ):
        style: Any = {"color": colour, "markersize": 4, "alpha": 0.7}
        own = table[rows & (side == 0)]
        ax.plot(own["mean"], own["observed"], marker, label=f"{rows.mean():.0%} {label}", **style)
        for sign, arrow, kind in ((1, "^", "A lower bound"), (-1, "v", "An upper bound")):
            if len(own := table[rows & (side == sign)]):
                label = f"{kind} (censored)" if colour == BLUE else "_"
                ax.plot(own["mean"], own["observed"], arrow, fillstyle="none", label=label, **style)
    ends = table["mean"].agg(["min", "max"])
    ax.plot(ends, ends, color=GREY, linewidth=0.8)
    name = label_of(fit.table.target_name)
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.set(xlabel=text(f"Predicted {name}", 40), ylabel=text(f"Observed {name}", 32))
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0, handletextpad=0)
    return stamped(ax, fit)


@styled()
def plot_survival(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """Kaplan-Meier curves beside predicted ones, for each third of the rows by predicted time."""
    curves, ax = fit.survival_curves(), panel(ax, 3.8)
    for (third, own), colour in zip(
        curves.groupby("third", sort=False), (VERMILION, GREY, BLUE), strict=False
    ):
        ax.step(
            own["time"], own["observed"], where="post", color=colour, label=f"The {third} third"
        )
        ax.plot(own["time"], own["predicted"], "--", color=colour, linewidth=1)
    ax.set(xlabel=text(fit.table.target_name, 40), ylabel="Chance of no event yet", ylim=(0, 1.02))
    ax.legend(title="Kaplan-Meier; dashed, predicted", loc="lower left", bbox_to_anchor=(0, 1))
    return stamped(ax, fit)


@styled()
def plot_hinton(fit: Fit, *, inputs: Iterable[str] | None = None, ax: Axes | None = None) -> Axes:
    """`fit.network_weights()`. A square's area is a weight's size, and it is hollow if negative."""
    weights = fit.network_weights()
    hidden, names = weights.iloc[1:-1], chosen(fit.rank_probabilities().index, inputs)
    features = [
        label
        for name in names
        for label in hidden.index
        if name in (label, label.rpartition("[")[0])
    ]
    shown = pd.concat([hidden.loc[features], weights.iloc[[0, -1]]])
    ax, largest = rows_panel(ax, list(shown.index)), np.abs(weights.to_numpy()).max()
    squares, faces = [], []
    for (row, unit), weight in np.ndenumerate(shown.to_numpy()):
        side = 0.9 * np.sqrt(abs(weight) / largest)
        squares.append(Rectangle((unit + 1 - side / 2, row - side / 2), side, side))
        faces.append(BLUE if weight > 0 else "white")
    edges = [BLUE if face == BLUE else VERMILION for face in faces]
    ax.add_collection(PatchCollection(squares, facecolors=faces, edgecolors=edges, linewidths=0.8))
    ax.axhline(len(features) - 0.5, color=GREY, linewidth=0.6)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlim=(0.4, shown.shape[1] + 0.6), xlabel="Hidden unit (hollow: negative)")
    return stamped(ax, fit, len(names), len(fit.table.names))


@styled()
def plot_search_path(fit: Fit, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """`fit.search_path`: the evidence by size, or SUPANOVA's error by stage. `label` is for a legend."""
    if not hasattr(fit, "search_path"):
        raise InputError(f"{type(fit.model).__name__} makes no search, so it has no path.")
    path, ax = fit.search_path, panel(ax)
    if "mse" in path:
        stages = [f"{s}: {row.terms} terms\n({row.measured_on})" for s, row in path.iterrows()]
        ax.bar(stages, path["mse"], width=0.5, color=BLUE)
        ax.set(xlabel="Stage", ylabel="Mean squared error")
        return ax
    ax.plot(path["size"], path["log_evidence"], ".-", linewidth=0.8, label=label and text(label))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="Basis functions", ylabel="Log evidence")
    return ax


@styled()
def plot_objective(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """`fit.idata["approximation"]["objective"]`: the bound or the log posterior, step by step."""
    if "approximation" not in fit.idata:
        raise InputError(f"{fit.method} is a sampler, so it has no objective. Try plot_trace.")
    objective, ax = fit.idata["approximation"]["objective"], panel(ax)
    ax.plot(np.arange(1, objective.size + 1), objective, ".-", linewidth=0.8)
    name = objective.attrs["long_name"]
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set(xlabel="Iteration", ylabel=name[0].upper() + name[1:])
    return stamped(ax, fit)
