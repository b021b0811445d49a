"""Exchanges between collinear terms.

A sparse prior seldom has both active at once, so a chain that moves one term at a time would stay with
whichever it found first.
"""

import numpy as np

from ...models.algebra.compiling import borrowed, compiled
from ...models.algebra.evidence import Moments
from .conditionals import exchange
from .focus import release
from .state import Setting, Terms
from .sweep import Plan, every_column, store_weights

_ALIKE, _MOST_PARTNERS = 0.5, 4


def alike_pairs(gram: np.ndarray, terms: Terms) -> np.ndarray:
    """Each term with the few of its order whose first functions correlate most with its own."""
    filled = np.flatnonzero(np.diff(terms.starts))
    first, family = terms.starts[filled], terms.family[filled]
    covariance = gram[np.ix_(first, first)] - np.outer(gram[0, first], gram[0, first]) / gram[0, 0]
    sd = np.sqrt(np.diag(covariance).clip(1e-12))
    likeness = np.abs(covariance) / np.outer(sd, sd) * (family[:, None] == family)
    np.fill_diagonal(likeness, 0)
    nearest = np.argsort(-likeness, axis=1)[:, :_MOST_PARTNERS]
    own, place = np.nonzero(np.take_along_axis(likeness, nearest, axis=1) > _ALIKE)
    return np.unique(np.sort(filled[np.column_stack([own, nearest[own, place]])]), axis=0)


@compiled
def planned_pairs(
    pairs: np.ndarray, plan: Plan, terms: int, rng: np.random.Generator
) -> np.ndarray:
    """Those with both terms in the plan, in a random order."""
    is_planned = np.zeros(terms, dtype=np.bool_)
    is_planned[plan.order] = True
    own = np.flatnonzero(is_planned[pairs[:, 0]] & is_planned[pairs[:, 1]])
    return pairs[own[np.argsort(rng.random(len(own)))]]


@compiled
def exchange_next(
    pairs: np.ndarray, moments: Moments, setting: Setting, plan: Plan, rng: np.random.Generator
) -> np.ndarray:
    """Try the pairs in turn until one is exchanged, and return those that are left.

    Only a pair of which just one term matters is tried. An exchange keeps that so.
    """
    setting = borrowed(setting)  # type: ignore[call-arg]
    state, every = setting.state, every_column(moments, setting, plan)
    matters, weight = np.log(state.noise_variance[0] / setting.rows), every.weight.copy()
    for index in range(len(pairs)):
        first, second = pairs[index]
        if (state.log_term_variance[first] > matters) != (
            state.log_term_variance[second] > matters
        ):
            focus, is_accepted = exchange(first, second, every, setting, rng)
            if is_accepted:
                release(focus, every, setting)
                store_weights(every, state)
                return pairs[index + 1 :]
            for columns in (focus.kept, focus.removed):
                every.weight[columns] = weight[columns]
    return pairs[:0]
