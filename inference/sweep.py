"""One sweep of the partly collapsed Gibbs sampler over a sparse sum of terms.

A term's variance is drawn with its own weights integrated out, and with them every weight of the
other terms that the data determine well (the strong ones). The weak weights, which stay near their
prior and so hardly hold the term back, are conditioned on. Which are strong depends only on
variances that the step holds fixed, so the step leaves the posterior unchanged.

Terms are taken in blocks, so that the large factorisation is paid for once a block. Weights and
their variances are in units of the noise throughout a sweep.

Terms that stand in for each other mix slowly, and mostly share an input. So a block is made of terms
that do, and after each is redrawn come proposals to exchange two terms' variances.
"""

from typing import NamedTuple

import numpy as np

from ..models.algebra.evidence import NEGLIGIBLE, Moments, Reduced, draw_removed, integrate_out
from ..models.algebra.lapack import compiled
from .conditionals import Hyperpriors, draw_noise, draw_shape_and_rate, draw_term, exchange

# A weight is strong when its prior variance is over this multiple of its sampling variance.
STRONG = 8.0
# A block takes whole groups of terms until it has the first count of columns, but stops at the second.
_BLOCK_COLUMNS = (96, 224)
_EXCHANGES = 2  # for each term that matters


class Terms(NamedTuple):
    """Where each term's columns are. Columns before the first term have a prior variance of 1."""

    starts: np.ndarray  # term t owns columns starts[t] to starts[t + 1]
    family: np.ndarray  # terms of one family share a shape and a rate
    log_frequency: np.ndarray  # of each column
    family_size: np.ndarray  # the terms that each family's shape is divided among
    inputs: np.ndarray  # terms x the highest order; a lower one repeats its inputs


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
    """Every waking term and some sleeping ones, and their runs of columns."""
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
            chosen[count] = term
            count += 1
            if spans[last, 1] != start:
                last += 1
                spans[last, 0] = start
            spans[last, 1] = stop
    return chosen[:count], spans[: last + 1]


@compiled
def _blocks(terms: Terms, chosen: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """The inputs draw lots, and each in turn takes those of its terms that are left."""
    lots = rng.random(terms.inputs.max() + 1)
    group, key = np.ones(len(chosen)), np.empty(len(chosen))
    for i, term in enumerate(chosen):
        for own in terms.inputs[term]:
            group[i] = min(group[i], lots[own])
        key[i] = group[i] + 1e-9 * rng.random()
    order = np.argsort(key)
    blocks, first, count = [], 0, 0
    for i in range(len(order) - 1):
        count += terms.starts[chosen[order[i]] + 1] - terms.starts[chosen[order[i]]]
        ends_group = group[order[i]] != group[order[i + 1]]
        if count >= (_BLOCK_COLUMNS[0] if ends_group else _BLOCK_COLUMNS[1]):
            blocks.append(chosen[order[first : i + 1]])
            first, count = i + 1, 0
    blocks.append(chosen[order[first:]])
    return blocks


@compiled
def _columns(starts: np.ndarray, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of some terms, and where each one's begin among them."""
    places = np.zeros(len(block) + 1, dtype=np.int64)
    for i, term in enumerate(block):
        places[i + 1] = places[i] + starts[term + 1] - starts[term]
    columns = np.empty(places[-1], dtype=np.int64)
    for i, term in enumerate(block):
        for k in range(places[i + 1] - places[i]):
            columns[places[i] + k] = starts[term] + k
    return columns, places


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
    every_column, places = _columns(terms.starts, block)
    size, noise_variance = len(block), state.noise_variance[0]
    for step in range(size * (1 + _EXCHANGES)):
        first = step % size
        term, family = block[first], terms.family[block[first]]
        moved = np.full(1 + (step >= size), first)
        if len(moved) == 2:
            moved[1] = int(rng.random() * size)
            other = block[moved[1]]
            largest = max(state.log_term_variance[term], state.log_term_variance[other])
            matters = largest > np.log(noise_variance / rows)
            if other == term or terms.family[other] != family or not matters:
                continue
        own, ends = _columns(places, moved)
        own_weight, own_variance = np.zeros(len(own)), np.zeros(len(own))
        log_frequency = terms.log_frequency[every_column[own]]
        cavity, removed = _focus(
            reduced.gram, reduced.projection, weight, variance, whole, own, strong
        )
        if len(moved) == 2:
            exchange(
                cavity,
                log_frequency,
                ends[1],
                block[moved],
                state.log_term_variance,
                state.decay,
                visit,
                noise_variance,
                floor,
                own_weight,
                own_variance,
                rng,
            )
        else:
            state.log_term_variance[term], state.decay[term] = draw_term(
                cavity,
                log_frequency,
                state.log_term_variance[term],
                state.decay[term],
                state.term_shape[family] / terms.family_size[family],
                state.term_rate[family],
                priors,
                noise_variance,
                floor,
                visit[term],
                own_weight,
                own_variance,
                rng,
            )
        for i, column in enumerate(own):
            weight[column], variance[column] = own_weight[i], own_variance[i]
            strong[column] = own_variance[i] * rows > STRONG
        _scatter(weight, removed, draw_removed(cavity, own_weight, rng))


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

    for block in _blocks(terms, chosen, rng):
        kept = _columns(terms.starts, block)[0]
        own_weight, own_variance, own_strong = weight[kept], variance[kept], strong[kept]
        reduced, removed = _focus(moments.gram, projection, weight, variance, spans, kept, strong)
        _update_block(
            block,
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
        state.log_term_variance,
        terms.family,
        terms.family_size,
        floor,
        priors,
        state.term_shape,
        state.term_rate,
        rng,
    )
