"""`pmr.fit`: check the table, settle the model, infer, and add the shares."""

import warnings
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from ..inference.methods import METHODS, choose, infer
from ..inference.pilot.options import settle_options
from ..inference.selection.settle import settle
from ..inference.settings import Settings, one_blas_thread
from ..models.model import Model
from ..models.sparse_anova import SparseAnova
from ..tables.errors import InputError, unknown
from ..tables.table import Grouping, prepare
from ..tables.target import Censor
from .diagnostics import ConvergenceWarning
from .fit import Fit


def fit(
    data: pd.DataFrame,
    target: Hashable,
    *,
    inputs: Iterable[Hashable] | None = None,
    groups: Grouping = None,
    censor: Censor = None,
    model: Model | None = None,
    method: str | None = None,
    draws: int | None = None,
    tune: int = 500,
    chains: int = 4,
    cores: int | None = None,
    random_seed: int | np.random.Generator | None = None,
    progressbar: bool = True,
) -> Fit:
    """Find which inputs and interactions drive `target`.

    Parameters
    ----------
    data, target
        The table, and the name of the column to explain.
    inputs
        The columns to explain it with. Unset, all the others.
    groups
        A column that names each row's batch. Unset, rows with identical inputs are grouped; False
        takes every row as independent.
    censor
        The limits at which the target was cut off, such as (None, 50); or a column that is True or
        "right" where the target is only a lower bound, and "left" where it is an upper one.
    model, method
        Unset, `SparseAnova()` and the model's own default method.
    draws
        Draws to keep from each chain. Unset, 1,000 are kept, and the sampler works harder for
        them, within a bound, until the diagnostics pass.
    tune, chains, cores
        Warm-up steps in each chain, chains, and how many run at once.
    random_seed
        The same seed gives the same fit, whatever `cores` is.
    """
    settings = Settings.checked(draws, tune, chains, cores, random_seed, progressbar)
    model = SparseAnova() if model is None else model
    if not isinstance(model, Model):
        raise InputError(f"model must be a model such as pmr.SparseAnova(), not {model!r}.")
    if method is not None and method not in METHODS:
        raise unknown("method", method, METHODS)
    table = prepare(data, target, inputs, groups, censor)

    with one_blas_thread():
        model, notes = settle_options(model, table)
        model, selected = settle(model, table)
        problem = model.problem(table)
        method = choose(method, model, problem)
        notes += selected
        for idata in infer(method, problem, settings):
            idata.attrs.update(method=method, random_seed=settings.seed)
            result = Fit(
                model,
                method,
                problem,
                idata,
                [*table.notes, *notes, *idata.attrs.get("notes", "").splitlines()],
            )
            if result.diagnostics().ok or draws is not None or chains == 1:
                break
    if not result.diagnostics().ok:
        warnings.warn(result.diagnostics().verdict, ConvergenceWarning, stacklevel=2)
    return result
