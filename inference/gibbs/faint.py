"""Redrawing the terms that are too faint for the data to say much about.

A sweep seldom visits an inactive term, so one that is barely active would stay so for as long. Here
every faint term is offered a draw from its prior, which costs nothing while it stays inactive.
"""

import numpy as np

from ...models.algebra.compiling import compiled
from ...models.algebra.evidence import Moments
from .focus import left_by
from .hyperparameters import draw_families
from .state import Setting, column_variances, frequencies_of
from .sweep import either_way

_ROUNDS = 3
_FAINT = 8.0  # times the sampling variance


@compiled
def redraw_faint(moments: Moments, setting: Setting, rng: np.random.Generator) -> None:
    """In turn with the hyperparameters, which faint terms hold back. The turns read the same either
    way, so they are reversible as a whole."""
    for turn in range(_ROUNDS):
        if turn:
            draw_families(setting, rng)
        _offer_prior_draws(moments, setting, rng)


@compiled
def _offer_prior_draws(moments: Moments, setting: Setting, rng: np.random.Generator) -> None:
    terms, state, priors, floor = setting.terms, setting.state, setting.priors, setting.floor
    noise_variance = state.noise_variance[0]
    ceiling = np.log(_FAINT * noise_variance / setting.rows)
    live, count = np.empty(len(state.weight), dtype=np.int64), 0
    is_listed = state.weight != 0
    for column in range(len(live)):
        live[count] = column
        count += is_listed[column]
    for term in either_way(len(terms.family), rng):
        shape, rate = setting.shapes[term], state.term_rate[terms.family[term]]
        proposal = np.log(rng.gamma(shape + 1, 1 / rate)) - rng.standard_exponential() / shape
        if not floor < max(proposal, state.log_term_variance[term]) < ceiling:
            continue
        decay = rng.gamma(priors.decay_shape, 1 / priors.decay_rate)
        variance = column_variances(frequencies_of(terms, term), proposal, decay, floor)
        weight = np.sqrt(variance) * rng.standard_normal(len(variance))
        start = terms.starts[term]
        change = weight - state.weight[start : start + len(weight)]
        places = np.flatnonzero(change)
        columns = start + places
        left = left_by(moments.gram, moments.projection, state.weight, live[:count], columns)
        gain = 0.0
        for i, column in enumerate(columns):
            midway = moments.gram[column, start : start + len(weight)] @ change / 2
            gain += change[places[i]] * (left[i] - midway)
        if gain / noise_variance > -rng.standard_exponential():
            state.log_term_variance[term], state.decay[term] = proposal, decay
            for i, column in enumerate(columns):
                state.weight[column] = weight[places[i]]
                if not is_listed[column]:
                    live[count], is_listed[column] = column, True
                    count += 1
