from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymc_relevance.models.algebra import attribution


def by_definition(covariance, orders):
    """`orders` has each order and its chance."""
    parts = np.zeros(len(covariance))
    for order, chance in orders:
        parts[order] += (
            chance * np.linalg.cholesky(covariance[np.ix_(order, order)]).sum(axis=0) ** 2
        )
    return parts


def random_covariance(count, seed):
    rng = np.random.default_rng(seed)
    terms = rng.normal(size=(count, 40)) + 2 * rng.normal(size=(count, 1)) * rng.normal(size=40)
    return np.cov(terms * rng.uniform(0.4, 1, (count, 1)))


@given(count=st.integers(2, 6), seed=st.integers(0, 1000))
def test_a_few_terms_get_their_mean_over_every_order(count, seed):
    covariance = random_covariance(count, seed)
    variance = np.diag(covariance)
    orders = [
        (list(own), np.prod(variance[list(own)] / np.cumsum(variance[list(own)][::-1])[::-1]))
        for own in permutations(range(count))
    ]
    found = attribution.attribute(covariance, attribution.waiting_times())
    np.testing.assert_allclose(
        found, by_definition(covariance, orders), atol=2e-3 * covariance.sum()
    )


@pytest.mark.parametrize("count", [13, 25])
def test_many_terms_are_near_that_mean(count):
    covariance, rng = random_covariance(count, 0), np.random.default_rng(0)
    orders = [
        (np.argsort(rng.exponential(size=count) / np.diag(covariance)), 1 / 5000)
        for _ in range(5000)
    ]
    found = attribution.attribute(covariance, attribution.waiting_times())
    assert found.min() >= 0
    assert found.sum() == pytest.approx(covariance.sum())
    np.testing.assert_allclose(
        found, by_definition(covariance, orders), atol=0.03 * covariance.sum()
    )


@given(variance=st.lists(st.floats(0, 5), min_size=1, max_size=80))
def test_uncorrelated_terms_keep_their_own_variances(variance):
    found = attribution.attribute(np.diag(variance), attribution.waiting_times())
    np.testing.assert_allclose(found, variance, atol=1e-9)


def test_a_term_that_vanishes_loses_its_part_smoothly_however_it_correlates():
    sizes = np.array([1, 0.3, 0.1, 0.01, 0])
    parts = [
        attribution.attribute(
            np.array([[1, 0.95 * s], [0.95 * s, s**2]]), attribution.waiting_times()
        )[1]
        for s in sizes
    ]
    assert (parts <= 2 * sizes**2).all()
    assert (np.diff(parts) < 0).all()


def test_weights_near_underflow_have_parts_of_zero():
    """Plain `pm.sample` draws such weights when every term is off."""
    covariance = np.cov(np.random.default_rng(0).normal(size=(7, 50)))
    parts = attribution.term_parts(
        np.full(7, 1e-158), covariance, np.array([1, 3, 5, 7]), attribution.waiting_times()
    )
    np.testing.assert_array_equal(parts, 0)
