"""Plots of a term's shape, in the data's own units."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..analysis.explanation import Explanation
from ..analysis.shares.effects import term_inputs
from ..analysis.summaries import CI_PROB
from ..tables.errors import InputError
from .style import (
    BLUE,
    COLOURS,
    DIVERGING,
    GREY,
    MOST_ROWS,
    WIDTH,
    chosen,
    label_of,
    panel,
    rows_panel,
    stamped,
    styled,
    text,
    texts,
)

_MOST_MARKS = 1000
_MOST_TICKS = 12
_FAINTEST = 0.06
_SLICES = 3
_RARE = 0.1  # of the rows

type Term = str | Sequence[str]


@styled()
def plot_effect(
    fit: Explanation,
    term: Term,
    *,
    simultaneous: bool = False,
    ci_prob: float = CI_PROB,
    ax: Any = None,
) -> Any:
    """`fit.effect(term)`, and the Axes that it is on.

    A main effect has its band, and a rug of the data. A pair is a surface that fades where
    `fit.support(term)` does; or if one input has a few levels, a curve and a band for each. A three-way
    term is a surface at up to three values of one input: it takes and returns a list of Axes.
    """
    names = [fit.table.names[index] for index in term_inputs(term, fit.table.names)]
    if len(names) > 3:
        raise InputError(
            "A plot can show a term of up to three inputs. fit.effect has its numbers."
        )
    effect = fit.effect(names, simultaneous=simultaneous, ci_prob=ci_prob)
    if len(names) == 1:
        return stamped(_main_effect(fit, names[0], effect, ax), fit)
    if len(names) == 2 and (across := _input_of_few_levels(fit, names, effect)) is not None:
        return stamped(_curves(fit, names, effect, across, ax), fit)
    effect = (
        effect.iloc[:, : len(names)]
        .set_axis(range(len(names)), axis=1)
        .assign(mean=effect["mean"], support=fit.support(names))
    )
    shown = effect["mean"][effect["support"] >= effect["support"].max() / 3]
    if fit.effects_are_ratios:
        limit = max(shown.max(), 1 / shown.min(), 1 + 1e-9)
        colours = ScalarMappable(LogNorm(1 / limit, limit), DIVERGING)
    else:
        limit = max(shown.abs().max(), 1e-12)
        colours = ScalarMappable(Normalize(-limit, limit), DIVERGING)
    if len(names) == 2:
        axes = [
            _surface(
                fit, names, effect, colours, panel(ax, _surface_height(fit, names)), marks=True
            )
        ]
    else:
        axes = _slices(fit, names, effect, colours, ax)
    bar = axes[0].figure.colorbar(
        colours, ax=axes, label=_quantity(fit, "Joint effect"), aspect=20 * len(axes)
    )
    if fit.effects_are_ratios:
        ticks = np.geomspace(1 / limit, limit, 5).tolist()
        bar.set_ticks(ticks, labels=[f"{tick:.2f}" for tick in ticks])
        bar.minorticks_off()
    stamped(axes[0], fit)
    return axes[0] if len(names) == 2 else axes


@styled()
def plot_effects(
    fit: Explanation,
    inputs: Iterable[str] | None = None,
    *,
    simultaneous: bool = False,
    ci_prob: float = CI_PROB,
) -> Figure:
    """Main effects side by side, most relevant first. Unset, those of the leading nine inputs."""
    import matplotlib.pyplot as plt

    mains = [name for name in fit.rank_probabilities().index if name in fit.terms]
    names = mains[:9] if inputs is None else chosen(fit.rank_probabilities().index, inputs)
    columns = min(max(len(names), 1), 3)
    rows = max(-(-len(names) // columns), 1)
    figure = plt.figure(figsize=(3.9 * columns, 3 * rows))
    axes = {}
    for place, name in enumerate(names, 1):
        ax = figure.add_subplot(rows, columns, place)
        if name in mains:
            axes[name] = plot_effect(fit, [name], simultaneous=simultaneous, ci_prob=ci_prob, ax=ax)
        else:
            ax.set(xlabel=_named(fit, name), xticks=[], yticks=[])
            ax.text(0.5, 0.5, "No main effect was kept", ha="center", transform=ax.transAxes)
    share_limits(fit, axes)
    if not names:
        figure.text(0.5, 0.5, "No main effect was kept", ha="center")
    return figure


def share_limits(fit: Explanation, axes: dict[str, Axes]) -> None:
    """Put main effects on one scale, so that a small one looks small."""
    sides = [ax.xaxis if _is_category(fit, name) else ax.yaxis for name, ax in axes.items()]
    limits = [side.get_view_interval() for side in sides]
    for side in sides:
        side.axes.set(**{f"{side.axis_name}lim": (np.min(limits), np.max(limits))})


def _is_category(fit: Explanation, name: str) -> bool:
    return fit.table.inputs[fit.table.names.index(name)].kind == "category"


def _named(fit: Explanation, name: str, width: int = 40, lines: int = 2) -> str:
    """An input's label, which differs from every other input's."""
    column = fit.table.inputs[place := fit.table.names.index(name)]
    unit = column.zone or ("hour of the day" if column.is_clock else None)
    return texts(fit.table.names, width, lines)[place] + f" ({unit})" * bool(unit)


def _quantity(fit: Explanation, kind: str) -> str:
    if fit.effects_are_ratios:
        return f"{kind}, as a time ratio"
    names = {"logit": "the probability", "success": "the probability"}
    target = "the rate" if fit.table.has("exposure") else label_of(fit.table.target_name)
    return text(f"{kind} on {names.get(fit.table.link, target)}", 30)


def _rows_of(fit: Explanation, names: list[str]) -> pd.DataFrame:
    return fit.table.frame_at(fit.table.sample_rows(_MOST_MARKS))[names]


def _main_effect(fit: Explanation, name: str, effect: pd.DataFrame, ax: Axes | None) -> Axes:
    if _is_category(fit, name):
        return _levels(fit, name, effect, ax)
    ax, x = panel(ax, 3), effect.iloc[:, 0]
    curve = effect[x.notna()]
    ax.axhline(int(fit.effects_are_ratios), color=GREY, linewidth=0.6)
    _curve(ax, x.dropna(), curve, BLUE)
    if len(curve) == 2:
        _two_ticks(ax, x.dropna())
    else:
        rug = _rows_of(fit, [name])[name].dropna()
        ax.plot(
            rug,
            np.full(len(rug), 0.02),
            "|",
            color=GREY,
            alpha=0.4,
            transform=ax.get_xaxis_transform(),
        )
        _few_ticks(ax, x)
    for _, gap in effect[x.isna()].iterrows():
        _missing_level(ax, gap, _is_rarely_missing(fit, name) and len(curve) > 1)
    ax.set(xlabel=_named(fit, name), ylabel=_quantity(fit, "Effect"))
    return ax


def _curve(ax: Axes, x: Any, curve: pd.DataFrame, colour: str, as_points: bool = False) -> Any:
    """A line in its band. Nothing lies between two values, so those are points with intervals."""
    if as_points or len(curve) == 2:
        ax.vlines(x, curve["lower"], curve["upper"], color=colour)
        return ax.plot(x, curve["mean"], "o", color=colour, markersize=5)[0]
    ax.fill_between(x, curve["lower"], curve["upper"], color=colour, alpha=0.22, linewidth=0)
    marker = "o" if len(curve) <= _MOST_TICKS else ""
    return ax.plot(x, curve["mean"], color=colour, marker=marker, markersize=4)[0]


def _two_ticks(ax: Axes, x: pd.Series) -> None:
    ax.set_xticks(x)
    ax.margins(x=0.5)


def _is_rarely_missing(fit: Explanation, name: str) -> bool:
    return bool(np.isnan(fit.table.values[:, fit.table.names.index(name)]).mean() < _RARE)


def _missing_level(ax: Axes, gap: pd.Series, is_rare: bool) -> None:
    """Beside the curve. A rare one's wide interval is cut at the axis, and an arrow says so."""
    low, high = ax.get_ylim()
    if is_rare:
        ax.set_ylim(low, high)
    else:
        ax.set_ylim(low := min(low, gap["lower"]), high := max(high, gap["upper"]))
    beside: Any = {"transform": ax.get_yaxis_transform(), "color": BLUE, "clip_on": False}
    ax.plot([1.04, 1.04], np.clip([gap["lower"], gap["upper"]], low, high), **beside)
    marks = {"o": low <= gap["mean"] <= high, "v": gap["lower"] < low, "^": gap["upper"] > high}
    for (marker, is_shown), height in zip(marks.items(), (gap["mean"], low, high), strict=True):
        if is_shown:
            ax.plot(1.04, height, marker, markersize=4, **beside)
    ax.text(
        1.04, -0.03, "missing", transform=ax.transAxes, rotation=90, ha="center", va="top", size=8
    )


def _input_of_few_levels(fit: Explanation, names: list[str], effect: pd.DataFrame) -> int | None:
    """Of a pair, the category or two-valued input that can have a curve for each of its levels."""
    counts = [effect.iloc[:, place].nunique() for place in (0, 1)]
    for place in np.argsort(counts, kind="stable").tolist():
        is_few = counts[place] <= (len(COLOURS) - 1 if _is_category(fit, names[place]) else 2)
        if is_few and not (_is_category(fit, names[1 - place]) and counts[1 - place] > _MOST_TICKS):
            return place
    return None


def _curves(
    fit: Explanation, names: list[str], effect: pd.DataFrame, across: int, ax: Axes | None
) -> Axes:
    """Each level's curve runs over the range that its own rows have."""
    ax, along, rows = panel(ax, 3.5), names[1 - across], _rows_of(fit, names)
    effect = effect[effect.iloc[:, 1 - across].notna()]
    if _is_rarely_missing(fit, names[across]):
        effect = effect[effect.iloc[:, across].notna()]
    (codes, levels), x = (
        pd.factorize(effect.iloc[:, across], use_na_sentinel=False),
        effect.iloc[:, 1 - across],
    )
    places, ticks = pd.factorize(x)
    is_discrete, handles = _is_category(fit, along) or len(ticks) == 2, []
    ax.axhline(int(fit.effects_are_ratios), color=GREY, linewidth=0.6)
    for code, (level, colour) in enumerate(zip(levels, COLOURS, strict=False)):
        own, column = codes == code, rows[names[across]]
        if is_discrete:
            shift = 0.5 * ((code + 0.5) / len(levels) - 0.5)
            handles.append(_curve(ax, places[own] + shift, effect[own], colour, as_points=True))
            continue
        seen = rows[along][column.isna() if pd.isna(level) else column == level].dropna()
        if len(seen) and (inside := own & x.between(seen.min(), seen.max()).to_numpy()).sum() > 2:
            own = inside
        handles.append(_curve(ax, x[own], effect[own], colour))
    if is_discrete:
        labels = texts(map(_plain, ticks), 14, 1)
        ax.set_xticks(range(len(ticks)), labels, rotation=90 * (sum(map(len, labels)) > 36))
    else:
        _few_ticks(ax, x)
    ax.legend(
        handles,
        texts(map(_plain, levels), 16, 1),
        title=text(names[across], 36, 1),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=min(len(levels), 3),
        alignment="left",
        borderaxespad=0.2,
    )
    ax.set(xlabel=_named(fit, along), ylabel=_quantity(fit, "Joint effect"))
    return ax


def _plain(value: object) -> object:
    return f"{value:.4g}" if isinstance(value, float) and not np.isnan(value) else value


def _few_ticks(ax: Axes, values: pd.Series) -> None:
    if pd.api.types.is_numeric_dtype(values):
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    elif pd.api.types.is_datetime64_any_dtype(values):
        ax.xaxis.set_major_locator(locator := AutoDateLocator(values.dt.tz, 2, 6))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator, values.dt.tz))


def _levels(fit: Explanation, name: str, effect: pd.DataFrame, ax: Axes | None) -> Axes:
    """Of many levels, the highest and the lowest."""
    total, half = len(effect), MOST_ROWS // 2
    if total > MOST_ROWS:
        effect = effect.sort_values("mean", ascending=False).take(np.r_[:half, -half:0])
    ax, rows = rows_panel(ax, effect.iloc[:, 0].tolist(), extra=1.3), np.arange(len(effect))
    ax.axvline(int(fit.effects_are_ratios), color=GREY, linewidth=0.6)
    ax.hlines(rows, effect["lower"], effect["upper"], color=BLUE)
    ax.plot(effect["mean"], rows, "o", color=BLUE, markersize=5)
    if _is_rarely_missing(fit, name) and (is_level := effect.iloc[:, 0].notna()).sum() > 1:
        ends = effect[["lower", "upper"]][is_level].to_numpy().ravel()
        ends = np.r_[ends, int(fit.effects_are_ratios), effect["mean"]]
        ax.set_xlim(ends.min() - (pad := 0.05 * np.ptp(ends) + 1e-12), ends.max() + pad)
    _few_ticks(ax, effect["mean"])
    ax.set(xlabel=_quantity(fit, "Effect"), ylabel=_named(fit, name, max(4 * len(effect), 18), 3))
    if total > MOST_ROWS:
        ax.set_title(f"{MOST_ROWS} most extreme of {total}", loc="left", size=8, color=GREY)
    return ax


def _surface_height(fit: Explanation, names: list[str]) -> float:
    return 3.5 + 1.1 * any(_is_category(fit, name) for name in names)


def _surface(
    fit: Explanation,
    names: list[str],
    effect: pd.DataFrame,
    colours: ScalarMappable,
    ax: Axes,
    marks: bool,
) -> Axes:
    """`effect` has the first input's values, and then the second's, in a grid."""
    effect = effect[
        np.all(
            [_is_category(fit, n) | effect.iloc[:, i].notna() for i, n in enumerate(names)], axis=0
        )
    ]
    axes = [effect.iloc[:, index].drop_duplicates() for index in (0, 1)]
    places = [
        np.arange(len(x)) if _is_category(fit, n) else x.to_numpy()
        for x, n in zip(axes, names, strict=True)
    ]
    mean, support = (effect[c].to_numpy().reshape(len(axes[0]), -1).T for c in ("mean", "support"))
    faded = colours.to_rgba(mean)
    faded[..., :3] = 1 - (1 - faded[..., :3]) * np.maximum(support, _FAINTEST)[..., None]
    ax.pcolormesh(*places, faded, shading="nearest", rasterized=True)
    if marks and not any(_is_category(fit, name) for name in names):
        rows = _rows_of(fit, names).dropna()
        ax.plot(
            rows[names[0]],
            rows[names[1]],
            ".",
            color="black",
            markersize=1.5,
            alpha=0.35,
            rasterized=True,
        )
    _few_ticks(ax, axes[0])
    for axis, name, values, rotation in zip(
        (ax.xaxis, ax.yaxis), names, axes, (90, 0), strict=True
    ):
        axis.set_label_text(_named(fit, name, 28))
        if _is_category(fit, name):
            every = 1 + (len(values) - 1) // _MOST_TICKS
            labels = texts(values[::every], 14, 1)
            axis.set_ticks(range(0, len(values), every), labels, rotation=rotation)
    return ax


def _slices(
    fit: Explanation,
    names: list[str],
    effect: pd.DataFrame,
    colours: ScalarMappable,
    axes: Sequence[Axes] | None,
) -> list[Axes]:
    """Across the input with the fewest values: in each third of its grid, among the data."""
    across = int(np.argmin([effect[index].nunique() for index in (2, 1, 0)]))
    across, codes = 2 - across, pd.factorize(effect[2 - across], use_na_sentinel=False)
    thickness = effect["support"].groupby(codes[0]).sum().to_numpy()
    thirds = np.array_split(np.arange(len(thickness)), min(_SLICES, len(thickness)))
    others = [name for index, name in enumerate(names) if index != across]
    if axes is None:
        import matplotlib.pyplot as plt

        size = (WIDTH, (_surface_height(fit, others) - 1.3) * len(thirds) + 0.3)
        axes = list(plt.subplots(len(thirds), figsize=size, squeeze=False)[1][:, 0])
    if np.ndim(axes) != 1 or len(axes) < len(thirds):  # type: ignore[arg-type]
        raise InputError(f"A three-way term needs a list of {len(thirds)} Axes, or none.")
    for ax, third in zip(axes, thirds, strict=False):
        filled = third[thickness[third] >= thickness[third].max() / 2]
        code = filled[len(filled) // 2]
        _surface(
            fit, others, effect[codes[0] == code].drop(columns=across), colours, ax, marks=False
        )
        shown = _plain(codes[1][code])
        ax.set_title(
            f"{text(names[across], 20, 1)} = {text(shown, 12, 1)}", loc="left", size=9, pad=12
        )
    return list(axes[: len(thirds)])
