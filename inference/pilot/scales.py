"""Choosing the scales of the target and of long-tailed inputs, by how trials predict held-out rows."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ...models.links import are_counts
from ...models.model import Model
from ...models.sparse_anova import SparseAnova
from ...tables.table import Table
from .revision import Open, is_noise_free, revised, with_mended_noise
from .trial import Trial

# Another scale must beat the target's own by this much in held-out log density. If it is no simpler,
# it must add this many standard errors.
_MARGIN, _STANDARD_ERRORS = 3.0, 2.0
_LARGE_COUNT = 50  # past it the logarithm serves as well, and whole prices are not taken for counts
_CLEAR_LEAD = 0.05  # for each row
_RAW_LEAD = 0.1  # for each row, over compressed inputs
_WIDE_RATIO = 1.5  # over a narrower range the logarithm is all but straight
_FAINT_OVERDISPERSION = 0.2

type Map = Callable[..., Iterable[Any]]


def other_scales(model: Model, table: Table) -> list[dict]:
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


def first_trials(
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


def best_scale(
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
