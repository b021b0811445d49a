import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pymc_relevance.analysis import diagnostics
from pymc_relevance.analysis.diagnostics import diagnose
from pymc_relevance.tables.preparation import prepare

import pymc_relevance as pmr


def problems_after(spoil, small, small_fit):
    idata = small_fit.idata.copy(deep=True)
    spoil(idata)
    return " ".join(diagnose(small_fit.model.problem(prepare(small, "y")), idata).problems)


def test_a_chain_that_strays_is_named(small, small_fit):
    def spoil(idata):
        idata["posterior"]["term_share"].values[0, :, 1] += 0.2

    assert "for term_share[b]" in problems_after(spoil, small, small_fit)


def test_a_constant_share_is_no_problem(small, small_fit):
    def spoil(idata):
        idata["posterior"]["term_share"].values[..., 1] = 0

    assert not problems_after(spoil, small, small_fit)


def test_divergences_beyond_a_stray_one_are_a_problem(small, small_fit):
    draws = 4 * small_fit.idata["posterior"].sizes["draw"]

    def diverging(count):
        flags = (np.arange(draws) < count).reshape(4, -1)
        stats = xr.Dataset({"diverging": (("chain", "draw"), flags)})
        return lambda idata: idata.update({"sample_stats": xr.DataTree(stats)})

    assert not problems_after(diverging(1), small, small_fit)
    assert f"12 of {draws} draws diverged" in problems_after(diverging(12), small, small_fit)


def test_a_term_is_watched_if_it_matters_in_even_one_chain(small, small_fit):
    def stuck_at(share):
        def spoil(idata):
            values = idata["posterior"]["term_share"].values
            values[..., 1] = 1e-4 * np.random.default_rng(0).random(values.shape[:2])
            values[0, :, 1] += share

        return spoil

    assert "for term_share[b]" in problems_after(stuck_at(0.01), small, small_fit)
    assert not problems_after(stuck_at(0.001), small, small_fit)


def test_one_r_hat_of_hundreds_may_stray_but_a_stuck_chain_may_not(small, small_fit, monkeypatch):
    def problems(count, r_hats):
        def convergence(values, chains):
            table = pd.DataFrame({"ess_bulk": 900.0, "r_hat": 1.001}, index=range(len(values)))
            table.iloc[: len(r_hats), 1] = r_hats[: len(values)]
            return table

        monkeypatch.setattr(diagnostics, "convergence", convergence)
        monkeypatch.setattr(diagnostics, "_FOR_EACH_STRAY", count)
        return problems_after(lambda idata: None, small, small_fit)

    assert not problems(20, [1.015])  # of the 25 or so that this fit has
    assert "chains disagree" in problems(100, [1.015])
    assert "chains disagree" in problems(20, [1.015, 1.015])
    assert "chains disagree" in problems(20, [1.03])


@pytest.mark.filterwarnings("ignore::pymc_relevance.ConvergenceWarning")
def test_chains_in_different_modes_fail_however_many_inputs_there_are(fit):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 201))).add_prefix("x")
    model = pmr.SparseAnova(order=1, functions=1, likelihood="normal")
    fitted = fit(table, model=model, draws=100)
    idata = fitted.idata.copy(deep=True)
    shares = idata["posterior"]["input_share"].values
    shares[0, :, 0] += 0.3
    shares[1:, :, 1] += 0.3
    checks = diagnose(fitted._problem, idata)
    assert checks.table["r_hat"][["input_share[x0]", "input_share[x1]"]].min() > 1.2
    assert "chains disagree" in checks.verdict
