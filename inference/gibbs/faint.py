"""Redrawing the terms that are too faint for the data to say much about.

A sweep seldom visits an inactive term, so one that is barely active would stay so for as long. Here
every faint term is offered a draw from its prior, which costs nothing while it stays inactive.
"""

import numpy as np

from ...models.algebra.compiling import compiled
from ...models.algebra.evidence import Moments
from .state import Setting, column_variances, frequencies_of
from .sweep import either_way

FAINT_ROUNDS = 3  # in a sweep, in turn with the hyperparameters, which faint terms hold back
_FAINT = 8.0  # times the sampling variance


@compiled
def redraw_faint(moments: Moments, setting: Setting, rng: np.random.Generator) -> None:
    """Metropolis steps, which are reversible as a whole."""
    terms, state, priors, floor = setting.terms, setting.state, setting.priors, setting.floor
    noise_variance = state.noise_variance[0]
    ceiling = np.log(_FAINT * noise_variance / setting.rows)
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
        gain = 0.0
        for i in np.flatnonzero(change):
            row = moments.gram[start + i]
            midway = row @ state.weight + row[start : start + len(weight)] @ change / 2
            gain += change[i] * (moments.projection[start + i] - midway)
        if gain / noise_variance > -rng.standard_exponential():
            state.log_term_variance[term], state.decay[term] = proposal, decay
            state.weight[start : start + len(weight)] = weight
