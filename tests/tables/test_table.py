import numpy as np
import pandas as pd
import pytest
from pymc_relevance.tables.preparation import prepare

import pymc_relevance as pmr


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.rename(columns={"y": "Y"}), "no target column 'y'. Did you mean 'Y'"),
        (lambda t: t.assign(y=1.5), "'y' is constant"),
        (lambda t: t.assign(y=np.nan), "missing in every row"),
        (lambda t: t.assign(y=t.c), "'y' should hold numbers"),
        (lambda t: t.head(9), "at least 10 rows"),
        (lambda t: t.head(0), "at least 10 rows"),
        (lambda t: t.assign(a=t.a.mask(t.index == 3, np.inf)), "'a' is infinite in row 3"),
        (lambda t: t.assign(y=t.y.mask(t.index == 3, -np.inf)), "'y' is infinite in row 3"),
        (lambda t: t.rename(columns={"b": "a"}), "duplicate column names: 'a'"),
        (lambda t: t.assign(a=t.a.astype(object).mask(t.index == 5, "oops")), "'oops' in row 5"),
        (lambda t: t.assign(a=t.a.map("${:.2f}".format)), "'a' should hold numbers"),
        (lambda t: t.assign(a=t.a * 1j), "complex"),
        (lambda t: t[["y"]], "No input is left"),
        (lambda t: t.y, "must be a DataFrame"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(small, spoil, message):
    with pytest.raises(pmr.InputError, match=message):
        pmr.fit(spoil(small), target="y")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": ["a", "bb"]}, "Did you mean 'b'"),
        ({"inputs": ["a", "y"]}, "cannot be an input"),
        ({"method": "gibs"}, "Did you mean 'gibbs'"),
        ({"model": pmr.SparseAnova}, "model must be"),
        ({"draws": 0}, "draws must be"),
        ({"chains": 1.5}, "chains must be"),
        ({"random_seed": -1}, "random_seed must be"),
    ],
)
def test_bad_options_are_refused_with_the_cause(small, options, message):
    with pytest.raises(pmr.InputError, match=message):
        pmr.fit(small, target="y", **options)


def test_what_is_left_out_is_noted(small):
    table = small.assign(flat=2, empty=np.nan, name=[f"car {c}" for c in small.index], id=range(40))
    table.loc[:2, "y"] = np.nan
    prepared = prepare(table, "y")
    assert prepared.names == ["a", "b", "c"]
    assert prepared.rows == 37
    notes = " ".join(prepared.notes)
    for cause in (
        "3 of 40 rows",
        "flat, which is constant",
        "empty, which is missing",
        "name,",
        "id,",
    ):
        assert cause in notes


def test_copied_rows_count_once_but_rows_alike_by_chance_all_count(small):
    doubled = prepare(pd.concat([small, small]), "y")
    np.testing.assert_array_equal(doubled.target, small.y)
    assert "40 exact copies" in doubled.notes[0]
    rng = np.random.default_rng(0)
    counts = pd.DataFrame({"x": rng.integers(2, size=500), "y": rng.poisson(20, 500)})
    assert prepare(counts, "y").rows == 500


def test_inputs_keep_the_order_of_the_columns(small):
    assert prepare(small, "y", ["c", "a"]).names == ["a", "c"]


def test_each_kind_of_column_is_one_input(small):
    table = small.assign(
        flag=small.a > 0.5,
        nullable=pd.array([1, 2, None, 4] * 10, dtype="Int64"),
        grade=pd.Categorical(["low", "high"] * 20, ["low", "unused", "high"], ordered=True),
        day=pd.date_range("2020-01-01", periods=40),
    )
    prepared = prepare(table, "y")
    kinds = {column.name: (column.kind, column.levels) for column in prepared.inputs}
    assert kinds["flag"] == ("category", (False, True))
    assert kinds["grade"] == ("category", ("low", "high"))
    assert kinds["nullable"] == ("number", ())
    assert kinds["day"] == ("time", ())
    again = prepared.encode(table.assign(flag=table.flag * 1.0).iloc[:, ::-1])
    np.testing.assert_array_equal(again, prepared.values)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.drop(columns="b"), "missing a column that the fit uses: 'b'"),
        (lambda t: t.assign(a=np.inf), "'a' is infinite"),
    ],
)
def test_bad_rows_are_refused_at_prediction(small, small_fit, spoil, message):
    with pytest.raises(pmr.InputError, match=message):
        small_fit.predict(spoil(small))


def test_one_copy_counts_once_in_a_wide_table():
    wide = pd.DataFrame(np.random.default_rng(0).random((60, 40)))
    assert prepare(pd.concat([wide, wide.head(1)]), 0).rows == 60
