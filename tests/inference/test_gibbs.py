import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from pymc_relevance.inference.gibbs.chain import Chain
from pymc_relevance.inference.gibbs.state import Effort
from pymc_relevance.tables.preparation import prepare

import pymc_relevance as pmr


@pytest.mark.slow
def test_the_posterior_matches_dense_importance_sampling_from_the_prior(fit, small):
    """Fourteen rows leave the posterior near enough to the prior for brute force."""
    rows = small.head(14)
    fitted = fit(rows, model=pmr.SparseAnova(likelihood="normal"), draws=6000)
    problem = fitted.model.problem(prepare(rows, "y"))
    design, target = (
        problem.block.design(problem.table.values),
        problem.table.scale.standard(problem.table.target),
    )

    rng, count = np.random.default_rng(0), 150_000
    shape, rate = rng.gamma(0.5, 0.5, (count, 2)), rng.gamma(2, 5, (count, 2))
    activity = rng.gamma(1, 1, (count, 3))
    factor = np.hstack([activity, activity[:, [0, 0, 1]] * activity[:, [1, 2, 2]]])
    variance = rng.gamma(factor * np.repeat(shape, 3, axis=1) / 3, 1 / np.repeat(rate, 3, axis=1))
    prior = {
        "term_shape": shape,
        "term_rate": rate,
        "input_activity": activity,
        "decay": rng.gamma(4, 1, (count, 6)),
        "log_term_variance": np.log(variance + 1e-300),
        "noise_variance": rng.gamma(0.5, 2, count),
    }
    covariance = np.exp(problem.block.log_variance(prior)) @ np.einsum(
        "ik,jk->kij", design, design
    ).reshape(-1, 196)
    covariance = covariance.reshape(-1, 14, 14) + (prior["noise_variance"] + 1e-6)[
        :, None, None
    ] * np.eye(14)
    weight = np.exp(
        -0.5 * (np.linalg.solve(covariance, target) @ target + np.linalg.slogdet(covariance)[1])
    )
    weight /= weight.sum()

    checks = [
        (name, np.log)
        for name in ("term_shape", "term_rate", "input_activity", "decay", "noise_variance")
    ]
    checks += [("log_term_variance", lambda x, cut=cut: 1.0 * (x > cut)) for cut in (-20, -8, -3)]
    for name, statistic in checks:
        values = statistic(prior[name]).reshape(count, -1)
        expected = weight @ values
        sampled = statistic(fitted.idata["posterior"][name])
        error = np.hypot(np.sqrt(weight**2 @ (values - expected) ** 2), az.mcse(sampled).values)
        np.testing.assert_array_less(
            np.abs(sampled.mean(("chain", "draw")).values - expected), 4.5 * error
        )


@pytest.mark.parametrize("halvings", [0, 1, 3])
def test_halving_a_sweep_leaves_the_weights_with_their_dense_conditional(halvings):
    model = pmr.SparseAnova(likelihood="normal")
    problem = model.problem(prepare(pmr.load_example("friedman"), "y"))
    chain, (gram, projection, *_) = Chain(problem, np.random.default_rng(0)), problem.moments
    chain.effort, standardised = Effort(4.0, 1, halvings), []
    for _ in range(150):
        chain.step(tuning=False)
        weight, noise = chain.state.weight, chain.state.noise_variance[0]
        live = np.flatnonzero(weight)
        variance = np.exp(problem.block.log_variance(chain.state._asdict()))[live]
        precision = gram[np.ix_(live, live)] / noise + np.diag(1 / variance)
        error = weight[live] - np.linalg.solve(precision, projection[live] / noise)
        standardised.append(error @ np.linalg.cholesky(precision))
    assert np.mean(np.concatenate(standardised[50:]) ** 2) == pytest.approx(1, abs=0.08)


def test_a_seed_fixes_the_fit_whatever_the_cores(fit, small, small_fit):
    xr.testing.assert_equal(fit(small, cores=1).idata, fit(small, cores=3).idata)
    assert not fit(small, random_seed=1).relevance().equals(small_fit.relevance())


def test_chains_show_progress(small, capsys):
    pmr.fit(small, "y", random_seed=0)
    printed = capsys.readouterr()
    assert "Sampling" in printed.err
    assert not printed.out


@pytest.mark.slow
def test_the_step_method_samples_the_same_posterior(small, small_fit, assert_agree):
    with pmr.SparseAnova().build(small, target="y"):
        idata = pm.sample(
            step=pmr.CollapsedGibbs(), tune=200, chains=4, cores=1, random_seed=0, quiet=True
        )
    assert_agree(idata, small_fit.idata, "term_share")
    assert_agree(idata, small_fit.idata, "noise_sd")


def test_the_step_method_refuses_a_changed_model(small):
    with pmr.SparseAnova().build(small, target="y") as model:
        pm.Potential("extra", -model["noise_sd"])
        with pytest.raises(pmr.InputError, match="nothing added"):
            pmr.CollapsedGibbs()


def test_copies_of_an_input_take_turns_and_split_its_share_evenly(fit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 12))).add_prefix("x")
    table["x1"] = table["x2"] = table.x0
    table[["x1", "x2"]] += rng.normal(0, 1e-6, (200, 2))
    fitted = fit(
        table.assign(y=table.x0 + rng.normal(size=200)),
        model=pmr.SparseAnova(order=1, likelihood="normal"),
        draws=1000,
    )
    copies = fitted.relevance().loc[["x0", "x1", "x2"]]
    assert copies["ess_bulk"].min() > 1000
    np.testing.assert_allclose(copies["mean"], copies["mean"].mean(), atol=0.04)
