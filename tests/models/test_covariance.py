from dataclasses import replace

import numpy as np
import pytest
from pymc_relevance.inference.gradient.collapsed import collapsed_density
from pymc_relevance.models.algebra import chunks
from pymc_relevance.models.algebra.chunks import select
from pymc_relevance.models.algebra.covariance import Covariance
from pymc_relevance.models.algebra.response import Response
from pymc_relevance.tables.preparation import prepare
from scipy.stats import multivariate_normal

import pymc_relevance as pmr

WITH_EFFECTS = ["one grouping", "crossed, with slopes and autocorrelation"]


@pytest.fixture(params=["diagonal", *WITH_EFFECTS])
def noise(request, small):
    """A covariance, and the dense R that it stands for."""
    rng = np.random.default_rng(0)
    precision, (g, h) = rng.gamma(2, size=40), (rng.permutation(np.arange(40) % n) for n in (7, 13))
    if request.param == "diagonal":
        return Covariance(np.sqrt(precision)), np.diag(1 / precision)
    rows, dense = small.assign(g=g, h=h, t=rng.integers(0, 9, 40) ** 1.5), np.diag(1 / precision)
    variables = {"group_variance": 0.7}
    if request.param == "one grouping":
        model, table = pmr.SparseAnova(), prepare(rows, "y", groups="g")
    else:
        model, table = (
            pmr.SparseAnova(slopes={("g", "a"): 1}),
            prepare(rows, "y", groups=["g", "h"], time="t"),
        )
        variables |= {"slope_variance_1": 0.3, "slope_correlation_1": -0.6, "group_variance_2": 2.0}
        variables |= {"serial_variance": 1.5, "serial_decay": 0.2}
        x, t = ((rows.a - rows.a.mean()) / rows.a.std(ddof=0)).to_numpy(), rows.t.to_numpy()
        step = np.median(np.concatenate([np.diff(np.unique(t[h == own])) for own in range(13)]))
        dense += (g[:, None] == g) * (
            0.3 * np.outer(x, x) - 0.6 * np.sqrt(0.21) * np.add.outer(x, x)
        )
        dense += (h[:, None] == h) * (2 + 1.5 * np.exp(-0.2 * np.abs(t[:, None] - t) / step))
    effects = model.problem(table).noise.effects
    loading, law = effects.loading(np.ones(40)), effects.law(variables)
    return Covariance.with_effects(precision, effects.pattern, loading, *law), dense + 0.7 * (
        g[:, None] == g
    )


def test_the_map_whitens_the_dense_covariance(noise):
    covariance, dense = noise
    t = covariance.whiten(np.eye(40)).T
    np.testing.assert_allclose(t @ dense @ t.T, np.eye(40), atol=1e-9)
    np.testing.assert_allclose(covariance.whiten(np.eye(40), True), t, atol=1e-12)
    np.testing.assert_allclose(
        covariance.precision_blocks(np.arange(40)[None])[0], t.T @ t, atol=1e-9
    )
    assert covariance.log_determinant == pytest.approx(np.linalg.slogdet(dense)[1])


@pytest.mark.parametrize("noise", WITH_EFFECTS, indirect=True)
def test_the_effects_estimate_is_the_dense_one_and_has_its_transpose(noise):
    covariance, dense = noise
    residual = (rng := np.random.default_rng(1)).standard_normal(40)
    effect = covariance.estimate(residual)
    at_rows = (covariance.loading * effect[covariance.effect]).sum(axis=1) / covariance.root
    expected = residual - np.linalg.solve(dense, residual) / covariance.precision
    np.testing.assert_allclose(at_rows, expected, atol=1e-8)
    other = rng.standard_normal(len(effect))
    assert other @ effect == pytest.approx(covariance.estimate_transposed(other) @ residual)


def test_moments_in_chunks_are_the_dense_ones(noise, small, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_CELLS", 100)
    block = pmr.SparseAnova(functions=4).bind(prepare(small, "y"))
    expected = block.functions @ np.linalg.solve(noise[1], block.functions.T)
    moments = block.moments(Response(np.zeros(40), None, noise[0]))
    np.testing.assert_allclose(moments.gram, expected, atol=1e-8)


@pytest.mark.parametrize(
    "model",
    [pmr.ArdGaussianProcess(), pmr.ArdGaussianProcess(centres=12), pmr.ArdNetwork(hidden=2)],
    ids=["exact", "nystrom", "network"],
)
def test_each_evidence_is_the_dense_one(noise, small, model, finite_differences):
    plain = model.problem(prepare(small, "y"))
    target = plain.table.standard_target
    problem = replace(plain, response=Response(target, None, noise[0]))
    correlated, without = collapsed_density(problem), collapsed_density(plain)
    point = without.starts[0] + np.random.default_rng(0).normal(0, 0.3, len(without.starts[0]))
    draw = select(without.variables(point[None]), 0)
    functions, variance = plain.block.given(draw)
    dense = [
        multivariate_normal(
            cov=functions.T * variance @ functions + plain.normal.noise_variance(draw) * r
        ).logpdf(target)
        for r in (noise[1], np.eye(40))
    ]
    value, gradient = correlated.value_and_gradient(point)
    change = value - noise[0].log_determinant / 2 - without.value_and_gradient(point)[0]
    assert change == pytest.approx(dense[0] - dense[1], abs=1e-4)
    numeric = finite_differences(lambda x: correlated.value_and_gradient(x)[0], point)
    np.testing.assert_allclose(gradient, numeric, atol=1e-4, rtol=1e-4)
