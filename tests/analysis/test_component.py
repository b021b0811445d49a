import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

import pymc_relevance as pmr


@pytest.mark.slow
def test_a_block_in_a_hierarchical_poisson_model_finds_the_inputs():
    rng = np.random.default_rng(0)
    inputs, site = (
        pd.DataFrame(rng.uniform(size=(200, 3)), columns=list("abc")),
        np.arange(200) % 10,
    )
    truth = np.sin(5 * inputs.a) + inputs.b
    counts = rng.poisson(np.exp(truth + rng.normal(0, 0.5, 10)[site]))
    block = pmr.SparseAnova(order=1, functions=6).block(inputs)
    with pm.Model(coords={"input": ["mine"], "row": range(3)}):
        offset = pm.Normal("offset", 0, pm.HalfNormal("offset_sd"), shape=10)
        pm.Poisson("y", pm.math.exp(block.prior("f") + offset[site]), observed=counts)
        idata = pm.sample(200, tune=300, chains=2, blas_cores=None, random_seed=0, quiet=True)
    result = pmr.from_idata(idata, block)
    table = result.relevance()
    assert list(table.index) == list("abc")
    assert table["mean"].sum() == pytest.approx(1, abs=1e-3)
    assert (table["prob"] > 0.9).tolist() == [True, True, False]
    effect = result.effect("a")
    expected = np.sin(5 * effect.a) - np.sin(5 * inputs.a).mean()
    assert np.abs(effect["mean"] - expected).mean() < 0.15
    np.testing.assert_allclose(result.function(inputs), idata["posterior"]["f"], atol=1e-8)
    assert pmr.plot_effects(result).axes


def test_blocks_coexist_and_are_told_apart(small):
    anova, network = (
        pmr.SparseAnova().block(small[["a", "c"]], scale=3),
        pmr.ArdNetwork(2).block(small[["b"]]),
    )
    with pm.Model():
        anova.prior("f"), network.prior("g")
        prior = pm.sample_prior_predictive(40, random_seed=0)["prior"].to_dataset()
    idata = xr.DataTree.from_dict({"posterior": prior})
    variance = prior["f"].values.var(axis=-1)
    shares = pmr.from_idata(idata, anova, noise_variance=2.0).idata["posterior"]["input_share"]
    np.testing.assert_allclose(shares.sum("input"), variance / (variance + 2), atol=1e-4)
    assert list(pmr.from_idata(idata, network).relevance().index) == ["b"]
    with pytest.raises(pmr.InputError, match="another block"):
        pmr.from_idata(idata, pmr.SparseAnova().block(small[["a", "c"]][::-1], scale=3))
    with pytest.raises(pmr.InputError, match="has no block"):
        pmr.Supanova().block(small)
