"""The notes that say what was selected from the data, and why."""

import numpy as np
import pandas as pd

from ...models.bases.sizing import USUAL_FUNCTIONS
from ...models.core.model import Model
from ...models.sparse_anova import SparseAnova
from ...tables.errors import listing
from ...tables.table import Table
from .residuals import gross_rows
from .trial import Trial


def notes_on(
    asked: Model,
    model: Model,
    table: Table,
    trial: Trial | None = None,
    history: pd.DataFrame | None = None,
) -> list[str]:
    kind, is_free = model.likelihood_for(), asked.likelihood is None
    notes = [
        *kind.note(table, was_asked_for=not is_free),
        *_support(asked, model, scaled := model.scaled(table)),
        *_dependence(asked, model, scaled),
    ]
    if trial is None or history is None:
        return notes
    taken = set(history.query("taken == True")["topic"])
    if "scale" in taken and model.is_logarithmic:
        notes.insert(
            0,
            f"{table.target_name} is multiplicative: a model of its logarithm ({kind.name} noise) predicts "
            "held-out rows best. Shares are on the log scale; effects and predictions are in its own "
            "units.",
        )
    if model.power and not asked.power:
        notes.insert(
            0,
            f"A model of {scaled.scale.describe(table.target_name)} predicts held-out rows best. Shares "
            "are on that scale; effects and predictions are in its own units.",
        )
    if "noise" in taken and is_free and kind.is_robust:
        notes.append(_tails(trial))
    if (
        is_free
        and model.group_effects
        and asked.default_likelihood != trial.model.default_likelihood
    ):
        notes.append(
            f"Group effects do not suit this model's own loss, so the noise is {kind.name}."
        )
    if "noise" in taken and isinstance(model.spread, tuple) and not isinstance(asked.spread, tuple):
        notes.append(
            f"The noise is heteroscedastic: its spread changes with {', '.join(model.spread)}. Each row is "
            "weighted by its own, and predictive intervals follow it. That is no part of any input's share."
        )
    if isinstance(asked, SparseAnova) and isinstance(model, SparseAnova):
        notes += _basis(asked, model)
        notes += [
            f"{column.name} follows the target's own drift over time, so the other inputs get credit "
            "only for what that leaves."
            for column in table.inputs
            if column.kind == "time"
            and (model.finer or {}).get((column.name,), 0) > USUAL_FUNCTIONS
        ]
    return notes


def _support(asked: Model, model: Model, table: Table) -> list[str]:
    name = table.target_name
    if table.is_survival and table.link == "log":
        chosen = ", which predicts held-out rows best" * (asked.likelihood is None)
        return [
            f"{name} is a time to an event, with {model.likelihood} noise{chosen}. Shares are of its "
            "logarithm, and effects are time ratios."
        ]
    if not model.bounds:
        return []
    sides = zip(("below", "above"), model.bounds, strict=True)
    limits = " or ".join(f"{side} {bound:g}" for side, bound in sides if bound is not None)
    note = f"{name} is never {limits}, so no prediction is."
    if table.is_clipped:
        note += (
            f" The {np.count_nonzero(table.scale.sides(table.target))} rows at a bound are taken to have "
            "a latent value beyond it (a Tobit model), and shares are of that value."
        )
    return [note + " A model with bounds=False has none." * (asked.bounds is None)]


def _dependence(asked: Model, model: Model, table: Table) -> list[str]:
    notes = []
    for groups in table.groupings:
        if groups.are_repeats:
            note = (
                f"Grouped repeated rows with identical inputs: {table.rows} rows at {groups.count} "
                "points."
            )
        elif groups.name in table.names:
            note = (
                f"The rows are in {groups.count} clusters that share a value of {groups.name}"
                + ", and that are alike beyond a smooth function of it" * (asked.clusters is None)
                + ". The smooth part is still that input's."
            )
        else:
            note = f"The rows are in {groups.count} groups by {groups.name}."
        slopes = [name for by, name in model.slopes or () if by == groups.name]
        own = (
            f" and its own effect of {', '.join(slopes)}, which count"
            if slopes
            else ", which counts"
        )
        effects = f" Each group has a random intercept{own} as noise."
        notes.append(
            note + (effects if model.group_effects else " Cross-validation keeps them together.")
        )
    if table.time and model.autocorrelation:
        series = table.time.series(table.groupings)
        within = f", within each group by {series.name}" if series else ""
        notes.append(
            f"The noise may be autocorrelated in {table.time.name}{within}. The model allows for that, so "
            "an input gets no credit merely for drifting as the target does."
            + " The residuals suggested that order; time=False turns it off."
            * (not table.time.is_named)
        )
    return notes


def _tails(trial: Trial) -> str:
    far = np.flatnonzero(gross_rows(trial.residual))
    worst = trial.table.index[far[np.argsort(-np.abs(trial.residual[far]))]].tolist()
    which = (
        f" Outliers to check, the furthest first, are in rows {listing(worst, 5)}." if worst else ""
    )
    return (
        "The noise has heavy tails or outliers, so the likelihood is student-t: far rows count for "
        f"less, and predictions are for typical rows.{which}"
    )


def _basis(asked: SparseAnova, model: SparseAnova) -> list[str]:
    notes = []
    added = model.interactions or () if asked.interactions is None else ()
    if model.search_pairs and asked.interactions is None:
        pairs = sum(len(term) == 2 for term in added)
        notes.append(
            f"With so many inputs, a search of every pair offered the model {pairs} "
            "of them. The rest show as zero. The prior allows for that search."
        )
    if terms := ", ".join(":".join(term) for term in added if len(term) > 2):
        notes.append(
            f"Pairs left a pattern in the residuals, so three-way or higher terms were added: {terms}."
        )
    if model.remainder and not asked.remainder:
        notes.append(
            f"The terms left local structure in {listing(model.remainder.inputs, 8)}. A rough remainder "
            "follows it, and predicts held-out rows better. It is part of those inputs' shares, but of no "
            "effect plot."
        )
    if model.compress and asked.compress is None:
        notes.append(
            f"Long tails in {listing(model.compress, 6)} are transformed by ranks, so that a few far rows "
            "cannot rule a term. Effects are still in the inputs' own units."
        )
    finer = {} if asked.finer else model.finer or {}
    if terms := ", ".join(f"{':'.join(t)} ({n})" for t, n in finer.items() if n != USUAL_FUNCTIONS):
        notes.append(
            f"The residuals showed finer detail, so terms have more basis functions: {terms}."
        )
    return notes
