import numpy as np
import pandas as pd
import pytest
from pymc_relevance.tables.preparation import prepare
from scipy.optimize import minimize
from sklearn.svm import SVR

import pymc_relevance as pmr


def test_the_mode_is_scikit_learns_svr(small):
    """The hyperparameters are fixed, the linear part is off, and the bias's prior is flat."""
    problem = pmr.SupportVectorRegression(kernel="rbf").problem(prepare(small, "y", ["a", "b"]))
    signal, scale, tube, width = 1.5, 0.3, 0.8, 1.2
    noise = {
        "noise_variance": scale**2 * problem.noise.likelihood.unit_variance(tube) - 1e-6,
        "epsilon": tube,
    }
    fixed = {
        "length_scale": [width],
        "bias_variance": 1e6,
        "linear_variance": 0,
        "signal_variance": signal,
    }
    functions, variance = problem.block.given(
        {name: np.array(v, dtype=float) for name, v in fixed.items()}
    )
    design, y = functions.T * np.sqrt(variance), problem.table.standard_target
    size = design.shape[1]

    # The unsmoothed mode, as a quadratic programme in the weights and each row's excess.
    def excesses(x):
        residual = y - design @ x[:size]
        return np.r_[
            x[size:] - residual + tube * scale, x[size:] + residual + tube * scale, x[size:]
        ]

    slopes = np.block([[design, np.eye(40)], [-design, np.eye(40)], [0 * design, np.eye(40)]])
    mode = minimize(
        lambda x: (
            x[:size] @ x[:size] / 2 + x[size:].sum() / scale,
            np.r_[x[:size], np.full(40, 1 / scale)],
        ),
        np.r_[np.zeros(size), np.abs(y)],
        jac=True,
        constraints={"type": "ineq", "fun": excesses, "jac": lambda x: slopes},
        method="SLSQP",
        options={"ftol": 1e-12, "maxiter": 500},
    )
    z = mode.x[:size]
    # That programme's objective is the model's own negative log posterior.
    log_posterior = problem.noise.log_likelihood(design @ z, noise, 1.0).sum() - z @ z / 2
    assert -log_posterior == pytest.approx(mode.fun + 40 * np.log(2 * scale * (1 + tube)), abs=1e-4)

    x = problem.block.rows.T
    machine = SVR(C=signal / scale, epsilon=tube * scale, gamma=0.5 / width**2, tol=1e-9).fit(x, y)
    np.testing.assert_allclose(design @ z, machine.predict(x), atol=1e-3)


@pytest.fixture(scope="module")
def spoiled():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(size=(100, 2)), columns=["a", "b"])
    table["y"] = np.sin(6 * table.a) + rng.normal(0, 0.1, 100)
    table.loc[:4, "y"] += [4, -3, 5, 4, -4]
    return table


def error(fitted, table):
    return np.mean((fitted.predict(table)["mean"] - np.sin(6 * table.a)) ** 2)


@pytest.mark.parametrize(
    ("model", "likelihood"),
    [
        ("SupportVectorRegression", "epsilon-insensitive"),
        ("SparseAnova", "huber"),
        ("ArdNetwork", "laplace"),
        ("RelevanceVectorMachine", "laplace"),
    ],
)
def test_a_robust_loss_clearly_beats_normal_noise_with_outliers(fit, spoiled, model, likelihood):
    normal, robust = (
        fit(spoiled, model=getattr(pmr, model)(likelihood=name), method="laplace", draws=200)
        for name in ("normal", likelihood)
    )
    assert error(robust, spoiled) < error(normal, spoiled) / 3


@pytest.mark.slow
@pytest.mark.longest
def test_nuts_and_laplace_agree_under_the_insensitive_loss(fit, spoiled):
    model = pmr.SupportVectorRegression(centres=15)
    sampled, approximate = fit(spoiled, model=model), fit(spoiled, model=model, method="laplace")
    assert (sampled.method, sampled.diagnostics().ok) == ("nuts", True)
    shares = sampled.relevance()
    np.testing.assert_allclose(
        approximate.relevance()["mean"], shares["mean"], atol=shares["sd"].max()
    )
