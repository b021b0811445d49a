"""The report: one HTML file with no script, whose pictures are inside it."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable, Mapping
from importlib.metadata import version
from importlib.resources import files
from io import BytesIO
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from ..analysis.storage.files import PathLike, check_writable, write_whole
from ..models.ard_network import ArdNetwork
from ..tables.errors import InputError, unknown
from . import answer, checks, effects, fitting, ranking
from .changes import changes
from .questions import plot_subsets
from .style import any_script, label_of, labelled, styled
from .wording import SCORES, listed, number, quantity

if TYPE_CHECKING:
    from ..analysis.fit import Fit

_MAIN_EFFECTS, _INTERACTIONS, _TERM_ROWS, _WORST_CHECKS = 12, 6, 20, 5
_SUBSETS = 12
_MOST_VECTOR_POINTS = 150  # more are smaller as pixels
_WORTH_DRAWING = 0.1  # prob
_SVG: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "font.family": ["DejaVu Sans", "Verdana", "sans-serif"],
}


class Picture(NamedTuple):
    source: str
    caption: str


def write_report(
    fit: Fit, path: PathLike, title: str | None, labels: Mapping[Any, str] | None
) -> None:
    check_writable(path)
    with labelled(_checked(fit, labels or {})):
        page = _page(fit, title)
    write_whole(path, page.encode(errors="xmlcharrefreplace"))


def _checked(fit: Fit, labels: Mapping[Any, str]) -> dict[str, str]:
    """With the labels of terms added."""
    if not isinstance(labels, Mapping):
        raise InputError("labels must be a dictionary, such as {'bmi': 'Body mass index'}.")
    table, given = fit.table, {str(name): str(label) for name, label in labels.items()}
    columns = [*table.names, table.target_name, *(own.name for own in table.groupings)]
    columns += [table.denominators.column.name] if table.denominators else []
    if absent := [name for name in given if name not in columns]:
        raise unknown("column to label", absent[0], columns)
    terms = {
        label: ":".join(given.get(name, name) for name in names)
        for label, names in fit.terms.items()
        if given.keys() & set(names)
    }
    return terms | given


def _page(fit: Fit, title: str | None) -> str:
    inputs, terms, members = fit.relevance(), fit.relevance(by="term"), fit.terms
    interactions = terms.loc[[label for label in terms.index if len(members.get(label, ())) > 1]]
    contrasts = changes(fit, inputs[inputs["prob"] > answer.LIKELY].head(_MAIN_EFFECTS), terms)
    scores, subsets = fit.performance(), fit.subsets(_SUBSETS) if len(inputs) > 1 else None
    with styled(), plt.ioff(), any_script():
        pictures = {
            "ranking": _ranking(fit, interactions),
            "effects": _effects(fit, inputs, interactions),
            "subsets": [
                _picture(
                    plot_subsets(own),
                    "The best inputs of each size, give or take a standard error.",
                )
                for own in filter(None, [subsets])
            ],
            "predictions": _predictions(fit),
            "convergence": _convergence(fit),
        }
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"label": label_of, "listed": listed, "number": number}
    diagnostics = fit.diagnostics()
    return environment.from_string(_resource("page.html")).render(
        style=_resource("page.css"),
        fit=fit,
        title=f"What drives {label_of(fit.table.target_name)}?" if title is None else str(title),
        model_name=type(fit.model).__name__,
        leading=answer.leading(inputs, contrasts),
        variance_of=answer.variance_of(fit),
        prediction=answer.prediction(fit, scores),
        caveat=answer.caveat(fit, inputs),
        sentences=answer.sentences(fit, inputs, interactions),
        inputs=inputs.join(fit.findings()),
        interactions=terms[terms["prob"] > _WORTH_DRAWING]
        .drop(inputs.index, errors="ignore")
        .head(_TERM_ROWS),
        components=fit.variance_components(),
        contrasts=contrasts.values(),
        quantity=quantity(fit),
        scores=scores.rename(SCORES),
        subsets=subsets,
        pictures=pictures,
        worst=diagnostics.table.dropna(subset="ess_bulk")
        .sort_values("ess_bulk")
        .head(_WORST_CHECKS),
        notes=fit.page().notes,
        versions={name: version(name) for name in ("pymc", "arviz", "numpy")},
    )


def _resource(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")


def _picture(drawn: Any, caption: str) -> Picture:
    """From a Figure, an Axes or a list of them."""
    figure, svg = np.ravel([drawn])[0].figure, BytesIO()
    for line in figure.findobj(Line2D):
        line.set_rasterized(np.size(line.get_xdata()) > _MOST_VECTOR_POINTS)
    with plt.rc_context(_SVG):
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    plt.close(figure)
    return Picture(f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}", caption)


def _ranking(fit: Fit, interactions: pd.DataFrame) -> list[Picture]:
    plots: list[tuple[Callable[[Fit], Any], str]] = [
        (ranking.plot_relevance, "Each input's share. A filled point clearly matters.")
    ]
    if len(fit.table.names) > 1:
        plots.append(
            (ranking.plot_rank_probabilities, "How likely each input is to hold each place.")
        )
    if (interactions["prob"] > _WORTH_DRAWING).any():
        plots.append(
            (
                ranking.plot_interactions,
                "The share of each pair of inputs, beyond their own effects.",
            )
        )
    if isinstance(fit.model, ArdNetwork):
        plots.append((fitting.plot_hinton, "The network's weights in a typical draw."))
    return [_picture(plot(fit), caption) for plot, caption in plots]


def _effects(fit: Fit, inputs: pd.DataFrame, interactions: pd.DataFrame) -> list[Picture]:
    terms = fit.terms
    mains = [n for n in inputs.index[inputs["prob"] > _WORTH_DRAWING] if n in terms][:_MAIN_EFFECTS]
    axes = [effects.plot_effect(fit, [name]) for name in mains]
    effects.share_limits(fit, dict(zip(mains, axes, strict=True)))
    pictures = [
        _picture(ax, f"The main effect of {label_of(name)}.")
        for name, ax in zip(mains, axes, strict=True)
    ]
    likely = [terms[label] for label in interactions.index[interactions["prob"] > answer.LIKELY]]
    return pictures + [
        _picture(effects.plot_effect(fit, term), f"What {listed(list(term))} add together.")
        for term in [term for term in likely if len(term) <= 3][:_INTERACTIONS]
    ]


def _predictions(fit: Fit) -> list[Picture]:
    return [
        _picture(
            fitting.plot_predictions(fit),
            "The fitted rows, against the model's predictions of them.",
        ),
        *(
            _picture(
                fitting.plot_survival(fit),
                "The rows in thirds by predicted time. Held-out predictions put two times in their right "
                f"order in {fit.concordance():.0%} of pairs (concordance).",
            )
            for _ in range(fit.table.is_survival)
        ),
        _picture(
            checks.plot_loo_pit(fit),
            "Each row against a prediction made without it. If the intervals are honest, the curve "
            "stays near zero and p is above 0.01.",
        ),
        *(
            _picture(
                fitting.plot_autocorrelation(fit),
                "How alike neighbouring rows are in what the inputs leave unexplained.",
            )
            for _ in range(bool(fit.table.time or fit.failed_checks))
        ),
    ]


def _convergence(fit: Fit) -> list[Picture]:
    plots: list[tuple[Callable[[Fit], Any], str]] = []
    if fit.diagnostics().sampled:
        plots.append((checks.plot_trace, "The chains should overlap, with no drift."))
        if fit.idata["posterior"].sizes["chain"] > 1:
            plots.append((checks.plot_chain_ranks, "Each chain's ranks should stay near zero."))
    else:
        plots.append((fitting.plot_objective, "The optimiser's objective should level off."))
    if "sample_stats" in fit.idata:
        plots.append((checks.plot_energy, "The two spreads of energy should be alike."))
    if hasattr(fit, "search_path"):
        plots.append((fitting.plot_search_path, "The search that chose what the model keeps."))
    return [_picture(plot(fit), caption) for plot, caption in plots]
