import pytest
import xarray as xr


def test_nuts_converges_to_the_gibbs_posterior(fit, small, small_fit, assert_agree):
    fitted = fit(small, method="nuts")
    assert fitted.diagnostics().ok
    assert {"diverging", "energy", "n_steps"} <= set(fitted.idata["sample_stats"].data_vars)
    for name in ("term_share", "noise_sd", "term_shape", "decay"):
        assert_agree(fitted.idata, small_fit.idata, name)


@pytest.mark.filterwarnings("ignore::pymc_relevance.ConvergenceWarning")
def test_a_seed_fixes_the_fit_whatever_the_cores(fit, small):
    first, second = (fit(small, method="nuts", draws=20, tune=50, cores=cores) for cores in (1, 2))
    xr.testing.assert_equal(first.idata, second.idata)
