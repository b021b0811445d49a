from dataclasses import replace

import numpy as np
import pytest
from pymc_relevance.inference.density import collapsed_density
from pymc_relevance.models import block as blocks
from pymc_relevance.models.algebra import row_noise
from pymc_relevance.models.block import select
from pymc_relevance.tables.preparation import prepare
from scipy.stats import multivariate_normal

import pymc_relevance as pmr


@pytest.fixture(params=[True, False], ids=["batches", "repeats"])
def noise(request):
    """A pattern, and the dense covariance R that it stands for."""
    rng = np.random.default_rng(0)
    group = rng.permutation(np.arange(40) % 13)
    precision, loading, variance = (
        rng.gamma(2, size=40),
        rng.gamma(2, size=40),
        rng.gamma(2, size=13),
    )
    pattern, level = row_noise.pattern_of(precision, group, variance, loading, request.param)
    shared = (group[:, None] == group) * np.outer(loading, loading) * variance[group]
    return pattern, (np.diag(1 / precision) + shared) / level


def test_the_map_whitens_the_dense_covariance(noise):
    pattern, covariance = noise
    t = row_noise.whitened(np.eye(40), pattern).T
    np.testing.assert_allclose(t @ covariance @ t.T, np.eye(40), atol=1e-9)
    np.testing.assert_allclose(row_noise.whitened(np.eye(40), pattern, True), t, atol=1e-12)
    assert row_noise.log_determinant(pattern) == pytest.approx(np.linalg.slogdet(t)[1])


def test_moments_in_chunks_keep_groups_whole(noise, small, monkeypatch):
    monkeypatch.setattr(blocks, "_CHUNK_CELLS", 100)
    block = pmr.SparseAnova(functions=4).bind(replace(prepare(small, "y"), row_noise=noise[0]))
    expected = block.functions @ np.linalg.solve(noise[1], block.functions.T)
    np.testing.assert_allclose(block.moments.gram, expected, atol=1e-8)


@pytest.mark.parametrize(
    "model",
    [pmr.ArdGaussianProcess(), pmr.ArdGaussianProcess(centres=12), pmr.ArdNetwork(hidden=2)],
    ids=["exact", "nystrom", "network"],
)
def test_each_evidence_is_the_dense_one(noise, small, model, finite_differences):
    plain = model.problem(prepare(small, "y"))
    target = plain.table.standard_target
    problem = plain.as_plain(target, noise[0], plain.normal)
    with_pattern, without = collapsed_density(problem), collapsed_density(plain)
    point = without.starts[0] + np.random.default_rng(0).normal(0, 0.3, len(without.starts[0]))
    draw = select(without.variables(point[None]), 0)
    functions, variance = plain.block.given(draw)
    dense = [
        multivariate_normal(
            cov=functions.T * variance @ functions + plain.normal.noise_variance(draw) * r
        ).logpdf(target)
        for r in (noise[1], np.eye(40))
    ]
    value, gradient = with_pattern.value_and_gradient(point)
    change = value + row_noise.log_determinant(noise[0]) - without.value_and_gradient(point)[0]
    assert change == pytest.approx(dense[0] - dense[1], abs=1e-4)
    numeric = finite_differences(lambda x: with_pattern.value_and_gradient(x)[0], point)
    np.testing.assert_allclose(gradient, numeric, atol=1e-4, rtol=1e-4)
