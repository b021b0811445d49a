"""One sweep of the partly collapsed Gibbs sampler over a sparse sum of terms.

A term's variance is drawn with its own weights integrated out, and with them every weight of the
other terms that the data determine well (the strong ones). The weak weights, which stay near their
prior and so hardly hold the term back, are conditioned on. Which are strong depends only on
variances that the step holds fixed, so the step leaves the posterior unchanged.

Terms are taken in blocks, so that the large factorisation is paid for once a block. Where very
many weights are strong, the blocks are taken in halves, and halves of those, for the same reason.
Weights and their variances are in units of the noise throughout a sweep.

Collinear terms mix slowly, and mostly share an input. So a block is made of terms
that do, and after each is redrawn come proposals to exchange two terms' variances.

Every sequence of steps runs forwards or backwards at random, which makes `update_terms` reversible.
"""

from typing import NamedTuple

import numpy as np

from ...models.algebra.compiling import borrowed, compiled
from ...models.algebra.evidence import Moments
from .conditionals import draw_term, exchange
from .focus import Columns, focus_on, release
from .state import Setting, State, Terms, column_variances, frequencies_of

# A block takes whole groups of terms until it has the first count of columns, but stops at the second.
_BLOCK_COLUMNS = (96, 224)


class Plan(NamedTuple):
    """The terms that a sweep visits, with those that share an input side by side."""

    order: np.ndarray
    lot: np.ndarray  # the same for the terms of one group
    spans: np.ndarray  # their runs of columns, and the intercept's


@compiled
def plan_sweep(setting: Setting, rng: np.random.Generator) -> Plan:
    """Every active term and some inactive ones. The inputs draw lots, and each in turn takes those of
    its terms that are left."""
    terms, state, visit = setting.terms, setting.state, setting.visit
    chosen, lot = np.empty(len(visit), dtype=np.int64), np.ones(len(visit))
    lots, spans = rng.random(terms.inputs.max() + 1), np.zeros((len(visit) + 1, 2), dtype=np.int64)
    spans[0, 1] = terms.starts[0]
    count, last = 0, 0
    for term in range(len(visit)):
        start, stop = terms.starts[term], terms.starts[term + 1]
        active = state.log_term_variance[term] > setting.floor
        for column in range(start, stop):
            if (
                state.log_term_variance[term] - state.decay[term] * terms.log_frequency[column]
                <= setting.floor
            ):
                state.weight[column] = 0.0
        if active or rng.random() < visit[term]:
            chosen[count] = term
            for own in terms.inputs[term]:
                lot[count] = min(lot[count], lots[own])
            count += 1
            if spans[last, 1] != start:
                last += 1
                spans[last, 0] = start
            spans[last, 1] = stop
    order = np.argsort(lot[:count] + 1e-9 * rng.random(count))
    return Plan(chosen[order], lot[order], spans[: last + 1])


@compiled
def _blocks(terms: Terms, plan: Plan) -> list[np.ndarray]:
    order, first, count = plan.order, 0, 0
    blocks = []
    for i in range(len(order) - 1):
        count += terms.starts[order[i] + 1] - terms.starts[order[i]]
        if count >= (_BLOCK_COLUMNS[0] if plan.lot[i] != plan.lot[i + 1] else _BLOCK_COLUMNS[1]):
            blocks.append(order[first : i + 1])
            first, count = i + 1, 0
    blocks.append(order[first:])
    return blocks


@compiled
def either_way(count: int, rng: np.random.Generator) -> range:
    return range(0, count, 1) if rng.random() < 0.5 else range(count - 1, -1, -1)


@compiled
def _update_block(
    block: np.ndarray, own: Columns, setting: Setting, rng: np.random.Generator
) -> None:
    """Redraw each term, and then try exchanges."""
    state, family = setting.state, setting.terms.family
    matters = np.log(state.noise_variance[0] / setting.rows)
    for step in either_way(len(block) * (1 + setting.effort.exchanges), rng):
        term = block[step % len(block)]
        if step < len(block):
            focus = focus_on(own, np.full(1, term), setting, rng)
            draw_term(term, focus, setting, rng)
        else:
            other = block[int(rng.random() * len(block))]
            largest = max(state.log_term_variance[term], state.log_term_variance[other])
            if term == other or family[term] != family[other] or largest <= matters:
                continue
            focus = exchange(term, other, own, setting, rng)[0]
        release(focus, own, setting)


@compiled
def _parts(
    first: int, count: int, depth: int, setting: Setting, rng: np.random.Generator
) -> list[tuple[int, int, int]]:
    """A run of blocks in halves, or else singly: each part's first block, count and depth."""
    parts = 2 if depth < setting.effort.halvings and count > 3 else count
    ends = first + np.arange(parts + 1) * count // parts
    return [(ends[i], ends[i + 1] - ends[i], depth) for i in either_way(parts, rng)][::-1]


@compiled
def _update(
    blocks: list[np.ndarray], outer: Columns, setting: Setting, rng: np.random.Generator
) -> None:
    """Focus on each part in turn, down to single blocks. Numba cannot safely cache a recursion."""
    pending, foci = _parts(0, len(blocks), 0, setting, rng), []
    while len(pending):
        first, count, depth = pending.pop()
        chosen = np.array([term for block in blocks[first : first + count] for term in block])
        focus = focus_on(outer, chosen, setting, rng)
        foci.append((focus, outer))
        outer = focus.own
        if count == 1:
            _update_block(chosen, outer, setting, rng)
        else:
            pending += _parts(first, count, depth + 1, setting, rng)
        while len(foci) > (pending[-1][2] if len(pending) else 0):
            focus, outer = foci.pop()
            release(focus, outer, setting)


@compiled
def weight_variances(setting: Setting) -> np.ndarray:
    """Each weight's prior variance, with zeros for the inactive ones."""
    terms, state = setting.terms, setting.state
    variance = np.zeros(len(state.weight))
    variance[: terms.starts[0]] = 1.0
    for term, log_variance in enumerate(state.log_term_variance):
        if log_variance > setting.floor:
            variance[terms.starts[term] : terms.starts[term + 1]] = column_variances(
                frequencies_of(terms, term), log_variance, state.decay[term], setting.floor
            )
    return variance


@compiled
def every_column(moments: Moments, setting: Setting, plan: Plan) -> Columns:
    """In units of the noise."""
    terms, noise_sd = setting.terms, np.sqrt(setting.state.noise_variance[0])
    weight, variance = setting.state.weight / noise_sd, weight_variances(setting) / noise_sd**2
    strong = variance * moments.rows > setting.effort.strong
    strong[: terms.starts[0]] = True
    projection = moments.projection / noise_sd
    return Columns(moments.gram, projection, weight, variance, strong, plan.spans, terms.starts)


@compiled
def store_weights(every: Columns, state: State) -> None:
    noise_sd = np.sqrt(state.noise_variance[0])
    for column, weight in enumerate(every.weight):
        if weight != state.weight[column] / noise_sd:  # the others keep every digit
            state.weight[column] = weight * noise_sd


@compiled
def update_terms(moments: Moments, setting: Setting, plan: Plan, rng: np.random.Generator) -> int:
    """Update the variances, decays and weights of the plan's terms. Returns the count of strong weights."""
    setting = borrowed(setting)  # type: ignore[call-arg]
    every, blocks = every_column(moments, setting, plan), _blocks(setting.terms, plan)
    _update(blocks, every, setting, rng)
    store_weights(every, setting.state)
    return int(every.strong.sum())
