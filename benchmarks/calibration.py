"""Whether the samplers draw from the posteriors they claim.

Usage: python benchmarks/calibration.py [--seed N] [tables [model ... | likelihoods [path ...]]]

Simulation-based calibration (Talts et al., 2018): on a table drawn from the prior, the truth's rank
among the posterior's draws is uniform. The scale is fixed, and there is no pilot fit and no selection.
The joint-distribution test (Geweke, 2004): sweeps that alternate with fresh targets leave the prior alone.
"""

import argparse
from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
from protocol import show
from pymc_relevance.inference.gibbs.chain import Chain
from pymc_relevance.inference.gibbs.state import Effort
from pymc_relevance.inference.methods import infer
from pymc_relevance.inference.results import flatten
from pymc_relevance.inference.selection.select import select_subset
from pymc_relevance.inference.settings import Settings, one_blas_thread
from pymc_relevance.models.algebra.evidence import moments_of
from pymc_relevance.models.core.problem import observed_data
from pymc_relevance.models.likelihoods.likelihood import LIKELIHOODS
from pymc_relevance.tables.preparation import prepare
from pymc_relevance.tables.scale import Scale
from pymc_relevance.tables.target import Censoring
from pymc_relevance.tables.times import Times
from scipy import special, stats

import pymc_relevance as pmr

# Priors as vague as some defaults would draw tables whose signal is a million times their noise.
NOISE, PRECISION = pmr.Gamma(4, 16), pmr.Gamma(3, 3)
MODELS = {
    "SparseAnova": pmr.SparseAnova(functions=8, term_rate=pmr.Gamma(4, 2), noise_variance=NOISE),
    "ArdNetwork": pmr.ArdNetwork(3, input_precision=PRECISION, noise_precision=pmr.Gamma(4, 1)),
    "ArdGaussianProcess": pmr.ArdGaussianProcess(
        length_scale=PRECISION, signal_variance=PRECISION, noise_variance=NOISE
    ),
    "SupportVectorRegression": pmr.SupportVectorRegression(
        centres=6, length_scale=PRECISION, signal_variance=PRECISION, noise_variance=NOISE
    ),
    "RelevanceVectorMachine": pmr.RelevanceVectorMachine(
        weight_precision=PRECISION, noise_variance=NOISE
    ),
    "BasisSearch": pmr.BasisSearch(weight_precision=PRECISION, noise_variance=NOISE),
    "Supanova": pmr.Supanova(weight_precision=PRECISION, noise_variance=NOISE),
}
PAIRS = [("SparseAnova", "gibbs"), *((name, "nuts") for name in MODELS)]
SCALES = {
    **dict.fromkeys(["lognormal", "weibull"], Scale("log", 0.0, 1.0)),
    **dict.fromkeys(["binomial", "beta-binomial"], Scale("success", 0.0, 1.0, denominator=6.0)),
    "ordinal": Scale("cumulative", 0.0, 2.0, levels=(0.0, 1.0, 2.0, 3.0), middle=2),
    "hurdle": Scale("amount", 0.0, 0.5),
    "bernoulli": Scale("logit", 0.0, 2.0),
    **dict.fromkeys(["poisson", "negative-binomial"], Scale("count", 0.5, 0.5)),
}
# Of `SparseAnova` under gibbs.
PATHS = {
    **{
        f"{name}{', groups' * grouped}": {"likelihood": name, "grouped": grouped}
        for name in LIKELIHOODS
        for grouped in (False, True)
    },
    "heteroscedastic, groups": {"likelihood": "normal", "grouped": True, "spread": ["x0"]},
    "slopes": {"likelihood": "normal", "grouped": True, "slopes": {("batch", "x0"): 1}},
    "autocorrelation": {"likelihood": "normal", "autocorrelation": True},
    "poisson, autocorrelation": {"likelihood": "poisson", "autocorrelation": True},
    "censored student-t, groups": {"likelihood": "student-t", "grouped": True, "censor": 1.0},
    "censored weibull": {"likelihood": "weibull", "censor": 2.0},
    "exposure": {"likelihood": "negative-binomial", "denominator": "exposure"},
    "bounds": {"likelihood": "normal", "bounds": (0, None)},
}
DRAWS, THINNING = 200, 10


def fixed_table(rows, inputs, likelihood="normal", grouped=False, censor=None, denominator=None):
    """Only its inputs, groups and scale are used."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(size=(rows, inputs))).add_prefix("x")
    frame["y"] = np.sin(5 * frame.x0) + 2 * frame.x1 + rng.normal(0, 0.1, rows)
    if likelihood == "bernoulli":
        frame["y"] = 1 * (frame.y > 1)
    frame = frame.assign(batch=np.arange(rows) // 4) if grouped else frame
    role = denominator or ("trials" if LIKELIHOODS[likelihood].takes == "trials" else None)
    frame, roles = (frame.assign(n=1 + np.arange(rows) % 11), {role: "n"}) if role else (frame, {})
    table = prepare(frame, "y", groups="batch" if grouped else None, **roles)
    scale = SCALES.get(likelihood, Scale("identity", 0.0, 1.0))
    time = Times(np.arange(rows) ** 1.2)  # for a model that asks for it
    return replace(
        table, time=time, given_scale=scale, censoring=censor and Censoring(upper=censor)
    )


def with_target(table, y):
    y = np.exp(y) if table.link == "log" else y.astype(float)
    table = replace(table, censored=None)
    if table.censoring and (censored := 1 * (y >= table.censoring.upper)).any():
        table, y = replace(table, censored=censored), y.clip(max=table.censoring.upper)
    return replace(table, encoded_target=y)


def quantities(f, variables, y):
    """Of rows x draws. The misfit involves the data, so a sampler that ignored them would fail."""
    misfit = ((y[:, None] - f) ** 2).mean(axis=0)
    return np.stack([f[0], f[1] - f[2], f.std(axis=0), misfit, *variables])


@one_blas_thread()
def ranks_p_value(name, method, tables, path=None, seed=0):
    """The least p-value that the ranks are uniform, times the number of tests."""
    options = dict(PATHS[path]) if path else {}
    shape = {name: options.pop(name, None) for name in ("grouped", "censor", "denominator")}
    table = fixed_table(40 if path else 25, 3, options.get("likelihood", "normal"), **shape)
    model = select_subset(replace(MODELS[name], **options), table)[0]  # once, for another target
    table = (
        with_target(table, np.full(table.rows, 0.0 if table.link == "log" else 1.0))
        if path
        else table
    )
    names, observed = list(model.problem(table).noise.priors), observed_data(table)[0]
    with model.problem(table).joint():
        prior = pm.sample_prior_predictive(
            tables, var_names=["mean", *names, observed], random_seed=seed
        )
    truths, ranks = prior["prior"].isel(chain=0), []
    for index, y in enumerate(prior["prior_predictive"][observed].values[0]):
        problem = model.problem(with_target(table, y))
        rough = problem.likelihood.first_guess(problem.response)[0]
        settings = Settings(DRAWS, 200 if method == "nuts" else 60, 1, 1, index, False)
        draws = flatten(next(infer(method, problem, settings)), THINNING)
        f = (truths["mean"].values[index][:, None] - table.scale.location) / table.scale.unit
        truth = quantities(f, [truths[n].values[index : index + 1] for n in names], rough)
        found = quantities(problem.block.at_rows(draws), [draws[n] for n in names], rough)
        ranks.append((found < truth).sum(axis=1))
    uniform = (ranks + np.random.default_rng(0).random(np.shape(ranks))) / (DRAWS // THINNING + 1)
    # The second form sees a posterior that is too wide or too narrow.
    tests = stats.kstest(np.hstack([uniform, np.abs(2 * uniform - 1)]), "uniform").pvalue
    return min(tests.min() * len(tests), 1.0)


@one_blas_thread()
def joint_test(sweeps, planted=False):
    """The largest distance, in Monte Carlo errors, between a mean over the sweeps and the prior's.

    The planted error is the thesis's misprint: a shape that is one too small in the noise's conditional.
    """
    rng, shape, rate = np.random.default_rng(0), pmr.Gamma(6, 3), pmr.Gamma(8, 1)
    model = pmr.SparseAnova(term_shape=shape, term_rate=rate, noise_variance=pmr.Gamma(4, 4))
    problem = model.problem(fixed_table(41, 7))
    chain, functions, records = Chain(problem, rng), problem.block.functions, []
    chain.visit[::2] = 0.4
    for step in range(sweeps):
        chain.effort = Effort(4.0, 2, halvings=1 - step % 2)
        y = rng.normal(chain.state.weight @ functions, np.sqrt(chain.state.noise_variance[0]))
        chain.moments = moments_of(functions, y)._replace(rows=len(y) - 2 * planted)
        chain.step(tuning=False)
        state = chain.state
        large = [
            np.mean(state.log_term_variance[chain.prior.basis.order == o] > cut)
            for o in (0, 1)
            for cut in (-9, -4)
        ]
        records.append(
            [
                *np.log(
                    [
                        *state.noise_variance,
                        *state.term_shape,
                        *state.term_rate,
                        state.input_activity[0],
                    ]
                ),
                state.decay.mean(),
                *large,
            ]
        )
    shapes, rates = (rng.gamma(g.shape, 1 / g.rate, 400_000) for g in (shape, rate))
    activities = rng.gamma(model.input_activity.shape, 1 / model.input_activity.rate, (2, 400_000))
    expected = [
        *(
            special.digamma(g.shape) - np.log(g.rate)
            for g in (model.noise_variance, shape, shape, rate, rate, model.input_activity)
        ),
        model.decay.mean,
        *(
            special.gammaincc(
                shapes * activities[:order].prod(axis=0) / n, rates * np.exp(cut)
            ).mean()
            for order, n in ((1, 7), (2, 21))
            for cut in (-9, -4)
        ),
    ]
    series = np.array(records[sweeps // 20 :]).T
    return max(
        abs(own.mean() - mean) / az.mcse(own[None])
        for own, mean in zip(series, expected, strict=True)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=int, nargs="?", default=200)
    parser.add_argument("named", nargs="*")
    parser.add_argument("--seed", type=int, default=0, help="of the tables")
    given = parser.parse_args()
    count, named = given.tables, given.named
    if named[:1] == ["likelihoods"]:
        for each in named[1:] or PATHS:
            p_value = ranks_p_value("SparseAnova", "gibbs", count, each, given.seed)
            print(f"{each}: p = {p_value:.3f}", flush=True)
    elif not named:
        joint = [{"planted": p, "largest z": joint_test(60_000, p)} for p in (False, True)]
        show("Joint-distribution test", joint)
    for model_name, method_name in (pair for pair in PAIRS if pair[0] in named or not named):
        size = count * (5 if method_name == "gibbs" else 1)
        p_value = ranks_p_value(model_name, method_name, size, seed=given.seed)
        print(f"{model_name} under {method_name}: p = {p_value:.2f}", flush=True)
