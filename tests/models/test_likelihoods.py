import numpy as np
import pymc as pm
import pytest
from pymc_relevance.inference.density import model_density
from pymc_relevance.models.block import select
from pymc_relevance.tables.preparation import prepare
from scipy import stats
from scipy.integrate import cumulative_trapezoid
from scipy.special import huber

import pymc_relevance as pmr

GRID = np.linspace(-40, 40, 160_001)


@pytest.fixture(params=["normal", "laplace", "huber", "epsilon-insensitive"])
def law(request):
    return pmr.SparseAnova(likelihood=request.param).law()


def variables(law):
    return {"noise_variance": 2.25 - 1e-6, **({"epsilon": 0.8} if "epsilon" in law.priors else {})}


def test_each_loss_is_a_density_with_the_stated_variance_and_quantiles(law):
    density = np.exp(law.log_density(GRID, variables(law)))
    mass = cumulative_trapezoid(density, GRID, initial=0)
    assert mass[-1] == pytest.approx(1)
    assert np.trapezoid(GRID**2 * density, GRID) == pytest.approx(2.25)
    probability = np.linspace(0.001, 0.999, 41)
    np.testing.assert_allclose(
        np.interp(law.variate(probability, variables(law)), GRID, mass), probability, atol=1e-6
    )


def test_the_losses_have_their_textbook_forms():
    size = np.linspace(0, 5, 21)
    expected = {
        "laplace": -stats.laplace.logpdf(size),
        "huber": huber(1.345, size),
        "epsilon-insensitive": np.maximum(size - 0.8, 0),
    }
    for name, form in expected.items():
        law = pmr.SparseAnova(likelihood=name).law()
        scale = 1.5 / law.unit_variance(variables(law).get("epsilon", 0)) ** 0.5
        assert np.ptp(law.log_density(size * scale, variables(law)) + form) < 1e-9


def test_the_pymc_variable_has_that_density_and_draws_from_it(law):
    points = np.array([-5, -0.2, 1.0])
    y = law.distribution(np.zeros(3), variables(law), 1, 0, 1)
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
    precision = np.eye(len(scaled)) + scaled @ scaled.T / problem.noise.law.noise_variance(draw)
    expected = (
        joint.compile_logp()(values)
        + 40 * np.log(problem.table.scale.unit)
        - np.linalg.slogdet(precision)[1] / 2
    )
    assert density.value_and_gradient(point)[0] == pytest.approx(expected)


T = {"noise_variance": 0.25 - 1e-6, "degrees_of_freedom": np.float64(4), "outlier_odds": 0.1}


def test_student_t_is_a_t_with_some_cauchy():
    law, x = pmr.SparseAnova(likelihood="student-t").law(), np.linspace(-30, 30, 61)
    sound, gross = stats.t(4, scale=0.5), stats.cauchy(scale=3)

    def cdf(x):
        return (sound.cdf(x) + 0.1 * gross.cdf(x)) / 1.1

    density = (sound.pdf(x) + 0.1 * gross.pdf(x)) / 1.1
    np.testing.assert_allclose(np.exp(law.log_density(x, T)), density)
    np.testing.assert_allclose(np.exp(law.log_below(x, T, 1)), cdf(x))
    assert stats.kstest(law.variate((np.arange(9999) + 0.5) / 9999, T), cdf).statistic < 0.001
    assert law.noise_variance(T) == pytest.approx(sound.expect(lambda e: min(e**2, 2.25)), rel=1e-4)


def test_the_variances_that_gibbs_draws_mix_back_to_the_t():
    law, rng = pmr.SparseAnova(likelihood="student-t").law(), np.random.default_rng(0)
    before = after = law.variate(rng.random(20_000), T)
    for _ in range(20):
        multiple, fixed = law.draw_variances(after, T, 1, rng)
        after = rng.normal(0, np.sqrt(0.25 * multiple + fixed))
    assert stats.ks_2samp(np.abs(before), np.abs(after)).pvalue > 1e-3


@pytest.mark.parametrize(
    ("options", "target", "censor"),
    [
        ({"likelihood": "student-t", "spread": ["a", "c"]}, lambda y: y, None),
        ({"likelihood": "lognormal"}, lambda y: y.clip(3, 4), (3, 4)),
        ({"likelihood": "student-t"}, lambda y: y.clip(upper=4), (None, 4)),
        ({"likelihood": "normal"}, lambda y: y, "flag"),
        ({}, lambda y: y > 3.5, None),
        ({"likelihood": "poisson"}, np.round, None),
        ({"likelihood": "negative-binomial"}, np.round, None),
    ],
)
def test_the_generative_model_has_the_likelihood_that_predictions_use(
    small, options, target, censor
):
    frame = small.assign(y=target(small.y), flag=["left", "right", "none", "none"] * 10)
    table = prepare(frame, "y", ["a", "c"], censor=censor)
    problem = pmr.SparseAnova(functions=3, **options).problem(table)
    model, noise, scale = problem.joint(), problem.noise, problem.table.scale
    rng = np.random.default_rng(0)
    point = {k: v + rng.normal(0, 0.3, v.shape) for k, v in model.initial_point().items()}
    outputs = model.replace_rvs_by_values([model["mean"], *model.free_RVs])
    evaluate = model.compile_fn(
        [*model.logp(model.observed_RVs, sum=False), *outputs],
        inputs=model.value_vars,
        mode="FAST_COMPILE",
    )
    in_graph, mean, *values = evaluate(point)
    draws = {
        rv.name: np.asarray(value)[None] for rv, value in zip(model.free_RVs, values, strict=True)
    }
    f, spread = (mean[:, None] - scale.location) / scale.unit, noise.spread_at(table.values, draws)
    expected = noise.log_density(noise.observed, table.sides, f, spread, draws)[:, 0]
    measured = 1 if table.sides is None else table.sides == 0
    np.testing.assert_allclose(
        in_graph, expected - measured * np.log(scale.unit) * (not scale.is_discrete), rtol=1e-6
    )
