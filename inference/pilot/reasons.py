"""The notes that say what was settled from the data, and why."""

import numpy as np

from ...models.model import Model
from ...models.sparse_anova import USUAL_FUNCTIONS, SparseAnova
from ...tables.errors import listing
from ...tables.table import Table
from .noise_signs import gross_rows
from .trial import Trial


def reasons(asked: Model, settled: Model, table: Table, trial: Trial | None) -> list[str]:
    notes = [*_scale(asked, settled, table), *_groups(settled, table)]
    if trial is None:
        return notes
    if asked.likelihood is None and settled.likelihood == "student-t":
        notes.append(_tails(trial))
    if asked.likelihood is None and settled.offsets and asked.default_likelihood != "normal":
        notes.append(
            f"Offsets do not suit this model's own loss, so the noise is {settled.likelihood}."
        )
    if isinstance(settled.spread, tuple) and not isinstance(asked.spread, tuple):
        notes.append(
            f"The noise's spread changes with {', '.join(settled.spread)}, so each row is weighted by "
            "its own, and predictive intervals follow it. That is no part of any input's share."
        )
    if isinstance(asked, SparseAnova) and isinstance(settled, SparseAnova):
        notes += _basis(asked, settled)
        notes += [
            f"{column.name} follows the target's own drift over time, so the other inputs get credit "
            "only for what that leaves. Leave it out to see what moves with the target."
            for column in table.inputs
            if column.kind == "time"
            and (settled.finer or {}).get((column.name,), 0) > USUAL_FUNCTIONS
        ]
    return notes


def _scale(asked: Model, settled: Model, table: Table) -> list[str]:
    name, likelihood = table.target_name, settled.likelihood
    if likelihood == "bernoulli":
        return [
            f"{name} has two values, so the likelihood is bernoulli. Predictions are the probability of "
            f"{table.outcome.levels[1]!r}, and shares are on the logit scale."
        ]
    if asked.likelihood is not None:
        return []
    if likelihood in ("poisson", "negative-binomial"):
        return [
            f"{name} behaves as a count, so the likelihood is {likelihood}: it predicts held-out rows "
            "best. Shares are on the scale of the log of the mean count."
        ]
    if settled.log_target and not asked.log_target:
        law = " (lognormal noise)" if likelihood == "lognormal" else ""
        return [
            f"{name} is multiplicative: a model of its logarithm{law} predicts held-out rows best. Shares "
            "are on the log scale; effects and predictions are in its own units."
        ]
    return []


def _groups(settled: Model, table: Table) -> list[str]:
    if (groups := table.groups) is None:
        return []
    if groups.column is not None:
        offsets = " Each has an offset, which counts as noise." if settled.offsets else ""
        return [f"The rows are in {groups.count} groups by {groups.column}.{offsets}"]
    start = (
        f"Grouped repeated rows with identical inputs: {table.rows} rows at {groups.count} points."
    )
    if settled.offsets:
        return [f"{start} Each group has an offset, which counts as noise."]
    return [f"{start} They have no offsets, and cross-validation keeps them together."]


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


def _basis(asked: SparseAnova, settled: SparseAnova) -> list[str]:
    notes = []
    added = settled.interactions or () if asked.interactions is None else ()
    if settled.search_pairs and asked.interactions is None:
        pairs = sum(len(term) == 2 for term in added)
        notes.append(
            f"With so many inputs, a search of every pair offered the model {pairs} "
            "of them. The rest show as zero. The prior allows for that search."
        )
    if terms := ", ".join(":".join(term) for term in added if len(term) == 3):
        notes.append(
            f"Pairs left a pattern in the residuals, so three-way terms were added: {terms}."
        )
    if settled.compress and asked.compress is None:
        notes.append(
            f"Long tails in {listing(settled.compress, 6)} are drawn in, so that a few far rows "
            "cannot rule a term. Effects are still in the inputs' own units."
        )
    finer = {} if asked.finer else settled.finer or {}
    if terms := ", ".join(f"{':'.join(t)} ({n})" for t, n in finer.items() if n != USUAL_FUNCTIONS):
        notes.append(
            f"The residuals showed finer detail, so terms have more basis functions: {terms}."
        )
    return notes
