import numpy as np
import pymc as pm
import pytest
from pymc_relevance.inference.density import model_density
from pymc_relevance.models.block import select
from pymc_relevance.models.likelihoods import LIKELIHOODS
from pymc_relevance.tables.table import prepare
from scipy import stats
from scipy.integrate import cumulative_trapezoid
from scipy.special import huber

import pymc_relevance as pmr

GRID = np.linspace(-40, 40, 160_001)


@pytest.fixture(params=LIKELIHOODS)
def law(request):
    return pmr.SparseAnova(likelihood=request.param).noise()


def variables(law):
    return {"noise_variance": 2.25 - 1e-6, **({"epsilon": 0.8} if law.epsilon else {})}


def test_each_loss_is_a_density_with_the_stated_variance_and_quantiles(law):
    density = np.exp(law.log_density(GRID, variables(law)))
    mass = cumulative_trapezoid(density, GRID, initial=0)
    assert mass[-1] == pytest.approx(1)
    assert np.trapezoid(GRID**2 * density, GRID) == pytest.approx(2.25)
    probability = np.linspace(0.001, 0.999, 41)
    np.testing.assert_allclose(
        np.interp(law.quantile(probability, variables(law)), GRID, mass), probability, atol=1e-6
    )


def test_the_losses_have_their_textbook_forms():
    size = np.linspace(0, 5, 21)
    expected = {
        "normal": -stats.norm.logpdf(size),
        "laplace": -stats.laplace.logpdf(size),
        "huber": huber(1.345, size),
        "epsilon-insensitive": np.maximum(size - 0.8, 0),
    }
    for name, form in expected.items():
        law = pmr.SparseAnova(likelihood=name).noise()
        scale = 1.5 / law.unit_variance(0.8 if law.epsilon else 0) ** 0.5
        assert np.ptp(law.log_density(size * scale, variables(law)) + form) < 1e-9


def test_the_pymc_variable_has_that_density_and_draws_from_it(law):
    points = np.array([-5, -0.2, 1.0])
    with pm.Model(coords={"row": range(3)}):
        y = law.observe(np.zeros(3), 1.5, variables(law), points)
    np.testing.assert_allclose(
        pm.logp(y, points).eval(), law.log_density(points, variables(law)), rtol=1e-6
    )
    mass = cumulative_trapezoid(np.exp(law.log_density(GRID, variables(law))), GRID, initial=0)
    assert (
        stats.kstest(
            pm.draw(y, 1500, random_seed=0).ravel(), lambda x: np.interp(x, GRID, mass)
        ).pvalue
        > 1e-3
    )


def test_whitening_is_only_a_change_of_variables(small):
    problem = pmr.SupportVectorRegression(kernel="linear").problem(prepare(small, "y"))
    density, joint = model_density(problem.collapsed()), problem.joint()
    point = np.random.default_rng(0).normal(0, 0.5, len(density.starts[0]))
    draws = density.variables(point[None])
    draw = select(problem.restore(draws, None), 0)

    values = {
        f"{name}_log__" if name != "standard_weight" else name: value
        for name, value in draw.items()
    }
    values = {
        name: np.log(value) if name.endswith("__") else value for name, value in values.items()
    }
    functions, variance = problem.block.given(draw)
    scaled = functions * np.sqrt(variance)[:, None]
    precision = np.eye(len(scaled)) + scaled @ scaled.T / problem.likelihood.noise_variance(draw)
    expected = (
        joint.compile_logp()(values)
        + 40 * np.log(problem.table.scale)
        - np.linalg.slogdet(precision)[1] / 2
    )
    assert density.value_and_gradient(point)[0] == pytest.approx(expected)
