from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pytest
from pymc_relevance.analysis.predictive import loo
from pymc_relevance.analysis.predictive.prediction import log_density
from pymc_relevance.inference.methods import infer
from pymc_relevance.inference.results import flatten
from pymc_relevance.inference.settings import Settings
from pymc_relevance.models.algebra import chunks
from pymc_relevance.models.algebra.chunks import select
from pymc_relevance.models.core.problem import Problem
from pymc_relevance.tables.preparation import prepare
from scipy.stats import norm

import pymc_relevance as pmr

pytestmark = pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")


def held_out_by_refitting(problem, method, row):
    """Sample again without one row, keeping the scaling and the basis, and score that row."""
    table = problem.table
    others = np.arange(table.rows) != row
    reduced = replace(table, values=table.values[others], encoded_target=table.target[others])
    reduced = Problem.of(
        problem.block.model.bind(reduced, problem.block.basis), problem.noise.take(others)
    )
    settings = Settings(draws=1000, tune=150, chains=2, cores=2, seed=row, progressbar=False)
    draws = flatten(next(infer(method, reduced, settings)))
    return log_density(problem, draws, table.rows_at([row]), table.target[[row]], None)[0]


@pytest.mark.parametrize(
    ("model", "method"),
    [(pmr.SparseAnova(), "gibbs"), (pmr.ArdGaussianProcess(), "nuts")],
    ids=["anova", "process"],
)
@pytest.mark.slow
@pytest.mark.longest
def test_loo_matches_brute_force_refits(fit, small, model, method):
    rows = small.head(24).drop(columns="c")
    estimated = fit(rows, model=model).loo().elpd_i.values
    problem = model.problem(prepare(rows, "y"))
    refitted = [held_out_by_refitting(problem, method, row) for row in range(24)]
    assert np.abs(estimated - refitted).mean() < 0.06
    assert estimated.sum() == pytest.approx(sum(refitted), abs=1)


def test_the_pointwise_density_is_the_dense_conditional(small, small_fit):
    problem = small_fit.model.problem(prepare(small, "y"))
    draws = select(flatten(small_fit.idata), slice(0, 1))
    functions, variance = problem.block.given(select(draws, 0))
    covariance = functions.T * variance @ functions + problem.noise.likelihood.noise_variance(
        draws
    ) * np.eye(40)
    y, others = problem.table.standard_target, np.arange(1, 40)
    gain = np.linalg.solve(covariance[1:, 1:], covariance[others, 0])
    expected = norm(gain @ y[1:], np.sqrt(covariance[0, 0] - gain @ covariance[others, 0])).logpdf(
        y[0]
    )
    found = next(loo.held_out_log_likelihood(problem, draws))[1][0, 0] + np.log(
        problem.table.scale.unit
    )
    assert found == pytest.approx(expected, abs=0.01)


def test_loo_is_arvizs_and_warns_as_it_does(small_fit, monkeypatch):
    """Rows run from those with next to no spread, which are not smoothed, to a wild one."""
    values = np.random.default_rng(0).normal(size=(1000, 40)) * np.r_[np.geomspace(0.01, 1, 39), 6]
    monkeypatch.setattr(
        loo, "held_out_log_likelihood", lambda *_: [(np.arange(40), values, values)]
    )
    chains = {"y": values.reshape(4, 250, 40)}
    with pytest.warns(UserWarning, match="Pareto"):
        ours = small_fit.loo()
    with pytest.warns(UserWarning, match="Pareto"):
        theirs = az.loo(
            az.from_dict({"posterior": chains, "log_likelihood": chains}), pointwise=True, reff=1.0
        )
    np.testing.assert_allclose(ours.elpd_i, theirs.elpd_i, atol=1e-3)
    np.testing.assert_allclose(ours.pareto_k[-10:], theirs.pareto_k[-10:], atol=1e-3)
    assert (ours.warning, ours.good_k, ours.n_data_points) == (True, theirs.good_k, 40)


def test_the_form_for_long_tables_agrees(fit, monkeypatch):
    fitted = fit(pmr.load_example("bishop", rows=1000), inputs=["x1", "x3"])
    integrated = fitted.loo().elpd
    monkeypatch.setattr(loo, "_INTEGRATED_ROWS", 0)
    assert fitted.loo().elpd == pytest.approx(integrated, abs=1)


@pytest.mark.parametrize("integrated_rows", [3000, 0], ids=["integrated", "long"])
@pytest.mark.slow
def test_loo_leaves_a_row_out_with_its_whole_group(fit, monkeypatch, integrated_rows):
    """Left out alone, a row would be foretold by its twins, to within 0.05."""
    monkeypatch.setattr(loo, "_INTEGRATED_ROWS", integrated_rows)
    rng = np.random.default_rng(0)

    def thrice(count):
        x = np.repeat(rng.random(count), 3)
        noise = np.repeat(rng.normal(0, 0.5, count), 3) + rng.normal(0, 0.05, 3 * count)
        return pd.DataFrame({"x": x, "y": 3 * x + noise})

    table = thrice(150)
    fitted = fit(table)
    truth = norm(3 * table.x, np.hypot(0.5, 0.05)).logpdf(table.y)
    assert fitted.loo().elpd_i.mean() == pytest.approx(truth.mean(), abs=0.05)


def test_small_chunks_that_split_a_group_give_the_same_loo(quick_fit, small, monkeypatch):
    monkeypatch.setattr(loo, "_INTEGRATED_ROWS", 0)
    batch = np.where(np.arange(40) % 2, 0, np.arange(40) % 14)
    fitted = quick_fit(small.assign(batch=batch)[["a", "c", "batch", "y"]], groups="batch")
    whole = fitted.loo()
    monkeypatch.setattr(chunks, "_CHUNK_CELLS", 120 * 6)
    np.testing.assert_allclose(fitted.loo().elpd_i, whole.elpd_i)


@pytest.mark.slow
def test_loo_under_another_likelihood_matches_refits(fit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(40)})
    table["y"] = rng.poisson(np.exp(2 * table.x))
    options = {"model": pmr.SparseAnova(likelihood="poisson", functions=4)}
    estimated = fit(table, **options).loo().elpd_i.values[:8]
    refitted = [fit(table.drop(row), **options).log_density(table)[row] for row in range(8)]
    assert np.abs(estimated - refitted).mean() < 0.06
