"""One sweep of the partly collapsed Gibbs sampler over a sparse sum of terms.

A term's variance is drawn with its own weights integrated out, and with them every weight of the
other terms that the data determine well (the strong ones). The weak weights, which stay near their
prior and so hardly hold the term back, are conditioned on. Which are strong depends only on
variances that the step holds fixed, so the step leaves the posterior unchanged.

Terms are taken in blocks, so that the large factorisation is paid for once a block. Weights and
their variances are in units of the noise throughout a sweep.
"""

from typing import NamedTuple

import numpy as np

from ..models.algebra.evidence import NEGLIGIBLE, Moments, Reduced, draw_removed, integrate_out
from ..models.algebra.lapack import compiled
from .conditionals import Hyperpriors, draw_noise, draw_shape_and_rate, draw_term

# A weight is strong when its prior variance is over this multiple of its sampling variance.
STRONG = 4.0
BLOCK_COLUMNS = 128


class Terms(NamedTuple):
    """Where each term's columns are. Columns before the first term have a prior variance of 1."""

    starts: np.ndarray  # term t owns columns starts[t] to starts[t + 1]
    family: np.ndarray  # terms of one family share a shape and a rate
    log_frequency: np.ndarray  # of each column


class State(NamedTuple):
    """One chain's position, updated in place."""

    log_term_variance: np.ndarray
    decay: np.ndarray
    term_shape: np.ndarray
    term_rate: np.ndarray
    noise_variance: np.ndarray  # of length 1
    weight: np.ndarray


@compiled
def _focus(
    gram: np.ndarray,
    projection: np.ndarray,
    weight: np.ndarray,
    variance: np.ndarray,
    spans: np.ndarray,
    kept: np.ndarray,
    strong: np.ndarray,
) -> tuple[Reduced, np.ndarray]:
    """The likelihood of columns `kept`, and the strong columns that it integrates out.

    Only weights inside `spans` can differ from zero. Those of both sets are left at zero.
    """
    free = np.empty(len(weight), dtype=np.int64)
    skip = np.zeros(len(weight), dtype=np.bool_)
    count = len(kept)
    for i in range(count):
        free[i] = kept[i]
        skip[kept[i]] = True
    for span in range(len(spans)):
        for column in range(spans[span, 0], spans[span, 1]):
            if strong[column] and not skip[column]:
                free[count] = column
                count += 1
    for i in range(count):
        weight[free[i]] = 0.0
    unexplained = np.empty(count)
    for i in range(count):
        unexplained[i] = projection[free[i]] - _dot(gram[free[i]], weight, spans)
    removed = free[len(kept) : count]
    return integrate_out(gram, unexplained, kept, removed, variance), removed


@compiled
def _dot(row: np.ndarray, weight: np.ndarray, spans: np.ndarray) -> float:
    total = 0.0
    for span in range(len(spans)):
        # Unsigned indices need no check for wrapping, which lets the loop use vector instructions.
        for column in range(np.uint64(spans[span, 0]), np.uint64(spans[span, 1])):
            total += row[column] * weight[column]
    return total


@compiled
def _scatter(target: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(columns)):
        target[columns[i]] = values[i]


@compiled
def _choose(
    terms: Terms, state: State, visit: np.ndarray, floor: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Every waking term and some sleeping ones in random order, and their runs of columns."""
    chosen = np.empty(len(visit), dtype=np.int64)
    spans = np.zeros((len(visit) + 1, 2), dtype=np.int64)
    spans[0, 1] = terms.starts[0]
    count, last = 0, 0
    for term in range(len(visit)):
        start, stop = terms.starts[term], terms.starts[term + 1]
        awake = state.log_term_variance[term] > floor
        if not awake:
            state.weight[start:stop] = 0.0
        if awake or rng.random() < visit[term]:
            place = int(rng.random() * (count + 1))
            chosen[count] = chosen[place]
            chosen[place] = term
            count += 1
            if spans[last, 1] != start:
                last += 1
                spans[last, 0] = start
            spans[last, 1] = stop
    return chosen[:count], spans[: last + 1]


@compiled
def _update_block(
    block: np.ndarray,
    reduced: Reduced,
    weight: np.ndarray,
    variance: np.ndarray,
    strong: np.ndarray,
    rows: int,
    terms: Terms,
    state: State,
    priors: Hyperpriors,
    visit: np.ndarray,
    floor: float,
    rng: np.random.Generator,
) -> None:
    """Redraw each term of a block. The three arrays hold the block's columns alone."""
    whole = np.zeros((1, 2), dtype=np.int64)
    whole[0, 1] = len(weight)
    family_size = np.bincount(terms.family)
    stop = 0
    for term in block:
        log_frequency = terms.log_frequency[terms.starts[term] : terms.starts[term + 1]]
        start, stop = stop, stop + len(log_frequency)
        own = np.arange(start, stop)
        cavity, removed = _focus(
            reduced.gram, reduced.projection, weight, variance, whole, own, strong
        )
        family = terms.family[term]
        state.log_term_variance[term], state.decay[term] = draw_term(
            cavity,
            log_frequency,
            state.log_term_variance[term],
            state.decay[term],
            state.term_shape[family] / family_size[family],
            state.term_rate[family],
            priors,
            state.noise_variance[0],
            floor,
            visit[term],
            weight[start:stop],
            variance[start:stop],
            rng,
        )
        for column in range(start, stop):
            strong[column] = variance[column] * rows > STRONG
        _scatter(weight, removed, draw_removed(cavity, weight[start:stop], rng))


@compiled
def sweep(
    moments: Moments,
    terms: Terms,
    priors: Hyperpriors,
    visit: np.ndarray,
    state: State,
    free_noise: bool,
    rng: np.random.Generator,
) -> None:
    """Update every variable once. A sleeping term is looked at with probability `visit`."""
    noise_variance = state.noise_variance[0]
    noise_sd = np.sqrt(noise_variance)
    floor = np.log(
        NEGLIGIBLE * min(noise_variance / moments.rows, priors.rate_rate / priors.rate_shape / 100)
    )
    chosen, spans = _choose(terms, state, visit, floor, rng)

    size = len(state.weight)
    weight, projection, variance = np.empty(size), np.empty(size), np.zeros(size)
    variance[: terms.starts[0]] = 1 / noise_variance
    for term in chosen:
        if state.log_term_variance[term] > floor:
            for column in range(terms.starts[term], terms.starts[term + 1]):
                roughness = state.decay[term] * terms.log_frequency[column]
                variance[column] = (
                    np.exp(state.log_term_variance[term] - roughness) / noise_variance
                )
    strong = np.empty(size, dtype=np.bool_)
    for column in range(size):
        weight[column] = state.weight[column] / noise_sd
        projection[column] = moments.projection[column] / noise_sd
        strong[column] = column < terms.starts[0] or variance[column] * moments.rows > STRONG

    columns = np.empty(size, dtype=np.int64)
    first = 0
    while True:
        last, count = first, 0
        while last < len(chosen) and count < BLOCK_COLUMNS:
            for column in range(terms.starts[chosen[last]], terms.starts[chosen[last] + 1]):
                columns[count] = column
                count += 1
            last += 1
        kept = columns[:count]
        own_weight, own_variance, own_strong = weight[kept], variance[kept], strong[kept]
        reduced, removed = _focus(moments.gram, projection, weight, variance, spans, kept, strong)
        _update_block(
            chosen[first:last],
            reduced,
            own_weight,
            own_variance,
            own_strong,
            moments.rows,
            terms,
            state,
            priors,
            visit,
            floor,
            rng,
        )
        _scatter(weight, kept, own_weight)
        _scatter(variance, kept, own_variance)
        _scatter(strong, kept, own_strong)
        _scatter(weight, removed, draw_removed(reduced, own_weight, rng))
        first = last
        if first == len(chosen):
            break

    misfit = moments.sum_squares
    for column in range(size):
        state.weight[column] = weight[column] * noise_sd
        if weight[column] != 0 and free_noise:
            fitted = _dot(moments.gram[column], weight, spans)
            misfit += noise_variance * weight[column] * (fitted - 2 * projection[column])
    if free_noise:
        state.noise_variance[0] = draw_noise(
            noise_variance, max(misfit, 0.0), moments.rows, priors, rng
        )
    draw_shape_and_rate(
        state.log_term_variance, terms.family, floor, priors, state.term_shape, state.term_rate, rng
    )
