"""A kernel expansion's length scales, its centres, and the error that choosing them hides."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ...models.algebra.active_set import ActiveSet, SharedPrecision
from ...models.bases.centres import spread_centres
from ...models.bases.kernels import SCALED, Kernel, standardised_kernels
from ...models.basis_search import BasisSearch
from ...models.core.kernel_expansion import KernelExpansion
from ...models.core.selection import Selection
from ...tables.table import Table
from .length_scales import learn_scales
from .relevance_vectors import maximise
from .sample import Sample
from .strategies import FloatingSearch, search

_FOLDS = 5

type Path = list[tuple[int, float]]


def select_centres(model: KernelExpansion, table: Table, sample: Sample) -> Selection:
    kernel, target = Kernel.on(table, model.kernel, model.length_scale), sample.target
    rows = kernel.features(table.values[sample.rows])
    if model.kernel in SCALED and model.length_scale is None:
        kernel = learn_scales(model, kernel, rows, target)
    candidates = spread_centres(rows, model.candidates(table))
    functions = standardised_kernels(kernel, np.ascontiguousarray(rows[:, candidates]), rows)[0]
    choose = chooser(model)
    subset, path = choose(functions, target - target.mean())

    order = np.argsort(candidates[subset.members])
    penalty = subset.penalty[:1] if isinstance(subset, SharedPrecision) else subset.penalty[order]
    record = pd.DataFrame(path, columns=["size", "log_evidence"]).rename_axis("step")
    record["log_evidence"] += table.log_jacobian[sample.rows].sum()
    claimed = subset.noise_variance * (1 + len(order) / len(target))
    return Selection(
        kept=sample.rows[candidates[subset.members][order]],
        start=np.log(subset.noise_variance / np.append(penalty, 1)),
        shape=table.values.shape,
        record=record,
        length_scale=kernel.length_scale if model.kernel in SCALED else None,
        excess_variance=max(_held_out_error(choose, functions, candidates, sample) - claimed, 0.0),
    )


def chooser(model: KernelExpansion) -> Callable[[np.ndarray, np.ndarray], tuple[ActiveSet, Path]]:
    """The model's search, from a dictionary and a centred target to a subset and its path."""

    def choose(functions: np.ndarray, target: np.ndarray) -> tuple[ActiveSet, Path]:
        if isinstance(model, BasisSearch):
            shared = SharedPrecision(functions, target)
            return shared, search(model.strategy or FloatingSearch(), shared)
        subset = ActiveSet(functions, target)
        return subset, maximise(subset)

    return choose


def _held_out_error(
    choose: Callable, functions: np.ndarray, centres: np.ndarray, sample: Sample
) -> float:
    """Cross-validation of the whole search. Long tables stop once 1,000 rows are scored."""
    fold, target = sample.folds(_FOLDS), sample.target
    errors: list[float] = []
    for held in range(_FOLDS):
        train, usable = fold != held, fold[centres] != held
        if len(errors) < 1000 and usable.any() and not train.all():
            own = functions[np.ix_(usable, train)]
            mean = own.mean(axis=1, keepdims=True)
            own -= mean
            subset = choose(own, target[train] - target[train].mean())[0]
            test = (
                functions[np.flatnonzero(usable)[subset.members]][:, ~train] - mean[subset.members]
            )
            errors.extend((target[~train] - target[train].mean() - subset.mean @ test) ** 2)
    return float(np.mean(errors))
