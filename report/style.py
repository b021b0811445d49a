"""One look for every plot, in Okabe and Ito's colours, which colour-blind readers can tell apart."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from os.path import commonprefix
from textwrap import wrap
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.rcsetup import cycler

from ..analysis.display import printable
from ..analysis.explanation import Explanation
from ..tables.errors import InputError, unknown

BLUE, VERMILION, GREY = "#0072b2", "#d55e00", "#767676"
COLOURS = (BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", VERMILION, "#000000")
SEQUENTIAL = LinearSegmentedColormap.from_list("relevance", ["#ffffff", "#56b4e9", "#003f66"])
DIVERGING = LinearSegmentedColormap.from_list("effect", [BLUE, "#f3f0e6", VERMILION])
WIDTH = 4.8  # inches: text stays legible at a phone's width
MOST_ROWS = 20

_RC: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.formatter.limits": (-4, 6),
    "date.converter": "concise",
    "figure.constrained_layout.use": True,
    "font.size": 10,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "text.usetex": False,
}


@contextmanager
def styled() -> Iterator[None]:
    import matplotlib.pyplot as plt

    # This loads the backend. Inside the context, a notebook's showing of figures would be undone after it.
    plt.draw_if_interactive()
    with mpl.rc_context(_RC):
        yield


@contextmanager
def any_script() -> Iterator[None]:
    """For SVG, where the reader's own fonts draw the letters that Matplotlib's lack."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


_LABELS: ContextVar[Mapping[str, str]] = ContextVar("labels")


@contextmanager
def labelled(labels: Mapping[str, str]) -> Iterator[None]:
    """Inside it, plots and sentences give the reader's names in place of the columns' own."""
    token = _LABELS.set(labels)
    try:
        yield
    finally:
        _LABELS.reset(token)


def label_of(name: object) -> str:
    return _LABELS.get({}).get(str(name), str(name))


def text(name: object, width: int = 22, lines: int = 2) -> str:
    """A user's text as a label: wrapped, cut in the middle if too long, and never mathematics."""
    label = "(missing)" if pd.isna(name) else printable(label_of(name))
    if len(label) > (room := width * lines):
        label = f"{label[: room // 2]}…{label[1 + room // 2 - room :]}"
    parts = wrap(label, width)
    if len(parts) > lines + (lines > 2):
        parts = [label[start : start + width] for start in range(0, len(label), width)]
    return "\n".join(parts).replace("$", r"\$")


def texts(names: Iterable[object], width: int = 22, lines: int = 2) -> list[str]:
    """Labels that are seen together. Those that cutting would make alike show where they differ."""
    whole = [own if pd.isna(own) else label_of(own) for own in names]
    labels = [text(own, width, lines) for own in whole]
    for label in {own for own in labels if labels.count(own) > 1}:
        places = [place for place, own in enumerate(labels) if own == label]
        alike = [str(whole[place]) for place in places]
        start = max(len(commonprefix(alike)) - 3, 0)  # noqa: RUF071
        end = max(len(commonprefix([own[::-1] for own in alike])) - 3, 0)  # noqa: RUF071
        lead = alike[0][: min(start, width * lines // 3)] + "…" * bool(start)
        cut = [
            text(f"{lead}{own[start : len(own) - end]}{'…' * bool(end)}", width, lines)
            for own in alike
        ]
        if len(set(cut)) < len(set(alike)):
            cut = [text(own, width, len(own)) for own in alike]
        for place, own in zip(places, cut, strict=True):
            labels[place] = own
    return labels


def panel(ax: Axes | None, height: float = 3.2, width: float = WIDTH) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(width, height))[1]


def rows_panel(ax: Axes | None, names: Sequence[object], extra: float = 0.9) -> Axes:
    """With a labelled row for each name, the first on top."""
    labels = texts(names)
    row = 0.24 + 0.14 * max((label.count("\n") for label in labels), default=0)
    ax = panel(ax, extra + row * max(len(labels), 2))
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    return ax


def heatmap(ax: Axes, values: pd.DataFrame, label: str, top: float) -> None:
    """Blank where there is no value. Cells carry their numbers if there is room."""
    cells = values.to_numpy(dtype=float)
    edges = [np.arange(size + 1) - 0.5 for size in cells.shape[::-1]]
    mesh = ax.pcolormesh(
        *edges, cells, cmap=SEQUENTIAL, vmin=0, vmax=top, edgecolors="#e6e6e6", linewidth=0.4
    )
    ax.figure.colorbar(mesh, ax=ax, label=label, aspect=25)
    for (row, column), value in np.ndenumerate(cells if cells.shape[1] <= 7 else np.empty((0, 0))):
        if abs(value) >= 0.005:
            colour = "white" if value > 0.6 * top else "black"
            ax.text(
                column,
                row,
                f"{value:.2f}".replace("0.", "."),
                ha="center",
                va="center",
                color=colour,
                size=7,
            )


def chosen(names: Iterable[str], asked: Iterable[str] | None, kind: str = "input") -> list[str]:
    """Those asked for, in the order of `names`; or else the first that fit in a plot."""
    names = list(names)
    if asked is None:
        return names[:MOST_ROWS]
    wanted = [asked] if isinstance(asked, str) else [str(name) for name in asked]
    for name in wanted:
        if name not in names:
            raise unknown(kind, name, names)
    if not wanted:
        raise InputError(f"Name at least one {kind} to plot.")
    return [name for name in names if name in wanted]


def stamped(ax: Axes, fit: Explanation, shown: int = 0, total: int = 0) -> Axes:
    """A plot travels without its fit, so it carries the fit's warning and says what it leaves out."""
    checks = fit.diagnostics()
    remarks = [f"{shown} of {total} shown"] * (shown < total) + [checks.mark] * bool(checks.mark)
    if remarks:
        colour = GREY if checks.ok else VERMILION
        ax.set_title("; ".join(map(str, remarks)), loc="right", size=8, color=colour)
    return ax
