"""Panels, clusters and series, on which independent noise finds inputs that do not matter."""

import exactness
import numpy as np
import pandas as pd
import pytest
from dependent_rows import SHORT, autoregression
from pymc_relevance.analysis.predictive.shared_noise import with_effects
from pymc_relevance.tables.groups import possible_clusters
from pymc_relevance.tables.preparation import prepare
from scipy import stats

import pymc_relevance as pmr

pytestmark = pytest.mark.filterwarnings(
    "ignore::pymc_relevance.ConvergenceWarning", "ignore:Estimated shape parameter of Pareto"
)


@pytest.fixture(scope="module")
def panel():
    """Each subject has its own level and slope. Two idle inputs are constant within a subject."""
    rng, (subject, dose) = np.random.default_rng(0), np.divmod(np.arange(240), 10)
    level, slope, first, second = rng.standard_normal((4, 24))[:, subject]
    table = pd.DataFrame(
        {"dose": dose, "z1": first, "z2": second, "subject": [f"s{i}" for i in subject]}
    )
    return table.assign(y=2 * level + (1 + 0.5 * slope) * (dose - 4.5) + rng.standard_normal(240))


@pytest.fixture(scope="module")
def panel_fit(fit, panel):
    return fit(panel, groups="subject", **SHORT)


@pytest.fixture(scope="module")
def series():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: autoregression(rng, 250, 1) for name in ("x", "z1", "z2")})
    return table.assign(y=table.x + autoregression(rng, 250, 1))


@pytest.fixture(scope="module")
def series_fit(fit, series):
    dated = series.assign(date=pd.date_range("2020", periods=len(series)))[["date", *series]]
    return fit(dated, time="date", inputs=["x", "z1", "z2"], **SHORT)


def test_random_slopes_are_found_and_are_no_inputs_share(panel_fit):
    assert panel_fit.model.slopes == {("subject", "dose"): 1}
    prob = panel_fit.relevance()["prob"]
    assert prob["dose"] > 0.99
    assert prob[["z1", "z2"]].max() < 0.9


def test_a_balanced_panel_has_the_variances_of_its_subjects_own_lines(panel, panel_fit):
    dose = (np.arange(10) - 4.5) / np.arange(10).std()
    lines, squares, *_ = np.polyfit(dose, panel.y.to_numpy().reshape(24, 10).T, 1, full=True)
    noise = squares.mean() / 8
    expected = [*(lines.var(axis=1, ddof=1)[::-1] - noise / 10), noise]
    parts = panel_fit.variance_components()
    assert parts.index.tolist() == ["subject", "dose | subject", "independent noise"]
    np.testing.assert_allclose(parts["variance"], expected, rtol=0.3)
    assert parts["mean"].sum() + panel_fit.r_squared()["mean"] == pytest.approx(1)


def test_a_known_group_gets_its_own_prediction_and_any_other_a_new_ones(panel, panel_fit, tmp_path):
    known, absent = panel_fit.predict(panel), panel_fit.predict(panel.drop(columns="subject"))
    assert (known["mean"] - panel.y).std() < 1.1 < 2 < (absent["mean"] - panel.y).std()
    assert known["sd"].max() < absent["sd"].min()
    pd.testing.assert_frame_equal(panel_fit.predict(panel.assign(subject="new")), absent)
    panel_fit.save(path := tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(pmr.load(path).predict(panel), known)


def test_effects_that_are_not_stored_are_drawn_again(panel_fit):
    stored = panel_fit._draws
    found = with_effects(panel_fit._problem, {k: x for k, x in stored.items() if "effect" not in k})
    for name in ("group_effect", "slope_effect_1"):
        gap = np.abs(found[name].mean(axis=0) - stored[name].mean(axis=0))
        assert (gap < 0.6 * stored[name].std(axis=0)).all()


def test_a_formula_names_groups_and_slopes(panel):
    table = prepare(panel, formula="y ~ dose + z1 + (1 + dose | subject)")
    assert (table.names, table.slopes) == (["dose", "z1"], (("subject", "dose"),))
    assert [own.name for own in table.groupings] == ["subject"]
    assert prepare(panel, formula="y ~ (1 | subject) + .").names == ["dose", "z1", "z2"]


def test_labels_that_recur_in_each_school_are_told_apart(small):
    rows = small.assign(school=np.arange(40) // 10, room=np.arange(40) % 2)
    assert [own.count for own in prepare(rows, "y", groups=["school", "room"]).groupings] == [
        4,
        2,
        8,
    ]
    nested = prepare(rows.assign(room=np.arange(40) // 5), "y", groups=["room", "school"])
    assert [own.count for own in nested.groupings] == [8, 4]
    np.testing.assert_array_equal(nested.group_codes, rows.school)


def test_clusters_that_nobody_named_are_found_unless_they_are_smooth(fit):
    rng = np.random.default_rng(0)
    cluster = rng.permutation(np.arange(300) // 20)
    table = pd.DataFrame({"x": rng.standard_normal(300), "z": rng.standard_normal(15)[cluster]})
    y = table.x + 0.5 * rng.standard_normal(300)
    clustered = fit(table.assign(y=y + rng.standard_normal(15)[cluster]), **SHORT)
    assert clustered.model.clusters == ("z",)
    assert clustered.relevance().loc["z", "prob"] < 0.9
    smooth = fit(table.assign(y=y + np.sin(2 * table.z)), **SHORT)
    assert not smooth.model.clusters
    assert smooth.relevance().loc["z", "prob"] > 0.99


def test_years_and_grids_make_no_clusters():
    rng, (first, second) = np.random.default_rng(0), np.divmod(np.arange(180), 12)
    uneven, free = rng.random(15)[first], rng.random(180)
    for a, b, expected in [
        (uneven, free, [0]),
        (2000 + first, free, []),
        (uneven, rng.random(12)[second], []),
    ]:
        table = prepare(pd.DataFrame({"a": a, "b": b, "y": rng.random(180)}), "y")
        assert list(possible_clusters(table.inputs, table.values)) == expected


def test_random_walks_in_the_rows_order_are_not_taken_for_drivers(fit, series):
    fitted = fit(series, **SHORT)
    prob = fitted.relevance()["prob"]
    assert prob[["z1", "z2"]].max() < 0.9 < prob["x"]
    assert "autocorrelated in the rows' order" in " ".join(fitted.notes)
    assert not fitted.failed_checks


def test_a_fit_that_ignores_autocorrelation_is_not_said_to_be_trustworthy(fit, series, tmp_path):
    line = pmr.SparseAnova(order=1, functions=1, likelihood="normal")
    fitted = fit(series, model=line, time=False)
    fitted.report(path := tmp_path / "report.html")
    assert "residuals are autocorrelated" in (page := path.read_text())
    assert "can be trusted" not in page


def test_a_sorted_table_is_no_series(series):
    assert prepare(series, "y").time
    for table in (
        series.sort_values("y"),
        series.sort_values("x"),
        series.iloc[np.lexsort([series.x, np.arange(len(series)) // 7])],  # in runs
        series.assign(y=series.y > 0).sort_values("y"),
    ):
        assert prepare(table, "y").time is None


def test_a_forecast_is_the_normal_distribution_given_the_fitted_process(series_fit):
    """By dense conditioning, before, within and after the fitted times."""
    draws, [part] = (
        {k: x[:3] for k, x in series_fit._draws.items()},
        series_fit._problem.noise.effects.parts,
    )
    known = series_fit.table.time.values
    new = known[0] + np.array([-4, 0, 10.25, 249, 250, 400])
    mean, variance = part.predicted(new[:, None], None, None, draws)
    for index, (scale, decay) in enumerate(
        zip(draws["serial_variance"], draws["serial_decay"], strict=True)
    ):
        within, across = (np.exp(-decay * np.abs(own[:, None] - known)) for own in (known, new))
        weight = np.linalg.solve(within, across.T).T
        np.testing.assert_allclose(
            mean[:, index], weight @ draws["serial_effect"][index], atol=1e-6
        )
        np.testing.assert_allclose(
            variance[:, index], scale * (1 - (weight * across).sum(axis=1)), atol=1e-6
        )


def test_a_forecasts_band_widens_and_blocks_of_time_are_held_out(series, series_fit, tmp_path):
    dates = pd.Timestamp("2020") + pd.to_timedelta([250, 260, 350], "D")
    future = series.iloc[[-1] * 3].assign(date=dates)
    predicted = series_fit.predict(future)
    assert (np.diff(predicted["sd"]) > 0.1).all()
    first = stats.norm.logpdf(series.y.iloc[-1], *predicted.iloc[0][["mean", "sd"]])
    assert series_fit.log_density(future).iloc[0] == pytest.approx(first, abs=0.1)
    assert (np.diff(series_fit.table.group_codes) >= 0).all()
    assert (
        series_fit.loo().elpd / 250 < first - 0.2
    )  # a block's rows are further from the rest than a day
    series_fit.report(path := tmp_path / "report.html")
    assert "autocorrelated noise" in path.read_text()


@pytest.mark.parametrize("case", ["panel of counts", "series"])
@pytest.mark.slow
def test_gibbs_agrees_with_plain_pymc(fit, case):
    table, options = exactness.CASES[case]()
    fitted = fit(table, draws=500, **options)
    plain = exactness.reference(fitted, draws=300)
    assert (
        exactness.z_scores(
            *(exactness.quantities(fitted, own) for own in (fitted.idata, plain))
        ).max()
        < 4.5
    )


@pytest.mark.parametrize("name", ["ArdGaussianProcess", "RelevanceVectorMachine"])
def test_other_models_allow_for_autocorrelation_too(quick_fit, series, name):
    fitted = quick_fit(series[:120], name)
    assert fitted.model.autocorrelation
    assert fitted.relevance().index[0] == "x"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": ["c", "one"]}, "'one' is the same in every row"),
        ({"groups": "y"}, "target 'y' cannot be the groups"),
        ({"time": "y"}, "target 'y' cannot be the time"),
        ({"time": "c"}, "cannot order the rows: it holds labels"),
        ({"time": "gap"}, "cannot order the rows: it is missing in row 3"),
        ({"time": "one"}, "cannot order the rows: it is the same"),
        ({"time": "when"}, "time column"),
        ({"time": False, "model": pmr.SparseAnova(autocorrelation=True)}, "needs the order"),
        ({"model": pmr.SparseAnova(slopes={("c", "a"): 1})}, "groups column for a random slope"),
    ],
)
def test_a_mistake_is_named(fit, small, options, message):
    rows = small.assign(one=1, gap=small.a.mask(small.index == 3))
    with pytest.raises(pmr.InputError, match=message):
        fit(rows[["a", "b", "c", "one", "gap", "y"]], **options)
