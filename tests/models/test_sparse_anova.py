import gc
import weakref
from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from pymc_relevance.inference.gradient.collapsed import collapsed_density
from pymc_relevance.models.algebra.chunks import select
from pymc_relevance.models.bases.spline import centred_spline
from pymc_relevance.tables.preparation import prepare
from scipy.stats import multivariate_normal

import pymc_relevance as pmr


def test_printing_shows_the_priors():
    shown = str(pmr.SparseAnova(order=3, decay=pmr.Gamma(7, 2)))
    for line in ("order=3", "decay[term] ~ Gamma(7, 2)", "noise_variance ~ Gamma(0.5, 0.5)"):
        assert line in shown


@pytest.mark.parametrize(
    "options", [{"order": 0}, {"kernel": "rbf"}, {"decay": 4}, {"likelihood": "cauchy"}], ids=str
)
def test_bad_options_are_named(options):
    with pytest.raises(pmr.InputError, match=next(iter(options))):
        pmr.SparseAnova(**options)


def test_too_many_terms_are_refused_with_a_way_out():
    wide = pd.DataFrame(np.random.default_rng(0).uniform(size=(20, 3000)))
    with pytest.raises(pmr.InputError, match=r"limit is 2,500.*order=1"):
        pmr.fit(wide, target=0)


@pytest.mark.usefixtures("interpreted")
def test_the_prior_predictive_has_named_dims(small):
    with pmr.SparseAnova().build(small, target="y"):
        prior = pm.sample_prior_predictive(200, random_seed=0)
    assert list(prior["prior"]["term"].values) == ["a", "b", "c", "a:b", "a:c", "b:c"]
    assert prior["prior_predictive"]["y"].dims == ("chain", "draw", "row")
    assert np.isfinite(prior["prior_predictive"]["y"]).all()
    explained = prior["prior"]["input_share"].sum("input")
    assert ((explained > -1e-9) & (explained < 1)).all()


@pytest.mark.slow
@pytest.mark.longest
def test_plain_sampling_matches_the_tuned_fit(small, small_fit, assert_agree):
    with pmr.SparseAnova().build(small, target="y"):
        plain = pm.sample(
            chains=4, cores=2, blas_cores=None, target_accept=0.95, random_seed=0, quiet=True
        )
        predictive = pm.sample_posterior_predictive(plain, random_seed=0, progressbar=False)
    with small_fit.pymc_model:
        tuned = pm.compute_deterministics(
            small_fit.idata["posterior"].to_dataset(), progressbar=False
        )
    assert_agree(plain, small_fit.idata, "term_share")
    assert_agree(plain, xr.DataTree.from_dict({"posterior": tuned}), "mean")

    # The PyMC graph and the NumPy code are one model.
    predicted = small_fit.predict(small)
    np.testing.assert_allclose(
        tuned["term_share"], small_fit.idata["posterior"]["term_share"], atol=1e-9
    )
    np.testing.assert_allclose(tuned["mean"].mean(("chain", "draw")), predicted["mean"])
    spread = predictive["posterior_predictive"]["y"].std(("chain", "draw"))
    np.testing.assert_allclose(spread, predicted["sd"], rtol=0.08)


@pytest.mark.slow
def test_the_collapsed_model_is_the_joint_one_with_its_weights_integrated_out(
    small, finite_differences
):
    problem = pmr.SparseAnova(functions=3, interaction_functions=3).problem(prepare(small, "y"))
    density, joint = collapsed_density(problem), problem.joint()
    free = [rv for rv in joint.free_RVs if rv.name != "standard_weight"]
    point = joint.initial_point()
    point["log_term_variance_stretched__"] = np.linspace(5, 7, 6)
    point["decay_log__"] = np.zeros(6)
    values = {joint.rvs_to_values[rv]: point[joint.rvs_to_values[rv].name] for rv in free}
    flat = np.concatenate([np.ravel(own) for own in values.values()])

    draw = select(density.variables(flat[None]), 0)
    functions, variance = problem.block.given(draw)
    covariance = functions.T * variance @ functions + problem.normal.noise_variance(draw) * np.eye(
        40
    )
    evidence = multivariate_normal(cov=covariance).logpdf(problem.table.standard_target)
    value, gradient = density.value_and_gradient(flat)
    assert value == pytest.approx(evidence + joint.logp(free).eval(values, mode="FAST_COMPILE"))
    numeric = finite_differences(lambda x: density.value_and_gradient(x)[0], flat)
    np.testing.assert_allclose(gradient, numeric, atol=1e-5)


def test_a_basis_is_built_once_for_the_same_values_and_freed_with_them(small):
    table = prepare(small.assign(y=np.exp(small["y"])), "y")

    def first_input(rows, **options):
        return pmr.SparseAnova(**options).problem(rows).block.basis.marginals[0]

    built = first_input(table)
    assert first_input(table, log_target=True) is built
    assert len(first_input(table, functions=3)) == 3
    moved = replace(table, values=table.values**3)
    expected = centred_spline(moved.values[:, 0], 32).frequency
    np.testing.assert_array_equal(first_input(moved).frequency, expected)

    reference = weakref.ref(built)
    del table, moved, built
    gc.collect()
    assert reference() is None
