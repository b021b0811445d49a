"""The conditionals of what the terms share: the noise variance, and each order's shape and rate."""

from math import lgamma

import numpy as np

from ...models.algebra.evidence import NOISE_FLOOR, Moments, log_evidence
from ...models.algebra.lapack import compiled
from ..slices import shrink, window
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
def _shape_density(
    log_shape: float,
    count: int,
    part: float,
    inactive: int,
    log_sum: float,
    total: float,
    priors: Hyperpriors,
) -> float:
    """The density of a family's log shape, with its rate and its inactive terms integrated out."""
    shape = np.exp(log_shape)
    each = shape * part
    density = priors.shape_shape * log_shape - priors.shape_rate * shape
    density += each * log_sum - count * lgamma(each) - inactive * np.log(each)
    pooled = priors.rate_shape + each * count
    return density + lgamma(pooled) - pooled * np.log(priors.rate_rate + total)


@compiled
def draw_families(setting: Setting, rng: np.random.Generator) -> None:
    """Draw each family's shape and rate, and then its inactive terms from their prior."""
    terms, state, priors, floor = setting.terms, setting.state, setting.priors, setting.floor
    for own in range(len(state.term_shape)):
        members = np.flatnonzero(terms.family == own)
        log_variance = state.log_term_variance[members]
        inactive, part = members[log_variance <= floor], 1 / terms.family_size[own]
        log_sum, total = (
            np.maximum(log_variance, floor).sum(),
            np.exp(log_variance[log_variance > floor]).sum(),
        )
        family = len(members), part, len(inactive), log_sum, total, priors
        position = np.log(state.term_shape[own])
        for _ in range(3):
            level = _shape_density(position, *family) - rng.standard_exponential()
            tried = window(6.0, rng)
            while _shape_density(position + tried.step, *family) < level:
                tried = shrink(tried, rng)
            position += tried.step
        each = np.exp(position) * part
        state.term_shape[own] = np.exp(position)
        state.term_rate[own] = rng.gamma(
            priors.rate_shape + each * len(members), 1 / (priors.rate_rate + total)
        )
        for term in inactive:
            state.log_term_variance[term] = floor - rng.standard_exponential() / each
            state.decay[term] = rng.gamma(priors.decay_shape, 1 / priors.decay_rate)
