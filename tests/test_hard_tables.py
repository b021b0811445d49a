"""Default fits of tables that mislead a plain one. benchmarks/robustness.py has five of each."""

import hard_tables as hard
import numpy as np
import pandas as pd
import pytest

import pymc_relevance as pmr

pytestmark = pytest.mark.filterwarnings("ignore::pymc_relevance.ConvergenceWarning")
SHORT = {"draws": 300, "tune": 150, "chains": 2}
NOTES = {
    "outliers": "student-t",
    "many_outliers": "Outliers to check",
    "heavy_tails": "heavy tails",
    "changing_spread": "spread changes with x4",
    "spread_with_the_mean": "spread changes",
    "multiplicative": "lognormal",
    "copied_noise": "exact copies",
    "repeated_rows": "identical inputs",
    "batches": "20 groups by batch",
    "three_way": "three-way or higher terms were added",
    "faster_oscillation": "more basis functions: x0",
    "step": "more basis functions: x0",
    "long_tails": "Long tails in 'x0'",
    "lines_in_long_tails": "Long tails in",
    "censored": "are censored",
    "binary": "probability of 'yes'",
    "counts": "poisson",
    "overdispersed_counts": "negative-binomial",
}


def fitted_on(kind, **options):
    table, terms = hard.KINDS[kind](np.random.default_rng(11))
    options = SHORT | hard.OPTIONS.get(kind, {}) | options
    return pmr.fit(hard.visible(table), "y", random_seed=0, progressbar=False, **options), terms


def new_rows(kind):
    return hard.KINDS[kind](np.random.default_rng(12), 3000)[0]


@pytest.mark.parametrize("kind", hard.KINDS)
@pytest.mark.slow
def test_the_default_finds_the_true_terms_and_covers_new_rows(kind):
    fitted, terms = fitted_on(kind)
    prob = fitted.relevance(by="term")["prob"]
    assert set(prob.index[prob > 0.9]) == set(terms)
    notes = [note for note in fitted.notes if note != fitted.diagnostics().verdict]
    assert NOTES[kind] in " ".join(notes) if kind in NOTES else not notes

    new = new_rows(kind)
    predicted, y = fitted.predict(new), new.get("_outcome", new.y)
    if kind == "binary":
        by_fifth = (y == "yes").groupby(pd.qcut(predicted["mean"], 5), observed=True)
        np.testing.assert_allclose(
            by_fifth.mean(), predicted["mean"].groupby(by_fifth.ngroup()).mean(), atol=0.08
        )
        return
    # One table's coverage scatters, most of all where 20 batches or a noisy fifth of it set the noise.
    covered = y.between(predicted["lower"], predicted["upper"])
    assert 0.82 < covered.mean() < (0.98 if "counts" in kind else 0.96)
    assert covered[new.get("_noisy", covered.notna())].mean() > 0.78


def test_a_far_value_of_a_long_tailed_input_gives_no_wild_prediction():
    table = hard.long_tails(np.random.default_rng(0))[0]
    table["y"] = np.exp(table.y / 2)
    fitted = pmr.fit(table, "y", random_seed=0, progressbar=False, **SHORT)
    far = fitted.predict(table.head(50).assign(x0=300 * table.x0.max(), x1=300 * table.x1.max()))
    assert fitted.model.log_target
    assert far["mean"].median() < 100 * table.y.max()


def test_clean_noise_is_left_plain(friedman_fit):
    model = friedman_fit.model
    assert (model.likelihood, model.spread, model.order, model.finer) == ("normal", False, 2, None)
    assert not friedman_fit.notes


@pytest.mark.parametrize("kind", ["outliers", "repeated_rows", "multiplicative"])
@pytest.mark.parametrize(
    "model",
    [
        name
        for name in pmr.__all__
        if hasattr(getattr(pmr, name), "build") and name != "SparseAnova"
    ],
)
@pytest.mark.slow
def test_no_other_model_is_misled(model, kind):
    small = {"ArdNetwork": {"hidden": 8}, "ArdGaussianProcess": {"centres": 60}}.get(model, {})
    fitted, terms = fitted_on(kind, model=getattr(pmr, model)(**small), method="laplace", draws=60)
    shares = fitted.relevance()
    assert set(shares.index[shares["prob"] > 0.9]) == set(":".join(terms).split(":"))
    truth = {"outliers": 0.42, "repeated_rows": 0.48, "multiplicative": 0.5}[kind]
    assert shares.loc["x0", "mean"] == pytest.approx(truth, abs=0.1)


@pytest.mark.parametrize("kind", ["censored", "binary", "counts"])
@pytest.mark.slow
def test_the_network_takes_other_outcomes(kind):
    fitted = fitted_on(kind, model=pmr.ArdNetwork(hidden=8), method="laplace", draws=100)[0]
    shares = fitted.relevance()
    assert set(shares.index[shares["prob"] > 0.9]) == {"x0", "x1", "x2", "x3"}


@pytest.mark.slow
def test_heeding_the_censoring_recovers_the_latent_function():
    new = new_rows("censored")
    heeded, ignored = (
        np.mean((fitted_on("censored", censor=censor)[0].predict(new)["mean"] - new._latent) ** 2)
        for censor in ((None, 1.5), None)
    )
    assert heeded < ignored / 2


@pytest.mark.parametrize("rows", [15, 30])
@pytest.mark.parametrize("seed", range(3))
def test_a_tiny_table_of_noise_has_no_sure_input(fit, rows, seed):
    rng = np.random.default_rng(seed)
    fitted = fit(hard.uniform(rng, rows, 8).assign(y=rng.standard_normal(rows)), **SHORT)
    assert fitted.relevance()["prob"].max() < 0.9


def test_thirty_rows_show_two_strong_inputs(fit):
    rng = np.random.default_rng(0)
    x = hard.uniform(rng, 30, 8)
    prob = fit(x.assign(y=3 * x.x0 - 2.5 * x.x1 + rng.normal(0, 0.4, 30)), **SHORT).relevance()[
        "prob"
    ]
    assert set(prob.index[prob > 0.9]) == {"x0", "x1"}


@pytest.mark.parametrize("curve", hard.CURVES)
def test_the_band_widens_past_the_data_and_holds_the_truth(fit, curve):
    rng, f = np.random.default_rng(0), hard.CURVES[curve]
    x = hard.uniform(rng, 300, 2)
    fitted = fit(x.assign(y=f(x.x0) + rng.normal(0, 0.2, 300)), **SHORT)
    predicted = fitted.predict(pd.DataFrame({"x0": [0.5, 1.1, 1.3, 1.5], "x1": 0.5}))
    assert (np.diff(predicted["sd"]) > 0).all()
    assert predicted["lower"][3] < f(1.5) - 0.3 < f(1.5) + 0.3 < predicted["upper"][3]
    if curve == "line":
        assert predicted["mean"][3] == pytest.approx(6, abs=0.2)
    idle = fitted.predict(pd.DataFrame({"x0": 0.5, "x1": [0.5, 1.5]}))["sd"]
    assert idle[1] - idle[0] < (predicted["sd"][3] - predicted["sd"][0]) / 4


@pytest.mark.slow
def test_a_simulator_gives_its_sobol_indices(fit):
    x = hard.frame(np.random.default_rng(1).uniform(-np.pi, np.pi, (300, 3)))
    shares = fit(x.assign(y=hard.ishigami(x)), **SHORT).relevance(
        by="term", over=hard.ishigami_grid()
    )
    assert (shares["mean"] - hard.ishigami_indices()).abs().max() < 0.01


@pytest.mark.parametrize("zeros", [0.4, 0.85])
def test_a_target_that_is_often_zero_is_not_written_off_as_outliers(fit, zeros):
    rng = np.random.default_rng(0)
    x = hard.uniform(rng, 600, 3)
    table = x.assign(y=(rng.random(600) > zeros) * np.exp(3 * x.x0 + rng.normal(0, 0.3, 600)))
    fitted = fit(table, **SHORT)
    assert fitted.relevance().loc["x0", "prob"] > 0.9
    assert fitted.predict(x)["mean"].mean() == pytest.approx(table.y.mean(), rel=0.15)


@pytest.mark.slow
def test_a_rare_strong_effect_is_no_outlier(fit):
    rng = np.random.default_rng(0)
    table = hard.outliers(rng)[0].assign(rare=np.arange(300) % 50 == 0)
    table["y"] = table.pop("y") + 8 * table.rare
    assert fit(table, **SHORT).relevance().loc["rare", "prob"] > 0.9


def test_the_cells_of_a_factorial_design_are_not_repeats(fit):
    rng = np.random.default_rng(0)
    a, b = rng.integers(5, size=(2, 400))
    cells = rng.normal(size=(5, 5))
    table = pd.DataFrame(
        {
            "a": a,
            "b": b.astype(str).astype(object) + "x",
            "y": cells[a, b] + rng.normal(0, 0.5, 400),
        }
    )
    fitted = fit(table, **SHORT)
    assert not fitted.model.group_effects
    assert fitted.relevance(by="term").loc["a:b", "prob"] == 1
