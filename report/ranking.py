"""Plots of what matters: the ranking, its ranks, the interactions, and its stability."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ..analysis.explanation import Explanation
from ..analysis.shares.relevance import Grouping
from ..analysis.summaries import CI_PROB, SURE
from .style import BLUE, GREY, chosen, heatmap, rows_panel, stamped, styled, texts

if TYPE_CHECKING:
    from ..analysis.studies.stability import Stability


@styled()
def plot_relevance(
    fit: Explanation,
    by: Grouping = "input",
    *,
    inputs: Iterable[str] | None = None,
    measure: Literal["share", "hyperparameter"] = "share",
    ci_prob: float = CI_PROB,
    ax: Axes | None = None,
) -> Axes:
    """`fit.relevance(by)`, with intervals. A point is filled where `prob` is above 0.9.

    `inputs` keeps those inputs, or by term, the terms among them. At most 20 rows show unless named.
    """
    table = fit.relevance(by, measure=measure, ci_prob=ci_prob)
    if by == "term" and inputs is not None:
        among, terms = set(chosen(fit.table.names, inputs)), fit.terms
        table, inputs = (
            table[[label in terms and among.issuperset(terms[label]) for label in table.index]],
            None,
        )
    shown = table.loc[chosen(table.index, inputs)]
    ax, rows = rows_panel(ax, list(shown.index)), np.arange(len(shown))
    ax.hlines(rows, shown["lower"], shown["upper"], color=BLUE)
    faces = np.where(shown["prob"] > SURE, BLUE, "white")
    ax.scatter(shown["mean"], rows, s=28, facecolors=faces, edgecolors=BLUE, zorder=3)
    if measure == "share":
        ax.axvline(0, color=GREY, linewidth=0.6)
        ax.set_xlim(right=max(ax.get_xlim()[1], 0.05))
        ax.xaxis.set(
            major_formatter=PercentFormatter(1, 0),
            major_locator=MaxNLocator(5, steps=[1, 2, 5, 10]),
        )
    elif len(shown) and (shown["lower"] > 1e-12).all():
        ax.set_xscale("log")
    quantity = "Share of the variance" if measure == "share" else "Hyperparameter"
    ax.set_xlabel(f"{quantity} ({100 * ci_prob:g}% interval)")
    return stamped(ax, fit, len(shown), len(table))


@styled()
def plot_rank_probabilities(
    fit: Explanation, *, inputs: Iterable[str] | None = None, ax: Axes | None = None
) -> Axes:
    """`fit.rank_probabilities()`: how likely each input is to hold each place."""
    table = fit.rank_probabilities()
    shown = table.loc[chosen(table.index, inputs)]
    last = np.flatnonzero(shown.max() >= shown.max().max() / 100).max() + 1
    ax = rows_panel(ax, list(shown.index))
    heatmap(ax, shown.iloc[:, :last], "Probability", 1)
    places = np.arange(0, last, 1 + (last - 1) // 10)
    ax.set_xticks(places, map(str, places + 1))
    ax.set_xlabel("Rank")
    return stamped(ax, fit, len(shown), len(table))


@styled()
def plot_interactions(
    fit: Explanation, *, inputs: Iterable[str] | None = None, ax: Axes | None = None
) -> Axes:
    """`fit.interactions()`: each pair's mean share, below the diagonal."""
    matrix = fit.interactions()
    names = chosen(matrix.index, inputs)[: 12 if inputs is None else None]
    pairs = matrix.loc[names, names].where(np.tri(len(names), k=-1, dtype=bool)).iloc[1:, :-1]
    labels = texts(pairs.columns, 16, 1)
    ax = rows_panel(ax, list(pairs.index), extra=1.1 + 0.075 * max(map(len, labels), default=0))
    if pairs.notna().any(axis=None):
        heatmap(ax, pairs, "Pair's share", max(np.nanmax(pairs), 0.02))
    else:
        ax.text(0.5, 0.5, "No interactions", ha="center", transform=ax.transAxes)
    ax.set_xticks(range(len(labels)), labels, rotation=90)
    return stamped(ax, fit, len(names), len(matrix))


@styled()
def plot_stability(
    study: Stability,
    by: Literal["input", "term"] = "input",
    *,
    inputs: Iterable[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """`study.ranks`, with a dot's area for how often; or by term, `study.kept`."""
    if by == "term":
        kept = study.kept[
            chosen(study.kept.index[: max((study.kept > 0).sum(), 1)], inputs, "term")
        ]
        ax = rows_panel(ax, list(kept.index))
        ax.barh(range(len(kept)), kept, height=0.6, color=BLUE)
        ax.xaxis.set_major_formatter(PercentFormatter(1, 0))
        ax.set(xlim=(0, 1), xlabel="Partitions that kept the term")
        return ax
    ranks = study.ranks.loc[chosen(study.ranks.index, inputs)]
    ax = rows_panel(ax, list(ranks.index))
    for row, (_, own) in enumerate(ranks.iterrows()):
        often = own.value_counts(normalize=True)
        ax.hlines(row, own.min(), own.max(), color=GREY, linewidth=0.6)
        ax.scatter(often.index, np.full(len(often), row), s=130 * often, color=BLUE, zorder=3)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(
        xlim=(0.4, np.nanmax(ranks) + 0.6),
        xlabel=f"Rank in {ranks.shape[1]} partitions (area: how often)",
    )
    return ax
