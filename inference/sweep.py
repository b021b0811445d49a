"""One sweep of the partly collapsed Gibbs sampler over a sparse sum of terms.

A term's variance is drawn with its own weights integrated out, and with them every weight of the
other terms that the data determine well (the strong ones). The weak weights, which stay near their
prior and so hardly hold the term back, are conditioned on. Which are strong depends only on
variances that the step holds fixed, so the step leaves the posterior unchanged.

Terms are taken in blocks, so that the large factorisation is paid for once a block. Where very
many weights are strong, the blocks are in turn taken in a few parts, for the same reason. Weights and
their variances are in units of the noise throughout a sweep.

Terms that stand in for each other mix slowly, and mostly share an input. So a block is made of terms
that do, and after each is redrawn come proposals to exchange two terms' variances.
"""

import numpy as np

from ..models.algebra.evidence import NEGLIGIBLE, Moments
from ..models.algebra.lapack import compiled
from .conditionals import Hyperpriors, draw_noise, draw_shape_and_rate, draw_term, exchange
from .focus import Columns, dot, focus_on, release
from .sweep_state import Effort, Setting, State, Terms

# A block takes whole groups of terms until it has the first count of columns, but stops at the second.
_BLOCK_COLUMNS = (96, 224)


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
def _redraw(term: int, block: Columns, setting: Setting, rng: np.random.Generator) -> None:
    terms, state = setting.terms, setting.state
    focus, family = focus_on(block, terms.starts, np.full(1, term)), terms.family[term]
    state.log_term_variance[term], state.decay[term] = draw_term(
        focus.reduced,
        terms.log_frequency[terms.starts[term] : terms.starts[term + 1]],
        state.log_term_variance[term],
        state.decay[term],
        state.term_shape[family] / terms.family_size[family],
        state.term_rate[family],
        setting.priors,
        state.noise_variance[0],
        setting.floor,
        setting.visit[term],
        focus.own.weight,
        focus.own.variance,
        rng,
    )
    release(focus, block, setting, rng)


@compiled
def _try_exchange(
    first: int, second: int, block: Columns, setting: Setting, rng: np.random.Generator
) -> None:
    terms, state, starts = setting.terms, setting.state, setting.terms.starts
    largest = max(state.log_term_variance[first], state.log_term_variance[second])
    matters = largest > np.log(state.noise_variance[0] / setting.rows)
    if first == second or terms.family[first] != terms.family[second] or not matters:
        return
    pair = np.array([first, second])
    focus, frequencies = focus_on(block, starts, pair), terms.log_frequency
    own, other = (
        frequencies[starts[first] : starts[first + 1]],
        frequencies[starts[second] : starts[second + 1]],
    )
    exchange(
        focus.reduced,
        np.concatenate((own, other)),
        len(own),
        pair,
        state.log_term_variance,
        state.decay,
        setting.visit,
        state.noise_variance[0],
        setting.floor,
        focus.own.weight,
        focus.own.variance,
        rng,
    )
    release(focus, block, setting, rng)


@compiled
def _update(
    blocks: list[np.ndarray], outer: Columns, setting: Setting, rng: np.random.Generator
) -> None:
    for block in blocks:
        focus = focus_on(outer, setting.terms.starts, block)
        for term in block:
            _redraw(term, focus.own, setting, rng)
        for _ in range(setting.effort.exchanges):
            for term in block:
                _try_exchange(term, block[int(rng.random() * len(block))], focus.own, setting, rng)
        release(focus, outer, setting, rng)


@compiled
def _update_in_parts(
    blocks: list[np.ndarray], every: Columns, setting: Setting, rng: np.random.Generator
) -> None:
    parts = round((3 * len(blocks)) ** 0.25)  # which makes the factorisations' total cost least
    for part in range(parts):
        own = blocks[part * len(blocks) // parts : (part + 1) * len(blocks) // parts]
        chosen = np.array([term for block in own for term in block])
        focus = focus_on(every, setting.terms.starts, chosen)
        _update(own, focus.own, setting, rng)
        release(focus, every, setting, rng)


@compiled
def sweep(
    moments: Moments,
    terms: Terms,
    priors: Hyperpriors,
    visit: np.ndarray,
    state: State,
    free_noise: bool,
    effort: Effort,
    rng: np.random.Generator,
) -> int:
    """Update every variable once. A sleeping term is looked at with probability `visit`.

    Returns the count of strong weights.
    """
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
        strong[column] = column < terms.starts[0] or variance[column] * moments.rows > effort.strong

    every = Columns(moments.gram, projection, weight, variance, strong, spans, terms.starts)
    setting, blocks = (
        Setting(terms, state, priors, visit, floor, moments.rows, effort),
        _blocks(terms, chosen, rng),
    )
    if effort.in_parts and len(blocks) > 3:
        _update_in_parts(blocks, every, setting, rng)
    else:
        _update(blocks, every, setting, rng)

    misfit = moments.sum_squares
    for column in range(size):
        state.weight[column] = weight[column] * noise_sd
        if weight[column] != 0 and free_noise:
            fitted = dot(moments.gram[column], weight, spans)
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
    return int(strong.sum())
