"""Each input's Shapley part of a row's prediction, against a background of independently drawn inputs."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...models.algebra.chunks import Draws, chunks
from ...models.blocks.remainder import RemainderBlock
from ...models.blocks.terms import TermBlock
from ...models.core.block import Block
from ...models.core.problem import Problem
from ...models.observation.noise import NewRows
from ...tables.columns import UNSEEN
from ...tables.errors import InputError
from ...tables.table import Rows, Table, cells_of
from ..predictive.prediction import draws_at, new_rows, predict, thinned
from ..predictive.unknown_cells import with_one_filling
from ..summaries import summarise

_BACKGROUNDS = (
    32  # each with an order of the inputs, and every second one with the last order reversed
)
_DRAWS, _CURVED_DRAWS, _COSTLY_DRAWS = 1000, 400, 200


def refuse_new_levels(table: Table, frame: pd.DataFrame, values: np.ndarray) -> None:
    for column, own in zip(table.inputs, values.T, strict=True):
        if column.kind == "category" and (is_new := own == UNSEEN).any():
            level = cells_of(column, frame)[is_new].iloc[0]
            raise InputError(
                f"The fit never saw {column.name!r} at {level!r}, so it has no part for that."
            )


def _sampled(
    function: Callable[[np.ndarray], np.ndarray],
    table: Table,
    inputs: Sequence[int],
    values: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of a function of rows over the background, and as inputs x rows x its outputs, its parts."""
    rng, width = np.random.default_rng(0), values.shape[1]
    strata = rng.permuted(np.tile(np.arange(_BACKGROUNDS), (width, 1)), axis=1).T
    places = ((strata + 0.5) * len(table.population) / _BACKGROUNDS).astype(int)
    backgrounds = np.take_along_axis(np.sort(table.population, axis=0), places, axis=0)
    starts, order = function(backgrounds), np.array(inputs)
    parts = np.zeros((len(inputs), len(values), starts.shape[1]))
    for turn, (background, before) in enumerate(zip(backgrounds, starts, strict=True)):
        order, rows = (
            order[::-1] if turn % 2 else rng.permutation(order),
            np.tile(background, (len(values), 1)),
        )
        for index in order:
            rows[:, index] = values[:, index]
            after = function(rows)
            parts[list(inputs).index(index)] += after - before
            before = after
    return starts.mean(axis=0), parts / _BACKGROUNDS


def parts_of_f(block: Block, draws: Draws, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Draws of the baseline, and inputs x rows x draws. A term goes to its inputs in equal parts."""
    table, width = block.table, values.shape[1]
    if not isinstance(block, TermBlock):
        return _sampled(lambda rows: block.evaluate(draws, rows), table, range(width), values)
    basis = block.basis
    weight, design = block.centred_weights(draws["weight"][:, : basis.size]), basis.design(values)
    baseline, parts = weight[:, 0], np.empty((width, len(values), len(weight)))
    for part, by_term in zip(parts, block.attribution.T, strict=True):
        each = np.r_[0, by_term[basis.owner[1:]]]
        columns = np.flatnonzero(each)
        np.matmul(design[:, columns] * each[columns], weight[:, columns].T, out=part)
    if isinstance(block, RemainderBlock):
        kernel = block.kernel
        centre_weight = kernel.root @ draws["weight"][:, basis.size :].T
        start, own = _sampled(kernel.correlation, table, kernel.inputs, values)
        baseline = baseline + start @ centre_weight
        parts[list(kernel.inputs)] += own @ centre_weight
    return baseline, parts


def explain(
    problem: Problem, draws: Draws, new: Rows, latent: bool, ci_prob: float
) -> tuple[pd.DataFrame, bool]:
    """For each row: the baseline, each input, and if any row has them, its known random effects."""
    block, table, scale = problem.block, problem.table, problem.table.scale
    has_effects = bool(problem.noise.effects) and new.has_places
    is_straight = latent or (scale.link == "identity" and not scale.is_bounded)
    most = (
        (_DRAWS if is_straight else _CURVED_DRAWS)
        if isinstance(block, TermBlock)
        else _COSTLY_DRAWS
    )
    few = thinned(block, draws, most)
    width, count, tables = len(table.inputs), len(few["noise_sd"]), []
    for part in chunks(len(new.values), (width + 2) * count // 2):
        rows = new.take(part)
        baseline, parts = parts_of_f(block, few, with_one_filling(table, rows.values))
        at = new_rows(problem, few, rows)
        alone = new_rows(problem, few, Rows(rows.values)) if has_effects else at
        # What a prediction adds to f, far from the data or at a missing value, goes where the parts are.
        _share_out(parts, alone.predictor - baseline, np.abs(parts.mean(axis=2, keepdims=True)))
        if has_effects:
            parts = np.concatenate([parts, [at.predictor - alone.predictor]])
        typical = replace(at, predictor=np.broadcast_to(baseline, at.predictor.shape))
        if is_straight:
            start = scale.linked(typical.predictor)
            slope = steady = np.array(scale.unit)
        else:
            start = typical.expected(rows.denominator)
            slope = _mean_slope(at, baseline, start, rows)
            steady = _mean_slope(own, baseline, start, rows) if (own := at.steadied()) else slope
        each = (summarise(own * slope, ci_prob, own * steady) for own in parts)
        summary = np.stack([summarise(start, ci_prob), *each])

        # Every draw gives the prediction, and the parts' means are held to it.
        whole = _prediction(problem, draws, rows, latent)
        _share_out(summary[1:, :, 0], whole - summary[0, :, 0], summary[1:, :, 1])
        tables.append(summary.transpose(1, 0, 2).reshape(-1, 4))
    cells = np.concatenate(tables) if tables else np.empty((0, 4))
    return pd.DataFrame(cells, columns=["mean", "sd", "lower", "upper"]), has_effects


def _mean_slope(at: NewRows, baseline: np.ndarray, start: np.ndarray, rows: Rows) -> np.ndarray:
    """Of the link, along the straight path from the baseline. Every part gains by it."""
    step = np.where(np.abs(step := at.predictor - baseline) < 1e-6, 1e-6, step)
    return (replace(at, predictor=baseline + step).expected(rows.denominator) - start) / step


def _prediction(problem: Problem, draws: Draws, rows: Rows, latent: bool) -> np.ndarray:
    if latent:
        return draws_at(problem, draws, rows, "latent", np.random.default_rng(0)).mean(axis=1)
    return predict(problem, draws, rows, 0.5)["mean"].to_numpy()


def _share_out(parts: np.ndarray, total: np.ndarray, sizes: np.ndarray) -> None:
    """Make the parts add up to `total`, in place, changing each in proportion to its size."""
    gap, sizes = total - parts.sum(axis=0), sizes + 1e-300
    for part, size in zip(parts, sizes / sizes.sum(axis=0), strict=True):
        part += size * gap
