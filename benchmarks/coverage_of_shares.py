"""Whether intervals and probabilities are honest on tables that do not come from the prior.

Usage: python benchmarks/coverage_of_shares.py [--short]

--short keeps every default but the sampler's, and runs two chains of 200 draws.
"""

import sys
import warnings
from itertools import combinations

import numpy as np
import pandas as pd
from protocol import fit, show
from scipy.special import expit, ndtr

import pymc_relevance as pmr

INPUTS, TABLES = 6, 200
FAINT = 25  # a term's sum of squares over the noise's variance, under which a table barely shows it
SHORT = {"draws": 200, "tune": 100, "chains": 2}
CURVES = [
    lambda x: x,
    lambda x: x**3,
    lambda x: (x - 0.4) ** 2,
    lambda x: np.sin(2 * np.pi * x),
    lambda x: 1 - np.exp(-5 * x),
    lambda x: expit(20 * (x - 0.6)),
    lambda x: np.abs(x - 0.5),
]
SURFACES = [
    lambda a, b: (a - 0.5) * (b - 0.5),
    lambda a, b: np.sin(np.pi * a * b),
    lambda a, b: np.maximum(a, b),
    lambda a, b: expit(10 * (a - 0.5)) * b,
    lambda a, b: np.exp(-6 * ((a - 0.5) ** 2 + (b - 0.4) ** 2)),
]


def simulate(seed):
    """A table, and its true centred terms at its own rows. Odd seeds have correlated inputs."""
    rng = np.random.default_rng(seed)
    rows, places = rng.choice([150, 300, 600]), np.arange(INPUTS)
    correlation = (0.6 * (seed % 2)) ** np.abs(places[:, None] - places)
    x = ndtr(rng.multivariate_normal(np.zeros(INPUTS), correlation, rows)).T
    terms = {}

    def add(label, values):
        terms[label] = terms.get(label, 0) + values - values.mean()

    for i in rng.choice(INPUTS, rng.integers(2, 5), replace=False):
        curve = rng.choice(CURVES)(x[i])
        add(f"x{i}", rng.choice([-1, 1]) * rng.uniform(0.3, 1) * curve / curve.std())
    for i, j in rng.choice(list(combinations(places, 2)), rng.integers(1, 3), replace=False):
        grid = rng.choice(SURFACES)(x[i][:, None], x[j])
        first, second = grid.mean(axis=1), grid.mean(axis=0)
        pure = np.diagonal(grid) - first - second
        size = rng.uniform(0.3, 0.8) / pure.std()
        for label, values in ((f"x{i}", first), (f"x{j}", second), (f"x{i}:x{j}", pure)):
            add(label, size * values)
    terms = pd.DataFrame(terms)
    f = terms.sum(axis=1)
    noise_sd = f.std() * np.sqrt(1 / rng.uniform(0.5, 0.9) - 1)
    return (
        pd.DataFrame(x.T).add_prefix("x").assign(y=f + rng.normal(0, noise_sd, rows)),
        terms,
        noise_sd,
    )


def outcomes(seed):
    table, terms, noise_sd = simulate(seed)
    f = terms.sum(axis=1)
    total = f.var(ddof=0) + noise_sd**2
    by_term = terms.mul(f, axis=0).mean() / total
    by_input = {
        name: sum(share / len(t.split(":")) for t, share in by_term.items() if name in t.split(":"))
        for name in table.columns[:-1]
    }
    fitted = fit(table, seed, **(SHORT if "--short" in sys.argv else {}))
    found = fitted.relevance("term").assign(truth=by_term, real=terms.var() / total > 1e-3)
    found["kind"] = ["interaction" if ":" in label else "main effect" for label in found.index]
    found["faint"] = len(table) * terms.var() / noise_sd**2 < FAINT
    inputs = fitted.relevance().assign(truth=pd.Series(by_input), kind="input")
    both = pd.concat([found, inputs.assign(real=inputs["truth"] != 0)])
    return both.assign(correlated=bool(seed % 2), ok=fitted.diagnostics().ok, seed=seed).fillna(
        {"truth": 0, "real": False}
    )


def summarise(rows):
    rows = rows.assign(covered=rows["truth"].between(rows["lower"], rows["upper"]))
    real, terms = rows[rows["real"].astype(bool)], rows[rows["kind"] != "input"]
    coverage = real.groupby(["kind", "correlated"])["covered"].agg(["mean", "size"])
    show("Coverage of true shares by 89% intervals", coverage.reset_index())
    pairs = real[real["kind"] == "interaction"].groupby(["faint", "correlated"])["covered"]
    show("Interactions that are faint, and the rest", pairs.agg(["mean", "size"]).reset_index())
    sure, large = terms[terms["prob"] > 0.9], terms[terms["truth"] > 0.05]
    found = {
        "terms over 0.9": len(sure),
        "of them true": sure["real"].mean(),
        "true shares over 0.05": len(large),
        "of them over 0.9": (large["prob"] > 0.9).mean(),
        "converged": rows.groupby("seed")["ok"].first().mean(),
    }
    show("Terms", [found])


if __name__ == "__main__":
    warnings.simplefilter("ignore", pmr.ConvergenceWarning)  # counted in the results
    summarise(pd.concat(map(outcomes, range(TABLES))))
