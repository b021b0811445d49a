"""Trials on one scale of the target, each mending what the last one's residuals showed."""

from dataclasses import dataclass, replace

import numpy as np

from ...models.likelihoods import NormalMixture
from ...models.sparse_anova import MAX_FUNCTIONS, USUAL_FUNCTIONS, SparseAnova
from ...tables.table import Table
from .missing_terms import Scores
from .noise_signs import gain_from_tails, gross_rows, robust_sd, spread_inputs
from .trial import Trial

_MOST_TRIALS = 8
_NOISE_FIRST = 4  # the trial at which the noise is mended, even if terms are still being added
# The gain in log likelihood that heavy tails must bring: at least this, and this for each row, which
# is what a t of 7 degrees of freedom gives. Milder tails mislead no one.
_CLEAR_GAIN, _CLEAR_GAIN_A_ROW = 6.0, 0.02
_GROSS_GAIN_A_ROW = 0.4
# Residuals under this part of the target's sd are the basis's own error, not noise.
NOISE_FREE = 0.02
# When this part of the rows share one target, a law with a narrow core can shrink onto it.
_TIED, _MOSTLY_TIED = 0.2, 0.5
# The most rows that heavy tails may write off, in a table without such ties and with them.
_MOST_WRITTEN_OFF = (0.25, 0.03)
_FAINT_OFFSETS = 0.25
_MOST_REFINED = 30  # inputs of a wide table that get the usual functions


@dataclass(frozen=True)
class Open:
    """Which options the trials may change."""

    tails: bool
    spread: bool
    offsets: bool
    pairs: bool
    triples: bool
    functions: bool
    interaction_functions: bool


def revised(first: Trial, table: Table, free: Open) -> tuple[SparseAnova, Trial]:
    """The model that its own trial finds no fault with, and the last trial."""
    trial, seen = first, [first.model]
    while True:
        if free.tails and _has_shrunk(trial):
            free, model = replace(free, tails=False), replace(trial.model, likelihood="normal")
        elif (
            len(seen) == _NOISE_FIRST
            and free.pairs
            and (mended := with_mended_noise(trial, free)) not in seen
        ):
            model = mended
        elif (model := _with_terms(trial, free)) == trial.model:
            model = with_mended_noise(trial, free)
            # A spread that only changes its inputs is not worth another trial.
            same_kind = model.likelihood == trial.model.likelihood
            if model in seen or (same_kind and bool(model.spread) == bool(trial.model.spread)):
                break
        if len(seen) == _MOST_TRIALS:
            break
        seen.append(model)
        trial = Trial(model, table)
    if free.offsets and _has_faint_offsets(trial):
        model = replace(model, offsets=False)
    return model, trial


def is_noise_free(trial: Trial) -> bool:
    error = robust_sd(trial.noise.observed - trial.cavity.mean)
    return error < NOISE_FREE * robust_sd(trial.noise.observed - np.median(trial.noise.observed))


def _tied(table: Table) -> float:
    measured = table.target if table.sides is None else table.target[table.sides == 0]
    return (np.unique(measured, return_counts=True)[1].max() - 1) / len(measured)


def _has_shrunk(trial: Trial) -> bool:
    if trial.model.likelihood != "student-t":
        return False
    return (
        float(np.mean(np.abs(trial.residual) > 5))
        > _MOST_WRITTEN_OFF[int(_tied(trial.table) > _TIED)]
    )


def with_mended_noise(trial: Trial, free: Open) -> SparseAnova:
    model, table = trial.model, trial.table
    if not isinstance(trial.noise.law, NormalMixture):
        return model
    residual, tied, is_exact = trial.residual, _tied(table), is_noise_free(trial)
    if free.spread:
        names = spread_inputs(table, residual * trial.spread, trial.group)
        model = replace(model, spread=names if names and tied <= _TIED and not is_exact else False)
    if free.tails:
        # A spread that is not yet in the model looks like heavy tails, so then only the worst count.
        a_row = _CLEAR_GAIN_A_ROW if trial.model.spread or not model.spread else _GROSS_GAIN_A_ROW
        heavy = gain_from_tails(residual) > max(_CLEAR_GAIN, a_row * table.rows)
        if tied > _TIED or is_exact:
            far = gross_rows(residual) & (np.abs(residual * trial.sd) > 0.5)
            heavy = heavy and far.any() and tied <= _MOSTLY_TIED
        model = replace(model, likelihood="student-t" if heavy else "normal")
    return model


def _with_terms(trial: Trial, free: Open) -> SparseAnova:
    model, names, scores = trial.model, trial.table.names, Scores(trial)

    def named(inputs: tuple[int, ...]) -> tuple[str, ...]:
        return tuple(names[index] for index in inputs)

    finer = scores.finer_main_effects() if free.functions else {}
    finer |= scores.finer_interactions() if free.interaction_functions else {}
    if free.pairs and free.functions:
        room = max(min(_MOST_REFINED, trial.table.rows // 15) - len(model.finer or {}), 0)
        coarse = [i for i in scores.leading_inputs if (names[i],) not in (model.finer or {})][:room]
        if (model.functions or 0) < USUAL_FUNCTIONS:
            finer = {(int(index),): USUAL_FUNCTIONS for index in coarse} | finer
    known = {tuple(sorted(map(names.index, term))) for term in model.interactions or ()}
    added = scores.pairs({term for term in known if len(term) == 2}) if free.pairs else []
    if free.triples and not added:  # a missing pair can pass for a three-way term
        added = scores.triples({term for term in known if len(term) == 3})
    if trial.block.size + sum(finer.values()) + scores.size_of(added) > MAX_FUNCTIONS:
        return model
    if finer:
        model = replace(
            model, finer={**(model.finer or {}), **{named(t): n for t, n in finer.items()}}
        )
    if added:
        terms = [named(term) for term in sorted([*known, *added])]
        model = replace(model, order=max(map(len, terms)), interactions=terms)
    return model


def _has_faint_offsets(trial: Trial) -> bool:
    """Whether a group's offset is small beside the error of its rows' mean."""
    if trial.noise.offset_variance is None:
        return False
    surrogate = trial.matched.surrogate
    information = np.bincount(surrogate.group, surrogate.precision * surrogate.loading**2)
    return np.mean((information / surrogate.offset_precision)[surrogate.group]) < _FAINT_OFFSETS
