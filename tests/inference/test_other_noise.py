"""The samplers under each kind of noise. benchmarks/exactness.py has every likelihood."""

from dataclasses import replace

import exactness
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from joblib import Parallel
from pymc_relevance.inference import indirect
from pymc_relevance.inference.gibbs import corrected, legs, sampler
from pymc_relevance.inference.gibbs.corrected import CorrectedChain
from pymc_relevance.inference.gibbs.guide import by_sweeps, rematched
from pymc_relevance.inference.gibbs.lone_rows import find_lone_rows, jump
from pymc_relevance.inference.methods import infer
from pymc_relevance.inference.results import flatten
from pymc_relevance.inference.rotation import Rotation
from pymc_relevance.inference.settings import Settings
from pymc_relevance.inference.surrogate.matching import SampledNoise, matched_to
from pymc_relevance.inference.surrogate.spread_step import SpreadStep
from pymc_relevance.tables.preparation import prepare
from scipy import stats
from scipy.special import softmax

import pymc_relevance as pmr


@pytest.mark.parametrize("case", ["binary pairs", "14 events"])
@pytest.mark.slow
@pytest.mark.longest
def test_gibbs_agrees_with_plain_pymc(fit, case):
    table, options = exactness.CASES[case]()
    fitted = fit(table, **options)
    assert fitted.diagnostics().label is None
    plain = exactness.reference(fitted, draws=400)
    ours, theirs = (exactness.quantities(fitted, idata) for idata in (fitted.idata, plain))
    assert exactness.z_scores(ours, theirs).max() < 4.5


@pytest.mark.filterwarnings("ignore::pymc_relevance.ConvergenceWarning")
@pytest.mark.slow
@pytest.mark.longest
def test_nuts_samples_the_real_model_too(fit):
    table, options = exactness.usual("bernoulli", grouped=True)
    gibbs, nuts = (
        fit(table, method=name, draws=500, chains=4, **options) for name in ("gibbs", "nuts")
    )
    assert not nuts.diagnostics().approximate
    assert (
        exactness.z_scores(*(exactness.quantities(f, f.idata) for f in (gibbs, nuts))).max() < 4.5
    )


@pytest.mark.filterwarnings("ignore::pymc_relevance.ConvergenceWarning")
@pytest.mark.parametrize("caution", [0, 1, 3])
@pytest.mark.slow
def test_every_kind_of_proposal_keeps_the_posterior_under_a_poor_surrogate(
    fit, monkeypatch, caution
):
    """Normal noise has an uncorrected sampler to compare with. Here the surrogate's variance is wrong."""
    table, options = exactness.usual("normal", grouped=False)
    exact = fit(table, draws=2000, **options)

    def poorly_guided(problem, settings):
        guide = by_sweeps(problem, np.random.default_rng(0))
        wrong = guide.surrogate.precision * np.where(table.a > 0.5, 2, 0.7)
        guide = replace(guide, surrogate=replace(guide.surrogate, precision=wrong))
        posed = guide.surrogate.pose(problem)
        chains = [
            corrected.CorrectedChain(problem, guide, posed, rng) for rng in settings.generators()
        ]
        for chain in chains:
            chain.caution = caution
        return chains

    monkeypatch.setattr(sampler, "_tuned_chains", poorly_guided)
    monkeypatch.setattr(corrected, "_WINDOW", 10**6)
    found = fit(table, draws=1000, **options)
    assert (
        exactness.z_scores(*(exactness.quantities(f, f.idata) for f in (exact, found))).max() < 4.5
    )


@pytest.mark.slow
def test_stored_group_effects_belong_to_the_stored_f(fit):
    rng, batch = np.random.default_rng(0), np.arange(240) // 20
    table = pd.DataFrame({"a": rng.random(240), "b": rng.random(12)[batch], "batch": batch})
    fitted = fit(
        table.assign(y=table.a + rng.normal(size=12)[batch] + rng.normal(0, 0.3, 240)),
        groups="batch",
    )
    drawn = pm.sample_posterior_predictive(
        fitted.idata.isel(draw=slice(None, None, 10)),
        model=fitted.pymc_model,
        random_seed=0,
        progressbar=False,
    )
    assert drawn["posterior_predictive"]["y"].std(("chain", "draw")).mean() == pytest.approx(
        0.3, abs=0.05
    )


def assert_close(approximate, exact, name):
    """Within 0.4 posterior sds in the mean, and a quarter in the sd."""
    ours, theirs = (
        idata["posterior"][name].stack(s=("chain", "draw")) for idata in (approximate, exact)
    )
    np.testing.assert_array_less(abs(ours.mean("s") - theirs.mean("s")), 0.4 * theirs.std("s"))
    np.testing.assert_allclose(ours.std("s"), theirs.std("s"), rtol=0.25)


def in_batches(rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((rows, 2)), columns=["a", "b"]).assign(
        batch=np.arange(rows) // 8
    )
    noise = rng.standard_t(4, rows) * (0.5 + table.b) + rng.normal(0, 0.7, rows // 8)[table.batch]
    return table.assign(y=2 * table.a + noise)


@pytest.fixture(scope="module")
def table():
    return in_batches(120)


def anova(**options):
    firm = {
        "term_shape": pmr.Gamma(40, 10),
        "term_rate": pmr.Gamma(40, 4),
        "input_activity": pmr.Gamma(40, 40),
    }
    return pmr.SparseAnova(order=1, functions=3, **firm, **options)


@pytest.mark.parametrize("kind", ["student-t", "censored", "bernoulli", "negative-binomial"])
@pytest.mark.slow
@pytest.mark.longest
def test_the_surrogate_for_long_tables_is_close_and_says_what_it_is(fit, monkeypatch, kind):
    table = in_batches(480)
    counts = np.random.default_rng(0).poisson(np.exp(table.y.clip(-2, 3) / 1.5))
    targets = {
        "censored": table.y.clip(upper=2.5),
        "bernoulli": table.y > 1,
        "negative-binomial": counts,
    }
    is_discrete = kind in ("bernoulli", "negative-binomial")
    options = {
        "model": anova(likelihood=kind)
        if is_discrete
        else anova(likelihood="student-t", spread=["b"]),
        "groups": "batch",
        "censor": (None, 2.5) if kind == "censored" else None,
    }
    rows = table.assign(y=targets.get(kind, table.y))
    exact = fit(rows, **options)
    monkeypatch.setattr(sampler, "MOST_EXACT_ROWS", 0)
    approximate = fit(rows, **options)
    assert "Gaussian approximation" in approximate.diagnostics().verdict
    assert "approximate" in repr(approximate.relevance())
    for name in ["term_share"] if is_discrete else ["term_share", "noise_sd"]:
        assert_close(approximate.idata, exact.idata, name)


def test_the_evidence_under_a_surrogate_is_in_the_targets_units(fit, table):
    """With the group effects held near zero, the surrogate is independent noise again."""
    faint = anova(likelihood="normal", group_variance=pmr.Gamma(50, 5e7))
    plain, grouped = (
        fit(table, model=faint, inputs=["a", "b"], groups=groups, method="laplace").log_evidence
        for groups in (None, "batch")
    )
    assert grouped == pytest.approx(plain, abs=1)


def test_a_chain_that_cannot_mix_says_so_and_is_not_replaced(fit, table, monkeypatch):
    monkeypatch.setattr(CorrectedChain, "step", lambda chain, tuning: None)
    events, model = table.assign(y=table.y > 1), anova(likelihood="bernoulli")
    with pytest.warns(pmr.ConvergenceWarning):
        assert not fit(events, model=model, inputs=["a", "b"]).diagnostics().approximate


def test_jumps_weigh_an_outlier_against_a_rare_levels_effect_as_quadrature_does():
    """With all else held still, the term has one variance and one weight to integrate over."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=60), "rare": np.arange(60) == 0})
    table["y"] = table.x + 0.3 * rng.standard_t(5, 60) + 3 * table.rare
    model = pmr.SparseAnova(order=1, likelihood="student-t", spread=False)
    problem = pmr.fit(
        table, "y", model=model, method="laplace", progressbar=False, random_seed=0
    )._problem
    guide = by_sweeps(problem, rng)
    chain = CorrectedChain(problem, guide, guide.surrogate.pose(problem), rng)
    state, noise, setting = chain.state, chain.noise, chain.setting(guide.surrogate.level)
    (lone,) = [own for own in find_lone_rows(setting, chain.functions, noise) if own.term == 1]
    assert lone.rows.tolist() == [0]
    setting.shapes[1], state.term_rate[0] = shape, rate = 0.02, 5.0
    noise.variables = noise.variables | {"degrees_of_freedom": np.float64(2.0)}

    column, weight = chain.functions[-1], np.linspace(-1, 1, 4001)
    change = (weight - state.weight[-1])[:, None]
    f = noise.f + change * (column - column[1])
    rows = noise.noise.likelihood.log_density(noise.noise.observed - f, noise.variables)
    density = rows.sum(axis=1) - (state.weight[0] - change[:, 0] * column[1]) ** 2 / 2
    likelihood, logs = np.exp(density - density.max()), np.linspace(setting.floor, 3, 2000)
    prior = np.exp(shape * logs - rate * np.exp(logs)) * np.diff(logs)[0]
    on = likelihood * (stats.norm.pdf(weight[:, None], 0, np.exp(logs / 2)) @ prior) / 2000
    off = likelihood[2000] * np.exp(shape * setting.floor) / shape
    is_large = np.abs(weight) > 0.1
    expected = on[is_large].sum() / (on.sum() + off)

    large = []
    for _ in range(4000):
        jump(lone, setting, chain.functions, noise, rng)
        large.append(abs(state.weight[-1]) > 0.1)
    assert 0.1 < expected < 0.9
    assert np.mean(large) == pytest.approx(expected, abs=0.06)
    np.testing.assert_allclose(noise.f, state.weight @ chain.functions, atol=1e-9)


def test_a_surrogate_matched_to_draws_has_their_spread_over_collinear_inputs():
    rng = np.random.default_rng(0)
    a, gap, noise = rng.normal(size=(3, 1500))
    table = pd.DataFrame({"a": a, "b": a + 0.1 * gap, "y": a + np.exp(0.4 * gap) * noise})
    problem = pmr.SparseAnova(order=1, spread=["a", "b"]).problem(prepare(table, "y"))
    draws = flatten(next(sampler.run(problem, Settings.checked(100, 100, 1, 1, 0, False))))
    logs = np.log(problem.noise.spread_at(problem.table.values, draws))
    assert np.corrcoef(logs.mean(axis=1), gap)[0, 1] > 0.8

    guide = by_sweeps(problem, rng, rounds=2).surrogate
    for matched in matched_to(problem, draws), rematched(problem, guide, draws, rng).surrogate:
        error = (np.log(matched.spread) - logs.mean(axis=1)) / logs.std(axis=1)
        assert np.sqrt(np.mean(error**2)) < 1  # posterior sd


def test_the_spreads_joint_step_agrees_with_importance_sampling():
    rng = np.random.default_rng(0)
    design = np.array([[1, 0], [0.95, 0.3]]) @ rng.normal(size=(2, 15))
    residual = rng.standard_t(4, 15) * np.exp(0.6 * design[0])

    def rows(log_spread):
        return stats.t.logpdf(residual, 4, scale=np.exp(log_spread))

    prior = rng.normal(size=(200_000, 2)) * [1, 0.5]
    weights = softmax(rows(prior @ design).sum(axis=1))
    step = SpreadStep(design, np.array([1.0, 4.0]), np.zeros(2), rows, Rotation(rng))
    draws = [np.zeros(2)]
    for index in range(1600):
        draws.append(step.step(draws[-1], rows, tuning=index < 100))
    np.testing.assert_allclose(np.mean(draws[100:], axis=0), weights @ prior, atol=0.06)
    np.testing.assert_allclose(
        np.cov(np.transpose(draws[100:])), np.cov(prior.T, aweights=weights), atol=0.04
    )


@pytest.mark.filterwarnings("ignore::pymc_relevance.ConvergenceWarning")
@pytest.mark.slow
def test_chains_that_move_to_processes_give_the_same_draws(fit, monkeypatch):
    table, options = exactness.usual("student-t", grouped=True, spread=["b"])
    options |= {"draws": 80, "tune": 70, "chains": 2}
    alone, started = fit(table, cores=1, **options), []
    monkeypatch.setattr(legs, "_LONG_STAGE", 0.0)
    monkeypatch.setattr(legs, "Parallel", lambda *a, **k: started.append(a) or Parallel(*a, **k))
    xr.testing.assert_equal(fit(table, cores=2, **options).idata, alone.idata)
    assert len(started) >= 2  # in tuning and in sampling


@pytest.mark.parametrize(("ample", "steps_a_draw"), [(0, 1), (np.inf, 2)])
def test_under_a_surrogate_the_noise_takes_a_step_a_sweep_until_it_has_mixed(
    small, monkeypatch, ample, steps_a_draw
):
    monkeypatch.setattr(sampler, "MOST_EXACT_ROWS", 0)
    monkeypatch.setattr(indirect, "_AMPLE_ESS", ample)
    problem = pmr.SparseAnova(order=1, likelihood="student-t").problem(prepare(small, "y"))
    results = infer("gibbs", problem, Settings.checked(50, 20, 2, 1, 0, False))
    first, steps, draw = next(results), [], SampledNoise.draw
    monkeypatch.setattr(SampledNoise, "draw", lambda *given: steps.append(1) or draw(*given))
    longer = next(results)

    old, new = (own["posterior"]["noise_sd"].values for own in (first, longer))
    np.testing.assert_array_equal(new[:, :25], old[:, 1::2])
    assert longer.attrs["sweeps_a_draw"] == 2
    assert len(steps) == steps_a_draw * new[:, 25:].size > 0
