"""The first screen of the report, in plain sentences."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from ..analysis.explanation import FINDINGS
from ..analysis.summaries import SURE

if TYPE_CHECKING:
    from ..analysis.fit import Fit


LIKELY = 0.5
_NAMED, _LISTED = 3, 6
_SMALL = 0.01


def listed(names: list[str]) -> str:
    if len(names) > _LISTED:
        names = [*names[: _LISTED - 1], f"{len(names) - _LISTED + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _share(row: pd.Series) -> str:
    return f"{row['mean']:z.0%} ({row['lower']:z.0%} to {row['upper']:z.0%})"


def sentences(fit: Fit, inputs: pd.DataFrame, interactions: pd.DataFrame) -> list[str]:
    target = fit.table.variance_of
    sure = inputs[inputs["prob"] > SURE]
    result = [
        f"The inputs explain {_share(fit.r_squared())} of the variance of {target}. {fit.set_aside}".strip()
    ]
    together = _together(fit)
    if sure.empty:
        return [*result, *together, "No single input clearly matters.", *_doubtful(fit)]
    leading = sure[sure["mean"] >= min(_SMALL, sure["mean"].max())].head(_NAMED)
    shares = listed([f"{name} with {_share(row)}" for name, row in leading.iterrows()])
    result += [
        f"The largest clear {'parts are' if len(leading) > 1 else 'part is'} {shares}.",
        *together,
    ]
    if len(inputs) > 1:
        result.append(_first_place(fit))
    if rest := list(sure.index[len(leading) :]):
        result.append(f"Also clearly relevant: {listed(rest)}.")
    return (
        [*result, _interactions(fit, interactions), *_doubtful(fit)] if len(inputs) > 1 else result
    )


def _together(fit: Fit) -> list[str]:
    """The largest set of collinear inputs, which may be sure though none of its members is."""
    if not fit.stand_ins:
        return []
    label = listed(fit.stand_ins[0])
    row = fit.relevance(by={label: fit.stand_ins[0]}).loc[[label]].iloc[0]
    return [f"{label} are collinear, and together give {_share(row)}."] * bool(
        row["lower"] > _SMALL
    )


def _first_place(fit: Fit) -> str:
    first = fit.rank_probabilities()[1].sort_values(ascending=False, kind="stable")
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


def trust(fit: Fit) -> tuple[str, str]:
    """A level for the banner's colour, and what the banner says."""
    checks = fit.diagnostics()
    if not checks.ok:
        return "bad", "Do not rely on this fit: it has not converged. " + " ".join(checks.problems)
    if fit.failed_checks:
        return (
            "caution",
            f"Use this fit with care: its residuals fail a check. {fit.failed_checks[0]}",
        )
    if not checks.sampled:
        return "caution", f"Use this fit with care. {checks.verdict}"
    return "good", f"The computation can be trusted. {checks.verdict}"
