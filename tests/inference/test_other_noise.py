"""Gibbs under each kind of noise, against PyMC's NUTS on the generative model."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from pymc_relevance.inference import gibbs

import pymc_relevance as pmr


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((120, 2)), columns=["a", "b"]).assign(batch=np.arange(120) // 8)
    noise = rng.standard_t(4, 120) * (0.5 + table.b) + rng.normal(0, 0.7, 15)[table.batch]
    return table.assign(y=2 * table.a + noise)


def anova(**options):
    # Priors that keep every term on leave NUTS no funnel to fall into.
    firm = {"term_shape": pmr.Gamma(40, 10), "term_rate": pmr.Gamma(40, 4)}
    return pmr.SparseAnova(order=1, functions=3, **firm, **options)


def reference(fitted):
    with fitted.pymc_model:
        return pm.sample(
            1000, tune=500, chains=2, cores=1, random_seed=0, quiet=True, target_accept=0.9
        )


def test_augmented_gibbs_is_exact_for_tails_spread_and_batches(fit, table, assert_agree):
    fitted = fit(table, model=anova(likelihood="student-t", spread=["b"]), groups="batch")
    assert not fitted.diagnostics().approximate
    exact = reference(fitted)
    for name in (
        "term_share",
        "noise_sd",
        "spread_weight",
        "offset_variance",
        "degrees_of_freedom",
    ):
        assert_agree(fitted.idata, exact, name)


def test_augmented_gibbs_and_whitened_nuts_agree_under_censoring(fit, table, assert_agree):
    cut = table.drop(columns="batch").assign(y=table.y.clip(0, 2))
    first, second = (
        fit(cut, model=anova(likelihood="normal"), censor=(0, 2), method=method)
        for method in ("gibbs", "nuts")
    )
    assert_agree(first.idata, second.idata, "term_share")
    assert_agree(first.idata, second.idata, "noise_sd")


def assert_close(approximate, exact, name):
    """Within 0.4 posterior sds in the mean, and a quarter in the sd."""
    ours, theirs = (
        idata["posterior"][name].stack(s=("chain", "draw")) for idata in (approximate, exact)
    )
    np.testing.assert_array_less(abs(ours.mean("s") - theirs.mean("s")), 0.4 * theirs.std("s"))
    np.testing.assert_allclose(ours.std("s"), theirs.std("s"), rtol=0.25)


@pytest.mark.parametrize("likelihood", ["bernoulli", "negative-binomial"])
def test_the_surrogate_is_close_for_discrete_targets(fit, table, likelihood):
    counts = np.random.default_rng(0).poisson(np.exp(table.y.clip(-2, 3) / 1.5))
    discrete = table.assign(y=table.y > 1 if likelihood == "bernoulli" else counts)
    fitted = fit(discrete, model=anova(likelihood=likelihood), groups="batch")
    assert fitted.diagnostics().approximate
    assert "Gaussian approximation" in fitted.diagnostics().verdict
    assert_close(fitted.idata, reference(fitted), "term_share")


@pytest.mark.parametrize("censor", [None, (None, 2.5)])
def test_the_surrogate_for_long_tables_is_close_to_the_exact_chain(fit, table, monkeypatch, censor):
    model = anova(likelihood="student-t", spread=["b"])
    rows = table.assign(y=table.y.clip(upper=2.5)) if censor else table
    exact = fit(rows, model=model, groups="batch", censor=censor)
    monkeypatch.setattr(gibbs, "_MOST_GRAM_COST", 0)
    approximate = fit(rows, model=model, groups="batch", censor=censor)
    for name in ("term_share", "noise_sd"):
        assert_close(approximate.idata, exact.idata, name)


def test_the_evidence_under_a_surrogate_is_in_the_targets_units(fit, table):
    """With the offsets held near zero, the surrogate is plain noise again."""
    faint = anova(likelihood="normal", offset_variance=pmr.Gamma(50, 5e7))
    plain, grouped = (
        fit(table, model=faint, inputs=["a", "b"], groups=groups, method="laplace").log_evidence
        for groups in (None, "batch")
    )
    assert grouped == pytest.approx(plain, abs=1)
