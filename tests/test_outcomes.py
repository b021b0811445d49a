"""Rates, successes, weights, ratings, bounds, zeros and survival times, against independent truth."""

import numpy as np
import outcomes
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymc_relevance.analysis.predictive.survival import concordance, kaplan_meier
from pymc_relevance.models.algebra.response import Response
from pymc_relevance.tables.amounts import kish_weights
from pymc_relevance.tables.preparation import prepare
from scipy import special, stats

import pymc_relevance as pmr
from pymc_relevance.cli import main

pytestmark = pytest.mark.filterwarnings(
    "ignore::pymc_relevance.ConvergenceWarning", "ignore:Estimated shape parameter of Pareto"
)
LIKELIHOODS = {
    ("exposure", 0): "poisson",
    ("exposure", 1): "negative-binomial",
    ("trials", 0): "binomial",
    ("trials", 1): "beta-binomial",
    ("weights", 1): "normal",
    ("ordinal", 0): "ordinal",
    ("proportion", 1): "normal",
    ("zeros", 0): "hurdle",
    ("survival", 0): "weibull",
    ("survival", 1): "lognormal",
}


@pytest.fixture(scope="module")
def case(fit):
    """A kind's short default fit, and its new rows."""
    made = {}

    def of(kind, varied=0):
        if (kind, varied) not in made:
            table, roles = outcomes.table_of(kind, 1000 + varied)
            fitted = fit(table[: outcomes.ROWS], **roles, **outcomes.SHORT)
            made[kind, varied] = fitted, table[outcomes.ROWS :]
        return made[kind, varied]

    return of


@pytest.mark.parametrize(("kind", "varied"), LIKELIHOODS)
@pytest.mark.slow
def test_the_default_finds_the_likelihood_and_the_terms_and_covers(case, kind, varied, tmp_path):
    fitted, new = case(kind, varied)
    assert fitted.model.likelihood == LIKELIHOODS[kind, varied]
    assert (fitted.relevance(by="term")["prob"][outcomes.TERMS] > 0.9).all()
    assert (fitted.relevance()["prob"][outcomes.IDLE] < 0.9).all()
    predicted, y = fitted.predict(new), new.y.astype(float)
    assert y.between(predicted["lower"], predicted["upper"]).mean() > 0.84
    assert abs((y - predicted["mean"]).mean()) < 4 * y.std() / np.sqrt(outcomes.ROWS / 2)
    if kind != "weights":
        assert predicted[["mean", "lower"]].min().min() >= 0
    if kind == "proportion":
        assert predicted["upper"].max() == 1

    fitted.save(tmp_path / "fit.nc")
    loaded = pmr.load(tmp_path / "fit.nc")
    assert loaded.predict(new).equals(predicted)
    assert loaded.log_density(new).equals(fitted.log_density(new))
    assert stats.kstest(fitted.loo_pit(), "uniform").pvalue > 0.001


@pytest.mark.parametrize("kind", ["exposure", "trials", "ordinal", "proportion", "zeros"])
def test_loo_is_near_the_score_of_new_rows(case, kind):
    fitted, new = case(kind, int(kind == "proportion"))
    loo, density = fitted.loo(), fitted.log_density(new)
    error = np.hypot(loo.se / outcomes.ROWS, density.sem())
    assert abs(loo.elpd / outcomes.ROWS - density.mean()) < 4 * error


def test_the_densities_are_scipys():
    f, n, y = np.linspace(-2, 2, 12), np.arange(12.0) + 3, np.arange(12.0) // 2
    table = pd.DataFrame({"x": f, "n": n, "y": y})
    draw = {"overdispersion": 0.25, "noise_variance": 0.5}

    def both(name, rows=table, **roles):
        problem = pmr.SparseAnova(likelihood=name).problem(prepare(rows, "y", **roles))
        density = problem.noise.log_likelihood(f, draw, 1.0) + problem.table.log_jacobian
        return density, problem.table.scale

    density, scale = both("negative-binomial", exposure="n")
    mean = n * np.exp(scale.linked(f))
    np.testing.assert_allclose(density, stats.nbinom.logpmf(y, 4, 4 / (4 + mean)), atol=1e-5)
    density, scale = both("binomial", trials="n")
    np.testing.assert_allclose(
        density, stats.binom.logpmf(y, n, p := special.expit(scale.linked(f)))
    )
    density = both("beta-binomial", trials="n")[0]
    np.testing.assert_allclose(density, stats.betabinom.logpmf(y, n, 4 * p, 4 - 4 * p), atol=1e-5)

    density, scale = both("weibull", table.assign(y=n, seen=(seen := y < 4)), event="seen")
    shape = np.pi / np.sqrt(6 * 0.5) / scale.unit
    time = stats.weibull_min(shape, scale=np.exp(scale.linked(f) + np.euler_gamma / shape))
    np.testing.assert_allclose(density, np.where(seen, time.logpdf(n), time.logsf(n)), rtol=1e-4)


@pytest.mark.parametrize("kind", ["exposure", "trials", "ordinal", "zeros"])
def test_the_score_is_the_slope_and_its_variance_is_the_curvature(case, kind):
    problem, draws = (
        (own := case(kind, int(kind in ("exposure", "trials")))[0])._problem,
        own._draws,
    )
    likelihood, draw = problem.likelihood, {name: x[0] for name, x in draws.items()}
    f, n = np.full(40_000, 0.3), np.full(40_000, 5.0)
    rows = Response(likelihood.simulate(f, draw, 1, n, np.random.default_rng(0)), denominator=n)
    slope, curvature = likelihood.score(rows, f, draw, 1)
    above, below = (likelihood.log_likelihood(rows, f + h, draw, 1) for h in (1e-5, -1e-5))
    np.testing.assert_allclose(slope, (above - below) / 2e-5, atol=1e-4)
    assert abs(slope.mean()) < 4 * stats.sem(slope)
    assert slope.var() == pytest.approx(curvature[0], rel=0.1)


def test_a_prediction_is_proportional_to_its_exposure_and_an_offset_is_one(case):
    fitted, new = case("exposure")
    assert "exposure" not in fitted.table.names
    once, thrice = (fitted.predict(new.assign(exposure=k * new.exposure))["mean"] for k in (1, 3))
    np.testing.assert_allclose(thrice, 3 * once)
    new = new.assign(log_days=np.log(new.exposure), half=new.exposure / 2)
    for offset in ("log(exposure)", "np.log(2 * half)", "log_days"):
        table = prepare(new, formula=f"y ~ x1 + offset({offset}) + x2")
        assert table.names == ["x1", "x2"]
        np.testing.assert_allclose(
            [table.denominator, table.rows_of(new).denominator], [new.exposure] * 2
        )


def test_a_count_past_the_data_stays_sane_without_an_exposure(fit):
    rng = np.random.default_rng(0)
    days = rng.uniform(1, 51, 300)
    fitted = fit(pd.DataFrame({"days": days, "y": rng.poisson(0.367 * days)}), **outcomes.SHORT)
    predicted, truth = fitted.predict(pd.DataFrame({"days": [100, 365]})), np.array([36.7, 134])
    assert ((predicted["lower"] < truth) & (truth < predicted["upper"])).all()
    assert (np.abs(np.log(predicted["mean"] / truth)) < np.log(5)).all()
    assert (predicted["sd"] < 10 * truth).all()


def test_binomial_without_trials_is_bernoulli(fit, small):
    model = pmr.SparseAnova(likelihood="binomial")
    assert fit(small.assign(y=small.y > 3.5), model=model, draws=20).model.likelihood == "bernoulli"


@given(st.lists(st.floats(1e-3, 1e3), min_size=2, max_size=30), st.floats(1e-100, 1e100))
def test_weights_are_relative_and_add_up_to_kishs_size(weights, factor):
    weights = np.array(weights)
    np.testing.assert_allclose(kish_weights(weights * factor), kish_weights(weights))
    assert kish_weights(weights).sum() == pytest.approx(weights.sum() ** 2 / (weights @ weights))


def test_weights_give_the_populations_shares_and_effects(fit):
    """Unweighted, the main effect of x would have a slope of 1.9 and the interaction would be smaller."""
    rng = np.random.default_rng(0)
    z = np.log(rng.uniform(np.exp(-2), np.exp(2), 2000)) / 2
    table = pd.DataFrame({"x": rng.uniform(-1, 1, 2000), "z": z, "w": np.exp(-2 * z)})
    table["y"] = table.x * (1 + 1.5 * z) + rng.normal(0, 0.5, 2000)
    fitted = fit(table, weights="w", **outcomes.SHORT)
    effect = fitted.effect("x")
    assert np.polyfit(effect["x"], effect["mean"], 1)[0] == pytest.approx(1, abs=0.15)
    shares = fitted.relevance(by="term")["mean"]
    np.testing.assert_allclose(shares[["x", "x:z"]], [0.4, 0.3], atol=0.06)


def test_an_ordinal_prediction_gives_each_levels_probability(fit, small):
    labels = ["lower", "middle", "upper"]  # which are also the names of columns
    table = small.assign(y=pd.qcut(small.y, 3, labels))
    predicted = (fitted := fit(table, **outcomes.SHORT)).predict(table)
    chances = predicted[[f"prob[{label}]" for label in labels]].to_numpy()
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    np.testing.assert_allclose(chances @ [0, 1, 2], predicted["mean"])
    np.testing.assert_allclose(
        np.exp(fitted.log_density(table)), chances[range(40), table.y.cat.codes]
    )
    ratings = table.assign(y=10 * table.y.cat.codes + 10)
    rated = fit(ratings, model=pmr.SparseAnova(likelihood="ordinal"), **outcomes.SHORT)
    np.testing.assert_allclose(rated.predict(table)["mean"], 10 + 10 * predicted["mean"])


def test_a_bound_is_inferred_only_where_predictions_would_pass_it(fit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(-1, 1, 300)})
    inner = table.assign(y=0.5 + 0.1 * table.x + rng.normal(0, 0.05, 300))
    assert fit(inner, draws=20).model.bounds is False
    clipped = inner.assign(y=(2 * inner.y - 0.1).clip(upper=1))
    fitted = fit(clipped, **outcomes.SHORT)
    assert (fitted.model.bounds, fitted.table.link) == ((None, 1), "identity")
    latent = fitted.effect("x", latent=True)
    assert np.polyfit(latent["x"], latent["mean"], 1)[0] == pytest.approx(0.2, abs=0.04)
    assert np.ptp(fitted.effect("x")["mean"]) < 0.85 * np.ptp(latent["mean"])
    assert "latent value behind y" in repr(fitted)
    assert (
        fit(clipped, model=pmr.SparseAnova(bounds=False), draws=20).predict(table)["upper"].max()
        > 1
    )


def test_an_input_that_drives_only_the_zeros_is_found(fit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(-1, 1, (500, 3)), columns=["whether", "amount", "idle"])
    is_some = rng.logistic(size=500) < 2 * table.whether
    fitted = fit(table.assign(y=is_some * rng.lognormal(table.amount, 0.4)), **outcomes.SHORT)
    assert (fitted.relevance()["prob"][list(table)] > 0.9).tolist() == [True, True, False]


def test_survival_curves_time_ratios_and_concordance(case):
    fitted, new = case("survival")
    f = 1.2 * new.x1 + np.sin(3 * new.x2) + 2 * new.x1 * new.x2
    curves = fitted.survival(new, times=[0, 50, 200])
    assert curves.index.names == ["row", "time"]
    truth = stats.weibull_min(1.5, scale=100 * np.exp(0.6 * f.to_numpy()[:, None])).sf([0, 50, 200])
    assert np.abs(curves["mean"].unstack() - truth).to_numpy().mean() < 0.04
    ratio = fitted.effect("x1")
    assert np.log(ratio["mean"].iloc[-1] / ratio["mean"].iloc[0]) == pytest.approx(1.44, abs=0.4)
    assert fitted.concordance(new) == pytest.approx(
        (1 + stats.kendalltau(new.y, f).statistic) / 2, abs=0.02
    )
    assert fitted.concordance() == pytest.approx(fitted.concordance(new), abs=0.06)
    thirds = fitted.survival_curves()
    assert (thirds["observed"] - thirds["predicted"]).abs().mean() < 0.05


@given(st.lists(st.tuples(st.integers(1, 6), st.booleans()), min_size=1, max_size=20))
def test_kaplan_meier_is_scipys(rows):
    time, is_seen = map(np.array, zip(*rows, strict=True))
    expected = stats.ecdf(stats.CensoredData.right_censored(time, ~is_seen)).sf.evaluate(range(8))
    np.testing.assert_allclose(
        kaplan_meier(time, is_seen, np.ones(len(time)), np.arange(8)), expected
    )


def test_concordance_counts_only_the_pairs_whose_order_is_known():
    time, censored = np.array([1.0, 2, 3, 4]), np.array([0, 1, 0, 0])
    assert concordance(np.array([2.0, 0, 3, 3]), time, censored, None) == 2.5 / 4


def test_the_report_draws_censored_rows_as_bounds(case, tmp_path):
    fitted = case("survival")[0]
    table, ax = fitted.fitted(), pmr.plot_predictions(fitted)
    crosses = sum(len(line.get_xdata()) for line in ax.lines if line.get_marker() == "x")
    measured = table[table["censored"] == 0]
    assert crosses == (~measured["observed"].between(measured["lower"], measured["upper"])).sum()
    assert (
        sum(len(own.get_xdata()) for own in ax.lines if own.get_marker() == "^")
        == table["censored"].sum()
    )
    fitted.report(tmp_path / "report.html")
    assert "(concordance)" in (tmp_path / "report.html").read_text("utf-8")


def test_flagged_times_are_predicted_positive(fit):
    table = outcomes.table_of("survival", 1000)[0][:200]
    fitted = fit(table.assign(event=~table.event), censor="event", **outcomes.SHORT)
    assert fitted.predict(table)["lower"].min() > 0


@pytest.mark.parametrize("kind", outcomes.KINDS)
@pytest.mark.slow
def test_each_kind_takes_groups_a_time_and_an_approximation(fit, kind):
    table, roles = outcomes.table_of(kind, 1001)
    table = table[:200].drop(columns=["z2", "z3"])
    table.insert(0, "site", np.arange(200) // 10)
    table.insert(0, "visit", np.arange(200) % 10)
    model = pmr.SparseAnova(functions=5, interaction_functions=3, slopes=False)
    fitted = fit(
        table, groups="site", time="visit", model=model, method="laplace", draws=50, **roles
    )
    assert fitted.relevance()["prob"]["x1"] > 0.9
    assert np.isfinite(fitted.log_density(table)).all()
    assert np.isfinite(fitted.loo().elpd)


@pytest.mark.parametrize("kind", ["exposure", "trials", "weights", "ordinal", "survival"])
def test_the_command_line_takes_each_role(kind, tmp_path, capsys):
    table, roles = outcomes.table_of(kind, 1000)
    table, flags = table[:150], [word for role in roles for word in (f"--{role}", role)]
    if kind == "ordinal":
        table, flags = (
            table.assign(y=table.y.cat.rename_categories(list("edcba"))),
            ["--levels", *"edcba"],
        )
    table.to_csv(file := str(tmp_path / "rows.csv"), index=False)
    saved = str(tmp_path / "fit.nc")
    main(["rank", file, "--target", "y", "--draws", "30", "--seed", "0", "--save", saved, *flags])
    capsys.readouterr()
    main(["predict", saved, file])
    assert len(capsys.readouterr().out.splitlines()) == 151
    effect = pmr.load(saved).effect("x1")["mean"]
    assert effect.iloc[-1] > effect.iloc[0]


def test_stability_scores_weighted_rates():
    table, roles = outcomes.table_of("exposure", 1000)
    table = table[:120].assign(w=np.arange(120) % 3 + 1)
    options = {"partitions": 2, "draws": 30, "random_seed": 0, "progressbar": False}
    study = pmr.stability(table, "y", weights="w", **roles, **options)
    assert not study.failures
    assert study.errors["coverage"].mean() > 0.7


@pytest.mark.parametrize(
    ("value", "options", "message"),
    [
        (0, {"exposure": "n"}, "exposure must be a positive number, but 'n' is 0 in row 7"),
        (np.nan, {"exposure": "n"}, "'n' is missing in row 7"),
        (2.5, {"trials": "n"}, "whole number of at least 1, but 'n' is 2.5 in row 7"),
        (1, {"trials": "n"}, "Successes cannot pass 'n', but 'y' is 4 in row 7"),
        (-1, {"weights": "n"}, "weight must be zero or more, but 'n' is -1 in row 7"),
        (1e9, {"weights": "n"}, "so uneven .* row 7"),
        (2, {"event": "flag"}, "event column 'flag' has 2.0 in row 7"),
        (1, {"censor": "flag"}, "pass event='flag'"),
        (9, {"exposure": "n", "trials": "n"}, "exposure= and trials="),
        (9, {"exposure": "n", "weights": "n"}, "must be different columns"),
        (9, {"exposure": "n", "inputs": ["a", "n"]}, "cannot be an input"),
        (9, {"weights": [1.0] * 40}, "name of a column"),
        (9, {"exposure": "n", "model": pmr.SparseAnova(likelihood="normal")}, "takes no exposure"),
        (9, {"model": pmr.SparseAnova(likelihood="binomial")}, "trials="),
        (9, {"weights": "n", "model": pmr.Supanova()}, "lacks sampling weights"),
        (9, {"model": pmr.SparseAnova(bounds=(0, 3))}, "'y' is 4 in row 3"),
    ],
)
def test_bad_input_names_its_row_and_column(fit, small, value, options, message):
    table = small.drop(columns="y").assign(n=9.0, flag=np.arange(40.0) % 2, y=np.arange(40) % 4 + 1)
    table.loc[7, ["n", "flag"]] = value
    with pytest.raises(pmr.InputError, match=message):
        fit(table, **options)


def test_unordered_labels_and_times_of_zero_are_refused(fit, small):
    with pytest.raises(pmr.InputError, match=r"ordered categorical.*data\['y'\] == 'u'"):
        fit(small.assign(y=small.c))
    with pytest.raises(pmr.InputError, match="must be positive, but 'y' is 0 in row 0"):
        fit(small.drop(columns="y").assign(seen=True, y=range(40)), event="seen")
