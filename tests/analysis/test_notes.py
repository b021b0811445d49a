import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pymc_relevance as pmr


def test_inputs_that_stand_in_for_each_other_are_named_with_their_joint_share(fit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((200, 4)), columns=list("abcd"))
    table["b"] = table.a + 0.05 * table.b
    fitted = fit(table.assign(y=table.a + table.c + rng.standard_normal(200)))
    joint = fitted.relevance(by={"both": ["a", "b"]}).loc["both", "mean"]
    (note,) = [note for note in fitted.notes if "collinear" in note]
    assert note.startswith("a and b are collinear")
    assert f"joint share is {joint:.2f}" in note


@pytest.mark.filterwarnings("ignore::FutureWarning")  # ArviZ's own, from xarray
def test_sensitivity_is_arvizs_power_scaling(small_fit):
    posterior, model = small_fit.idata["posterior"].to_dataset(), small_fit.model
    log_prior = {
        name: getattr(model, name).log_density_of_log(np.log(posterior[name]))
        for name in ("term_shape", "term_rate", "input_activity", "decay", "noise_variance")
    }
    idata = xr.DataTree.from_dict({"posterior": posterior, "log_prior": xr.Dataset(log_prior)})
    expected = az.psense(idata, var_names="input_share", group="prior")["input_share"].to_series()
    np.testing.assert_allclose(
        small_fit.sensitivity()["prior"][expected.index], expected, atol=0.005
    )


def test_a_prior_that_overrules_the_data_is_noted(fit, small, friedman_fit):
    overruled = fit(
        small,
        model=pmr.SparseAnova(
            noise_variance=pmr.Gamma(10, 2),
            term_shape=pmr.Gamma(4, 2),
            term_rate=pmr.Gamma(5, 0.05),
        ),
    )
    assert overruled.sensitivity().loc["a", "set_by_prior"]
    assert "hyperpriors" in " ".join(overruled.notes)
    assert not friedman_fit.sensitivity()["set_by_prior"].any()


def test_a_log_targets_effects_and_predictions_are_in_its_own_units(fit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": np.linspace(-1, 1, 400)})
    fitted = fit(table.assign(y=100 * np.exp(table.x + rng.normal(0, 0.5, 400))))
    effect, latent = fitted.effect("x"), fitted.effect("x", latent=True)
    np.testing.assert_allclose(latent["mean"], latent["x"], atol=0.15)
    np.testing.assert_allclose(100 + effect["mean"], 100 * np.exp(effect["x"]), rtol=0.25)
    predicted = fitted.predict(pd.DataFrame({"x": [0.0]})).iloc[0]
    truth = 100 * np.exp([0.125, -0.8, 0.8])
    assert predicted[["mean", "lower", "upper"]].tolist() == pytest.approx(truth, rel=0.1)
    assert fitted.log_density(pd.DataFrame({"x": [0.0], "y": [-1]}))[0] == -np.inf
