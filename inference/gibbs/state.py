"""What a Gibbs sweep reads and updates, in forms that compiled code can take."""

from typing import NamedTuple

import numpy as np

from ...models.algebra.compiling import compiled


class Hyperpriors(NamedTuple):
    """The shape and rate of each Gamma hyperprior."""

    shape_shape: float
    shape_rate: float
    rate_shape: float
    rate_rate: float
    activity_shape: float
    activity_rate: float
    decay_shape: float
    decay_rate: float
    noise_shape: float
    noise_rate: float


class Terms(NamedTuple):
    """Where each term's columns are. Columns before the first term have a prior variance of 1."""

    starts: np.ndarray  # term t owns columns starts[t] to starts[t + 1]
    family: np.ndarray  # terms of one family share a shape and a rate
    log_frequency: np.ndarray  # of each column
    family_size: np.ndarray  # the terms that each family's shape is divided among
    inputs: np.ndarray  # terms x the highest order; a lower one repeats its inputs
    members: np.ndarray  # the terms that have the first input, then those that have the second, ...
    member_starts: np.ndarray


class State(NamedTuple):
    """One chain's position, updated in place."""

    log_term_variance: np.ndarray
    decay: np.ndarray
    term_shape: np.ndarray
    term_rate: np.ndarray
    input_activity: np.ndarray
    noise_variance: np.ndarray  # of length 1
    weight: np.ndarray


class Effort(NamedTuple):
    """How a sweep trades its cost against mixing. No choice here changes the posterior."""

    strong: float  # a weight is strong when its prior variance is this multiple of its sampling variance
    exchanges: int  # proposals for each term that matters
    halvings: int  # of the blocks
    # Whether weights keep their standardised places in their conditional distributions, and are not
    # redrawn. Then f moves only as far as the variances need, and another step has to move the weights.
    persistent: bool = False


class Setting(NamedTuple):
    """What stays the same through a sweep."""

    terms: Terms
    state: State
    priors: Hyperpriors
    shapes: np.ndarray  # of each term
    visit: np.ndarray  # the chance that a sweep looks at each term while it is inactive
    rounds: np.ndarray  # how many times a visit redraws each term
    floor: float  # the log variance at or below which a term, or one of its weights, is inactive
    rows: int
    effort: Effort


@compiled
def term_shapes(terms: Terms, state: State) -> np.ndarray:
    """Of each term's Gamma."""
    shapes = np.empty(len(terms.family))
    for term, family in enumerate(terms.family):
        shapes[term] = state.term_shape[family] / terms.family_size[family]
        for place in range(family + 1):
            shapes[term] *= state.input_activity[terms.inputs[term, place]]
    return shapes


@compiled
def column_variances(
    log_frequency: np.ndarray, log_variance: float, decay: float, floor: float
) -> np.ndarray:
    """Of a term's weights. One at or below the floor is inactive, and has 0."""
    variance = np.zeros(len(log_frequency))
    for i, own in enumerate(log_frequency):
        if log_variance - decay * own > floor:
            variance[i] = np.exp(log_variance - decay * own)
    return variance


@compiled
def frequencies_of(terms: Terms, term: int) -> np.ndarray:
    return terms.log_frequency[terms.starts[term] : terms.starts[term + 1]]
