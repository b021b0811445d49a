import numpy as np
import pandas as pd
import pytest
from pymc_relevance.inference.gradient.collapsed import collapsed_density
from pymc_relevance.models.algebra import network
from pymc_relevance.models.algebra.chunks import select
from pymc_relevance.tables.preparation import prepare
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, DotProduct

import pymc_relevance as pmr

MODELS = {
    "network": pmr.ArdNetwork(hidden=3),
    "exact": pmr.ArdGaussianProcess(),
    "nystrom": pmr.ArdGaussianProcess(centres=12),
}


@pytest.fixture(scope="module", params=MODELS)
def problem(request, small):
    return MODELS[request.param].problem(prepare(small, "y"))


def test_the_evidence_is_the_dense_one_and_its_gradient_is_right(problem, finite_differences):
    density = collapsed_density(problem)
    point = np.random.default_rng(0).normal(0, 0.5, len(density.starts[0]))
    value, gradient = density.value_and_gradient(point)
    expected = finite_differences(lambda x: density.value_and_gradient(x)[0], point)
    np.testing.assert_allclose(gradient, expected, atol=1e-5)

    draw, model = select(density.variables(point[None]), 0), problem.joint()
    functions, variance = problem.block.given(draw)
    covariance = functions.T * variance @ functions + problem.normal.noise_variance(draw) * np.eye(
        40
    )
    evidence = multivariate_normal(cov=covariance).logpdf(problem.table.standard_target)
    free = [model[name] for name in draw]
    values = {
        model.rvs_to_values[rv]: np.log(draw[rv.name])
        if model.rvs_to_transforms[rv]
        else draw[rv.name]
        for rv in free
    }
    assert value == pytest.approx(evidence + model.logp(free).eval(values, mode="FAST_COMPILE"))


def test_the_gaussian_process_predicts_as_scikit_learns_does_near_the_data_and_far(small):
    problem = pmr.ArdGaussianProcess().problem(prepare(small, "y", ["a", "b"]))
    fixed = {
        "length_scale": [0.8, 3],
        "bias_variance": 1,
        "linear_variance": 0.2,
        "signal_variance": 2,
        "noise_variance": 0.1,
    }
    draws = {name: np.array([value] * 4000, dtype=float) for name, value in fixed.items()}
    draws = problem.with_weights(draws, np.random.default_rng(0))
    draws |= problem.derived(draws)
    new = np.array([[0.5, 0.5], [1.2, 0.1], [4, -3]])
    f = problem.block.evaluate(draws, new)

    kernel = 1.0 + 0.2 * DotProduct(0) + 2.0 * RBF([0.8, 3])
    reference = GaussianProcessRegressor(kernel, alpha=0.1, optimizer=None)
    with np.errstate(divide="ignore"):
        reference.fit(problem.block.rows.T, problem.table.standard_target)
    mean, sd = reference.predict(problem.block.features(new).T, return_std=True)
    np.testing.assert_array_less(np.abs(f.mean(axis=1) - mean), 4 * sd / np.sqrt(4000))
    np.testing.assert_allclose(
        f.var(axis=1) + problem.block.unresolved_variance(draws, new), sd**2, rtol=0.1
    )


def test_the_networks_derivatives_match_finite_differences(finite_differences):
    rng = np.random.default_rng(0)
    features, target, weights = rng.normal(size=(3, 20)), rng.normal(size=20), rng.normal(size=9)

    def layers(w):
        return w[:6].reshape(3, 2), w[6:]

    def f(w):
        return w[6] + w[7:] @ np.tanh(w[:6].reshape(3, 2).T @ features)

    value, jacobian = network.tangent(*layers(weights), features)
    np.testing.assert_allclose(value, f(weights))
    np.testing.assert_allclose(jacobian, finite_differences(f, weights), atol=1e-8)
    bending = finite_differences(
        lambda w: network.tangent(*layers(w), features)[1] @ (target - value), weights
    )
    np.testing.assert_allclose(
        network.bending(*layers(weights), features, target - value), bending, atol=1e-7
    )


def test_a_category_has_one_hyperparameter(problem):
    model = problem.joint()
    assert model.coords["input"] == ("a", "b", "c")
    assert list(problem.block.features.owner) == [0, 1, 2, 2]


@pytest.mark.slow
def test_the_nystrom_form_takes_over_on_a_long_table(fit):
    fitted = fit(
        pmr.load_example("friedman", rows=1200),
        model=pmr.ArdGaussianProcess(),
        method="laplace",
        draws=100,
    )
    test = pmr.load_example("friedman", rows=500, random_seed=1)
    assert fitted.model.centres == 200
    assert "Nystrom" in fitted.notes[0]
    assert np.mean((fitted.predict(test)["mean"] - test.y) ** 2) < 1.3


@pytest.mark.parametrize(
    ("model", "shape"),
    [(pmr.ArdNetwork(hidden=500), (20, 20)), (pmr.ArdGaussianProcess(centres=5000), (5000, 2))],
)
def test_sizes_past_the_limit_are_refused(model, shape):
    with pytest.raises(pmr.InputError, match="limit"):
        pmr.fit(pd.DataFrame(np.random.default_rng(0).random(shape)), 0, model=model)
