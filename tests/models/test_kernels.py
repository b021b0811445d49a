import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymc_relevance.models.bases.anova import AnovaBasis
from pymc_relevance.models.bases.features import Features
from pymc_relevance.models.bases.kernels import Kernel
from pymc_relevance.models.bases.long_tails import CompressedSpline, long_tailed
from pymc_relevance.models.bases.spline import centred_spline
from pymc_relevance.tables.preparation import prepare
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

import pymc_relevance as pmr


@given(st.integers(0, 1000), st.integers(10, 400), st.floats(0.01, 3), st.integers(1, 6))
def test_spline_functions_are_orthonormal_on_skewed_and_tied_values(seed, rows, skew, digits):
    values = np.exp(skew * np.random.default_rng(seed).normal(size=rows)).round(digits)
    values[0] += 1
    functions = centred_spline(values, 32)(values)
    np.testing.assert_allclose(functions.mean(axis=0), 0, atol=1e-3)
    np.testing.assert_allclose(
        functions.T @ functions / rows, np.eye(functions.shape[1]), atol=1e-2
    )


def test_spline_functions_are_the_eigenfunctions_of_the_dense_kernel():
    u = np.linspace(0, 1, 300)
    least = np.minimum.outer(u, u)
    line = np.column_stack([np.ones_like(u), u])
    beyond_line = np.eye(len(u)) - line @ np.linalg.pinv(line)
    kernel = beyond_line @ (np.outer(u, u) * least / 2 - least**3 / 6) @ beyond_line
    eigenvalues, vectors = (part[..., ::-1][..., :7] for part in np.linalg.eigh(kernel))

    spline = centred_spline(u, 32)
    overlap = np.abs(np.sum(spline(u)[:, 1:8] * vectors, axis=0)) / np.sqrt(len(u))
    np.testing.assert_allclose(overlap, 1, atol=1e-4)
    np.testing.assert_allclose(
        (spline.frequency[1:8] / 2) ** -4, eigenvalues / eigenvalues[0], rtol=1e-2
    )


def test_spline_functions_continue_straight():
    spline = centred_spline(np.linspace(0, 1, 50), 6)
    beyond = spline(np.array([1.0, 1.5, 2.0]))
    np.testing.assert_allclose(beyond[2] - beyond[1], beyond[1] - beyond[0])
    assert (beyond[2] != beyond[1]).all()


@given(st.integers(0, 1000), st.integers(10, 400), st.floats(0.01, 3), st.floats(0, 0.99))
def test_compressed_functions_are_centred_and_bounded_everywhere(seed, rows, skew, zeros):
    rng = np.random.default_rng(seed)
    values = np.exp(skew * rng.normal(size=rows)) * (rng.random(rows) > zeros)
    values[0] += 1
    spline = CompressedSpline.of(values, 32)
    np.testing.assert_allclose(spline(values).mean(axis=0), 0, atol=1e-3)
    np.testing.assert_allclose(spline(values).std(axis=0), spline.sd, rtol=1e-2)
    assert np.abs(spline(np.linspace(values.min(), values.max(), 500))).max() < 2.2
    assert np.abs(spline(np.array([-1e12, 1e12]))).max() <= 6 + 1e-9


def test_only_numbers_that_reach_far_are_long_tailed(small):
    rng = np.random.default_rng(0)
    table = small.sample(2000, replace=True, random_state=0).assign(
        normal=rng.normal(size=2000), income=rng.lognormal(size=2000), rare=rng.random(2000) ** 99
    )
    assert long_tailed(prepare(table, "y")) == ("income", "rare")
    for names, message in ((["c"], "is a category"), ("incom", "income"), (5, "takes the names")):
        with pytest.raises(pmr.InputError, match=message):
            pmr.SparseAnova(compress=names).build(table, "y")


def test_a_category_has_exchangeable_centred_effects(small):
    table = prepare(small, "y", ["c"])
    design = AnovaBasis.of(table, 1, 8, 8).design(table.values)[:, 1:]
    dummies = pd.get_dummies(small.c).to_numpy(float)
    dummies = dummies - dummies.mean(axis=0)
    kernel = dummies @ dummies.T
    np.testing.assert_allclose(design @ design.T, kernel / kernel.diagonal().mean(), atol=1e-12)


def test_anchored_terms_vanish_where_an_input_is_lowest():
    table = prepare(pmr.load_example("bishop"), "y")
    basis = AnovaBasis.of(table, 3, 32, 16)
    values = table.values.copy()
    values[:, 1] = values[:, 1].min()
    anchored = basis.design(values) @ basis.anchoring
    for term in basis.terms:
        assert np.allclose(anchored[:, term.columns], 0) == (1 in term.inputs)


def test_inputs_that_cannot_interact_get_no_term(small):
    table = prepare(small.assign(u=small.c == "u", v=small.c == "v", high=small.a > 0.5), "y")
    labels = AnovaBasis.of(table, 2, 8, 8).labels
    assert {"c:u", "c:v", "u:v"}.isdisjoint(labels)
    assert {"a:u", "c:high", "u:high"} <= set(labels)


def test_the_shared_kernels_match_their_definitions(small):
    table = prepare(small.assign(c=small.y**2), "y")
    x = Features.of(table)(table.values)
    references = {
        "rbf": rbf_kernel(x.T, gamma=1 / 6),
        "linear": x.T @ x / 3,
        "polynomial": polynomial_kernel(x.T),
    }
    unit = (x - x.min(axis=1, keepdims=True)) / np.ptp(x, axis=1, keepdims=True)
    hinges = np.maximum(unit[..., None] - (np.arange(2000) + 0.5) / 2000, 0)
    a, b, c = (
        np.outer(u, u) + hinge @ hinge.T / 2000 for u, hinge in zip(unit, hinges, strict=True)
    )
    references["spline"] = (1 + a) * (1 + b) * (1 + c)
    references["anova"] = references["spline"] - a * b * c
    for name, expected in references.items():
        np.testing.assert_allclose(Kernel.on(table, name)(x, x), expected, atol=1e-5)
