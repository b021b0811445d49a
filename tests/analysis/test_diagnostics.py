import numpy as np
import xarray as xr
from pymc_relevance.analysis.diagnostics import diagnose
from pymc_relevance.tables.preparation import prepare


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
