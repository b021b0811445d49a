"""The experiments of Kandola (2001): each of its systems on ten random partitions of each table.

Usage: python benchmarks/thesis.py [--materials FILE] [--partitions N] [TABLE ...]

The thesis's own materials table is private. FILE is the aluminium yield-strength table, of which 290
rows stand in for it; without one, 290 rows of concrete do.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from protocol import fit, scores, show, timed
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import ShuffleSplit

import pymc_relevance as pmr

ALLOY_INPUTS = ["Processing", "Mg", "Cu", "Mn", "Si", "Fe", "Zn", "Cr", "Ti", "Zr"]
HIDDEN = {"bishop": 2, "materials": 7}  # the thesis has six units elsewhere
TABLES = ["bishop", "friedman", "grid", "auto-mpg", "boston", "materials"]
# Enough for a ranking and a mean, not for the samplers' diagnostics.
SHORT = {"draws": 200, "tune": 250, "chains": 2}


def load(name, materials):
    if name == "grid":
        x1, x2 = np.mgrid[0:1:15j, 0:1:15j].reshape(2, -1)
        return pd.DataFrame({"x1": x1, "x2": x2, "y": 10 * np.sin(np.pi * x1 * x2)})
    if name != "materials":
        return pmr.load_example(name)
    if materials:
        table = pd.read_csv(materials)[[*ALLOY_INPUTS, "yield_strength"]]
    else:
        table = pmr.load_example("concrete")
    return table.drop_duplicates(table.columns[:-1]).sample(290, random_state=0)


def systems(hidden):
    """As in the thesis, the noise is normal and there is no pilot fit."""
    network = pmr.ArdNetwork(hidden, likelihood="normal")
    anova = pmr.SparseAnova(2, "centred", 32, 16, likelihood="normal", compress=False)
    return {
        "Network, evidence": (network, "laplace"),
        "Network, variational": (network, "variational"),
        "Network, MCMC": (network, "nuts"),
        "Gaussian process": (pmr.ArdGaussianProcess(likelihood="normal"), "laplace"),
        "SUPANOVA, quadratic": (pmr.Supanova(likelihood="normal"), "laplace"),
        "SUPANOVA, epsilon": (pmr.Supanova(likelihood="epsilon-insensitive"), "laplace"),
        "BISKIT, variational": (anova, "variational"),
        "BISKIT, gradient": (anova, "laplace"),
        "McBISKIT": (anova, "gibbs"),
    }


def order_of(measures):
    """The first five by mean rank, and in how many partitions the first was so."""
    ranks = pd.DataFrame(measures).rank(axis=1, ascending=False)
    leading = ranks.mean().sort_values().index[:5]
    return f"{' '.join(leading)} ({(ranks[leading[0]] == 1).sum()})"


def run_system(model, method, partitions):
    results, weights, shares, kept, stages = [], [], [], [], []
    for seed, (train, test) in enumerate(partitions):
        fitted = fit(train, seed, model=model, method=method, groups=False, **SHORT)
        results.append(scores(fitted, test))
        posterior = fitted.idata["posterior"]
        shares.append(posterior["input_share"].mean(("chain", "draw")).to_pandas())
        weights.append(fitted.relevance(measure="hyperparameter")["mean"])
        if "term_share" in posterior:
            prob = fitted.relevance("term")["prob"]
            kept += list(fitted.basis.index if hasattr(fitted, "basis") else prob.index[prob > 0.5])
        if hasattr(fitted, "search_path"):
            stages.append(fitted.search_path["mse"].iloc[0])
    results, often = pd.DataFrame(results), pd.Series(kept, dtype=str).value_counts()
    return {
        "mse": results["mse"].mean(),
        "its error": results["mse"].sem(),
        "stage I": pd.Series(stages, dtype=float).mean(),
        "ok": results["ok"].sum(),
        "by hyperparameter": order_of(weights),
        "by share": order_of(shares),
        "terms a fit": len(kept) / len(partitions),
        "kept": " ".join(f"{term}({count})" for term, count in often.head(8).items()),
    }


def linear_error(train, test):
    both = pd.get_dummies(pd.concat([train, test]).iloc[:, :-1])
    line = LinearRegression().fit(both.loc[train.index], train.iloc[:, -1])
    return np.mean((line.predict(both.loc[test.index]) - test.iloc[:, -1]) ** 2)


def experiment(name, table, count):
    splits = ShuffleSplit(count, test_size=0.1, random_state=0).split(table)
    partitions = [(table.iloc[train], table.iloc[test]) for train, test in splits]
    rows = [{"system": "Linear", "mse": np.mean([linear_error(*pair) for pair in partitions])}]
    for system, (model, method) in systems(HIDDEN.get(name, 6)).items():
        with timed() as spent:
            row = run_system(model, method, partitions)
        rows.append({"system": system, **row, "seconds": spent.wall})
    show(name, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--materials", metavar="FILE")
    parser.add_argument("--partitions", type=int, default=10)
    parser.add_argument("tables", nargs="*", help=", ".join(TABLES))
    options = parser.parse_args()
    warnings.simplefilter("ignore", pmr.ConvergenceWarning)  # counted in the results
    for chosen in options.tables or TABLES:
        experiment(chosen, load(chosen, options.materials), options.partitions)
