"""The conditionals of one term's variance and decay, with its weights integrated out.

Each step here is reversible, so that a sweep of them can serve as a Metropolis proposal.
"""

from typing import NamedTuple

import numpy as np

from ...models.algebra.evidence import Reduced, factorise, log_gain, normals_of, weights_at
from ...models.algebra.lapack import compiled
from ..slices import between, shrink, window
from .focus import Columns, Focus
from .state import Hyperpriors, Setting

# The slice for a log variance runs up to here, on the scale of a standardised target.
LARGEST_LOG_VARIANCE = 10.0
# All inactive values are alike to the data, so the slice sees them as one shelf of this length.
_SHELF = 5.0
_DECAY_WINDOW = 8.0


class _Work(NamedTuple):
    """Some columns, their weights' prior sds, and room for the score and factor of their posterior."""

    columns: np.ndarray
    scale: np.ndarray
    score: np.ndarray
    factor: np.ndarray


class _Term(NamedTuple):
    """What stays the same while one term is redrawn."""

    cavity: Reduced
    log_frequency: np.ndarray
    log_noise: float
    shape: float
    rate: float
    floor: float
    work: _Work


# A term's log variance, its decay, and the log evidence for its columns.
type Position = tuple[float, float, float]


@compiled
def _work(size: int) -> _Work:
    return _Work(np.arange(size), np.empty(size), np.empty(size), np.empty((size, size)))


@compiled
def _gain(cavity: Reduced, work: _Work) -> float:
    """The log evidence for the columns. Leaves the posterior of their weights in `work`."""
    columns, scale, score, factor = work
    for i in range(len(scale)):
        score[i] = scale[i] * cavity.projection[i]
    return log_gain(factor, score) if factorise(cavity.gram, columns, scale, factor) else -np.inf


@compiled
def _term_gain(term: _Term, log_variance: float, decay: float) -> float:
    for i, log_frequency in enumerate(term.log_frequency):
        term.work.scale[i] = np.exp(0.5 * (log_variance - term.log_noise - decay * log_frequency))
    return _gain(term.cavity, term.work)


@compiled
def _log_prior(term: _Term, log_variance: float) -> float:
    return term.shape * log_variance - term.rate * np.exp(log_variance)


@compiled
def _resize(term: _Term, at: Position, visit: float, rng: np.random.Generator) -> Position:
    """That an inactive term is being visited at all is `visit` times as likely, and its prior mass is
    weighted to match."""
    log_variance, decay, gain = at
    shelf = term.shape * term.floor + np.log(visit / (term.shape * _SHELF))
    if log_variance <= term.floor:
        log_variance, level = term.floor - _SHELF * rng.random(), shelf
    else:
        level = _log_prior(term, log_variance) + gain
    level -= rng.standard_exponential()
    tried = between(term.floor - _SHELF - log_variance, LARGEST_LOG_VARIANCE - log_variance, rng)
    while True:
        proposal = log_variance + tried.step
        if proposal <= term.floor:
            if shelf >= level:
                return term.floor - 1, decay, 0.0
        elif term.rate * (np.exp(proposal) - np.exp(log_variance)) < 1e3:
            gain = _term_gain(term, proposal, decay)
            if _log_prior(term, proposal) + gain >= level:
                return proposal, decay, gain
        tried = shrink(tried, rng)


@compiled
def _tilt(term: _Term, at: Position, priors: Hyperpriors, rng: np.random.Generator) -> Position:
    """The spectrum turns about a random column, since the data fix some columns' variances."""
    log_variance, decay, gain = at
    if log_variance <= term.floor:
        return at
    pivot = term.log_frequency[int(rng.random() * len(term.log_frequency))] * rng.random()
    level = _log_prior(term, log_variance) + gain - rng.standard_exponential()
    tried = window(_DECAY_WINDOW, rng)
    while True:
        proposal, tilted = log_variance + pivot * tried.step, decay + tried.step
        if tilted > 0 and term.floor < proposal < LARGEST_LOG_VARIANCE:
            gain = _term_gain(term, proposal, tilted)
            ratio = (priors.decay_shape - 1) * np.log(
                tilted / decay
            ) - priors.decay_rate * tried.step
            if _log_prior(term, proposal) + gain + ratio >= level:
                return proposal, tilted, gain
        tried = shrink(tried, rng)


@compiled
def _normals(work: _Work, own: Columns, persistent: bool, rng: np.random.Generator) -> np.ndarray:
    if persistent:
        return normals_of(work.factor, work.score, work.scale, own.weight, rng)
    return rng.standard_normal(len(own.weight))


@compiled
def _place_weights(work: _Work, normals: np.ndarray, own: Columns) -> None:
    weight = weights_at(work.factor, work.score, work.scale, normals)
    for i in range(len(weight)):
        own.weight[i], own.variance[i] = weight[i], work.scale[i] ** 2


@compiled
def draw_term(index: int, focus: Focus, setting: Setting, rng: np.random.Generator) -> None:
    """Draw a term's log variance and decay, and then its weights."""
    terms, state, family = setting.terms, setting.state, setting.terms.family[index]
    log_frequency = terms.log_frequency[terms.starts[index] : terms.starts[index + 1]]
    term = _Term(
        focus.reduced,
        log_frequency,
        np.log(state.noise_variance[0]),
        setting.shapes[index],
        state.term_rate[family],
        setting.floor,
        _work(len(log_frequency)),
    )
    log_variance, decay = state.log_term_variance[index], state.decay[index]
    is_active = log_variance > term.floor
    at = log_variance, decay, _term_gain(term, log_variance, decay) if is_active else 0.0
    normals = _normals(term.work, focus.own, setting.effort.persistent and is_active, rng)
    first = int(2 * rng.random())
    for move in range(2):
        if move == first:
            at = _resize(term, at, setting.visit[index], rng)
        else:
            at = _tilt(term, at, setting.priors, rng)
    state.log_term_variance[index], state.decay[index], _ = at
    if at[0] > term.floor:
        _place_weights(term.work, normals, focus.own)
    else:
        focus.own.weight.fill(0.0)
        focus.own.variance.fill(0.0)


@compiled
def exchange(pair: np.ndarray, focus: Focus, setting: Setting, rng: np.random.Generator) -> None:
    """A Metropolis step that swaps the variances and decays of two terms of one order."""
    terms, state, floor = setting.terms, setting.state, setting.floor
    log_variance, decay, size = state.log_term_variance, state.decay, len(focus.kept)
    works, gains = (_work(size), _work(size)), np.zeros(2)
    for swapped in range(2):
        i = 0
        for place in range(2):
            own, source = pair[place], pair[(swapped + place) % 2]
            is_active = log_variance[source] > floor
            scaled = max(log_variance[source], floor) + np.log(state.term_rate[terms.family[own]])
            gains[swapped] += setting.shapes[own] * scaled
            if not is_active:  # as in `_resize`
                gains[swapped] += np.log(setting.visit[own] / setting.shapes[own])
            for column in range(terms.starts[own], terms.starts[own + 1]):
                log_scale = (log_variance[source] - decay[source] * terms.log_frequency[column]) / 2
                works[swapped].scale[i] = (
                    is_active * np.exp(log_scale) / np.sqrt(state.noise_variance[0])
                )
                i += 1
        gains[swapped] += _gain(focus.reduced, works[swapped])
    normals = _normals(works[0], focus.own, setting.effort.persistent, rng)
    accepted = gains[1] - gains[0] > -rng.standard_exponential()
    if accepted:
        first, second = pair[0], pair[1]
        log_variance[first], log_variance[second] = log_variance[second], log_variance[first]
        decay[first], decay[second] = decay[second], decay[first]
    _place_weights(works[int(accepted)], normals, focus.own)
