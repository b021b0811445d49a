"""The conditionals of what the terms share: the noise variance, each order's shape and rate, and each
input's activity."""

from math import lgamma

import numpy as np

from ...models.algebra.compiling import compiled
from ...models.algebra.evidence import NOISE_FLOOR, Moments, log_evidence
from ..slices import Slice, shrink, window
from .state import Hyperpriors, Setting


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
def _log_mass(
    members: np.ndarray, factor: float, shapes: np.ndarray, logs: np.ndarray, inactive: np.ndarray
) -> float:
    """What changes in some terms' log prior as their shapes grow by a factor. An inactive term has its
    whole mass below the floor. `logs` has each log variance, or the floor."""
    total = 0.0
    for term in members:
        total += factor * shapes[term] * logs[term] - lgamma(factor * shapes[term] + inactive[term])
    return total


@compiled
def draw_families(setting: Setting, rng: np.random.Generator) -> None:
    """Draw each family's shape and rate, each input's activity, and then the inactive terms."""
    terms, state, priors, shapes = setting.terms, setting.state, setting.priors, setting.shapes
    inactive = state.log_term_variance <= setting.floor
    logs = np.maximum(state.log_term_variance, setting.floor)
    for own in range(len(state.term_shape)):
        members = np.flatnonzero(terms.family == own)
        rate = priors.rate_rate + np.sum(np.exp(logs[members]) * ~inactive[members])
        for _ in range(2):
            total, level, tried = shapes[members].sum(), np.inf, Slice(0.0, 0.0, 0.0)
            while True:  # with the rate integrated out. The first pass is at the present value.
                factor = np.exp(tried.step)
                pooled = priors.rate_shape + factor * total
                density = (
                    priors.shape_shape * tried.step
                    - priors.shape_rate * factor * state.term_shape[own]
                )
                density += (
                    _log_mass(members, factor, shapes, logs, inactive)
                    + lgamma(pooled)
                    - pooled * np.log(rate)
                )
                if density >= level:
                    break
                level, tried = _next(level, density, tried, rng)
            state.term_shape[own] *= factor
            shapes[members] *= factor
        state.term_rate[own] = rng.gamma(pooled, 1 / rate)
        logs[members] += np.log(state.term_rate[own])

    for own in range(len(state.input_activity)):
        members = terms.members[terms.member_starts[own] : terms.member_starts[own + 1]]
        level, tried = np.inf, Slice(0.0, 0.0, 0.0)
        while True:
            factor = np.exp(tried.step)
            density = (
                priors.activity_shape * tried.step
                - priors.activity_rate * factor * state.input_activity[own]
            )
            density += _log_mass(members, factor, shapes, logs, inactive)
            if density >= level:
                break
            level, tried = _next(level, density, tried, rng)
        state.input_activity[own] *= factor
        for term in members:
            shapes[term] *= factor

    for term in np.flatnonzero(inactive):
        state.log_term_variance[term] = setting.floor - rng.standard_exponential() / shapes[term]
        state.decay[term] = rng.gamma(priors.decay_shape, 1 / priors.decay_rate)


@compiled
def _next(
    level: float, density: float, tried: Slice, rng: np.random.Generator
) -> tuple[float, Slice]:
    """The slice's level and its next step. Until there is a level, `density` is the present value's."""
    if tried.upper == tried.lower:
        return density - rng.standard_exponential(), window(8.0, rng)
    return level, shrink(tried, rng)
