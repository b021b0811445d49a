from itertools import combinations

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from pymc_relevance.inference.selection.length_scales import _scale_density
from pymc_relevance.inference.selection.relevance_vectors import maximise
from pymc_relevance.inference.selection.strategies import search
from pymc_relevance.models.algebra.active_set import ActiveSet, SharedPrecision
from pymc_relevance.models.bases.features import Features
from pymc_relevance.models.bases.kernels import Kernel
from pymc_relevance.tables.preparation import prepare
from scipy.optimize import minimize

import pymc_relevance as pmr

GUIDED = [pmr.PlusTakeAway(1, 0), pmr.PlusTakeAway(2, 1), pmr.FloatingSearch(), pmr.Oscillating(3)]
BASELINES = [
    pmr.OrthogonalLeastSquares(),
    pmr.MatchingPursuit(),
    pmr.OrthogonalMatchingPursuit(),
    pmr.BasisPursuit(),
    pmr.MethodOfFrames(),
]


def dictionary(seed, rows=50):
    """Twelve functions. The target sums three, and the last is a decoy that resembles that sum."""
    rng = np.random.default_rng(seed)
    functions = rng.normal(size=(12, rows))
    signal = functions[:3].sum(axis=0)
    functions[-1] = signal + rng.normal(0, 0.9, rows)
    functions = (functions - functions.mean(axis=1, keepdims=True)) / functions.std(
        axis=1, keepdims=True
    )
    target = signal + rng.normal(0, 0.3, rows)
    return functions, target - target.mean()


def dense_evidence(functions, target):
    """MacKay's third level, with the penalty on a grid and the noise at its best for each."""
    rows, penalty = len(target), np.geomspace(1e-3, 1e3, 400)[:, None]
    eigenvalue, vectors = np.linalg.eigh(functions @ functions.T)
    noise = (
        target @ target
        - ((vectors.T @ functions @ target) ** 2 / (eigenvalue + penalty)).sum(axis=1)
    ) / rows
    evidence = -0.5 * (
        rows * np.log(2 * np.pi * np.e * noise) + np.log1p(eigenvalue / penalty).sum(axis=1)
    )
    gamma = (eigenvalue / (eigenvalue + penalty[evidence.argmax()])).sum()
    return evidence.max() + np.log(4 * np.pi / np.sqrt(max(gamma, 1) * (rows - gamma)))


@pytest.mark.parametrize("seed", range(4))
def test_the_searches_against_exhaustive_enumeration(seed):
    functions, target = dictionary(seed)
    subsets = [own for size in range(1, 13) for own in combinations(range(12), size)]
    everything = {own: dense_evidence(functions[list(own)], target) for own in subsets}
    found = {}
    for strategy in GUIDED:
        subset = SharedPrecision(functions, target)
        search(strategy, subset)
        found[strategy] = everything[tuple(sorted(subset.members))]
        assert subset.subset_evidence == pytest.approx(found[strategy], abs=0.02)
    forward, *backtracking, oscillating = found.values()
    # Forward selection takes the decoy first and cannot let it go.
    assert forward < max(everything.values())
    assert backtracking == pytest.approx([max(everything.values())] * 2, abs=0.02)
    assert oscillating >= forward


def test_the_sequential_maximum_cannot_be_improved_by_a_general_optimiser():
    functions, target = dictionary(0)
    subset = ActiveSet(functions, target)
    maximise(subset)

    def cost(logs):
        covariance = functions.T * np.exp(logs[1:]) @ functions + np.exp(logs[0]) * np.eye(50)
        return (
            np.linalg.slogdet(2 * np.pi * covariance)[1]
            + target @ np.linalg.solve(covariance, target)
        ) / 2

    assert subset.log_evidence == pytest.approx(-minimize(cost, np.full(13, -2.0)).fun, abs=0.1)
    assert {0, 1, 2} <= set(subset.members)


@pytest.mark.parametrize(("name", "free"), [("ard-rbf", 3), ("rbf", 1)])
def test_the_gradient_in_the_length_scales(small, finite_differences, name, free):
    table = prepare(small, "y")
    density = _scale_density(
        pmr.RelevanceVectorMachine(),
        Kernel.on(table, name),
        Features.of(table)(table.values),
        [1, 5, 9],
        table.standard_target,
        0.2,
        free,
    )
    point = np.random.default_rng(0).normal(0, 0.5, free + 3)
    np.testing.assert_allclose(
        density(point)[1], finite_differences(lambda x: density(x)[0], point), atol=1e-5
    )


@pytest.fixture(scope="module")
def sinc():
    x = np.linspace(-10, 10, 100)
    return pd.DataFrame(
        {"x": x, "y": np.sinc(x / np.pi) + np.random.default_rng(0).normal(0, 0.1, 100)}
    )


@pytest.mark.parametrize("strategy", GUIDED + BASELINES, ids=repr)
def test_every_strategy_fits_sinc_and_keeps_its_path(fit, sinc, strategy):
    fitted = fit(sinc, model=pmr.BasisSearch(strategy, length_scale=0.35), draws=200)
    assert np.std(fitted.predict(sinc)["mean"] - np.sinc(sinc.x / np.pi)) < 0.06
    path = fitted.search_path
    assert path["size"][path["log_evidence"].idxmax()] == len(fitted.basis)
    assert (len(fitted.basis) == 100) == (strategy == pmr.MethodOfFrames())


def test_the_rvm_is_sparse_and_unsure_far_from_the_data(fit, sinc):
    fitted = fit(sinc, model=pmr.RelevanceVectorMachine())
    assert len(fitted.basis) <= 8
    assert list(fitted.basis["x"]) == list(sinc.x[fitted.basis.index])
    assert "take that choice as given" in fitted.notes[0]
    near, far = fitted.predict(pd.DataFrame({"x": [0, 50]}))["sd"]
    assert near < 0.13
    assert far > sinc.y.std()


@pytest.mark.parametrize("method", ["laplace", "variational", "advi", "nuts"])
def test_the_rvm_predicts_when_everything_is_pruned(fit, method):
    table = pd.DataFrame({"x": np.repeat(np.arange(10.0), 2), "y": np.tile([1.0, 3.0], 10)})
    fitted = fit(table, model=pmr.RelevanceVectorMachine(), method=method)
    assert fitted.basis.empty
    assert fitted.relevance().loc["x", "prob"] == 0
    predicted = fitted.predict(table)
    np.testing.assert_allclose(predicted["mean"], 2, atol=0.05)
    assert (predicted["sd"] > 1).all()


@pytest.mark.parametrize("likelihood", ["normal", "epsilon-insensitive"])
def test_supanova_keeps_friedmans_terms(fit, likelihood):
    fitted = fit(pmr.load_example("friedman"), model=pmr.Supanova(likelihood=likelihood))
    assert list(fitted.basis.index) == ["x1", "x2", "x3", "x4", "x5", "x1:x2"]
    stages = fitted.search_path
    assert list(stages["terms"]) == [55, 6, 6]
    assert stages.loc["III", "mse"] < min(2.22, stages.loc["I", "mse"])
    assert fitted.relevance().loc["x9", "prob"] == 0


def test_the_rvm_is_not_sure_of_inputs_that_only_fit_noise(fit):
    sure = 0
    for seed in range(20, 26):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.random((80, 6))).add_prefix("x")
        table["y"] = table.x0 + 4 * (table.x1 - 0.5) ** 2 + rng.normal(0, 0.3, 80)
        prob = fit(table, model=pmr.RelevanceVectorMachine(), draws=100).relevance()["prob"]
        assert (prob[["x0", "x1"]] > 0.9).all()
        sure += (prob.drop(["x0", "x1"]) > 0.9).sum()
    assert sure <= 1


@pytest.mark.usefixtures("interpreted")
def test_a_selection_model_builds_once_it_is_settled(fit, small):
    with pytest.raises(pmr.InputError, match="must first choose"):
        pmr.Supanova().build(small, "y")
    with fit(small, model=pmr.Supanova()).model.build(small, "y"):
        assert "term_share" in pm.sample_prior_predictive(5, random_seed=0)["prior"]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: pmr.PlusTakeAway(1, 1), "l must be"),
        (lambda: pmr.BasisSearch("sffs"), "strategy must be"),
        (lambda: pmr.RelevanceVectorMachine(kernel="rfb"), "no kernel"),
        (lambda: pmr.RelevanceVectorMachine(length_scale=-1), "positive"),
        (lambda: pmr.RelevanceVectorMachine(kernel="spline", length_scale=1), "no length scale"),
    ],
)
def test_bad_options_are_named(make, cause):
    with pytest.raises(pmr.InputError, match=cause):
        make()
