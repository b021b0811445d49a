"""The conditionals of one term's variance and decay, with its weights integrated out.

Each step here is reversible, so that a sweep of them can serve as a Metropolis proposal.
"""

from typing import NamedTuple

import numpy as np

from ...models.algebra.compiling import compiled
from ...models.algebra.evidence import Reduced, factorise, log_gain, normals_of, weights_at
from ..slices import between, shrink, window
from .focus import Columns, Focus, focus_on_first
from .state import Hyperpriors, Setting, column_variances, frequencies_of

# The slice for a log variance runs up to here, on the scale of a standardised target.
LARGEST_LOG_VARIANCE = 10.0
# All inactive values are alike to the data, so the slice sees them as one shelf of this length.
_SHELF = 5.0
_DECAY_WINDOW = 8.0


class _Solved(NamedTuple):
    """The posterior of some columns' active weights, and the log evidence for them."""

    columns: np.ndarray
    scale: np.ndarray
    score: np.ndarray
    factor: np.ndarray
    gain: float


class _Term(NamedTuple):
    """What stays the same while one term is redrawn."""

    cavity: Reduced
    log_frequency: np.ndarray
    noise_variance: float
    shape: float
    rate: float
    floor: float


type Position = tuple[float, float, _Solved]  # a term's log variance and decay


@compiled
def _solve(cavity: Reduced, variance: np.ndarray) -> _Solved:
    columns = np.flatnonzero(variance)
    count = len(columns)
    scale, score, factor = np.empty(count), np.empty(count), np.empty((count, count))
    for i, column in enumerate(columns):
        scale[i] = np.sqrt(variance[column])
        score[i] = scale[i] * cavity.projection[column]
    gain = log_gain(factor, score) if factorise(cavity.gram, columns, scale, factor) else -np.inf
    return _Solved(columns, scale, score, factor, gain)


@compiled
def _position(term: _Term, log_variance: float, decay: float) -> Position:
    variance = column_variances(term.log_frequency, log_variance, decay, term.floor)
    return log_variance, decay, _solve(term.cavity, variance / term.noise_variance)


@compiled
def _log_prior(term: _Term, log_variance: float) -> float:
    return term.shape * log_variance - term.rate * np.exp(log_variance)


@compiled
def _resize(term: _Term, at: Position, visit: float, rng: np.random.Generator) -> Position:
    """That an inactive term is being visited at all is `visit` times as likely, and its prior mass is
    weighted to match."""
    log_variance, decay, solved = at
    shelf = term.shape * term.floor + np.log(visit / (term.shape * _SHELF))
    if log_variance <= term.floor:
        log_variance, level = term.floor - _SHELF * rng.random(), shelf
    else:
        level = _log_prior(term, log_variance) + solved.gain
    level -= rng.standard_exponential()
    tried = between(term.floor - _SHELF - log_variance, LARGEST_LOG_VARIANCE - log_variance, rng)
    while True:
        proposal = log_variance + tried.step
        if proposal <= term.floor:
            if shelf >= level:
                return _position(term, term.floor - 1, decay)
        elif term.rate * (np.exp(proposal) - np.exp(log_variance)) < 1e3:
            moved = _position(term, proposal, decay)
            if _log_prior(term, proposal) + moved[2].gain >= level:
                return moved
        tried = shrink(tried, rng)


@compiled
def _tilt(term: _Term, at: Position, priors: Hyperpriors, rng: np.random.Generator) -> Position:
    """The spectrum turns about a random column, since the data fix some columns' variances."""
    log_variance, decay, solved = at
    if log_variance <= term.floor:
        return log_variance, rng.gamma(priors.decay_shape, 1 / priors.decay_rate), solved
    pivot = term.log_frequency[int(rng.random() * len(term.log_frequency))] * rng.random()
    level = _log_prior(term, log_variance) + solved.gain - rng.standard_exponential()
    tried = window(_DECAY_WINDOW, rng)
    while True:
        proposal, tilted = log_variance + pivot * tried.step, decay + tried.step
        if tilted > 0 and term.floor < proposal < LARGEST_LOG_VARIANCE:
            moved = _position(term, proposal, tilted)
            ratio = (priors.decay_shape - 1) * np.log(
                tilted / decay
            ) - priors.decay_rate * tried.step
            if _log_prior(term, proposal) + moved[2].gain + ratio >= level:
                return moved
        tried = shrink(tried, rng)


@compiled
def _normals(
    solved: _Solved, own: Columns, persistent: bool, rng: np.random.Generator
) -> np.ndarray:
    """One for each column. Those of the inactive ones are always drawn."""
    normals = rng.standard_normal(len(own.weight))
    if persistent:
        columns, scale, score, factor, _ = solved
        normals[columns] = normals_of(factor, score, scale, own.weight[columns], rng)
    return normals


@compiled
def _place_weights(solved: _Solved, normals: np.ndarray, own: Columns) -> None:
    columns, scale, score, factor, _ = solved
    weight = weights_at(factor, score, scale, normals[columns])
    own.weight.fill(0.0)
    own.variance.fill(0.0)
    for i, column in enumerate(columns):
        own.weight[column], own.variance[column] = weight[i], scale[i] ** 2


@compiled
def draw_term(index: int, focus: Focus, setting: Setting, rng: np.random.Generator) -> None:
    """Draw a term's log variance and decay, and then its weights."""
    terms, state = setting.terms, setting.state
    term = _Term(
        focus.reduced,
        frequencies_of(terms, index),
        state.noise_variance[0],
        setting.shapes[index],
        state.term_rate[terms.family[index]],
        setting.floor,
    )
    at = _position(term, state.log_term_variance[index], state.decay[index])
    normals = _normals(at[2], focus.own, setting.effort.persistent, rng)
    first = int(2 * rng.random())
    for move in range(2 * setting.rounds[index]):
        if move % 2 == first:
            at = _resize(term, at, setting.visit[index], rng)
        else:
            at = _tilt(term, at, setting.priors, rng)
    state.log_term_variance[index], state.decay[index], solved = at
    _place_weights(solved, normals, focus.own)


@compiled
def _variances_as(term: int, source: int, setting: Setting) -> np.ndarray:
    """Of a term's weights in units of the noise, if it had the variance and decay of `source`."""
    state, log_frequency = setting.state, frequencies_of(setting.terms, term)
    log_variance, decay = state.log_term_variance[source], state.decay[source]
    return (
        column_variances(log_frequency, log_variance, decay, setting.floor)
        / state.noise_variance[0]
    )


@compiled
def _log_prior_as(term: int, source: int, setting: Setting) -> float:
    """The part that an exchange within a family changes. An inactive term has its weight in `_resize`."""
    log_variance, shape = setting.state.log_term_variance[source], setting.shapes[term]
    log_rate = np.log(setting.state.term_rate[setting.terms.family[term]])
    shelf = np.log(setting.visit[term] / shape) if log_variance <= setting.floor else 0.0
    return shape * (max(log_variance, setting.floor) + log_rate) + shelf


@compiled
def exchange(
    first: int, second: int, outer: Columns, setting: Setting, rng: np.random.Generator
) -> tuple[Focus, bool]:
    """A Metropolis step that swaps the variances and decays of two terms of one order.

    Returns the focus to release, and whether they were swapped.
    """
    present = _variances_as(first, first, setting), _variances_as(second, second, setting)
    swapped = _variances_as(first, second, setting), _variances_as(second, first, setting)
    counts = np.zeros(2, dtype=np.int64)
    for place in range(2):
        for column in np.flatnonzero(present[place] + swapped[place]):
            counts[place] = column + 1
    focus = focus_on_first(outer, np.array([first, second]), counts, setting, rng)
    before = _solve(focus.reduced, np.append(present[0][: counts[0]], present[1][: counts[1]]))
    after = _solve(focus.reduced, np.append(swapped[0][: counts[0]], swapped[1][: counts[1]]))
    log_ratio = after.gain - before.gain
    for term, other in ((first, second), (second, first)):
        log_ratio += _log_prior_as(term, other, setting) - _log_prior_as(term, term, setting)
    normals = _normals(before, focus.own, setting.effort.persistent, rng)
    is_accepted = log_ratio > -rng.standard_exponential()
    if is_accepted:
        for own in (setting.state.log_term_variance, setting.state.decay):
            own[first], own[second] = own[second], own[first]
    _place_weights(after if is_accepted else before, normals, focus.own)
    return focus, is_accepted
