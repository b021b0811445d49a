import numpy as np
import pandas as pd
import pytest


def shops(rng, first, count, rows):
    shop, a = rng.integers(count, size=rows), rng.normal(size=rows)
    table = pd.DataFrame(
        {"shop": [f"s{first + s}" for s in shop], "a": a, "b": a + rng.normal(0, 0.3, rows)}
    )
    return table.assign(y=rng.normal(size=count)[shop] + 2 * a + rng.normal(0, 0.3, rows))


def coverage(fitted, rows):
    predicted = fitted.predict(rows)
    return rows.y.between(predicted["lower"], predicted["upper"]).mean()


@pytest.mark.parametrize("name", ["SparseAnova", "ArdGaussianProcess"])
def test_new_levels_and_first_gaps_get_honest_intervals(quick_fit, name):
    rng = np.random.default_rng(0)
    table = shops(rng, 0, 20, 900)
    fitted, rest = quick_fit(table[:300], name), table[300:]
    assert 0.75 < coverage(fitted, shops(rng, 100, 300, 600)) < 0.98
    gappy = rest.assign(a=np.nan)
    assert 0.8 < coverage(fitted, gappy) < 0.98
    # b stands in for a. Knowing nothing of a would leave an error of 4.
    assert ((fitted.predict(gappy)["mean"] - rest.y) ** 2).mean() < 1.5
    assert np.isfinite(fitted.log_density(gappy)).all()


def test_a_row_is_predicted_alike_alone_or_among_others(small, small_fit):
    rows = small.assign(c=small.c.mask(small.index == 2, "new"), a=small.a.mask(small.index == 5))
    together = small_fit.predict(rows)
    for row in (2, 5, 7):
        np.testing.assert_allclose(small_fit.predict(rows[row : row + 1]), together[row : row + 1])
    assert small_fit.predict(rows[:0]).shape == (0, 4)
    assert np.isfinite(small_fit.relevance(over=rows)["mean"]).all()


def test_a_log_scale_mean_stays_sane_far_from_the_data(fit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=200), "trace": 0.01 * rng.random(200)})
    fitted = fit(table.assign(y=np.exp(table.a + rng.normal(0, 0.3, 200))))
    far = fitted.predict(pd.DataFrame({"a": [0.0], "trace": [1.0]})).iloc[0]
    assert far["lower"] < far["mean"] < far["upper"]
