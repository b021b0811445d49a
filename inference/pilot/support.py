"""Bounds at 0 and 1, for a target that keeps within them where its predictions would not."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from ...models.algebra.chunks import evenly
from ...models.algebra.response import Response
from ...tables.table import Table
from .loop import Change
from .trial import Trial

_MOST_PAST = 0.01  # of the predictive distribution over the rows, or of their intervals
_TAIL = 0.05  # about that beyond each end of a default interval


def possible_bounds(table: Table) -> tuple[float | None, float | None]:
    """A side on which the target is censored has none, since results are for what lies beyond."""
    target, rule = table.encoded_target, table.censoring
    is_open = [
        not np.any(table.censored == side) and not (rule and limit is not None)
        for side, limit in ((-1, rule and rule.lower), (1, rule and rule.upper))
    ]
    return (
        0.0 if is_open[0] and target.min() >= 0 else None,
        1.0 if is_open[1] and target.min() >= 0 and target.max() <= 1 else None,
    )


def needed_bounds(trial: Trial, possible: tuple[float | None, float | None]) -> Any:
    """Those that the trial has, and those that it would pass. False if there are none."""
    if not trial.noise.likelihood.is_additive:
        return False
    present = trial.model.bounds or (None, None)
    bounds = tuple(
        bound
        if bound is not None and (own is not None or _past(trial, bound, side) > _MOST_PAST)
        else None
        for bound, own, side in zip(possible, present, (-1, 1), strict=True)
    )
    return bounds != (None, None) and bounds


def _past(trial: Trial, bound: float, side: int) -> float:
    table, cavity = trial.table, trial.cavity
    if table.scale.is_transformed and bound == 0:
        return 0.0
    rows = Response(table.scale.observed(np.full(table.rows, bound)), np.full(table.rows, side))
    f = cavity.mean + np.sqrt(cavity.variance) * ndtri(evenly(table.rows, 0))
    beyond = np.exp(trial.noise.likelihood.log_likelihood(rows, f, trial.last_draw, trial.spread))
    return float(np.average([beyond, beyond > _TAIL], 1, table.row_weight).max())


def bounds(trial: Trial, possible: tuple[float | None, float | None]) -> list[Change]:
    """Rows at a bound then have a probability, which no density can be set against: so it has no price.

    A bound with no row at it changes only the predictions, and needs no trial.
    """
    needed, present = needed_bounds(trial, possible), trial.model.bounds or ()
    added = [own for own in needed or () if own is not None and own not in present]
    if not np.isin(added, trial.table.target).any():
        return []
    return [Change(replace(trial.model, bounds=needed), -np.inf)]
