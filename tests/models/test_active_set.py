import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymc_relevance.models.algebra.active_set import ActiveSet
from scipy.stats import multivariate_normal


def dense(functions, target, members, penalty, noise):
    covariance = noise * (np.eye(len(target)) + functions[members].T / penalty @ functions[members])
    return multivariate_normal(cov=covariance).logpdf(target)


@given(st.integers(0, 1000), st.lists(st.integers(0, 19), min_size=1, max_size=50))
def test_the_incremental_evidence_is_the_dense_one_after_every_add_and_remove(seed, toggles):
    rng = np.random.default_rng(seed)
    functions, target, penalties = (
        rng.normal(size=(20, 25)),
        rng.normal(size=25),
        np.exp(rng.normal(size=20)),
    )
    subset = ActiveSet(functions, target)
    subset.sum_squares = target @ target  # without the floor on the noise
    for index in toggles:
        before = subset.log_evidence
        if index in subset.members:
            place = subset.members.index(index)
            promised = subset.gains_from_removing()[place]
            subset.remove(place)
        else:
            promised = subset.gains_from_adding(penalties)[index]
            subset.add(index, penalties[index])
        expected = dense(
            functions, target, subset.members, penalties[subset.members], subset.noise_variance
        )
        assert subset.log_evidence == pytest.approx(expected)
        assert subset.log_evidence - before == pytest.approx(promised, abs=1e-7)
