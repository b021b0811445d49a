import arviz as az
import numpy as np
import pandas as pd
import pytest
from pymc_relevance.analysis.shares.explicit_terms import ExplicitTerms
from pymc_relevance.inference.results import flatten
from pymc_relevance.models.algebra.attribution import attribute, waiting_times
from pymc_relevance.tables.preparation import prepare

import pymc_relevance as pmr

TRUE_TERMS = ["x1", "x2", "x3", "x4", "x5", "x1:x2"]


def normal_inputs(rng, rows, width):
    return pd.DataFrame(rng.normal(size=(rows, width))).add_prefix("x")


def test_friedmans_terms_are_found_and_no_others(friedman_fit):
    prob = friedman_fit.relevance(by="term")["prob"]
    assert friedman_fit.diagnostics().ok
    assert (prob[TRUE_TERMS] > 0.9).all()
    assert (prob.drop(TRUE_TERMS) < 0.5).all()


def test_the_table_is_what_arviz_gives(friedman_fit):
    table = friedman_fit.relevance(ci_prob=0.8)
    assert (
        " ".join(table.columns) == "mean sd lower upper prob rank_lower rank_upper ess_bulk r_hat"
    )
    assert table["mean"].is_monotonic_decreasing
    assert list(table.loc["x4", ["rank_lower", "rank_upper"]]) == [1, 1]
    summary = az.summary(friedman_fit.idata, var_names="input_share", ci_prob=0.8, round_to="none")
    summary = summary.loc[[f"input_share[{name}]" for name in table.index]]
    np.testing.assert_allclose(
        table[["mean", "lower", "upper", "ess_bulk", "r_hat"]],
        summary[["mean", "eti80_lb", "eti80_ub", "ess_bulk", "r_hat"]].astype(float),
    )


def test_shares_over_the_whole_domain_are_sobol_indices(friedman_fit):
    domain = pmr.load_example("friedman", rows=20_000, random_seed=1)
    table = friedman_fit.relevance(by="term", over=domain)
    # The variances of 20 (x - 1/2)^2, 10 x and 5 x, over the target's 24.83.
    for name, variance in {"x3": 400 / 180, "x4": 100 / 12, "x5": 25 / 12}.items():
        assert abs(table.loc[name, "mean"] - variance / 24.83) < 3 * table.loc[name, "sd"]


@pytest.mark.parametrize("kernel", ["centred", "anchored"])
def test_the_split_matches_brute_force(fit, small, kernel):
    fitted = fit(small, model=pmr.SparseAnova(kernel=kernel))
    block = fitted.model.bind(prepare(small, "y"))
    draws = {name: values[::400] for name, values in flatten(fitted.idata).items()}
    values = block.table.values
    split = ExplicitTerms(block, draws, values)

    # f on the full grid of the three columns, averaged over each set of them.
    grid = np.stack(np.meshgrid(*values.T, indexing="ij"), axis=-1).reshape(-1, 3)
    f = block.evaluate(draws, grid).reshape(40, 40, 40, -1)
    row = np.arange(40)

    def given(*inputs):
        averaged = f.mean(axis=tuple({0, 1, 2} - set(inputs)), keepdims=True)
        return np.broadcast_to(averaged, f.shape)[row, row, row]

    terms = np.array(
        [
            given(*term) - (sum(given(i) for i in term) if len(term) == 2 else 0)
            for term in split.terms
        ]
    )
    np.testing.assert_allclose(split.term_variance, terms.var(axis=1).T, atol=1e-9)
    parts = [attribute(np.cov(own, bias=True), waiting_times()) for own in np.moveaxis(terms, 2, 0)]
    np.testing.assert_allclose(split.term_parts, parts, atol=1e-3)
    np.testing.assert_allclose(split.variance, given(0, 1, 2).var(axis=0), rtol=1e-3)
    np.testing.assert_allclose(
        split.input_parts[:, 0], np.array(parts) @ [1, 0, 0, 0.5, 0.5, 0], atol=1e-3
    )
    total_effect = ((f[:, row, row] - f[row, row, row]) ** 2).mean(axis=(0, 1)) / 2
    np.testing.assert_allclose(split.total_effect([0]), total_effect, rtol=0.08)


def test_groups_add_their_inputs_shares(friedman_fit):
    single = friedman_fit.relevance()["mean"]
    grouped = friedman_fit.relevance(by={"pair": ["x1", "x2"]})["mean"]
    assert grouped["pair"] == pytest.approx(single["x1"] + single["x2"])
    assert grouped.sum() == pytest.approx(single.sum())
    with pytest.raises(pmr.InputError, match="no input 'x11'"):
        friedman_fit.relevance(by={"pair": ["x11"]})


def test_pure_noise_has_no_certain_term(fit):
    table = normal_inputs(np.random.default_rng(0), 200, 9)
    assert fit(table).relevance(by="term")["prob"].max() < 0.9


def test_inputs_that_cancel_leave_a_third_its_share(fit):
    rng, rho = np.random.default_rng(0), 0.99
    table = normal_inputs(rng, 1000, 4)
    table["x1"] = rho * table.x0 + np.sqrt(1 - rho**2) * table.x1
    table["y"] = (table.x0 - table.x1) / np.sqrt(2 - 2 * rho) + table.x2 + rng.normal(0, 0.5, 1000)
    # Least squares on the true inputs gives the share that this sample's noise allows.
    true = table[["x0", "x1", "x2"]].assign(one=1)
    slopes = np.linalg.lstsq(true, table.y)[0]
    # The two that cancel have far larger terms, so they nearly always come first, and x2 has what it adds.
    others = true.drop(columns="x2")
    added = table.x2 - others @ np.linalg.lstsq(others, table.x2)[0]
    expected = slopes[2] ** 2 * added.var() / table.y.var()
    found = fit(table).relevance().loc["x2"]
    assert found["sd"] < 0.02
    assert found["mean"] == pytest.approx(expected, abs=found["sd"])


@pytest.mark.parametrize(("factor", "shift"), [(1e-9, 0), (-1e6, 1e9), (1e170, 0)])
def test_units_change_no_share(fit, small, small_fit, assert_agree, factor, shift):
    rescaled = small.assign(a=small.a * factor + shift, y=small.y * factor + shift)
    assert_agree(fit(rescaled).idata, small_fit.idata, "term_share")


def test_two_dummies_of_one_input_split_its_share(fit, small):
    table = small[["a"]].assign(u=small.c == "u", other=1 * (small.c != "u"), y=small.y)
    both = fit(table).relevance(by={"c": ["u", "other"]})
    one = fit(table.drop(columns="other")).relevance()
    assert both.loc["c", "mean"] == pytest.approx(one.loc["u", "mean"], abs=one.loc["u", "sd"])


def test_a_three_way_term_is_found_at_order_three(fit):
    rng = np.random.default_rng(0)
    table = normal_inputs(rng, 200, 4)
    table -= table.mean()  # or the product would hold true pairs too
    table["y"] = table.x0 * table.x1 * table.x2 + table.x3 + rng.normal(0, 0.3, 200)
    prob = fit(table, model=pmr.SparseAnova(order=3)).relevance(by="term")["prob"]
    assert set(prob.index[prob > 0.5]) == {"x3", "x0:x1:x2"}


def test_being_missing_can_drive_the_target(fit):
    rng = np.random.default_rng(0)
    table = normal_inputs(rng, 150, 2)
    table["x0"] = table.x0.mask(rng.random(150) < 0.3)
    table["y"] = table.x0.fillna(3) + rng.normal(0, 0.2, 150)
    predicted = fit(table).predict(pd.DataFrame({"x0": [np.nan, -1], "x1": 0}))
    np.testing.assert_allclose(predicted["mean"], [3, -1], atol=0.15)
