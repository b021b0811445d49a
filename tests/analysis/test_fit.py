import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import cumulative_trapezoid

import pymc_relevance as pmr


def test_predictions_are_accurate_and_calibrated(friedman_fit):
    test = pmr.load_example("friedman", rows=2000, random_seed=100)
    predicted = friedman_fit.predict(test)
    assert np.mean((predicted["mean"] - test.y) ** 2) < 1.4
    assert 0.84 < test.y.between(predicted["lower"], predicted["upper"]).mean() < 0.94


@given(rows=st.lists(st.integers(0, 39), max_size=6), columns=st.permutations("abcy"))
def test_a_prediction_ignores_its_batch_and_the_order_of_columns(small, small_fit, rows, columns):
    batch = small.iloc[rows][columns].assign(extra="x")
    pd.testing.assert_frame_equal(
        small_fit.predict(batch), small_fit.predict(small).iloc[rows], rtol=1e-10
    )


def test_the_density_integrates_to_the_predicted_moments_and_interval(small, small_fit):
    y = np.linspace(-1, 8, 2001)
    density = np.exp(small_fit.log_density(small.iloc[[0] * len(y)].assign(y=y)).to_numpy())
    predicted = small_fit.predict(small.head(1)).iloc[0]
    mass = cumulative_trapezoid(density, y, initial=0)
    assert mass[-1] == pytest.approx(1)
    assert np.trapezoid(y * density, y) == pytest.approx(predicted["mean"])
    assert np.trapezoid((y - predicted["mean"]) ** 2 * density, y) == pytest.approx(
        predicted["sd"] ** 2
    )
    np.testing.assert_allclose(
        np.interp(predicted[["lower", "upper"]], y, mass), [0.055, 0.945], atol=0.012
    )


def test_an_effect_is_in_the_users_units(friedman_fit):
    effect, x3 = friedman_fit.effect("x3"), pmr.load_example("friedman").x3
    truth = 20 * (effect.x3 - 0.5) ** 2 - np.mean(20 * (x3 - 0.5) ** 2)
    assert (effect.x3.min(), effect.x3.max()) == (x3.min(), x3.max())
    assert (np.abs(effect["mean"] - truth) < 4 * effect["sd"]).all()
    assert effect["sd"].max() < 0.5


def test_effects_add_up_to_the_prediction(small_fit):
    pair = small_fit.effect("c:a")
    assert list(pair.columns) == ["c", "a", "mean", "sd", "lower", "upper"]
    pair = pair[pair.a == pair.a.min()].set_index("c")["mean"]
    other = small_fit.effect("b:c").head(3).set_index("c")
    total = pair + other["mean"] + small_fit.effect("c").set_index("c")["mean"]
    rows = pd.DataFrame({"a": small_fit.effect("a").a.min(), "b": other.b.min(), "c": total.index})
    np.testing.assert_allclose(np.diff(small_fit.predict(rows)["mean"]), np.diff(total))


@pytest.mark.parametrize(("term", "message"), [("aa", "Did you mean 'a'"), ("a:a", "once")])
def test_an_unknown_effect_is_named(small_fit, term, message):
    with pytest.raises(pmr.InputError, match=message):
        small_fit.effect(term)


def test_a_vast_grid_is_refused_before_it_is_built(friedman_fit):
    with pytest.raises(pmr.InputError, match="3,486,784,401 points"):
        friedman_fit.effect([f"x{index}" for index in range(1, 11)])


def test_the_display_gives_the_ranking_and_the_verdict(friedman_fit):
    for shown in (repr(friedman_fit), friedman_fit._repr_html_()):
        assert (
            shown.index("Converged") < shown.index("x4") < shown.index("x5") < shown.index("x1:x2")
        )


def test_names_stay_text(fit, small):
    names = {"a": "<script>", "b": "mean", "c": "ratio 1:2\x1b[0m", "y": "<b>"}
    fitted = fit(small.rename(columns=names))
    assert "<script>" not in fitted._repr_html_()
    assert "<b>" not in fitted._repr_html_()
    assert "\x1b" not in repr(fitted)
    assert list(fitted.effect(f"mean:{names['c']}").columns[:3]) == [
        "mean (input)",
        names["c"],
        "mean",
    ]


@pytest.mark.parametrize(
    ("options", "cause"), [({"draws": 20}, "effective draws"), ({"chains": 1}, "One chain")]
)
def test_an_unconverged_fit_says_so_everywhere_and_warns_once(fit, small, options, cause):
    with pytest.warns(pmr.ConvergenceWarning, match=cause) as caught:
        fitted = fit(small, **options)
    assert len(caught) == 1
    assert not fitted.diagnostics().ok
    results = [fitted, fitted.relevance(), fitted.effect("a"), fitted.predict(small), fitted.notes]
    for result in [*results, fitted.log_density(small), fitted.diagnostics(), fitted.idata.attrs]:
        assert "NOT CONVERGED" in repr(result)
    assert "NOT CONVERGED" in fitted._repr_html_()
    assert "NOT CONVERGED" in fitted.relevance().to_html()
