"""Tables on which a ranking can go wrong while its chains converge."""

import numpy as np
import pandas as pd
import pytest
from ordinary_tables import (
    in_batches,
    normals,
    with_a_lone_error,
    with_corner,
    with_gaps,
    with_spikes,
)
from pymc_relevance.tables.missing_codes import codes_in
from pymc_relevance.tables.preparation import prepare

import pymc_relevance as pmr

pytestmark = pytest.mark.filterwarnings(
    "ignore::pymc_relevance.ConvergenceWarning", "ignore:Estimated shape parameter of Pareto"
)
SHORT = {"draws": 250, "chains": 2}


@pytest.mark.parametrize(
    "model", [pmr.SparseAnova(), pmr.ArdGaussianProcess(centres=40)], ids=["anova", "process"]
)
def test_an_input_that_works_against_a_correlated_one_has_a_large_share(fit, model):
    _, x, e = normals(0)
    x = x.assign(x2=0.8 * x.x1 + 0.6 * x.x2, x4=0.9 * x.x3 + 0.44 * x.x4).drop(columns="x5")
    method = "gibbs" if isinstance(model, pmr.SparseAnova) else "laplace"
    fitted = fit(
        x.assign(y=2 * x.x1 - x.x2 + 0.5 * x.x3 + 0.3 * e), model=model, method=method, **SHORT
    )
    shares = fitted.relevance()
    # Its covariance with f is -0.6, of a total of 2.14. It comes first one time in five.
    assert shares.loc["x2", "mean"] == pytest.approx(0.36 / 2.14, abs=0.05)
    assert shares.loc["x4", "mean"] < 0.01
    assert fitted.idata["posterior"]["input_share"].min() >= 0
    assert fitted.relevance("term")["lower"].min() >= 0


@pytest.mark.parametrize("rows", [149, 150])
def test_irrelevant_inputs_of_a_noisy_table_are_unlikely(fit, rows):
    tables = (normals(seed, rows) for seed in range(4))
    prob = [
        fit(x.assign(y=x.x1 + 1.2 * e), **SHORT).relevance()["prob"].drop("x1")
        for _, x, e in tables
    ]
    assert np.mean(np.array(prob) > 0.5) < 0.2


@pytest.mark.slow
def test_rare_events_that_are_pure_noise_have_few_likely_inputs(fit):
    tables = (normals(seed) for seed in range(3))
    prob = [fit(x.assign(y=e > 1.645), **SHORT).relevance()["prob"] for _, x, e in tables]
    assert np.mean(np.array(prob) > 0.5) < 0.25


def test_the_four_findings_are_told_apart(fit):
    _, x, e = normals(0, 20_000)
    fitted = fit(x[["x1", "x2", "x3"]].assign(y=x.x1 + 0.06 * x.x2 + e), **SHORT)
    assert fitted.findings().to_dict() == {
        "x1": "matters",
        "x2": "small but real",
        "x3": "negligible",
    }
    assert "small but real" in repr(fitted)
    assert set(fit(x.head(12).assign(y=e[:12]), **SHORT).findings()) == {"undetermined"}


@pytest.mark.slow
@pytest.mark.longest
def test_a_rare_strong_interaction_is_not_taken_for_noise(fit):
    def found(seed):
        return fit(with_corner(seed), **SHORT).relevance("term").loc["x1:x2", "prob"] > 0.9

    assert sum(map(found, range(10, 15))) >= 4


def test_spikes_that_an_input_predicts_stay_in_the_mean(fit):
    fitted = fit(with_spikes(10), **SHORT)
    assert fitted.relevance().index[0] == "u2"
    assert fitted.r_squared()["mean"] < 0.2


@pytest.mark.slow
def test_skewed_noise_gives_unbiased_means_and_lopsided_intervals(fit):
    _, x, e = normals(10, 600)
    fitted = fit(x.assign(y=x.x1 + 0.5 * x.x2 + np.exp(e)), **SHORT)
    predicted = fitted.predict(x.head(1) * 0).iloc[0]
    assert fitted.model.likelihood == "skewed"
    assert predicted[["mean", "lower", "upper"]].tolist() == pytest.approx(
        np.exp([0.5, -1.6, 1.6]), rel=0.2, abs=0.1
    )


def test_one_sided_gross_errors_are_set_aside_and_counted(fit):
    _, x, e = normals(10)
    fitted = fit(x.assign(y=x.x1 + 0.5 * x.x2 + 0.5 * e + 25 * (x.index % 30 == 0)), **SHORT)
    assert list(fitted.findings().loc[lambda own: own == "matters"].index) == ["x1", "x2"]
    assert "10 rows are set aside as outliers, with 9" in fitted.page().heading


@pytest.mark.parametrize("place", ["level", "tail", "corner"])
@pytest.mark.slow
def test_one_gross_error_that_a_term_could_fit_is_no_finding(fit, place):
    findings = fit(with_a_lone_error(10, place), **SHORT).findings()
    assert list(findings.index[findings == "matters"]) == ["x1"]


def test_a_missing_input_invents_no_interaction(fit):
    prob = fit(with_gaps(10), **SHORT).relevance("term")["prob"]
    assert set(prob.index[prob > 0.9]) == {"x1", "x2"}


def test_a_code_for_missing_is_read_as_a_blank(fit, tmp_path):
    rng, x, e = normals(10)
    table, coded = x[["x1", "x2"]].assign(y=x.x1 + 0.3 * e), rng.random((300, 3)) < [0, 0.06, 0.06]
    fitted, blank = fit(table.mask(coded, -999), **SHORT), fit(table.mask(coded), **SHORT)
    assert fitted.relevance().equals(blank.relevance())
    assert "code for missing" in fitted.notes[0]
    fitted.save(tmp_path / "fit.nc")
    assert (
        pmr.load(tmp_path / "fit.nc")
        .predict(table.mask(coded, -999))
        .equals(blank.predict(table.mask(coded)))
    )


@pytest.mark.parametrize(
    ("extra", "missing", "codes"),
    [
        ([-200, -200], None, (-200,)),
        ([999.9, 999.9, -9999, -9999], None, (-9999, 999.9)),
        ([-999], None, ()),  # not repeated
        ([-1, -1], None, (-1,)),
        ([0, 0], None, ()),
        ([1234, 1234], None, ()),
        ([99, 99], None, ()),  # among the rest
        ([-999, -999], [], ()),
        ([1234], [1234], (1234,)),
    ],
)
def test_which_values_are_codes(extra, missing, codes):
    values = np.r_[np.linspace(80, 98, 30), extra]
    table = prepare(
        pd.DataFrame({"x": values, "y": np.cos(np.arange(len(values)))}), "y", missing=missing
    )
    np.testing.assert_array_equal(np.isnan(table.values[:, 0]), np.isin(values, codes))


def test_whole_amounts_are_not_counts(fit):
    _, x, e = normals(10)
    fitted = fit(x.assign(y=np.round((400 + 400 * x.x1 + 100 * e).clip(0))), **SHORT)
    assert fitted.table.link == "identity"


def test_a_probability_is_never_set_against_a_density(fit):
    rng, x, _ = normals(10)
    table = x[["x1"]].assign(y=rng.poisson(0.3 * np.exp(x.x1 / 2)))
    fits = {
        n: fit(table, model=pmr.SparseAnova(likelihood=n), **SHORT) for n in ("poisson", "normal")
    }
    with pytest.raises(pmr.InputError, match="probabilities where the other gives densities"):
        pmr.compare(fits)


@pytest.mark.slow
def test_standard_errors_are_by_group_and_the_weights_count_as_parameters(fit):
    table, (_, x, e) = in_batches(10), normals(10, 240)
    fits = {n: fit(table, inputs=[n], groups="batch", **SHORT) for n in ("x1", "x2")}
    sums = {n: np.bincount(table.batch, own.loo().elpd_i) for n, own in fits.items()}
    assert fits["x1"].loo().se == pytest.approx(np.sqrt(12) * sums["x1"].std(ddof=1))
    assert pmr.compare(fits).loo["dse"].max() == pytest.approx(
        np.sqrt(12) * (sums["x1"] - sums["x2"]).std(), rel=0.06
    )
    straight = pmr.SparseAnova(order=1, functions=1, likelihood="normal")
    assert fit(x.assign(y=x.sum(axis=1) + e), model=straight, **SHORT).loo().p == pytest.approx(
        7, abs=1.5
    )


def test_an_approximation_does_not_show_a_dropped_term_as_surely_zero(fit):
    _, x, e = normals(10, 60)
    shares = fit(x.assign(y=x.x1 + e), method="laplace").relevance().drop("x1")
    assert (shares["upper"] > 0.002).all()


@pytest.mark.parametrize("settings", [(-5, -2.4, -2.3, 0), (-20, 4, 20), (-80, -20, 4)])
def test_a_designs_lowest_setting_is_no_code(settings):
    assert not codes_in(pd.DataFrame({"x": settings * 10}), ["x"], None)


def test_a_network_does_not_call_an_irrelevant_input_small_but_real(quick_fit):
    findings = quick_fit(pmr.load_example("friedman"), "ArdNetwork").findings()
    assert set(findings[[f"x{i}" for i in range(6, 11)]]) <= {"negligible", "undetermined"}
