"""Settling a model's unset options: the target's scale, the noise, and a sparse ANOVA model's basis."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from ...models.kernels.long_tails import long_tailed
from ...models.model import Model
from ...models.sparse_anova import SparseAnova
from ...tables.groups import runs_of_rows
from ...tables.table import Table
from .noise_signs import gross_rows
from .reasons import reasons
from .revision import Open
from .scales import best_scale, first_trials, other_scales
from .trial import Trial

_LEAST_ROWS, _MOST_ROWS = 1000, 4000
_GRAM_BUDGET = 5e9  # rows x functions^2
_LIKELY_PAIRS = 50  # that a search offers


def settle_options(model: Model, table: Table, cores: int = 1) -> tuple[Model, list[str]]:
    """The model with nothing left unset, and notes on what was chosen and why."""
    likelihood = model.likelihood_for(table)
    model.noise(model.scaled(table))  # refuse a bad option before any work
    is_anova = isinstance(model, SparseAnova)
    basis = model if isinstance(model, SparseAnova) else SparseAnova()
    searching = basis.before_search(table)
    sized, notes = (searching if is_anova else model).sized_for(table)
    law_is_open = model.likelihood is None and likelihood != "bernoulli"
    has_repeats = table.groups is not None and table.groups.column is None
    settled = replace(
        sized,
        likelihood=likelihood,
        log_target=bool(model.log_target) or likelihood == "lognormal",
        spread=model.spread if isinstance(model.spread, tuple) else False,
        offsets=table.groups is not None and model.offsets is not False,
    )
    free = Open(
        tails=law_is_open,
        spread=model.spread is True or (law_is_open and model.spread is None),
        offsets=has_repeats and model.offsets is None,
        pairs=searching is not basis,
        triples=basis.order is None,
        functions=basis.functions is None and basis.finer is None,
        interaction_functions=basis.interaction_functions is None and basis.finer is None,
    )
    tailed = long_tailed(table) if is_anova and basis.compress is None else ()
    if isinstance(settled, SparseAnova):
        settled = replace(settled, compress=settled.compress or False)
    needed = (
        tailed or any(vars(free).values())
        if is_anova
        else free.tails or free.spread or free.offsets
    )
    probe = (
        settled
        if isinstance(settled, SparseAnova)
        else _probe_for(settled, searching.sized_for(table)[0], law_is_open)
    )
    sample = _sample(table, probe) if needed else None
    if sample is None:
        return settled, notes + reasons(model, settled, table, None)

    scales = [{}, *(other_scales(model, table) if law_is_open else [])]
    with ThreadPoolExecutor(cores) as pool:
        first, *rivals = first_trials(probe, sample, scales, tailed, pool.map)
        found, trial = best_scale(first, rivals, sample, free, pool.map)
    settled = found if is_anova else _with_noise_of(found, settled, trial, law_is_open)
    if settled.likelihood == "normal" and settled.log_target:
        settled = replace(settled, likelihood="lognormal")
    return settled, notes + reasons(model, settled, table, trial)


def _probe_for(model: Model, anova: SparseAnova, law_is_open: bool) -> SparseAnova:
    return replace(
        anova,
        likelihood="normal" if law_is_open else model.likelihood,
        log_target=model.log_target,
        spread=model.spread,
        offsets=model.offsets,
    )


def _with_noise_of(probe: SparseAnova, model: Model, trial: Trial, law_is_open: bool) -> Model:
    """A model whose own loss is not the quadratic keeps it, but for gross errors and offsets.

    A loss with a flat tube cannot tell close repeats from rows without noise.
    """
    likelihood, spread = probe.likelihood, probe.spread
    keeps_its_loss = law_is_open and model.default_likelihood != "normal" and not probe.offsets
    if keeps_its_loss and not (likelihood == "student-t" and gross_rows(trial.residual).any()):
        likelihood, spread = model.default_likelihood, False
    return replace(
        model,
        likelihood=likelihood,
        log_target=probe.log_target,
        spread=spread,
        offsets=probe.offsets,
    )


def _sample(table: Table, probe: SparseAnova) -> Table | None:
    """The rows for the trials. The most extreme targets are among them, however rare they are."""
    width = len(table.inputs)
    pairs = width**2 / 2 * (probe.order != 1) if not probe.search_pairs else _LIKELY_PAIRS
    size = width * (probe.functions or 1) + pairs * (probe.interaction_functions or 1)
    most = int(np.clip(_GRAM_BUDGET / size**2, _LEAST_ROWS, _MOST_ROWS))
    if table.rows <= most:
        return table
    distance = np.abs(table.standard_target)
    extreme = np.argsort(-distance)[:10]
    sample = table.take(
        np.union1d(runs_of_rows(table.rows, table.groups, most), extreme[distance[extreme] > 6])
    )
    named = {*(probe.spread if isinstance(probe.spread, tuple) else ())}
    named.update(*(probe.interactions or ()), *(probe.finer or ()), probe.compress or ())
    usable = (
        np.ptp(sample.target) > 0
        and named <= set(sample.names)
        and len(np.unique(sample.values[:, 0])) > 1
    )
    return sample if usable else table
