"""The one-dimensional conditionals of the Gibbs sampler, each drawn by slice sampling."""

from math import lgamma
from typing import NamedTuple

import numpy as np

from ..models.algebra.evidence import Moments, Reduced, factorise, log_evidence, log_gain
from ..models.algebra.lapack import compiled, solve_transposed
from ..models.likelihoods.likelihood import NOISE_FLOOR
from .slices import between, shrink, window

# The slice for a log variance runs up to here, on the scale of a standardised target.
_LARGEST_LOG_VARIANCE = 10.0
# All sleeping values are alike to the data, so the slice sees them as one shelf of this length.
_SHELF = 5.0
_DECAY_WINDOW = 8.0


class Hyperpriors(NamedTuple):
    """The shape and rate of each Gamma hyperprior."""

    shape_shape: float
    shape_rate: float
    rate_shape: float
    rate_rate: float
    decay_shape: float
    decay_rate: float
    noise_shape: float
    noise_rate: float


# Some columns, their weights' prior sds, and room for the pull and the factor of their posterior.
type Work = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@compiled
def _work(size: int) -> Work:
    return np.arange(size), np.empty(size), np.empty(size), np.empty((size, size))


@compiled
def _gain(cavity: Reduced, work: Work) -> float:
    """The log evidence for the columns. Leaves the posterior of their weights in `work`."""
    columns, scale, pull, factor = work
    for i in range(len(scale)):
        pull[i] = scale[i] * cavity.projection[i]
    return log_gain(factor, pull) if factorise(cavity.gram, columns, scale, factor) else -np.inf


@compiled
def _term_gain(
    cavity: Reduced, log_frequency: np.ndarray, log_variance: float, decay: float, work: Work
) -> float:
    for i in range(len(log_frequency)):
        work[1][i] = np.exp(0.5 * (log_variance - decay * log_frequency[i]))
    return _gain(cavity, work)


@compiled
def draw_term(
    cavity: Reduced,
    log_frequency: np.ndarray,
    log_variance: float,
    decay: float,
    shape: float,
    rate: float,
    priors: Hyperpriors,
    noise_variance: float,
    floor: float,
    visit: float,
    weight: np.ndarray,
    variance: np.ndarray,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Draw a term's log variance and decay, and then fill in its `weight` and `variance`.

    A term at or below `floor` is asleep. That it is being visited at all is `visit` times as
    likely if it sleeps, and its prior mass there is weighted to match.
    """
    size = len(log_frequency)
    work = _work(size)
    log_noise = np.log(noise_variance)
    shelf = shape * floor + np.log(visit / (shape * _SHELF))
    if log_variance <= floor:
        log_variance = floor - _SHELF * rng.random()
        decay = rng.gamma(priors.decay_shape, 1 / priors.decay_rate)
        density = shelf
    else:
        density = shape * log_variance - rate * np.exp(log_variance)
        density += _term_gain(cavity, log_frequency, log_variance - log_noise, decay, work)

    level = density - rng.standard_exponential()
    tried = between(floor - _SHELF - log_variance, _LARGEST_LOG_VARIANCE - log_variance, rng)
    while True:
        proposal = log_variance + tried.step
        density = shape * proposal - rate * np.exp(proposal)
        if proposal <= floor:
            density = shelf
        elif rate * np.exp(proposal) < 1e3 + rate * np.exp(log_variance):
            density += _term_gain(cavity, log_frequency, proposal - log_noise, decay, work)
        if density >= level:
            break
        tried = shrink(tried, rng)
    log_variance = proposal
    if log_variance <= floor:
        weight[:], variance[:] = 0.0, 0.0
        return floor - 1, decay

    # The spectrum tilts about a random column, since the data fix some columns' variances.
    pivot = log_frequency[int(rng.random() * size)] * rng.random()
    level = density + (priors.decay_shape - 1) * np.log(decay) - priors.decay_rate * decay
    level -= rng.standard_exponential()
    tried = window(_DECAY_WINDOW, rng)
    while True:
        proposal, tilted = log_variance + pivot * tried.step, decay + tried.step
        if tilted > 0 and floor < proposal < _LARGEST_LOG_VARIANCE:
            density = shape * proposal - rate * np.exp(proposal)
            density += (priors.decay_shape - 1) * np.log(tilted) - priors.decay_rate * tilted
            density += _term_gain(cavity, log_frequency, proposal - log_noise, tilted, work)
            if density >= level:
                break
        tried = shrink(tried, rng)

    _draw_weights(work, weight, variance, rng)
    return proposal, tilted


@compiled
def _draw_weights(
    work: Work, weight: np.ndarray, variance: np.ndarray, rng: np.random.Generator
) -> None:
    _, scale, draw, factor = work
    for i in range(len(draw)):
        draw[i] += rng.standard_normal()
    solve_transposed(factor, draw)
    for i in range(len(draw)):
        weight[i] = scale[i] * draw[i]
        variance[i] = scale[i] ** 2


@compiled
def exchange(
    cavity: Reduced,
    log_frequency: np.ndarray,
    split: int,
    pair: np.ndarray,
    log_variance: np.ndarray,
    decay: np.ndarray,
    visit: np.ndarray,
    noise_variance: float,
    floor: float,
    weight: np.ndarray,
    variance: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """A Metropolis step that swaps the variances and decays of two terms with the same prior.

    The second term's columns start at `split`. Both terms' `weight` and `variance` are filled in.
    """
    size = len(log_frequency)
    works, gains = (_work(size), _work(size)), np.empty(2)
    for swapped in range(2):
        for i in range(size):
            source = pair[(swapped + (i >= split)) % 2]
            log_scale = (log_variance[source] - decay[source] * log_frequency[i]) / 2
            awake = log_variance[source] > floor
            works[swapped][1][i] = awake * np.exp(log_scale) / np.sqrt(noise_variance)
        gains[swapped] = _gain(cavity, works[swapped])
        for place in range(2):  # as in `draw_term`, for a term that is looked at though it sleeps
            if log_variance[pair[(swapped + place) % 2]] <= floor:
                gains[swapped] += np.log(visit[pair[place]])
    accepted = gains[1] - gains[0] > -rng.standard_exponential()
    if accepted:
        first, second = pair[0], pair[1]
        log_variance[first], log_variance[second] = log_variance[second], log_variance[first]
        decay[first], decay[second] = decay[second], decay[first]
    _draw_weights(works[int(accepted)], weight, variance, rng)


@compiled
def _noise_density(log_excess: float, misfit: float, rows: int, priors: Hyperpriors) -> float:
    excess = np.exp(log_excess)
    prior = priors.noise_shape * log_excess - priors.noise_rate * excess
    return prior - 0.5 * (rows * np.log(excess + NOISE_FLOOR) + misfit / (excess + NOISE_FLOOR))


@compiled
def draw_noise(
    noise_variance: float, misfit: float, rows: int, priors: Hyperpriors, rng: np.random.Generator
) -> float:
    """Draw the noise variance, given the residual sum of squares."""
    position = np.log(max(noise_variance - NOISE_FLOOR, 1e-15 * NOISE_FLOOR))
    for _ in range(3):
        level = _noise_density(position, misfit, rows, priors) - rng.standard_exponential()
        tried = window(6.0, rng)
        while _noise_density(position + tried.step, misfit, rows, priors) < level:
            tried = shrink(tried, rng)
        position += tried.step
    return np.exp(position) + NOISE_FLOOR


@compiled
def draw_collapsed_noise(
    noise_variance: float,
    moments: Moments,
    variance: np.ndarray,
    priors: Hyperpriors,
    rng: np.random.Generator,
) -> float:
    """A Metropolis step for the noise variance, with every weight integrated out."""
    excess = max(noise_variance - NOISE_FLOOR, 1e-15 * NOISE_FLOOR)
    step = 2 * rng.standard_normal()
    proposal = excess * np.exp(step)
    log_ratio = priors.noise_shape * step - priors.noise_rate * (proposal - excess)
    log_ratio += log_evidence(moments, variance, proposal + NOISE_FLOOR)
    log_ratio -= log_evidence(moments, variance, noise_variance)
    return proposal + NOISE_FLOOR if log_ratio > -rng.standard_exponential() else noise_variance


@compiled
def _shape_density(
    log_shape: float,
    count: int,
    part: float,
    asleep: int,
    log_sum: float,
    total: float,
    priors: Hyperpriors,
) -> float:
    """The density of a family's log shape, with its rate and its sleeping terms integrated out."""
    shape = np.exp(log_shape)
    each = shape * part
    density = priors.shape_shape * log_shape - priors.shape_rate * shape
    density += each * log_sum - count * lgamma(each) - asleep * np.log(each)
    pooled = priors.rate_shape + each * count
    return density + lgamma(pooled) - pooled * np.log(priors.rate_rate + total)


@compiled
def draw_shape_and_rate(
    log_variance: np.ndarray,
    family: np.ndarray,
    family_size: np.ndarray,
    floor: float,
    priors: Hyperpriors,
    shape: np.ndarray,
    rate: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Draw each family's shape and rate, and then its sleeping terms from their prior."""
    for own in range(len(shape)):
        count, asleep, log_sum, total = 0, 0, 0.0, 0.0
        for term in range(len(family)):
            if family[term] == own:
                count += 1
                log_sum += max(log_variance[term], floor)
                if log_variance[term] > floor:
                    total += np.exp(log_variance[term])
                else:
                    asleep += 1
        position, part = np.log(shape[own]), 1 / family_size[own]
        for _ in range(3):
            level = _shape_density(position, count, part, asleep, log_sum, total, priors)
            level -= rng.standard_exponential()
            tried = window(6.0, rng)
            while (
                _shape_density(position + tried.step, count, part, asleep, log_sum, total, priors)
                < level
            ):
                tried = shrink(tried, rng)
            position += tried.step
        shape[own] = np.exp(position)
        rate[own] = rng.gamma(
            priors.rate_shape + shape[own] * part * count, 1 / (priors.rate_rate + total)
        )
        for term in range(len(family)):
            if family[term] == own and log_variance[term] <= floor:
                log_variance[term] = floor - rng.standard_exponential() / (shape[own] * part)
