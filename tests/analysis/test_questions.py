"""Draws, contrasts, explanations, subsets, held-out scores and the export to ArviZ."""

from itertools import permutations, product

import arviz as az
import numpy as np
import pandas as pd
import pytest
from pymc_relevance.analysis.predictive import prediction
from pymc_relevance.analysis.summaries import interval
from scipy import stats
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import pymc_relevance as pmr

pytestmark = pytest.mark.filterwarnings("ignore::pymc_relevance.ConvergenceWarning")
SHORT = {"draws": 200, "chains": 2, "random_seed": 0, "progressbar": False}
LINES = {"order": 1, "functions": 1, "compress": False}


def inputs(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "unused"])
    x["b"] = 0.6 * x.a + 0.8 * x.b
    return x.assign(smoker=rng.random(rows) < expit(x.a)), rng


def linear_table(rows=400, seed=0):
    x, rng = inputs(rows, seed)
    return x.assign(y=10 + 2 * x.a - x.b + 1.5 * x.smoker + rng.normal(size=rows))


@pytest.fixture(scope="module")
def linear():
    model = pmr.SparseAnova(likelihood="normal", **LINES)
    return pmr.fit(linear_table(), "y", model=model, **SHORT | {"draws": 1000})


def test_intervals_are_arvizs():
    draws = np.random.default_rng(0).gamma(2, size=(5, 333))
    np.testing.assert_allclose(interval(draws, 0.89), az.eti(draws, 0.89, axis=-1))


def test_a_linear_tables_contrasts_and_mean_intervals_match_least_squares(linear):
    table = linear_table()
    design = np.column_stack([np.ones(400), table[["a", "b", "smoker"]].astype(float)])
    slopes, squares = np.linalg.lstsq(design, table.y)[:2]
    covariance = squares / 396 * np.linalg.inv(design.T @ design)
    for index, (name, start, end) in enumerate(
        [("a", 0, 1), ("b", -1, 0), ("smoker", False, True)], 1
    ):
        row, error = linear.contrast(name, start, end).iloc[0], covariance[index, index] ** 0.5
        expected = stats.norm.ppf([0.5, 0.055, 0.945], slopes[index], error)
        np.testing.assert_allclose(row[["mean", "lower", "upper"]], expected, atol=0.3 * error)
        assert row["prob_sign"] == 1
    error = np.sqrt(np.einsum("ij,jk,ik->i", design, covariance, design))
    assert np.median(linear.predict(table, kind="mean")["sd"] / error) == pytest.approx(1, abs=0.1)


def test_the_contrast_of_an_input_that_is_switched_off_matches_least_squares(linear):
    table = linear_table()
    design = np.column_stack([np.ones(400), table[["unused", "a", "b", "smoker"]].astype(float)])
    slopes, squares = np.linalg.lstsq(design, table.y)[:2]
    error = np.sqrt(squares.item() / 395 * np.linalg.inv(design.T @ design)[1, 1])
    row, expected = linear.contrast("unused", 0, 1).iloc[0], stats.norm(slopes[1], error)
    assert linear.relevance()["prob"]["unused"] < 0.1
    np.testing.assert_allclose(
        row[["mean", "lower", "upper"]], expected.ppf([0.5, 0.055, 0.945]), atol=0.2 * error
    )
    assert row["prob_sign"] == pytest.approx(max(expected.cdf(0), expected.sf(0)), abs=0.05)


def test_a_weak_confounded_treatment_matches_logistic_regression():
    x, rng = inputs(600)
    table = x[["a", "smoker"]].assign(y=rng.random(600) < expit(x.a + 0.25 * x.smoker))
    design = np.column_stack([np.ones(600), table[["a", "smoker"]].astype(float)])
    slopes = LogisticRegression(alpha=0, fit_intercept=False).fit(design, table.y).coef_[0]
    chance = expit(design @ slopes)
    error = np.linalg.inv(design.T * chance * (1 - chance) @ design)[2, 2] ** 0.5
    fitted = pmr.fit(table, "y", model=pmr.SparseAnova(**LINES), **SHORT | {"draws": 500})
    row = fitted.contrast("smoker", False, True, over=table.head(1), scale="odds-ratio").iloc[0]
    expected = stats.norm.ppf([0.055, 0.945], slopes[2], error)
    np.testing.assert_allclose(np.log(row[["lower", "upper"]]), expected, atol=0.3 * error)


def test_a_treatment_of_whole_groups_is_as_uncertain_as_the_groups_means():
    rng, site = np.random.default_rng(0), np.arange(400) // 10
    table = pd.DataFrame({"site": site, "treated": site % 2 == 0})
    table["y"] = rng.normal(size=40)[site] + rng.normal(size=400)
    fitted = pmr.fit(table, "y", groups="site", **SHORT | {"draws": 500})
    means = table.groupby("site").y.mean()
    expected = np.array(stats.ttest_ind(means[::2], means[1::2]).confidence_interval(0.89))
    row = fitted.contrast("treated", False, True).iloc[0]
    np.testing.assert_allclose(row[["lower", "upper"]], expected, atol=0.1 * np.ptp(expected))


@pytest.mark.parametrize("seed", range(3))
def test_a_few_wild_draws_of_a_rare_level_do_not_set_a_mean(seed):
    x, rng = inputs(600, seed)
    table = x[["a"]].assign(rare=np.arange(600) < 3)
    table["y"] = rng.poisson(0.1 * np.exp(x.a)) * ~table.rare
    fitted = pmr.fit(table, "y", model=pmr.SparseAnova(likelihood="poisson"), **SHORT)
    answers = [
        *(fitted.contrast("rare", False, True, scale=own) for own in ("difference", "ratio")),
        fitted.explain(pd.DataFrame({"a": [2.5], "rare": True})),
    ]
    for own in answers:
        assert own["mean"].between(own["lower"], own["upper"]).all()
    assert fitted.effect("a:rare")["mean"].abs().max() < table.y.max()


def test_a_contrast_by_subgroup_follows_an_interaction():
    x, rng = inputs(500)
    table = x.assign(y=x.b * (1 + 2 * x.smoker) + rng.normal(0, 0.3, 500))
    fitted = pmr.fit(table, "y", **SHORT)
    found = fitted.contrast("b", 0, 1, by="smoker")["mean"]
    assert found.to_dict() == pytest.approx({False: 1, True: 3}, abs=0.15)
    over = table[table.smoker].assign(site="north")
    assert fitted.contrast("b", 0, 1, over=over, by="site")["mean"]["north"] == pytest.approx(
        found[True]
    )
    assert len(fitted.contrast("b", 0, 1, by="a")) == 4


def test_ratios_compare_the_average_chances():
    x, rng = inputs(1500)
    fitted = pmr.fit(x.assign(y=rng.random(1500) < expit(x.a + x.smoker)), "y", **SHORT)
    without, with_it = expit(x.a).mean(), expit(x.a + 1).mean()
    truth = {"ratio": with_it / without, "odds-ratio": np.exp(logit(with_it) - logit(without))}
    for scale, expected in truth.items():
        row = fitted.contrast("smoker", False, True, scale=scale, ci_prob=0.99).iloc[0]
        assert 1 < row["lower"] < expected < row["upper"]


def test_a_formulas_transform_moves_with_its_column():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dose": rng.uniform(1, 20, 200)})
    table["y"] = np.log(table.dose) + rng.normal(0, 0.1, 200)
    row = pmr.fit(table, formula="y ~ log(dose)", **SHORT).contrast("dose", 2, 8)
    assert row["mean"].item() == pytest.approx(np.log(4), abs=0.08)


def test_a_move_out_of_the_data_is_flagged(linear):
    assert linear.contrast("a", 0, 0.5)["outside"].item() < 0.05
    with pytest.warns(pmr.ExtrapolationWarning, match="100% of the rows"):
        assert linear.contrast("a", 0, 10)["outside"].item() == pytest.approx(1)
    rows = pd.DataFrame({"a": [0, 9, 2.5], "b": [0, 0, -2.5], "unused": 0, "smoker": True})
    assert linear.outside(rows).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.contrast("smokr", 0, 1), "Did you mean 'smoker'"),
        (lambda fit: fit.contrast("smoker", False, "often"), "never saw 'smoker' at 'often'"),
        (lambda fit: fit.contrast("a", 0, "high"), "'high'"),
        (lambda fit: fit.contrast("a", 0, None), "never saw 'a' at None"),
        (lambda fit: fit.contrast("a", 0, [1, 2]), "one value"),
        (lambda fit: fit.contrast("a", 0, 1, scale="odds-ratio"), "'odds-ratio' is for a binary"),
        (lambda fit: fit.contrast("a", 0, 1, scale="log"), "no scale 'log'"),
        (lambda fit: fit.contrast("a", 0, 1, by="town"), "'town'"),
        (lambda fit: fit.contrast("a", 0, 1, over=linear_table().head(0)), "no rows"),
        (lambda fit: fit.explain(linear_table(3).assign(smoker="often")), "'often'"),
        (lambda fit: fit.draws(linear_table(3), kind="noise"), "no kind 'noise'"),
        (lambda fit: fit.predict(linear_table(3), kind="latent"), "no kind 'latent'"),
        (lambda fit: fit.performance(linear_table(3).assign(y=np.nan)), "None of these rows"),
        (lambda fit: fit.subsets(0), "most"),
        (lambda fit: fit.report("unwritten.html", labels={"z": "Z"}), "'z'"),
        (lambda fit: pmr.plot_explanation(fit, linear_table(2)), "one row"),
    ],
)
def test_bad_questions_are_named(linear, ask, message):
    with pytest.raises(pmr.InputError, match=message):
        ask(linear)


@pytest.mark.parametrize(
    ("model", "method", "tolerance"),
    [
        (pmr.SparseAnova(likelihood="normal"), "gibbs", 1e-8),
        (pmr.ArdNetwork(likelihood="normal"), "laplace", 0.15),
    ],
)
def test_parts_are_the_shapley_values_by_enumeration(model, method, tolerance):
    levels = np.array([*product([0, 1, 2, 3], repeat=3)] * 3, dtype=float)
    x, noise = (
        pd.DataFrame(levels, columns=list("abc")),
        np.random.default_rng(0).normal(0, 0.2, 192),
    )
    fitted = pmr.fit(
        x.assign(y=x.a * x.b / 2 + x.c + noise), "y", model=model, method=method, **SHORT
    )
    row = x.iloc[[55]]

    def worth(known):
        return fitted.predict(x.head(64).assign(**row[list(known)].iloc[0]))["mean"].mean()

    exact = {"baseline": worth(()), "a": 0, "b": 0, "c": 0}
    for order in permutations("abc"):
        for place, name in enumerate(order):
            exact[name] += (worth(order[: place + 1]) - worth(order[:place])) / 6
    assert fitted.explain(row)["mean"][55].to_dict() == pytest.approx(exact, abs=tolerance)


def outcome(kind):
    x, rng = inputs(150)
    f, extra, model = 0.8 * x.a + 0.6 * x.smoker, {}, {}
    noise, x["site"] = rng.normal(size=150), np.arange(150) // 6
    if kind != "groups":
        del x["site"]
    if kind == "groups":
        y, extra = np.exp(f + rng.normal(0, 0.4, 25)[x.site] + 0.3 * noise), {"groups": "site"}
        model = {"likelihood": "lognormal"}
    elif kind == "exposure":
        x["days"] = rng.uniform(1, 5, 150)
        y, extra = rng.poisson(x.days * np.exp(f)), {"exposure": "days"}
    elif kind == "trials":
        x["n"] = rng.integers(5, 20, 150)
        y, extra = rng.binomial(x.n, expit(f)), {"trials": "n"}
    elif kind == "survival":
        x["died"] = (time := np.exp(f + 0.5 * noise)) < 4
        y, extra = time.clip(upper=4), {"event": "died"}
    elif kind == "ordinal":
        y = pd.cut(2 * f + noise, [-99, -1, 1, 99], labels=["low", "mid", "high"])
    elif kind == "hurdle":
        y, model = (rng.random(150) < expit(f)) * np.exp(f + 0.3 * noise), {"likelihood": "hurdle"}
    elif kind == "bounded":
        y, model = (
            (f + noise / 2).clip(0),
            {"likelihood": "student-t", "bounds": (0, None), "spread": ["a"]},
        )
    elif kind == "remainder":
        y, model = (
            (4 + f + noise / 3) ** 2,
            {"power": 0.5, "remainder": pmr.Remainder({"a": 2, "b": 2})},
        )
    else:
        y = f + noise / 2 > 0
    table = x.assign(y=y)
    return table, pmr.fit(table, "y", model=pmr.SparseAnova(order=1, **model), **extra, **SHORT)


KINDS = [
    "binary",
    "groups",
    "exposure",
    "trials",
    "survival",
    "ordinal",
    "hurdle",
    "bounded",
    "remainder",
]


def check_every_question(fitted, table):
    rows, predicted = table.head(6), fitted.predict(table.head(6))
    means, observations = (fitted.draws(rows, kind) for kind in ("mean", "observation"))
    assert means.dims == ("chain", "draw", "row")
    error = observations.std(["chain", "draw"]).values / np.sqrt(means.size / 6)
    for own in (means, observations):
        assert (
            np.abs(own.mean(["chain", "draw"]).values - predicted["mean"]) < 4.5 * error + 0.02
        ).all()
    sums = fitted.explain(rows)["mean"].groupby("row").sum()
    np.testing.assert_allclose(sums, predicted["mean"], atol=1e-8)
    latent = fitted.explain(rows, latent=True)["mean"].groupby("row").sum()
    np.testing.assert_allclose(
        latent, fitted.draws(rows, "latent").mean(["chain", "draw"]), atol=1e-8
    )
    assert fitted.contrast("a", -0.5, 0.5)["lower"].item() > 0

    scores, found = fitted.performance(), fitted.subsets()
    assert np.isfinite(scores).all(axis=None)
    assert scores["mean"]["log_density"] < fitted.performance(table)["mean"]["log_density"] + 0.02
    assert found.path["inputs"][1] == ["a"] == [found.dropped.index[0]]
    assert "a" in found.suggested
    assert "unused" not in found.suggested
    tree = fitted.to_arviz()
    assert np.isfinite(tree["log_likelihood"]["y"]).all()
    assert tree["prior"]["input_share"].median() < 1
    assert tree["posterior_predictive"]["y"].median() == pytest.approx(
        np.median(fitted.table.target), abs=1 + 0.2 * np.std(fitted.table.target)
    )


@pytest.mark.parametrize("kind", KINDS)
def test_every_outcome_answers_every_question_after_loading(kind, tmp_path):
    table, fitted = outcome(kind)
    fitted.save(tmp_path / "fit.nc")
    check_every_question(pmr.load(tmp_path / "fit.nc"), table)


@pytest.mark.parametrize(
    "name",
    [
        "ArdNetwork",
        "ArdGaussianProcess",
        "RelevanceVectorMachine",
        "SupportVectorRegression",
        "Supanova",
        "BasisSearch",
    ],
)
def test_every_model_answers_every_question(name):
    table, model = linear_table(80), getattr(pmr, name)(likelihood="normal")
    check_every_question(pmr.fit(table, "y", model=model, method="laplace", **SHORT), table)


def test_held_out_scores_are_those_of_new_rows_and_of_loo(linear):
    claimed, new = linear.performance(), linear.performance(linear_table(20_000, seed=1))
    assert ((claimed["mean"] - new["mean"]).abs() < 3 * claimed["se"]).all()
    assert claimed["mean"]["log_density"] == pytest.approx(linear.loo().elpd / 400, abs=0.005)
    assert claimed["se"]["rmse"] == pytest.approx(claimed["mean"]["rmse"] / np.sqrt(800), rel=0.25)


def test_cross_validation_does_not_break_ties_against_the_auc():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"arm": rng.random(300) < 0.5})
    table["y"] = rng.random(300) < 0.3 + 0.3 * table.arm
    fitted = pmr.fit(table, "y", **SHORT)
    expected = roc_auc_score(table.y, table.arm)
    assert fitted.performance()["mean"]["auc"] == pytest.approx(expected, abs=0.015)
    assert fitted.performance(table)["mean"]["auc"] == pytest.approx(expected)
    assert fitted.subsets().path["auc"][0] == 0.5


def test_subsets_see_through_decoys_and_twins():
    x, rng = inputs(400)
    x = x.assign(
        twin=x.a + rng.normal(0, 0.02, 400), c=rng.normal(size=400), d=rng.normal(size=400)
    )
    found = pmr.fit(x.assign(y=x.a + x.c * x.d + rng.normal(0, 0.5, 400)), "y", **SHORT).subsets()
    assert set(found.suggested) in ({"a", "c", "d"}, {"twin", "c", "d"})
    lost = found.dropped["r_squared"]
    assert lost[["a", "twin", "b"]].abs().max() < 0.01
    assert lost["c"] == pytest.approx(1 / 2.25, abs=0.12)
    assert "Suggested inputs" in repr(found)
    assert len(pmr.plot_subsets(found).get_yticks()) == len(found.path)


@pytest.mark.filterwarnings("ignore::FutureWarning")  # ArviZ's own, from xarray
def test_arviz_takes_the_export_as_it_is(linear):
    tree = linear.to_arviz()
    assert az.loo(tree).elpd == pytest.approx(linear.loo().elpd, abs=0.5)
    worse = pmr.fit(linear_table(), "y", inputs=["a"], **SHORT).to_arviz()
    assert list(az.compare({"a": worse, "all": tree}).index) == ["all", "a"]
    assert "input_share[a]" in az.psense_summary(tree).index
    for plot in (az.plot_ppc_dist, az.plot_prior_posterior):
        assert plot(tree, backend="matplotlib").viz["figure"].item().axes


def test_hyperparameters_that_have_not_mixed_are_named(linear):
    checks = linear.diagnostics()
    assert {"term_shape[1]", "input_activity[a]"} <= set(checks.hyperparameters.index)
    assert not checks.unmixed
    idata = linear.idata.copy(deep=True)
    idata["posterior"]["term_rate"].values[0] += 100
    stuck = pmr.Fit(linear.model, linear._problem, idata, [])
    assert "have not mixed: 'term_rate[1]'" in stuck.diagnostics().verdict


def test_very_many_rows_get_the_same_means_and_nearly_the_same_intervals(linear, monkeypatch):
    usual = linear.predict(table := linear_table())
    monkeypatch.setattr(prediction, "_MANY_ROWS", 0)
    gap = (linear.predict(table) - usual).abs().div(usual["sd"], axis=0).mean()
    assert gap["mean"] < 1e-6
    assert gap.max() < 0.1


def test_a_simultaneous_band_holds_whole_curves(friedman_fit):
    split = friedman_fit._brief_shares.split
    pointwise, band = (friedman_fit.effect("x3", simultaneous=own) for own in (False, True))
    points = np.zeros((len(band), 10))
    points[:, 2] = band["x3"]
    curves = friedman_fit.table.scale.unit * split.effect((2,), points).T

    def held(table):
        return (
            ((table["lower"].values <= curves) & (curves <= table["upper"].values))
            .all(axis=1)
            .mean()
        )

    assert held(pointwise) < 0.7
    assert 0.88 < held(band) < 0.93


def test_the_reports_first_screen_is_in_the_readers_terms(linear, tmp_path):
    labels = {"a": "Age <years>", "y": "Cost ($)"}
    linear.report(tmp_path / "report.html", title="Costs & causes", labels=labels)
    first, rest = (tmp_path / "report.html").read_text().split("</header>")
    assert "<h1>Costs &amp; causes</h1>" in first
    assert "<strong>Age &lt;years&gt;</strong>" in first
    size = linear.contrast("smoker", False, True)["mean"].item()
    assert f"For True rather than False, Cost ($) is {size:.2f} higher" in first
    assert "For new rows" in first
    assert "R-hat" not in first
    assert all(part in rest for part in ("R-hat", "Contrast", "subset"))


def test_a_waterfall_ends_at_the_prediction(linear):
    row = linear_table().iloc[7]
    ax = pmr.plot_explanation(linear, row, most=2)
    assert [label.get_text() for label in ax.get_yticklabels()][-2:] == ["2 others", "Prediction"]
    assert ax.lines[0].get_xdata()[1] == pytest.approx(linear.predict(linear_table())["mean"][7])


def test_levels_get_a_curve_each_and_a_rare_missing_level_no_say_in_the_axis():
    x, rng = inputs(300)
    x["flag"] = 1.0 * (rng.random(300) < 0.5)
    table = x.assign(y=x.a * x.smoker + x.flag + 0.3 * x.b + rng.normal(0, 0.2, 300))
    table.loc[:1, ["b", "y"]] = np.nan, 6
    fitted = pmr.fit(table, "y", model=pmr.SparseAnova(likelihood="normal"), **SHORT)
    ax = pmr.plot_effect(fitted, "a:smoker")
    assert [own.get_text() for own in ax.get_legend().get_texts()] == ["False", "True"]
    assert len(ax.collections) == 2
    assert pmr.plot_effect(fitted, "flag").get_xticks().tolist() == [0, 1]
    assert pmr.plot_effect(fitted, "b").get_ylim()[1] < 2 < fitted.effect("b")["mean"].iloc[-1]
