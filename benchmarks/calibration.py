"""Whether the samplers draw from the posteriors they claim.

Usage: python benchmarks/calibration.py [tables [model ...]]

Simulation-based calibration (Talts et al., 2018): on a table drawn from the prior, the truth's rank
among the posterior's draws is uniform. The scale is fixed, and there is no pilot fit and no selection.
The joint-distribution test (Geweke, 2004): sweeps that alternate with fresh targets leave the prior alone.
"""

import sys
from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
from protocol import show
from pymc_relevance.inference.chain import Chain
from pymc_relevance.inference.methods import infer
from pymc_relevance.inference.results import flatten
from pymc_relevance.inference.selection.settle import settle
from pymc_relevance.inference.settings import Settings, one_blas_thread
from pymc_relevance.inference.sweep_state import Effort
from pymc_relevance.models.algebra.evidence import moments_of
from pymc_relevance.tables.preparation import prepare
from pymc_relevance.tables.scale import Scale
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
DRAWS, THINNING = 200, 10


def fixed_table(rows, inputs):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(size=(rows, inputs))).add_prefix("x")
    frame["y"] = np.sin(5 * frame.x0) + 2 * frame.x1 + rng.normal(0, 0.1, rows)
    return replace(prepare(frame, "y"), given_scale=Scale("identity", 0.0, 1.0))


def quantities(f, noise_sd, y):
    """Of rows x draws. The misfit involves the data, so a sampler that ignored them would fail."""
    return np.stack(
        [noise_sd, f[0], f[1] - f[2], f.std(axis=0), ((y[:, None] - f) ** 2).mean(axis=0)]
    )


@one_blas_thread()
def ranks_p_value(name, method, tables):
    """The least p-value that the ranks are uniform, times the number of tests."""
    table = fixed_table(25, 3)
    model = settle(MODELS[name], table)[0]  # a subset is chosen once, from another target
    with model.problem(table).joint():
        prior = pm.sample_prior_predictive(
            tables, var_names=["mean", "noise_sd", "y"], random_seed=0
        )
    truths, ranks = prior["prior"].isel(chain=0), []
    for index, y in enumerate(prior["prior_predictive"]["y"].values[0]):
        problem = model.problem(replace(table, encoded_target=y))
        draws = flatten(
            next(infer(method, problem, Settings(DRAWS, 200, 1, 1, index, False))), THINNING
        )
        found = quantities(problem.block.evaluate(draws, table.values), draws["noise_sd"], y)
        truth = truths["mean"].values[index][:, None], truths["noise_sd"].values[index : index + 1]
        ranks.append((found < quantities(*truth, y)).sum(axis=1))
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
        chain.effort = Effort(4.0, 2, in_parts=step % 2 == 0)
        y = rng.normal(chain.state.weight @ functions, np.sqrt(chain.state.noise_variance[0]))
        chain.moments = moments_of(functions, y)._replace(rows=len(y) - 2 * planted)
        chain.step(tuning=False)
        state = chain.state
        large = [
            np.mean(state.log_term_variance[chain.prior.order == o] > cut)
            for o in (0, 1)
            for cut in (-9, -4)
        ]
        records.append(
            [
                *np.log([*state.noise_variance, *state.term_shape, *state.term_rate]),
                state.decay.mean(),
                *large,
            ]
        )
    shapes, rates = (rng.gamma(g.shape, 1 / g.rate, 400_000) for g in (shape, rate))
    expected = [
        *(
            special.digamma(g.shape) - np.log(g.rate)
            for g in (model.noise_variance, shape, shape, rate, rate)
        ),
        model.decay.mean,
        *(
            special.gammaincc(shapes / n, rates * np.exp(cut)).mean()
            for n in (7, 21)
            for cut in (-9, -4)
        ),
    ]
    series = np.array(records[sweeps // 20 :]).T
    return max(
        abs(own.mean() - mean) / az.mcse(own[None])
        for own, mean in zip(series, expected, strict=True)
    )


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    if not (named := sys.argv[2:]):
        joint = [{"planted": p, "largest z": joint_test(60_000, p)} for p in (False, True)]
        show("Joint-distribution test", joint)
    for model_name, method_name in (pair for pair in PAIRS if pair[0] in named or not named):
        p_value = ranks_p_value(
            model_name, method_name, count * (5 if method_name == "gibbs" else 1)
        )
        print(f"{model_name} under {method_name}: p = {p_value:.2f}", flush=True)
