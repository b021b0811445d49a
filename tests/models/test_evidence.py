import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymc_relevance.models.algebra import evidence
from scipy.stats import multivariate_normal

seeds, sizes = st.integers(0, 10_000), st.integers(1, 70)


def regression(seed, size, rows=25):
    rng = np.random.default_rng(seed)
    design, target = rng.normal(size=(rows, size)), rng.normal(size=rows)
    moments = evidence.Moments(design.T @ design, design.T @ target, target @ target, rows)
    return design, target, moments, np.exp(rng.uniform(-5, 1, size))


def dense(design, target, variance, noise):
    covariance = (design * variance) @ design.T + noise * np.eye(len(target))
    return multivariate_normal(cov=covariance).logpdf(target)


@given(seeds, sizes)
def test_evidence_is_the_dense_normal_density(seed, size):
    design, target, moments, variance = regression(seed, size)
    value = evidence.log_evidence(moments, variance, 0.3)
    assert value == pytest.approx(dense(design, target, variance, 0.3))


@pytest.mark.parametrize("size", [1, 8, 50])
def test_gradient_matches_finite_differences(size, finite_differences):
    design, target, moments, variance = regression(size, size)
    _, gradient, noise_gradient, *_ = evidence.posterior(moments, variance, 0.3, 0.0)
    expected = finite_differences(
        lambda x: dense(design, target, np.exp(x[1:]), np.exp(x[0])), np.log(np.r_[0.3, variance])
    )
    np.testing.assert_allclose(np.r_[noise_gradient, gradient], expected, atol=1e-6)


def test_skipping_negligible_columns_costs_next_to_nothing():
    design, target, moments, _ = regression(0, 60, rows=200)
    variance = np.geomspace(1, 1e-12, 60)
    value = evidence.log_evidence(moments, variance, 1.0)
    assert value == pytest.approx(dense(design, target, variance, 1.0), abs=5 * evidence.NEGLIGIBLE)


@given(seeds, sizes)
def test_weight_draws_have_the_closed_form_posterior(seed, size):
    design, target, moments, variance = regression(seed, size)
    scaled = design * np.sqrt(variance)
    covariance = np.linalg.inv(np.eye(size) + scaled.T @ scaled / 0.3)
    # The draw is an affine map of the normal numbers, so unit vectors give it exactly.
    draws = np.vstack([np.zeros(size), np.eye(size)])
    for normals in draws:
        evidence.draw_standard_weights(moments, variance, 0.3, normals)
    spread = draws[1:] - draws[0]
    np.testing.assert_allclose(draws[0], covariance @ scaled.T @ target / 0.3, atol=1e-9)
    np.testing.assert_allclose(spread.T @ spread, covariance, atol=1e-9)


@given(seeds, st.integers(0, 60))
def test_integrating_out_gives_the_dense_likelihood_of_the_rest(seed, count):
    design, target, moments, variance = regression(seed, count + 5)
    order = np.random.default_rng(seed).permutation(count + 5)
    kept, removed = order[:5], order[5:]
    reduced = evidence.integrate_out(
        moments.gram, moments.projection[order], kept, removed, variance
    )
    others = design[:, removed]
    weighted = np.linalg.solve(
        (others * variance[removed]) @ others.T + np.eye(25), design[:, kept]
    )
    np.testing.assert_allclose(reduced.gram, weighted.T @ design[:, kept], atol=1e-9)
    np.testing.assert_allclose(reduced.projection, weighted.T @ target, atol=1e-9)
