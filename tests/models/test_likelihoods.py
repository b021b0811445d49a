import numpy as np
import pymc as pm
import pytest
from pymc_relevance.models.likelihoods.additive import Additive
from pymc_relevance.models.likelihoods.likelihood import LIKELIHOODS
from pymc_relevance.tables.preparation import prepare
from scipy import stats
from scipy.integrate import cumulative_trapezoid
from scipy.special import huber

import pymc_relevance as pmr

GRID = np.linspace(-40, 40, 160_001)


@pytest.fixture(params=["normal", "laplace", "huber", "epsilon-insensitive"])
def likelihood(request):
    return pmr.SparseAnova(likelihood=request.param).law()


def variables(likelihood):
    return {
        "noise_variance": 2.25 - 1e-6,
        **({"epsilon": 0.8} if "epsilon" in likelihood.priors else {}),
    }


def test_each_loss_is_a_density_with_the_stated_variance_and_quantiles(likelihood):
    density = np.exp(likelihood.log_pdf(GRID, 1.5, variables(likelihood)))
    mass = cumulative_trapezoid(density, GRID, initial=0)
    assert mass[-1] == pytest.approx(1)
    assert np.trapezoid(GRID**2 * density, GRID) == pytest.approx(2.25)
    probability = np.linspace(0.001, 0.999, 41)
    np.testing.assert_allclose(
        np.interp(likelihood.variate(probability, 1.5, variables(likelihood)), GRID, mass),
        probability,
        atol=1e-6,
    )
    below, above = (
        np.exp(likelihood.log_beyond(GRID, side, 1.5, variables(likelihood))) for side in (-1, 1)
    )
    np.testing.assert_allclose([below, 1 - above], [mass, mass], atol=1e-6)


def test_the_losses_have_their_textbook_forms():
    size = np.linspace(0, 5, 21)
    expected = {
        "laplace": -stats.laplace.logpdf(size),
        "huber": huber(1.345, size),
        "epsilon-insensitive": np.maximum(size - 0.8, 0),
    }
    for name, form in expected.items():
        likelihood = pmr.SparseAnova(likelihood=name).law()
        scale = 1.5 / likelihood.unit_variance(variables(likelihood).get("epsilon", 0)) ** 0.5
        assert np.ptp(likelihood.log_pdf(size * scale, 1.5, variables(likelihood)) + form) < 1e-9


def test_the_pymc_variable_has_that_density_and_draws_from_it(likelihood):
    points = np.array([-5, -0.2, 1.0])
    y = likelihood.distribution(np.zeros(3), variables(likelihood), 1, None)
    np.testing.assert_allclose(
        pm.logp(y, points).eval(),
        likelihood.log_pdf(points, 1.5, variables(likelihood)),
        rtol=1e-6,
    )
    mass = cumulative_trapezoid(
        np.exp(likelihood.log_pdf(GRID, 1.5, variables(likelihood))), GRID, initial=0
    )
    assert (
        stats.kstest(
            pm.draw(y, 1500, random_seed=0).ravel(), lambda x: np.interp(x, GRID, mass)
        ).pvalue
        > 1e-3
    )


T = {"noise_variance": 0.25 - 1e-6, "degrees_of_freedom": np.float64(4), "outlier_odds": 0.1}


def test_student_t_is_a_t_with_some_cauchy():
    likelihood, x = (
        pmr.SparseAnova(likelihood="student-t").law(),
        np.linspace(-30, 30, 61),
    )
    sound, gross = stats.t(4, scale=0.5), stats.cauchy(scale=3)

    def cdf(x):
        return (sound.cdf(x) + 0.1 * gross.cdf(x)) / 1.1

    density = (sound.pdf(x) + 0.1 * gross.pdf(x)) / 1.1
    np.testing.assert_allclose(np.exp(likelihood.log_pdf(x, 0.5, T)), density)
    np.testing.assert_allclose(np.exp(likelihood.log_beyond(x, -1, 0.5, T)), cdf(x))
    assert (
        stats.kstest(likelihood.variate((np.arange(9999) + 0.5) / 9999, 0.5, T), cdf).statistic
        < 0.001
    )
    assert likelihood.noise_variance(T) == pytest.approx(
        sound.expect(lambda e: min(e**2, 2.25)), rel=1e-4
    )


@pytest.mark.parametrize(
    ("options", "target", "censor"),
    [
        ({"likelihood": "student-t", "spread": ["a", "c"]}, lambda y: y, None),
        ({"likelihood": "lognormal"}, lambda y: y.clip(3, 4), (3, 4)),
        ({"likelihood": "student-t"}, lambda y: y.clip(upper=4), (None, 4)),
        ({"likelihood": "normal"}, lambda y: y, "flag"),
        ({"likelihood": "huber", "spread": ["a"]}, lambda y: y.clip(3, 4), (3, 4)),
        ({"likelihood": "epsilon-insensitive"}, lambda y: y.clip(3, 4), (3, 4)),
        ({}, lambda y: y > 3.5, None),
        ({"likelihood": "poisson"}, np.round, None),
        ({"likelihood": "negative-binomial"}, np.round, None),
        ({"likelihood": "beta-binomial"}, np.round, {"trials": "n"}),
        ({"likelihood": "binomial"}, np.round, {"trials": "n", "weights": "b"}),
        ({"likelihood": "poisson"}, np.round, {"exposure": "n"}),
        ({"likelihood": "ordinal"}, lambda y: np.round(2 * y), None),
        ({"likelihood": "hurdle"}, lambda y: (y - 3.3).clip(0), None),
        ({"likelihood": "weibull"}, lambda y: y, "flag"),
        ({"likelihood": "lognormal", "bounds": (0, 4)}, lambda y: y.clip(upper=4), None),
    ],
)
@pytest.mark.usefixtures("interpreted")
def test_the_generative_model_has_the_likelihood_that_predictions_use(
    small, options, target, censor
):
    frame = small.assign(y=target(small.y), flag=["left", "right", "none", "none"] * 10)
    roles = censor if isinstance(censor, dict) else {"censor": censor}
    table = prepare(frame.assign(n=np.arange(40) + 7), "y", ["a", "c"], **roles)
    problem = pmr.SparseAnova(functions=3, **options).problem(table)
    model, noise, scale = problem.joint(), problem.noise, problem.table.scale
    rng = np.random.default_rng(0)
    point = {k: v + rng.normal(0, 0.3, v.shape) for k, v in model.initial_point().items()}
    outputs = model.replace_rvs_by_values([model["mean"], *model.free_RVs])
    evaluate = model.compile_fn(
        [model.datalogp, *model.logp(model.observed_RVs, sum=False), *outputs],
        inputs=model.value_vars,
        mode="FAST_COMPILE",
    )
    total, in_graph, mean, *values = evaluate(point)
    draws = {
        rv.name: np.asarray(value)[None] for rv, value in zip(model.free_RVs, values, strict=True)
    }
    f, spread = (mean[:, None] - scale.location) / scale.unit, noise.spread_at(table.values, draws)
    rows = noise.at_new_rows(f, table.values, spread, draws)
    expected = rows.log_density(noise.response)[:, 0]
    measured = 1 if problem.table.censored is None else problem.table.censored == 0
    np.testing.assert_allclose(
        in_graph, expected - measured * np.log(scale.unit) * (not scale.is_linked), rtol=1e-6
    )
    assert total == pytest.approx(in_graph @ table.row_weight)


@pytest.mark.slow
def test_a_likelihood_is_one_class(fit, small, monkeypatch):
    """Logistic noise, which the package knows nothing of."""
    monkeypatch.setitem(LIKELIHOODS, "logistic", None)

    class Logistic(Additive):
        name = "logistic"

        def around(self, mean, size, variables, unit=1.0):
            return pm.Logistic.dist(mean, unit * size * 3**0.5 / np.pi)

        def log_pdf(self, residual, size, draws):
            scale = size * 3**0.5 / np.pi
            return (
                -np.abs(residual) / scale
                - 2 * np.log1p(np.exp(-np.abs(residual) / scale))
                - np.log(scale)
            )

        def log_beyond(self, residual, side, size, draws):
            return stats.logistic.logsf(side * residual, scale=size * 3**0.5 / np.pi)

        def variate(self, probability, size, draws):
            return stats.logistic.ppf(probability) * size * 3**0.5 / np.pi

    fitted = fit(small, model=pmr.SparseAnova(likelihood="logistic"))
    assert fitted.diagnostics().label is None
    assert fitted.idata["posterior"]["noise_sd"].mean() == pytest.approx(0.4, abs=0.12)
    assert np.isfinite(fitted.log_density(small)).all()
