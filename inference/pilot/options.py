"""Settling a model's unset options: the target's scale, the noise, and a sparse ANOVA model's basis."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from ...models.kernels.long_tails import long_tailed
from ...models.links import are_counts
from ...models.model import Model
from ...models.sparse_anova import SparseAnova
from ...tables.groups import runs_of_rows
from ...tables.table import Table
from .noise_signs import gross_rows
from .reasons import reasons
from .revision import Open, is_noise_free, revised, with_mended_noise
from .trial import Trial

_LEAST_ROWS, _MOST_ROWS = 1000, 4000
_GRAM_BUDGET = 5e9  # rows x functions^2
# Another scale must beat the target's own by this much in held-out log density. If it is no simpler,
# it must add this many standard errors.
_MARGIN, _STANDARD_ERRORS = 3.0, 2.0
_LIKELY_PAIRS = 50  # that a search offers
_LARGE_COUNT = 50  # past it the logarithm serves as well, and whole prices are not taken for counts
_CLEAR_LEAD = 0.05  # for each row
_RAW_LEAD = 0.1  # for each row, over compressed inputs
_WIDE_RATIO = 1.5  # over a narrower range the logarithm is all but straight
_FAINT_OVERDISPERSION = 0.2

type Map = Callable[..., Iterable[Any]]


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

    scales = [{}, *(_other_scales(model, table) if law_is_open else [])]
    with ThreadPoolExecutor(cores) as pool:
        first, *rivals = _first_trials(probe, sample, scales, tailed, pool.map)
        found, trial = _best_scale(first, rivals, sample, free, pool.map)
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


def _other_scales(model: Model, table: Table) -> list[dict]:
    target = table.target
    scales: list[dict] = []
    if model.log_target is None:
        if target.min() > 0 and target.max() > _WIDE_RATIO * target.min():
            scales.append({"log_target": True})
        if (
            model.takes_any_outcome
            and are_counts(target).all()
            and np.quantile(target, 0.1) * bool(scales) < _LARGE_COUNT
            and not (table.censoring or model.spread)
        ):
            scales.append({"likelihood": "negative-binomial"})
    return scales


def _first_trials(
    probe: SparseAnova, table: Table, scales: list[dict], tailed: tuple[str, ...], each: Map
) -> list[Trial]:
    """One for each scale of the target, with the long-tailed inputs compressed unless far worse.

    The score flatters raw inputs: a term that fits one far row has seen that row, even when held out.
    """
    compress = tuple(name for name in tailed if name in table.names)
    options = scales + [own | {"compress": compress} for own in scales if compress]
    trials = list(each(lambda own: Trial(replace(probe, **own), table), options))
    return [
        own if _is_clear(gain := _score(own) - _score(other)) and gain.mean() > _RAW_LEAD else other
        for own, other in zip(trials[: len(scales)], trials[-len(scales) :], strict=True)
    ]


def _best_scale(
    first: Trial, rivals: list[Trial], table: Table, free: Open, each: Map
) -> tuple[SparseAnova, Trial]:
    def revise(first: Trial) -> tuple[SparseAnova, Trial]:
        return revised(first, table, free)

    is_named = first.model.likelihood == "negative-binomial"
    if winner := _clear_winner(first, rivals, table, free, each):
        first, rivals = winner, []
    # If the noise will need mending, so will every scale's, and that can go on side by side.
    ahead = rivals if not _is_simple(with_mended_noise(first, free)) else []
    (best, trial), *done = each(revise, [first, *ahead])
    own, highest = trial, _score(trial).sum()
    for index, rival in enumerate([] if not rivals or is_noise_free(own) else rivals):
        # Where the target's own scale needs no mending, another must win without any.
        if _is_simple(own.model) and not _beats(rival, own):
            continue
        model, last = done[index] if done else revise(rival)
        if _beats(last, own) and (trial is own or _score(last).sum() > highest):
            best, trial, highest = model, last, _score(last).sum()
    if best.likelihood == "negative-binomial" and not is_named:
        excess = (
            np.median(trial.draws["overdispersion"])
            * np.mean(table.target**2)
            / table.target.mean()
        )
        if excess < _FAINT_OVERDISPERSION:
            best = replace(best, likelihood="poisson")
    return best, trial


def _clear_winner(
    own: Trial, rivals: list[Trial], table: Table, free: Open, each: Map
) -> Trial | None:
    """A scale so far ahead, with the noise mended too, that no terms need be tried on the others."""
    if not rivals or is_noise_free(own):
        return None
    best = max(rivals, key=lambda trial: _score(trial).mean())
    if (_score(best) - _score(own)).mean() < 2 * _CLEAR_LEAD:
        return None
    noise_only = replace(
        free, pairs=False, triples=False, functions=False, interaction_functions=False
    )
    (_, own), (_, mended) = each(lambda first: revised(first, table, noise_only), [own, best])
    is_ahead = _beats(mended, own) and (_score(mended) - _score(own)).mean() > _CLEAR_LEAD
    return best if is_ahead else None


def _is_simple(model: SparseAnova) -> bool:
    return model.likelihood != "student-t" and not model.spread


def _beats(other: Trial, own: Trial) -> bool:
    gain = _score(other) - _score(own)
    if _is_simple(other.model) and len(other.awake) <= len(own.awake):
        # Short trials score a scale only to within about the margin, and a sound one needs no change.
        margins = 2 if _is_simple(own.model) else len(other.awake) == len(own.awake)
        return gain.sum() > _MARGIN * margins
    return _is_clear(gain)


def _is_clear(gain: np.ndarray) -> bool:
    return gain.sum() > _MARGIN + _STANDARD_ERRORS * gain.std() * np.sqrt(len(gain))


def _score(trial: Trial) -> np.ndarray:
    """Each row's held-out log density, less its part of one for each hyperparameter that saw it."""
    density = trial.log_density
    if are_counts(trial.table.target).all():  # to stand beside a probability, it cannot pass 1
        density = np.minimum(density, 0)
    spread = len(trial.noise.spread.labels) if trial.noise.spread else 0
    return density - (len(trial.awake) + spread + len(trial.noise.priors)) / len(density)
