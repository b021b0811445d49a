import numpy as np
import pandas as pd
import polars as pl
import pytest
from pymc_relevance.tables.preparation import prepare

import pymc_relevance as pmr


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda t: pl.from_pandas(t).lazy(),
        lambda t: pl.from_pandas(t).to_arrow(),
        pd.DataFrame.convert_dtypes,
        lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
        lambda t: t.assign(day=t.day.dt.strftime("%d %b %Y")),
        lambda t: t.assign(day=t.day.dt.to_period("D")),
    ],
)
def test_every_holder_gives_the_same_table(small, convert):
    table = small.assign(
        a=small.a.mask(small.index == 3),
        c=small.c.mask(small.index == 4),
        day=pd.date_range("2020", periods=40),
    )
    expected, found = prepare(table, "y"), prepare(convert(table), "y")
    assert found.inputs == expected.inputs
    np.testing.assert_array_equal(found.values, expected.values)


def test_arrays_are_fitted_and_predicted(small, quick_fit):
    x, y = small[["a", "b"]].to_numpy(), small.y.to_numpy()
    fitted = pmr.fit(x, y, random_seed=0, progressbar=False)
    assert fitted.relevance().index[0] == "x0"
    assert fitted.predict(x).equals(fitted.predict(pl.DataFrame({"x1": x[:, 1], "x0": x[:, 0]})))
    with pytest.raises(pmr.InputError, match="one value for each of the 40 rows"):
        pmr.fit(x, y[1:])
    with pytest.raises(pmr.InputError, match="index is not the table's"):
        pmr.fit(small[["a"]], small.y.sort_values())


@pytest.mark.parametrize(
    ("name", "cells", "note"),
    [
        ("X.1", np.arange(1, 41), "only numbers the rows"),
        ("customerID", np.arange(40) * 7 % 41 + 900, "only numbers the rows"),
        ("stars", ["1", "2", "3", "4"] * 9 + ["5", "5", "5", "tbc"], "labels because of 'tbc'"),
        ("sex", ["F", "M", "f", "M"] * 10, "differ only in case"),
        ("logged", lambda t: np.log(t.y), "may be target leakage"),
        ("band", lambda t: pd.qcut(t.y, 3, labels=list("lmh")), "may be target leakage"),
        ("reason", lambda t: t.a.where(t.y > t.y.median()), "may be target leakage"),
    ],
)
def test_a_doubtful_column_is_named(small, name, cells, note):
    notes = prepare(small.assign(**{name: cells}), "y").notes
    assert any(name in own and note in own for own in notes)
    assert not prepare(small.assign(week=np.arange(40)), "y").notes


def test_rare_levels_are_pooled_and_common_ones_found(quick_fit):
    rng = np.random.default_rng(0)
    codes = np.where(
        rng.random(1500) < 0.6, rng.integers(10, size=1500), rng.integers(500, size=1500)
    )
    table = pd.DataFrame(
        {"shop": [f"s{c}" for c in codes], "y": 2 * (codes == 3) + rng.normal(0, 0.3, 1500)}
    )
    fitted = quick_fit(table)
    assert len(fitted.effect("shop")) == 200
    predicted = fitted.predict(pd.DataFrame({"shop": ["s3", "s4", "new"]}))["mean"]
    np.testing.assert_allclose(predicted, [2, 0, 0], atol=0.15)
