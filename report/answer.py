"""The first screen of the report, in plain sentences."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..analysis.explanation import FINDINGS
from ..analysis.summaries import SURE
from ..tables.vetting import LEAKAGE
from .changes import Change
from .style import label_of
from .wording import listed, number

if TYPE_CHECKING:
    from ..analysis.fit import Fit


LIKELY = 0.5
_NAMED = 4
_SMALL = 0.01


def _share(row: pd.Series) -> str:
    return f"{row['mean']:z.0%} ({row['lower']:z.0%} to {row['upper']:z.0%})"


def leading(inputs: pd.DataFrame, changes: Mapping[str, Change]) -> list[tuple[str, str]]:
    """Each leading input's label, and its share, direction and size. Sure ones come first."""
    likely = inputs[inputs["prob"] > LIKELY]
    likely = likely[likely["mean"] >= min(_SMALL, likely["mean"].max())]
    sure, lines = likely["prob"] > SURE, []
    for name, row in (
        pd.concat([likely[sure], likely[~sure]]).head(np.clip(sure.sum(), 2, _NAMED)).iterrows()
    ):
        doubt = f"may matter, with a chance of {row['prob']:.0%}. It " * bool(row["prob"] <= SURE)
        size = changes[str(name)].sentence if name in changes else ""
        lines.append((label_of(name), f"{doubt}accounts for {_share(row)} of the variance. {size}"))
    return lines


def prediction(fit: Fit, scores: pd.DataFrame) -> str:
    """How well the model predicts rows that it has not seen."""
    table, name = fit.table, label_of(fit.table.target_name)
    unit = "groups" if any(own.are_named for own in table.groupings) else "rows"
    start = (
        f"For new {'stretches of time' if table.time and not table.groupings else unit}, the model"
    )
    score, error = (f"{scores[own].iloc[0]:.0%}" for own in ("mean", "se"))
    if scores.index[0] == "r_squared":
        if not scores["mean"].iloc[0] > 0:
            return f"{start} predicts no better than the average of {name}."
        miss = f"and is off by {number(scores['mean']['mae'])} on average"
        return f"{start} predicts {score} of the variance of {name} (give or take {error}), {miss}."
    if scores["mean"].isna().iloc[0]:
        return "There are too few events to say how well the model predicts."
    pair = f"two values of {name}" if table.censoring else "a row with the event and one without it"
    how_often = f"{score} of the time (give or take {error})"
    return f"{start} puts {pair} in their right order {how_often}. Guessing gives 50%."


def variance_of(fit: Fit) -> str:
    name, phrase = fit.table.target_name, fit.table.variance_of
    return phrase.removesuffix(name) + label_of(name) if phrase.endswith(name) else phrase


def sentences(fit: Fit, inputs: pd.DataFrame, interactions: pd.DataFrame) -> list[str]:
    """The rest of the ranking."""
    explained = (
        f"The inputs explain {_share(fit.r_squared())} of the variance of {variance_of(fit)}."
    )
    result = [f"{explained} {fit.set_aside}".strip(), *_together(fit)]
    if not (sure := list(inputs.index[inputs["prob"] > SURE])):
        result.append("No single input clearly matters.")
    elif len(inputs) > 1:
        result += [
            f"Clearly relevant: {listed(sure)}.",
            _first_place(fit),
            _interactions(fit, interactions),
        ]
    return [*result, *_doubtful(fit)]


def _together(fit: Fit) -> list[str]:
    """The largest set of collinear inputs, which may be sure though none of its members is."""
    if not fit.stand_ins:
        return []
    members = fit.stand_ins[0]
    row = fit.relevance(by={members[0]: members}).loc[members[:1]].iloc[0]
    return [f"{listed(members)} are collinear, and together give {_share(row)}."] * bool(
        row["lower"] > _SMALL
    )


def _first_place(fit: Fit) -> str:
    first = fit.rank_probabilities()[1].sort_values(ascending=False, kind="stable").rename(label_of)
    if first.iloc[0] > 0.99:
        return f"It is all but certain that {first.index[0]} comes first."
    rival = f"{first.index[1]}, at {first.iloc[1]:.0%}"
    return f"The chance that {first.index[0]} comes first is {first.iloc[0]:.0%}; next is {rival}."


def _interactions(fit: Fit, interactions: pd.DataFrame) -> str:
    sure, terms = interactions[interactions["prob"] > SURE], fit.terms
    if sure.empty:
        return (
            "No interaction is clearly present."
            if len(interactions)
            else "The model has no interactions."
        )
    names, strongest = listed(list(terms[str(sure.index[0])])), _share(sure.iloc[0])
    others = f", the largest of {len(sure)} clear interactions" if len(sure) > 1 else ""
    return f"Acting together, {names} give {strongest}{others}. That is counted in their shares."


def _doubtful(fit: Fit) -> list[str]:
    findings, (_, small, negligible, undetermined) = fit.findings(), FINDINGS
    forms = {
        small: "The effect is small but real for {}.",
        undetermined: "These data leave it undetermined for {}.",
        negligible: "The effect is negligible for {}.",
    }
    cases = {form: list(findings.index[findings == case]) for case, form in forms.items()}
    return [form.format(listed(names)) for form, names in cases.items() if names]


def caveat(fit: Fit, inputs: pd.DataFrame) -> tuple[str, str]:
    """The one thing that could mislead the reader most, and a level for its colour."""
    checks, (*_, undetermined) = fit.diagnostics(), FINDINGS
    leaks = [note for note in fit.notes if LEAKAGE in note]
    if not checks.ok:
        warning = "Do not rely on this fit: it has not converged. See Convergence, below."
        return "bad", " ".join([warning, *leaks[:1]])
    in_doubt = inputs[fit.findings() == undetermined].query("upper > 0.05").index.tolist()
    is_split = bool(_together(fit)) and not set(fit.stand_ins[0]).isdisjoint(inputs.index[:_NAMED])
    cautions = [
        *leaks,
        *(
            f"Use this fit with care: its residuals fail a check. {own}"
            for own in fit.failed_checks
        ),
        *["Use this fit with care: it is an approximation, so its intervals may be too narrow."]
        * (not checks.sampled),
        *filter(None, [fit.set_aside]),
        *(
            f"{listed(members)} move together, so how they divide their share is uncertain."
            for members in fit.stand_ins[:is_split]
        ),
        *(
            f"These data cannot tell whether {listed(own)} matter{'s' * (len(own) == 1)}."
            for own in [in_doubt]
            if own
        ),
    ]
    if cautions:
        return "caution", cautions[0]
    return (
        "good",
        "These are associations. Changing an input need not change the target in this way.",
    )
