from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytest
from pymc_relevance.inference import advi
from pymc_relevance.inference.evidence.gaussian import Gaussian, climb, laplace, pareto_k
from pymc_relevance.inference.evidence.weight_search import WeightSearch
from pymc_relevance.inference.gradient.density import model_density
from pymc_relevance.inference.laplace import _climb_to_a_peak, fit_normal
from pymc_relevance.inference.results import flatten
from pymc_relevance.inference.settings import Settings
from pymc_relevance.inference.variational import VarianceFactors
from pymc_relevance.models.core.weight_space import VariancePriors
from pymc_relevance.tables.preparation import prepare
from scipy import stats

import pymc_relevance as pmr

SETTINGS = Settings(draws=100, tune=1, chains=1, cores=1, seed=0, progressbar=False)


@pytest.fixture(scope="module")
def regression():
    """A linear-Gaussian model with correlated weights: its density, mean, covariance and evidence."""
    rng = np.random.default_rng(0)
    design = rng.normal(size=(30, 3)) + rng.normal(size=(30, 1))
    target = design @ [1, -2, 0.5] + rng.normal(size=30)
    with pm.Model() as model:
        pm.Normal("y", design @ pm.Normal("w", 0, 2, shape=3), 1, observed=target)
    covariance = np.linalg.inv(design.T @ design + np.eye(3) / 4)
    evidence = stats.multivariate_normal(cov=4 * design @ design.T + np.eye(30)).logpdf(target)
    return model_density(model), covariance @ design.T @ target, covariance, evidence


def at_the_mode(density):
    return laplace(
        density.value_and_gradient, climb(density.value_and_gradient, density.starts[0])[0]
    )


def test_laplace_is_exact_on_a_linear_gaussian_model(regression):
    density, mean, covariance, evidence = regression
    gaussian, log_evidence, settled = at_the_mode(density)
    assert settled
    np.testing.assert_allclose(gaussian.mean, mean, atol=1e-8)
    np.testing.assert_allclose(gaussian.root @ gaussian.root.T, covariance, atol=1e-8)
    assert log_evidence == pytest.approx(evidence, abs=1e-6)


def test_laplace_is_exact_on_a_log_normal_model():
    with pm.Model() as model:
        pm.LogNormal("s", 0, 1)
    gaussian, log_evidence, _ = at_the_mode(model_density(model))
    # Without the Jacobian, the mean would be -1.
    np.testing.assert_allclose(
        [gaussian.mean[0], gaussian.sd[0], log_evidence], [0, 1, 0], atol=1e-6
    )


def test_laplace_does_not_take_a_saddle_for_a_mode():
    assert not laplace(lambda x: (x[0] ** 2 - x[1] ** 2, x * [2, -2]), np.zeros(2))[2]


@pytest.mark.parametrize("full_rank", [False, True])
def test_advi_reaches_the_known_optimum(regression, full_rank):
    density, mean, covariance, _ = regression
    gaussian, _, converged = advi.maximise_elbo(
        density, full_rank, SETTINGS, np.random.default_rng(0)
    )
    sd = np.sqrt(np.diag(covariance)) if full_rank else np.diag(np.linalg.inv(covariance)) ** -0.5
    assert converged
    np.testing.assert_array_less(np.abs(gaussian.mean - mean), 0.1 * sd)
    np.testing.assert_allclose(gaussian.sd, sd, rtol=0.15)


def test_advi_that_runs_out_of_steps_says_so(fit, small, monkeypatch):
    monkeypatch.setattr(advi, "_MOST_STAGES", 2)
    with pytest.warns(pmr.ConvergenceWarning, match="did not converge"):
        assert not fit(small, model=pmr.ArdGaussianProcess(), method="advi").diagnostics().ok


def test_pareto_k_tells_a_narrow_proposal_from_a_wide_one():
    def k(sd):
        draws = Gaussian(np.zeros(3), np.full(3, sd)).draw(4000, np.random.default_rng(0))
        return pareto_k(
            lambda x: (-x @ x / 2, -x), *draws, Settings.checked(None, None, 2, 2, 0, False)
        )

    assert k(1.2) < 0.5
    assert k(0.2) > 0.7


def test_the_variances_factors_are_the_closed_forms():
    priors = VariancePriors.of([(pmr.Gamma(0.02, 3), "variance"), (pmr.Gamma(2, 0.5), "precision")])
    factors = VarianceFactors(priors, np.array([4.0, 6.0]), np.array([0.2, 3.0]))
    inverse_gaussian = stats.geninvgauss(0.02 - 2, np.sqrt(6 * 0.2), scale=np.sqrt(0.2 / 6))
    precision = stats.gamma(2 + 3, scale=1 / (0.5 + 1.5))
    expected = [inverse_gaussian.expect(lambda v: 1 / v), precision.mean()]
    np.testing.assert_allclose(np.exp(-factors.log_harmonic_mean), expected, rtol=1e-6)
    draws = np.exp(factors.draw(3000, np.random.default_rng(0)))
    assert stats.kstest(draws[:, 0], inverse_gaussian.cdf).pvalue > 1e-3
    assert stats.kstest(1 / draws[:, 1], precision.cdf).pvalue > 1e-3


@pytest.mark.parametrize("name", ["friedman", "auto-mpg", "bishop"])
def test_biskits_bound_never_falls_and_stays_under_the_evidence(fit, name):
    table = pmr.load_example(name)
    bound = fit(table, method="variational").idata["approximation"]["objective"].values
    assert len(bound) > 3
    assert np.diff(bound).min() > -1e-8
    laplace_fit = fit(table, method="laplace")
    # Cutting a variance off from its m weights costs at most about log(m) / 2, with m up to 32.
    kept = (laplace_fit.relevance(by="term")["sd"] > 0).sum()
    assert 0 < laplace_fit.log_evidence - bound[-1] < kept * np.log(32) / 2


def test_the_log_evidence_matches_simple_monte_carlo(fit, small):
    fitted = fit(
        small,
        inputs=["a"],
        model=pmr.ArdGaussianProcess(length_scale=pmr.Gamma(4, 2)),
        method="laplace",
    )
    table, model, rng = prepare(small, "y", ["a"]), fitted.model, np.random.default_rng(0)
    priors = (
        model.length_scale,
        model.bias_variance,
        model.linear_variance,
        model.signal_variance,
        model.noise_variance,
    )
    length, bias, linear, signal, noise = (
        rng.gamma(p.shape, 1 / p.rate, (10_000, 1, 1)) for p in priors
    )
    x = ((small.a - small.a.mean()) / small.a.std(ddof=0)).to_numpy()
    covariance = bias + linear * np.outer(x, x) + (noise + 1e-6) * np.eye(40)
    covariance += signal * np.exp(-0.5 * (np.subtract.outer(x, x) / length) ** 2)
    y = table.standard_target
    log_likelihood = -0.5 * (
        np.linalg.solve(covariance, y) @ y + np.linalg.slogdet(2 * np.pi * covariance)[1]
    )
    expected = np.log(np.exp(log_likelihood).mean()) - 40 * np.log(small.y.std(ddof=0))
    # Laplace's method is itself about 0.08 short for each skewed Gamma.
    assert fitted.log_evidence == pytest.approx(expected, abs=0.5)


def test_the_evidence_framework_climbs_on_from_a_saddle():
    class AtASaddle(WeightSearch):
        def __init__(self):
            self.space, self.log_variances = SimpleNamespace(is_linear=True), np.zeros(2)

        def log_posterior(self, x):
            value = -(x[0] ** 2) - (x[1] ** 2 - 4) ** 2
            return value, np.array([-2 * x[0], -4 * x[1] * (x[1] ** 2 - 4)])

    _climb_to_a_peak(search := AtASaddle())
    assert search.converged
    np.testing.assert_allclose(np.abs(search.log_variances), [0, 2], atol=1e-3)


def test_a_refit_that_starts_from_the_last_draws_climbs_once_to_the_same_mode(small):
    problem = pmr.ArdGaussianProcess().problem(prepare(small, "y"))
    cold = fit_normal(problem, SETTINGS)
    start = {name: np.median(own, axis=0) for name, own in flatten(cold).items()}
    warm = fit_normal(problem, SETTINGS, start)
    ends = [own["approximation"]["final_objective"].values for own in (cold, warm)]
    assert len(ends[0]) > len(ends[1]) == 1
    assert ends[1][0] == pytest.approx(ends[0].max(), abs=1e-3)
