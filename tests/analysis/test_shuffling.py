"""The estimates for models without terms, run on one that has them and so has exact answers."""

import numpy as np
import pytest
from pymc_relevance.analysis.shares.effects import grid
from pymc_relevance.analysis.shares.explicit_terms import ExplicitTerms
from pymc_relevance.analysis.shares.shuffling import Shuffling
from pymc_relevance.inference.results import flatten
from pymc_relevance.models.core.block import Block
from pymc_relevance.tables.preparation import prepare

import pymc_relevance as pmr


@pytest.fixture(scope="module", params=["friedman", "auto-mpg"])
def both(request, fit):
    rows = pmr.load_example(request.param)
    rows = rows.drop(
        columns=["x7", "x8", "x9", "x10", "cylinders", "acceleration"], errors="ignore"
    )
    fitted = fit(rows, model=pmr.SparseAnova(2, functions=6, interaction_functions=5))
    block, draws = fitted.model.bind(prepare(rows, rows.columns[-1])), flatten(fitted.idata, 10)
    return ExplicitTerms(block, draws, block.table.values), Shuffling(
        block, draws, block.table.values
    )


@pytest.mark.parametrize("name", ["input_covariance", "term_covariance"])
@pytest.mark.slow
def test_the_error_is_below_a_quarter_of_the_posterior_sd_or_two_thousandths(both, name):
    terms, estimated = both[0], getattr(both[1], name)
    by_column = terms.weight * (terms.weight @ terms._covariance)
    exact = np.column_stack([by_column[:, own.columns].sum(axis=1) for own in terms.basis.terms])
    exact = exact @ terms.block.attribution if name == "input_covariance" else exact
    assert both[0].terms == both[1].terms
    error = np.sqrt(np.mean((estimated - exact) ** 2, axis=0))
    np.testing.assert_array_less(error, np.maximum(exact.std(axis=0) / 4, 0.002))


def test_the_corrected_shares_are_near_the_exact_split(both):
    """The correction sees only the main effects, so the two agree only roughly where inputs correlate."""
    exact, estimated = (split.input_parts for split in both)
    assert estimated.min() >= 0
    np.testing.assert_allclose(estimated.mean(axis=0), exact.mean(axis=0), atol=0.05)


def test_the_variances_behind_prob_agree(both):
    exact, estimated = both
    np.testing.assert_allclose(estimated.variance, exact.variance, rtol=1e-3)
    np.testing.assert_allclose(
        estimated.total_effect([0, 1]).mean(), exact.total_effect([0, 1]).mean(), rtol=0.2
    )
    mains = estimated.width
    np.testing.assert_allclose(
        estimated.term_variance.mean(axis=0)[:mains],
        exact.term_variance.mean(axis=0)[:mains],
        rtol=0.25,
        atol=0.003,
    )


@pytest.mark.parametrize("inputs", [(1,), (0, 1)])
def test_effects_agree(both, inputs):
    points = grid(both[0].block.table, list(inputs))[0]
    exact, estimated = (split.effect(inputs, points) for split in both)
    assert np.sqrt(np.mean((estimated - exact) ** 2)) < exact.std(axis=1).mean() / 4


@pytest.mark.parametrize(
    "model", [pmr.ArdNetwork(), pmr.ArdGaussianProcess()], ids=["network", "process"]
)
@pytest.mark.slow
def test_an_ard_model_reveals_the_interaction(fit, model):
    fitted = fit(pmr.load_example("friedman"), model=model, method="laplace", draws=50)
    prob = fitted.relevance(by="term")["prob"]
    assert set(prob.index[prob > 0.9]) == {"x1", "x2", "x3", "x4", "x5", "x1:x2"}
    effect = fitted.effect("x4")
    assert np.polyfit(effect.x4, effect["mean"], 1)[0] == pytest.approx(10, abs=1)
    with pytest.raises(pmr.InputError, match="each input, not each term"):
        fitted.relevance(by="term", measure="hyperparameter")


@pytest.mark.parametrize("name", ["ArdGaussianProcess", "SupportVectorRegression"])
@pytest.mark.parametrize("inputs", [(0,), (2,), (1, 2)])
def test_a_kernels_partial_dependence_is_the_plain_average(quick_fit, small, name, inputs):
    fitted = quick_fit(small.assign(b=small.b.where(small.b > 0.1)), name)
    block, draws, values = fitted._problem.block, flatten(fitted.idata, 20), fitted.table.values
    arguments = draws, inputs, values[:15, inputs], values[15:]
    plain = Block.partial_dependence(block, *arguments)
    np.testing.assert_allclose(block.partial_dependence(*arguments), plain, atol=1e-6)
