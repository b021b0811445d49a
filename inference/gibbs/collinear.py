"""Exchanges between the main effects of collinear inputs.

A sparse prior seldom has both active at once, so a chain that moves one term at a time would stay with
whichever it found first.
"""

from collections.abc import Iterator

import numpy as np

from ...models.algebra.evidence import Moments
from ...models.algebra.lapack import compiled
from .conditionals import exchange
from .focus import focus_on, release
from .state import Setting, Terms
from .sweep import Plan, every_column, store_weights

_ALIKE, _MOST_PARTNERS = 0.5, 4


def alike_pairs(gram: np.ndarray, terms: Terms) -> np.ndarray:
    """Each main effect with the few whose first functions correlate most with its own."""
    mains = np.flatnonzero((terms.family == 0) & (np.diff(terms.starts) > 0))
    first = terms.starts[mains]
    covariance = gram[np.ix_(first, first)] - np.outer(gram[0, first], gram[0, first]) / gram[0, 0]
    sd = np.sqrt(np.diag(covariance).clip(1e-12))
    likeness = np.abs(covariance) / np.outer(sd, sd)
    np.fill_diagonal(likeness, 0)
    nearest = np.argsort(-likeness, axis=1)[:, :_MOST_PARTNERS]
    own, place = np.nonzero(np.take_along_axis(likeness, nearest, axis=1) > _ALIKE)
    return np.unique(np.sort(mains[np.column_stack([own, nearest[own, place]])]), axis=0)


def worth_trying(
    pairs: np.ndarray, setting: Setting, plan: Plan, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """The plan's pairs of which just one term matters when their turn comes. An exchange keeps that so."""
    log_variance = setting.state.log_term_variance
    matters = np.log(setting.state.noise_variance[0] / setting.rows)
    is_planned = np.zeros(len(log_variance), dtype=bool)
    is_planned[plan.order] = True
    for pair in rng.permutation(pairs[is_planned[pairs].all(axis=1)]):
        if (log_variance[pair[0]] > matters) != (log_variance[pair[1]] > matters):
            yield pair


@compiled
def exchange_pair(
    pair: np.ndarray, moments: Moments, setting: Setting, plan: Plan, rng: np.random.Generator
) -> bool:
    """Returns whether the two were exchanged. If not, the state is as it was."""
    every, before = every_column(moments, setting, plan), setting.state.log_term_variance[pair[0]]
    focus = focus_on(every, pair, setting, rng)
    exchange(pair, focus, setting, rng)
    if setting.state.log_term_variance[pair[0]] == before:
        return False
    release(focus, every, setting)
    store_weights(every, setting.state)
    return True
