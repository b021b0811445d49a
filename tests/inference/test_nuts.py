import numpy as np
import pytest
import xarray as xr
from pymc_relevance.inference.gradient.density import Density
from pymc_relevance.inference.gradient.jumping import jumping_chains
from pymc_relevance.inference.settings import Settings
from scipy import stats


@pytest.mark.slow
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


def test_jumps_give_separate_modes_their_true_weights():
    """Three chains of four sat in the mode that has a fifth of the mass."""
    modes = [stats.multivariate_normal([-6, 0, 0]), stats.multivariate_normal([6, 1, 0], 0.25)]

    def log_density(x):
        return np.logaddexp(
            np.log(0.2) + modes[0].logpdf(x), np.log(0.8) + modes[1].logpdf(x)
        ), None

    rng, settings = np.random.default_rng(0), Settings.checked(400, None, 4, 1, 0, False)
    stuck = np.stack([modes[chain == 3].rvs(400, rng) for chain in range(4)])
    chains = np.stack(jumping_chains(Density(log_density, [], dict), stuck, settings, rng))
    np.testing.assert_allclose((chains[..., 0] > 0).mean(axis=1), 0.8, atol=0.08)
    np.testing.assert_allclose(chains[chains[..., 0] > 0].std(axis=0), 0.5, rtol=0.1)

    narrow = Density(lambda x: (-1e4 * x @ x, None), [], dict)
    assert jumping_chains(narrow, stuck, settings, rng) is None
