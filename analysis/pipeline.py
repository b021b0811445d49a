"""`pmr.fit`: check the table, settle the model, infer, and add the shares."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator
from importlib.metadata import version

import numpy as np
import pandas as pd
import xarray as xr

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
from .specification import as_source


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

    Ctrl-C during sampling returns the draws so far, marked as not converged.
    """
    result = fit_quietly(
        data,
        target,
        inputs,
        groups,
        censor,
        model,
        method,
        draws,
        tune,
        chains,
        cores,
        random_seed,
        progressbar,
    )
    if not result.diagnostics().ok:
        warnings.warn(result.diagnostics().verdict, ConvergenceWarning, stacklevel=2)
    return result


@one_blas_thread()
def fit_quietly(
    data: pd.DataFrame,
    target: Hashable,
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
    """`fit`, for callers that report a failure to converge in their own way."""
    settings = Settings.checked(draws, tune, chains, cores, random_seed, progressbar)
    asked = SparseAnova() if model is None else model
    if not isinstance(asked, Model):
        raise InputError(f"model must be a model such as pmr.SparseAnova(), not {model!r}.")
    if method is not None and method not in METHODS:
        raise unknown("method", method, METHODS)
    table = prepare(data, target, inputs, groups, censor)

    settled, chosen = settle_options(asked, table, settings.cores)
    settled, selected = settle(settled, table)
    problem = settled.problem(table)
    method = choose(method, settled, problem)
    arguments = {
        "target": table.target_name,
        "inputs": None if inputs is None else table.names,
        "groups": groups,
        "censor": censor,
        "model": asked,
        "method": method,
        "draws": draws,
        "tune": tune,
        "chains": chains,
        "random_seed": settings.seed,
    }
    call = "".join(f"    {k}={as_source(v)},\n" for k, v in arguments.items() if v is not None)
    origin = {
        "method": method,
        "random_seed": settings.seed,
        "call": f"pmr.fit(\n    data,\n{call})",
    }

    def result_of(idata: xr.DataTree) -> Fit:
        idata.attrs.update(origin, version=version("pymc-relevance"))
        notes = [*table.notes, *chosen, *selected, *idata.attrs.get("notes", "").splitlines()]
        return Fit(settled, problem, idata, notes)

    results = map(result_of, infer(method, problem, settings))
    first = next(results)
    if draws is not None or chains == 1 or "interrupted" in first.idata.attrs:
        return first
    return _until_converged(first, results, result_of)


def _until_converged(
    result: Fit, further: Iterator[Fit], result_of: Callable[[xr.DataTree], Fit]
) -> Fit:
    try:
        while not result.diagnostics().ok and (better := next(further, None)):
            result = better
    except KeyboardInterrupt:
        result.idata.attrs["interrupted"] = 1
        return result_of(result.idata)
    return result
