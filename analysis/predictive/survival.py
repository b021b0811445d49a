"""Times to an event: the chance of outlasting a time, and how well predictions order the times."""

from typing import Any

import numpy as np
import pandas as pd

from ...models.algebra.chunks import Draws, chunks
from ...models.algebra.response import Response
from ...models.core.problem import Problem
from ...tables.errors import InputError
from ...tables.table import Rows
from ..summaries import summarise
from .prediction import new_rows

_MOST_ROWS = 5000  # that are compared in pairs
_CURVE_ROWS, _CURVE_TIMES = 1500, 100


def survival(
    problem: Problem, draws: Draws, new: Rows, times: np.ndarray, ci_prob: float
) -> pd.DataFrame:
    """A line for each row and time, with the times running fastest."""
    scale, parts = problem.table.scale, []
    for part in chunks(max(len(new.values), 1), (2 + len(times)) * len(draws["noise_sd"])):
        rows = new_rows(problem, draws, new.take(part))
        chances = np.ones((len(rows.predictor), len(times), rows.predictor.shape[1]))
        for index in np.flatnonzero(times > (0 if scale.is_transformed else -np.inf)):
            bound = np.full(len(chances), scale.observed(times[index]))
            chances[:, index] = np.exp(rows.log_density(Response(bound, np.ones(len(bound)))))
        parts.append(summarise(chances.reshape(-1, chances.shape[-1]), ci_prob))
    return pd.concat(parts)


def checked_times(times: object) -> np.ndarray:
    values = pd.to_numeric(pd.Series(np.ravel(np.asarray(times, dtype=object))), errors="coerce")
    if not (len(values) and np.isfinite(values).all() and (values >= 0).all()):
        raise InputError(
            f"times must be numbers of zero or more, such as [30, 365], not {times!r}."
        )
    return values.to_numpy(dtype=float)


def concordance(
    predicted: np.ndarray, time: np.ndarray, censored: Any, weight: Any, fold: Any = 0
) -> np.ndarray:
    """Harrell's: of the pairs whose order is known, the part that is predicted in that order.

    For events and their absence it is the AUC. `weight` may have several sets of weights, as rows.
    Only rows of one `fold` are compared.
    """
    is_seen = np.broadcast_to(censored != 1, len(time))
    weight = np.ones(len(time)) if weight is None else weight
    rows, fold = (
        np.random.default_rng(0).permutation(len(time))[:_MOST_ROWS],
        np.resize(fold, len(time)),
    )
    rows, totals = rows[~np.isnan(time[rows])], np.zeros((2, *weight.shape[:-1]))
    for later in (rows[fold[rows] == own] for own in np.unique(fold)):
        for part in chunks(len(earlier := later[is_seen[later]]), len(later)):
            gap = time[later] - time[first := earlier[part], None]
            is_ordered = 1.0 * ((gap > 0) | ((gap == 0) & ~is_seen[later]))
            agrees = is_ordered * (1 + np.sign(predicted[later] - predicted[first, None])) / 2
            totals += [
                ((weight[..., first] @ own) * weight[..., later]).sum(-1)
                for own in (agrees, is_ordered)
            ]
    return totals[0] / np.where(totals[1] > 0, totals[1], np.nan)


def curves_by_third(problem: Problem, draws: Draws) -> pd.DataFrame:
    table, curves = problem.table, []
    rows = table.sample_rows(_CURVE_ROWS)
    rows = rows[np.argsort(problem.block.at_rows(draws, rows).mean(axis=1))]
    is_seen = np.broadcast_to(table.censored != 1, table.rows)
    for third, own in zip(("earliest", "middle", "latest"), np.array_split(rows, 3), strict=True):
        times, weight = np.linspace(0, table.target[own].max(), _CURVE_TIMES), table.row_weight[own]
        each = survival(problem, draws, table.rows_at(own), times, 0.5)["mean"].to_numpy()
        curve = {
            "observed": kaplan_meier(table.target[own], is_seen[own], weight, times),
            "predicted": np.average(each.reshape(len(own), -1), 0, weight),
        }
        curves.append(pd.DataFrame({"third": third, "time": times, **curve}))
    return pd.concat(curves, ignore_index=True)


def kaplan_meier(
    time: np.ndarray, is_seen: np.ndarray, weight: np.ndarray, at: np.ndarray
) -> np.ndarray:
    """The estimated chance of outlasting the times `at`."""
    times, codes = np.unique(time, return_inverse=True)
    at_risk = np.bincount(codes, weight)[::-1].cumsum()[::-1]
    chances = np.cumprod(1 - np.bincount(codes, weight * is_seen) / at_risk)
    return np.r_[1, chances][np.searchsorted(times, at, side="right")]
