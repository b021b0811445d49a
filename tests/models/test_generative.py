"""Each model's PyMC lines beside the NumPy that the fast paths run. Editing either alone fails here."""

from dataclasses import replace

import numpy as np
import pytest
from pymc_relevance.inference.selection.select import select_subset
from pymc_relevance.models.algebra.chunks import select
from pymc_relevance.models.blocks.network import NetworkBlock
from pymc_relevance.models.core.structures import HasGammaEvidence, HasTermPrior
from pymc_relevance.tables.preparation import prepare
from scipy import stats
from scipy.special import gammaln

import pymc_relevance as pmr

MODELS = {
    **{name: getattr(pmr, name)() for name in pmr.__all__ if hasattr(getattr(pmr, name), "build")},
    "anchored": pmr.SparseAnova(kernel="anchored", likelihood="student-t", spread=["a"]),
    "fixed kernel": pmr.SupportVectorRegression(kernel="spline", likelihood="huber"),
    "one scale": pmr.SupportVectorRegression(kernel="rbf", centres=9),
    "series": pmr.SparseAnova(slopes={("batch", "a"): 2}, autocorrelation=True),
    "counts": pmr.SparseAnova(likelihood="negative-binomial"),
}


def fast_log_prior(problem, draw):
    """From the priors that the samplers and the approximations read."""
    block, gammas = problem.block, dict(problem.noise.priors)
    total = stats.norm.logpdf(draw["standard_weight"]).sum()
    if problem.spread:
        total += stats.norm.logpdf(draw["spread_weight"], scale=problem.spread.prior_sd).sum()
    if effects := problem.noise.effects:
        total += effects.log_density(effects.joined(draw), draw).sum()
    for name in [name for name in gammas if "correlation" in name]:
        total += np.log(0.5)
        del gammas[name]
    if isinstance(block, HasTermPrior):
        prior, order = block.term_prior, block.basis.order
        gammas |= {
            name: getattr(prior, name)
            for name in ("term_shape", "term_rate", "input_activity", "decay")
        }
        shape = prior.shapes(draw)
        scaled = draw["log_term_variance"] + np.log(draw["term_rate"][order])
        total += np.sum(shape * scaled - np.exp(scaled) - gammaln(shape))
    elif isinstance(block, HasGammaEvidence):
        gammas |= block.gamma_evidence(problem.response).priors
    elif isinstance(block, NetworkBlock):
        space = block.weight_space(problem)
        precision = np.concatenate([np.ravel(draw[name]) for name in block.precisions])
        for (prior, _), own in zip(space.priors, precision, strict=True):
            total += stats.gamma.logpdf(own, prior.shape, scale=1 / prior.rate)
        sd = np.sqrt(space.variance(-np.log(precision)))[: draw["hidden_weight"].size]
        sd = sd.reshape(draw["hidden_weight"].shape) / block.hidden_scale(draw)
        total += stats.norm.logpdf(draw["scaled_hidden_weight"], scale=sd).sum()
    else:
        gammas["weight_precision"] = block.grouped_prior.precision
    return total + sum(
        stats.gamma.logpdf(draw[name], prior.shape, scale=1 / prior.rate).sum()
        for name, prior in gammas.items()
    )


@pytest.mark.parametrize("name", MODELS)
def test_the_pymc_model_is_the_one_that_the_fast_paths_use(small, name):
    rows = small.assign(
        batch=np.arange(40) // 5, y=small.y.round() if name == "counts" else small.y
    )
    table = prepare(rows, "y", groups="batch", time="b" if name == "series" else None)
    problem = select_subset(MODELS[name], replace(table, groupings=()))[0].problem(table)
    model, rng = problem.joint(), np.random.default_rng(0)
    point = {k: rng.normal(0.3, 0.5, np.shape(v)) for k, v in model.initial_point().items()}
    outputs = model.replace_rvs_by_values([model["mean"], *model.free_RVs])
    outputs = [model.logp(model.free_RVs, jacobian=False), model.logp(model.observed_RVs), *outputs]
    evaluate = model.compile_fn(outputs, inputs=model.value_vars, mode="FAST_COMPILE")
    log_prior, log_likelihood, mean, *values = evaluate(point)
    draws = {rv.name: np.asarray(x)[None] for rv, x in zip(model.free_RVs, values, strict=True)}
    effect = problem.noise.effects.joined(select(draws, 0))
    draws |= {name: np.asarray(x)[None] for name, x in problem.noise.effects.record(effect).items()}
    draws |= problem.derived(draws)
    draw, scale, noise = select(draws, 0), problem.table.scale, problem.noise
    assert log_prior == pytest.approx(fast_log_prior(problem, draw))

    f, (functions, variance) = (mean - scale.location) / scale.unit, problem.block.given(draw)
    np.testing.assert_allclose(problem.block.at_rows(draws)[:, 0], f, atol=1e-4)
    np.testing.assert_allclose(
        np.sqrt(variance) * draw["standard_weight"] @ functions, f, atol=1e-4
    )
    spread = noise.spread_at(table.values, draws)[:, 0]
    expected = noise.log_likelihood(noise.predictor(f, effect, spread), draw, spread)
    assert log_likelihood == pytest.approx((expected + problem.table.log_jacobian).sum())


def test_a_listed_triple_is_one_of_all_the_triples():
    table = prepare(pmr.load_example("friedman"), "y")
    block = pmr.SparseAnova(interactions=[("x1", "x2", "x3")]).bind(table)
    assert block.basis.candidates.tolist() == [10, 45, 120]
