import numpy as np
import pytest

import pymc_relevance as pmr

APPROXIMATIONS = ["advi", "fullrank_advi", "laplace", "variational"]
PAIRS = [
    *(("SparseAnova", method) for method in ["gibbs", *APPROXIMATIONS]),
    *(("ArdNetwork", method) for method in APPROXIMATIONS),
    pytest.param("ArdNetwork", "nuts", marks=pytest.mark.longest),
    *(("ArdGaussianProcess", method) for method in ["nuts", *APPROXIMATIONS[:-1]]),
    *(
        (model, method)
        for model in ["RelevanceVectorMachine", "Supanova", "BasisSearch"]
        for method in ["advi", "laplace", "variational"]
    ),
    ("RelevanceVectorMachine", "nuts"),
    ("SupportVectorRegression", "laplace"),
]


@pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")
@pytest.mark.parametrize(("model", "method"), PAIRS)
@pytest.mark.slow
def test_every_pair_solves_bishops_problem_and_returns_the_same_fit(fit, model, method):
    table, test = pmr.load_example("bishop"), pmr.load_example("bishop", rows=1000, random_seed=1)
    fitted = fit(table, model=getattr(pmr, model)(), method=method)
    assert fitted.diagnostics().ok
    shares = fitted.relevance()
    assert shares.index[0] == "x1"
    assert shares.loc["x3", "upper"] < 0.01
    assert shares.loc["x3", "prob"] < 0.1
    assert fitted.relevance(measure="hyperparameter").index[0] == "x1"

    predicted = fitted.predict(test)
    assert np.mean((predicted["mean"] - test.y) ** 2) < 0.015  # the noise alone gives 0.01
    assert 0.82 < test.y.between(predicted["lower"], predicted["upper"]).mean() < 0.95
    assert fitted.loo().elpd / 100 == pytest.approx(fitted.log_density(test).mean(), abs=0.25)
    assert {rv.name for rv in fitted.pymc_model.free_RVs} <= set(fitted.idata["posterior"])

    approximate = method in APPROXIMATIONS
    assert ("Approximate" in repr(fitted)) == ("approximate" in repr(shares)) == approximate
    assert shares["r_hat"].isna().all() == approximate
    assert np.isfinite(fitted.diagnostics().pareto_k) == (
        "advi" in method
        or (method == "laplace" and model not in ("ArdNetwork", "SupportVectorRegression"))
    )


@pytest.mark.parametrize(
    ("model", "method", "has"),
    [
        ("ArdNetwork", "gibbs", "'nuts', 'advi', 'fullrank_advi', 'laplace', 'variational'"),
        ("ArdGaussianProcess", "variational", "'nuts', 'advi', 'fullrank_advi', 'laplace'"),
    ],
)
def test_a_missing_pair_lists_the_methods_that_the_model_has(small, model, method, has):
    with pytest.raises(pmr.InputError, match=rf"{model} has no method '{method}'. It has {has}\."):
        pmr.fit(small, "y", model=getattr(pmr, model)(), method=method)


@pytest.mark.parametrize("model", ["SparseAnova", "ArdNetwork", "ArdGaussianProcess"])
def test_laplace_finds_nothing_in_pure_noise(fit, model):
    table = pmr.load_example("friedman").assign(y=np.random.default_rng(0).normal(size=200))
    assert (
        fit(table, model=getattr(pmr, model)(), method="laplace", draws=200)
        .relevance()["prob"]
        .max()
        < 0.9
    )


def test_a_seed_fixes_the_starts_whatever_the_cores(fit, small):
    first, second = (
        fit(small, model=pmr.ArdNetwork(hidden=4), method="laplace", cores=c) for c in (1, 2)
    )
    assert first.relevance().equals(second.relevance())
