"""`pmr.fit`: check the table, select the model's options, infer, and add the shares."""

import gc
import warnings
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import wraps
from importlib.metadata import version
from inspect import unwrap
from typing import Any

import numpy as np
import xarray as xr

from ..inference.gibbs.sampler import LONGEST
from ..inference.methods import METHODS, choose, infer
from ..inference.pilot.options import Selected, select_options
from ..inference.progress import showing_compilation
from ..inference.results import flatten
from ..inference.selection.select import select_subset
from ..inference.settings import MIN_ESS, Settings, one_blas_thread
from ..inference.streaming import infer_in_passes, over_all_rows
from ..models.core.model import Model
from ..models.sparse_anova import SparseAnova
from ..tables.errors import InputError, unknown
from ..tables.frames import Data
from ..tables.io.partitions import Partitions, partitioned
from ..tables.preparation import prepare
from ..tables.roles import Grouping, Timing
from ..tables.table import Table
from ..tables.target import Censor
from .diagnostics import ConvergenceWarning
from .fit import Fit
from .source import as_source

_IN_MEMORY = (
    "Only SparseAnova, without groups, a time or weights, fits a table that is not in memory. "
    "Load a sample."
)
_WORTH_A_TRY = MIN_ESS / 4  # effective draws that longer chains must promise


def _warns_unless_converged[**P](function: Callable[P, Fit]) -> Callable[P, Fit]:
    @wraps(function)
    def warning(*arguments: P.args, **options: P.kwargs) -> Fit:
        with one_blas_thread():
            result = function(*arguments, **options)
        if not result.diagnostics().ok:
            warnings.warn(result.diagnostics().verdict, ConvergenceWarning, stacklevel=2)
        return result

    return warning


@_warns_unless_converged
def fit(
    data: Data,
    target: Hashable | Data = None,
    *,
    formula: str | None = None,
    inputs: Iterable[Hashable] | None = None,
    groups: Grouping = None,
    time: Timing = None,
    censor: Censor = None,
    missing: Iterable[float] | None = None,
    exposure: Hashable = None,
    trials: Hashable = None,
    weights: Hashable = None,
    event: Hashable = None,
    model: Model | None = None,
    method: str | None = None,
    draws: int | None = None,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    random_seed: int | np.random.Generator | None = None,
    progressbar: bool = True,
) -> Fit:
    """Find which inputs and interactions drive `target`.

    Parameters
    ----------
    data, target
        The table, and the name of the column to explain, or its values. The table is a pandas or Polars
        frame or an array; for `SparseAnova`, also a Dask DataFrame or the path of a Parquet data set.
    formula
        In place of `target` and `inputs`, such as "mpg ~ log(weight) * year + C(origin) + (year | maker)".
    inputs
        The columns to explain it with. Unset, all the others.
    groups
        A column that names each row's subject or batch, or a list of such columns, nested or crossed.
        Unset, repeated rows and clusters are looked for. False takes every row as independent.
    time
        A column of numbers or dates, in whose order the noise is autocorrelated, within any groups.
        Unset, a date column or the rows' own order is tried. False has no autocorrelation.
    censor
        The limits at which the target was cut off, such as (None, 50); or a column that is True or
        "right" where the target is only a lower bound, and "left" where it is an upper one.
    missing
        Numbers that stand for a missing value, such as [-999]. Unset, a repeated value such as that, far
        from the rest of its column, is taken for one. An empty list says that there are none.
    exposure, trials
        A column that a count is in proportion to, such as days at risk; or that successes are out of.
    weights
        A column of sampling weights. They are relative, so scaling them all changes nothing.
    event
        For a target that is a time: a column that is true or 1 where the event was seen, and false or 0
        where it had not come by then.
    model, method
        Unset, `SparseAnova()` and the model's own default method.
    draws
        Draws to keep from each chain. Unset, up to 1,000 are kept, and the sampler works harder
        for them, within a bound, until the diagnostics pass.
    tune, chains, cores
        Warm-up steps in each chain (unset, 150 for gibbs and 500 for nuts), chains, and how many
        run at once.
    random_seed
        The same seed gives the same fit, whatever `cores` is.

    Ctrl-C during sampling returns the draws so far, marked as not converged.
    """
    settings = Settings.checked(draws, tune, chains, cores, random_seed, progressbar)
    asked = SparseAnova() if model is None else model
    if not isinstance(asked, Model):
        raise InputError(f"model must be a model such as pmr.SparseAnova(), not {model!r}.")
    if method is not None and method not in METHODS:
        raise unknown("method", method, METHODS)
    data, partitions = _in_memory(data, asked, groups)
    outcome = {"exposure": exposure, "trials": trials, "weights": weights, "event": event}
    table = prepare(
        data,
        target,
        inputs,
        False if partitions else groups,
        censor,
        formula,
        missing,
        time,
        **outcome,
    )
    if partitions and (table.is_dependent or table.weights):
        raise InputError(_IN_MEMORY)
    shaped, notes = (
        (asked, []) if table.interactions is None else asked.with_terms(table.interactions)
    )
    if groups is False or partitions:
        shaped = replace(shaped, clusters=shaped.clusters or False)
    if isinstance(shaped, SparseAnova) and method not in (None, shaped.default_method):
        shaped = replace(shaped, remainder=shaped.remainder or False)  # hours, for other methods
    arguments = {
        "target": None if formula else table.target_name,
        "formula": formula,
        "inputs": None if inputs is None else table.names,
        "groups": groups,
        "time": time,
        "censor": censor,
        "missing": missing,
        **outcome,
        "model": asked,
        "method": method or asked.default_method,
        "draws": draws,
        "tune": tune,
        "chains": chains,
        "random_seed": settings.seed,
    }
    with showing_compilation(settings.progressbar):
        selected = select_options(shaped, table, settings.cores, settings.progressbar)
        table = replace(table, notes=(*table.notes, *notes))
        return _run(selected, table, partitions, settings, arguments)


def _run(
    selected: Selected,
    table: Table,
    partitions: Partitions | None,
    settings: Settings,
    arguments: dict[str, Any],
) -> Fit:
    model, kept = select_subset(selected.model, table)
    problem, notes = model.problem(table), [*table.notes, *selected.notes, *kept]
    method = choose(arguments["method"], model, problem)
    if partitions:
        problem = over_all_rows(problem, partitions)
        notes.append(
            f"The fit used all {problem.table.all_rows:,} rows, taken as independent. The basis, "
            f"the noise, the counts in these notes and the checks on rows come from {table.rows:,} of them."
        )
    call = "".join(f"    {k}={as_source(v)},\n" for k, v in arguments.items() if v is not None)
    origin = {
        "method": method,
        "random_seed": settings.seed,
        "call": f"pmr.fit(\n    data,\n{call})",
    }

    def result_of(idata: xr.DataTree) -> Fit:
        idata.attrs.update(origin, version=version("pymc-relevance"))
        if (history := selected.history) is not None and len(history):
            idata["pilot"] = xr.Dataset({k: ("trial", own.tolist()) for k, own in history.items()})
        return Fit(model, problem, idata, notes + idata.attrs.get("notes", "").splitlines())

    def final_result_of(idata: xr.DataTree) -> Fit | None:
        """One that is to be replaced is not kept: on a wide table it would set the peak of memory."""
        result = result_of(idata)
        return None if _is_worth_going_on(result, settings) else result

    results = (
        infer_in_passes(method, problem, partitions, settings)
        if partitions
        else infer(method, problem, settings)
    )
    if "interrupted" in (idata := next(results)).attrs:
        return result_of(idata)
    if selected.fallback and selected.hides_signal(problem, flatten(idata)):
        return _run(selected.fallback, table, partitions, settings, arguments)
    if result := final_result_of(idata):
        return result
    try:
        for idata in results:
            gc.collect()  # a DataTree is a cycle of references, so the last one would linger
            if result := final_result_of(idata):
                return result
    except KeyboardInterrupt:
        idata.attrs["interrupted"] = 1
    return result_of(idata)


# For callers that report a failure to converge in their own way.
fit_quietly = one_blas_thread()(unwrap(fit))


def _in_memory(data: Data, model: Model, groups: Grouping) -> tuple[Data, Partitions | None]:
    """The table; or if it is too long for that, a sample of it and its partitions."""
    if (partitions := partitioned(data)) is None:
        return data, None
    sample, is_whole = partitions.sample()
    if not is_whole and (not isinstance(model, SparseAnova) or groups not in (None, False)):
        raise InputError(_IN_MEMORY)
    return sample, None if is_whole else partitions


def _is_worth_going_on(result: Fit, settings: Settings) -> bool:
    """Gibbs can only run longer, so its longest run must promise enough effective draws at this rate."""
    if not settings.draws_are_open or result.diagnostics().ok:
        return False
    if result.method != "gibbs":
        return True
    sweeps = result.idata["posterior"].sizes["draw"] * result.idata.attrs.get("sweeps_a_draw", 1)
    rate = result.diagnostics().table["ess_bulk"].min() / sweeps
    return bool(rate * LONGEST * settings.draws >= _WORTH_A_TRY)
