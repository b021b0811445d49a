"""Selecting a model's unset options: the target's scale, the noise, and a sparse ANOVA model's basis."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...models.algebra.chunks import Draws, select
from ...models.bases import sizing
from ...models.bases.long_tails import long_tailed
from ...models.bases.remainder import MOST_CENTRES
from ...models.core.model import Model
from ...models.core.problem import Problem
from ...models.likelihoods.normal import Normal
from ...models.observation.slopes import of_formula
from ...models.sparse_anova import SparseAnova
from ...tables.errors import InputError
from ...tables.groups import possible_clusters
from ...tables.table import Table
from ..progress import progress_bar
from ..settings import workers
from . import dependence, proposers, support
from .loop import Change, Proposer, improve
from .notes import notes_on
from .remainder import remainder
from .residuals import gross_rows
from .trial import Trial

_LEAST_ROWS, _MOST_ROWS = 1000, 4000
_GRAM_BUDGET = 5e9  # rows x functions^2
_SHARED = (
    "log_target",
    "power",
    "bounds",
    "group_effects",
    "slopes",
    "clusters",
    "autocorrelation",
)  # by every model
_LIKELY_PAIRS = 50  # that a search offers


class Selected(NamedTuple):
    model: Model  # with nothing left unset
    notes: list[str]
    history: pd.DataFrame | None = None
    # A full run can find what no short trial did: that this noise would rather explain part of f. It shows
    # in residuals far larger than those under simpler noise, which is then the one to fall back on.
    fallback: Selected | None = None
    most_error: float = np.inf
    rows: Any = None  # those that the trials saw

    def hides_signal(self, problem: Problem, draws: Draws) -> bool:
        few = select(draws, slice(None, None, 1 + len(draws["noise_sd"]) // 50))
        residual = problem.noise.observed[self.rows] - problem.block.at_rows(few, self.rows).mean(
            axis=1
        )
        return bool(np.var(residual) * problem.table.scale.unit**2 > self.most_error)


def select_options(
    asked: Model, table: Table, cores: int = 1, progressbar: bool = False
) -> Selected:
    """The trials are of a sparse ANOVA model. Any other takes its noise from them."""
    kind = asked.likelihood_for(table)
    asked.noise(scaled := asked.scaled(table))  # refuse a bad option before any work
    if asked.bounds and not kind.is_additive:
        raise InputError(f"The {kind.name} likelihood has its own bounds: unset bounds.")
    anova = asked if isinstance(asked, SparseAnova) else SparseAnova()
    searching = replace(anova, **sizing.before_search(anova, len(table.inputs)))
    is_free = asked.likelihood is None and kind.is_additive and not table.is_survival
    noise: dict[str, Any] = {
        "likelihood": kind.name,
        "log_target": scaled.link == "log",
        "power": asked.power or False,
        "bounds": asked.bounds or False,
        "spread": asked.spread if isinstance(asked.spread, tuple) else False,
        "group_effects": bool(table.groupings or asked.clusters)
        and asked.group_effects is not False,
        "slopes": asked.slopes or of_formula(table) or False,
        "clusters": asked.clusters or False,
        "autocorrelation": bool(table.time and table.time.is_named)
        if asked.autocorrelation is None
        else asked.autocorrelation,
    }
    model, notes = (searching if anova is asked else asked).sized_for(table)
    model = replace(model, **noise)
    if isinstance(model, SparseAnova):
        model = replace(model, compress=model.compress or False, remainder=model.remainder or False)
    offers = _proposers(asked, anova, searching, table, is_free)
    last_offers = _last_proposers(asked, table, is_free)
    if not (offers or last_offers):
        return Selected(model, notes + notes_on(asked, model, table))

    probe = (
        model if isinstance(model, SparseAnova) else replace(searching.sized_for(table)[0], **noise)
    )
    probe = replace(probe, likelihood=Normal.name if is_free else kind.name)
    probe = replace(probe, remainder=False)  # the other options are chosen without one
    sample, rows = _sample(table, probe)
    if "long tails" in offers:
        probe = replace(
            probe, compress=[name for name in long_tailed(table) if name in sample.names]
        )
    stage = progress_bar("Selecting the model", None, progressbar, unit=" trials")
    with workers(cores) as pool, stage:

        def each(work: Callable[[Change], Trial], changes: Iterable[Change]) -> Iterator[Trial]:
            for trial in pool.map(work, changes):
                stage.update()
                yield trial

        path, history = improve(Trial(probe, sample), sample, offers, each)
        if last_offers:
            more, later = improve(path[-1], sample, last_offers, each)
            path, history = path[:-1] + more, pd.concat([history, later]) if len(later) else history

    def selected(trial: Trial) -> Selected:
        own = trial.model if anova is asked else _with_noise_of(trial, model, is_free)
        if isinstance(own, SparseAnova) and anova.remainder:
            own = replace(own, remainder=anova.remainder)
        if "bounds" in offers:
            own = replace(own, bounds=support.needed_bounds(trial, support.possible_bounds(table)))
        own = replace(own, likelihood=own.likelihood_for().named(own.is_logarithmic))
        return Selected(own, notes + notes_on(asked, own, table, trial, history), history)

    last = path[-1]
    simple = [
        own
        for own in path
        if (own.table.link, own.model.power, own.model.bounds)
        == (last.table.link, last.model.power, last.model.bounds)
        and not _weights_rows(own)
    ]
    is_shared = last.noise.effects and not last.noise.effects.repeats  # and so in the residuals
    if (
        last.model.remainder
        or is_shared
        or not (simple and is_free and anova is asked and _weights_rows(last))
    ):
        return selected(last)
    return selected(last)._replace(
        fallback=selected(simple[-1]), most_error=simple[-1].most_error, rows=rows
    )


def _weights_rows(trial: Trial) -> bool:
    return bool(trial.noise.likelihood.downweights or trial.noise.spread)


def _proposers(
    asked: Model, anova: SparseAnova, searching: SparseAnova, table: Table, is_free: bool
) -> dict[str, Proposer]:
    """Those whose options are open, in turn.

    Dependence comes first, or terms would be found to stand in for it. They come before the rest of the
    noise, which would hide what they lack.
    """
    spread = asked.spread is True or (is_free and asked.spread is None)
    terms: dict[str, Any] = {
        "pairs": searching.interactions != anova.interactions,
        "triples": anova.order is None,
        "functions": anova.functions is None and anova.finer is None,
        "surfaces": anova.interaction_functions is None and anova.finer is None,
    }
    has_repeats = any(own.are_repeats for own in table.groupings)
    may_cluster = (
        asked.clusters is None
        and asked.group_effects is not False
        and all(own.are_repeats for own in table.groupings)
        and possible_clusters(table.inputs, table.values[table.sample_rows(_MOST_ROWS)])
    )
    is_grouped = asked.group_effects is not False and any(own.are_named for own in table.groupings)
    possible = support.possible_bounds(table)
    may_bound = (
        is_free and asked.takes_any_outcome and asked.bounds is None and possible != (None, None)
    )
    may_transform = asked.log_target is None and not asked.power
    scale, kind = partial(proposers.scale, asked=asked), asked.likelihood_for(table)
    turns: list[tuple[str, Any, Proposer]] = [
        ("clusters", may_cluster, dependence.clusters),
        ("slopes", is_grouped and asked.slopes is None and not table.slopes, dependence.slopes),
        ("autocorrelation", asked.autocorrelation is None and table.time, dependence.serial),
        ("scale", is_free and may_transform, scale),
        ("power", is_free and may_transform and asked.power is None, proposers.power),
        ("bounds", may_bound, partial(support.bounds, possible=possible)),
        ("zeros", may_bound and may_transform and table.target.min() == 0, scale),
        (
            "long tails",
            anova is asked and anova.compress is None and long_tailed(table),
            proposers.raw_inputs,
        ),
        ("terms", any(terms.values()), partial(proposers.terms, **terms)),
        ("noise", is_free or spread, partial(proposers.noise, tails=is_free, spread=spread)),
        (
            "likelihood",
            is_free or (not asked.likelihood and (kind.simpler or kind.rival)),
            proposers.related_likelihood,
        ),
        ("repeats", has_repeats and asked.group_effects is None, dependence.independent_repeats),
    ]
    offers = {topic: proposer for topic, is_open, proposer in turns if is_open}
    return offers if anova is asked or set(offers) != {"terms"} else {}


def _last_proposers(asked: Model, table: Table, is_free: bool) -> dict[str, Proposer]:
    """A remainder, unless the user has said which terms f has."""
    shaping = ("remainder", "order", "functions", "interaction_functions")
    if not isinstance(asked, SparseAnova) or any(vars(asked)[name] is not None for name in shaping):
        return {}
    # Its nugget can take the place of repeats' effects only while each of their points is a centre.
    may_simplify = (
        is_free
        and not (table.weights or (table.time and table.time.is_named))
        and all(own.are_repeats and own.count <= MOST_CENTRES for own in table.groupings)
    )
    return {"remainder": partial(remainder, asked=asked, may_simplify=may_simplify)}


def _with_noise_of(trial: Trial, model: Model, is_free: bool) -> Model:
    """A model whose own loss is not the quadratic keeps it, but for gross errors and group effects.

    A loss with a flat tube cannot tell close repeats from rows without noise.
    """
    probe = trial.model
    own = replace(model, **{name: getattr(probe, name) for name in _SHARED})
    has_own_loss = is_free and model.default_likelihood != probe.default_likelihood
    has_gross_errors = trial.noise.likelihood.is_robust and gross_rows(trial.residual).any()
    if has_own_loss and not (
        probe.bounds or probe.group_effects or probe.autocorrelation or has_gross_errors
    ):
        return own
    return replace(own, likelihood=probe.likelihood, spread=probe.spread)


def _sample(table: Table, probe: SparseAnova) -> tuple[Table, np.ndarray]:
    """The rows for the trials. The most extreme targets are among them, however rare they are."""
    width = len(table.inputs)
    pairs = width**2 / 2 * (probe.order != 1) if not probe.search_pairs else _LIKELY_PAIRS
    size = width * (probe.functions or 1) + pairs * (probe.interaction_functions or 1)
    most = int(np.clip(_GRAM_BUDGET / size**2, _LEAST_ROWS, _MOST_ROWS))
    if table.rows <= most:
        return table, np.arange(table.rows)
    distance = np.abs(table.standard_target)
    extreme = np.argsort(-distance)[:10]
    sample = table.take(
        rows := np.union1d(table.runs_of_rows(most), extreme[distance[extreme] > 6])
    )
    named = {*(probe.spread if isinstance(probe.spread, tuple) else ())}
    named.update(*(probe.interactions or ()), *(probe.finer or ()), probe.compress or ())
    named.update(probe.clusters or (), (name for _, name in probe.slopes or ()))
    usable = (
        np.ptp(sample.target) > 0
        and named <= set(sample.names)
        and len(np.unique(sample.values[:, 0])) > 1
    )
    return (sample, rows) if usable else (table, np.arange(table.rows))
