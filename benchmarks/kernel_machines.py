"""The sparse kernel machines beside their published figures.

Usage: python benchmarks/kernel_machines.py [--delve FOLDER] [part ...]
The part "delve" needs a folder with kin-8fh.csv, pumadyn-8nm.csv and the like, target last.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from fastrvm import RVR
from protocol import fit, scores, show, splits, timed
from pymc_relevance.inference.selection.kernel_search import chooser
from pymc_relevance.inference.selection.length_scales import learn_scales
from pymc_relevance.models.bases.kernels import Kernel, standardised_kernels
from pymc_relevance.tables.preparation import prepare
from sklearn.datasets import make_friedman1
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

import pymc_relevance as pmr

DELVE = [f"{family}-8{kind}" for family in ("pumadyn", "kin") for kind in ("fh", "fm", "nh", "nm")]
# The mean numbers of basis functions in Barrio, Romero and Belanche (2006), in the order of DELVE.
PUBLISHED = {
    "PTA(1,0)": [39, 80, 59, 68, 48, 71, 120, 264],
    "PTA(2,1)": [11, 59, 24, 34, 39, 46, 103, 203],
    "SFFS": [2.5, 4.5, 8.5, 13, 10, 22, 76, 159],
    "Oscillating(5)": [39, 80, 59, 68, 48, 71, 120, 264],
    "RVM": [3.5, 6.5, 9, 13, 9.2, 24, 90, 185],
    "OLS": [11, 14, 15, 26, 18, 35, 49, 169],
    "SVM": [593, 726, 668, 608, 708, 667, 682, 836],
}
SEARCHES = {
    "PTA(1,0)": pmr.BasisSearch(pmr.PlusTakeAway(1, 0)),
    "PTA(2,1)": pmr.BasisSearch(pmr.PlusTakeAway(2, 1)),
    "SFFS": pmr.BasisSearch(pmr.FloatingSearch()),
    "Oscillating(5)": pmr.BasisSearch(pmr.Oscillating(5)),
    "RVM": pmr.RelevanceVectorMachine(),
    "OLS": pmr.BasisSearch(pmr.OrthogonalLeastSquares()),
}


def friedman_table(rows, noise, seed):
    inputs, target = make_friedman1(rows, 10, noise=noise, random_state=seed)
    return pd.DataFrame(inputs).add_prefix("x").assign(y=target)


def tipping():
    """Errors against the noise-free function, over 20 tables."""
    model, sinc, friedman = pmr.RelevanceVectorMachine(), [], []
    for seed in range(20):
        x, fine = np.linspace(-10, 10, 100), np.linspace(-10, 10, 1000)
        y = np.sinc(x / np.pi) + np.random.default_rng(seed).normal(0, 0.1, 100)
        fitted = fit(pd.DataFrame({"x": x, "y": y}), seed, model=model)
        clean = scores(fitted, pd.DataFrame({"x": fine, "y": np.sinc(fine / np.pi)}))
        sinc.append({"rmse": clean["mse"] ** 0.5, "vectors": len(fitted.basis), "ok": clean["ok"]})

        fitted = fit(friedman_table(240, 1, seed), seed, model=model)
        clean, noisy = (scores(fitted, friedman_table(1000, sd, 100 + seed)) for sd in (0, 1))
        friedman.append({**noisy, "mse": clean["mse"], "vectors": len(fitted.basis)})
    show("RVM on sinc", [pd.DataFrame(sinc).mean()])
    show(
        "RVM on Friedman, 240 rows",
        [{**pd.DataFrame(friedman).mean(), "worst": max(r["mse"] for r in friedman)}],
    )


def supanova():
    rows = []
    for likelihood in ("normal", "epsilon-insensitive"):
        for seed, (train, test) in enumerate(splits("friedman")):
            fitted = fit(train, seed, model=pmr.Supanova(likelihood=likelihood))
            kept, stages = fitted.basis.index, fitted.search_path["mse"].add_prefix("stage ")
            found = {"x3": "x3" in kept, "x1:x2": "x1:x2" in kept, "terms": len(kept)}
            rows.append({"loss": likelihood, **scores(fitted, test), **found, **stages})
    show(
        "SUPANOVA on Friedman, mean of ten",
        pd.DataFrame(rows).groupby("loss", as_index=False).mean(),
    )


def outliers():
    """Five percent of the targets moved by 10 to 20 noise sds of Friedman's, either way."""
    rows = []
    for seed, (train, test) in enumerate(splits("friedman")[:3]):
        rng = np.random.default_rng(seed)
        spoiled = train.copy()
        spoiled.loc[:9, "y"] += rng.choice([-1, 1], 10) * rng.uniform(10, 20, 10)
        for likelihood in ("normal", "epsilon-insensitive"):
            model = pmr.SupportVectorRegression(likelihood=likelihood)
            fitted = fit(spoiled, seed, model=model, method="laplace")
            rows.append({"table": seed, "likelihood": likelihood, **scores(fitted, test)})
    show("Support vector regression with outliers", rows)


def select(model, train, length_scale):
    """The search alone, at fixed length scales: its subset, and a function that predicts with it."""
    table = prepare(train, train.columns[-1])
    kernel = Kernel.on(table, "ard-rbf", length_scale)
    rows = kernel.features(table.values)
    functions, mean, sd = standardised_kernels(kernel, rows, rows)
    subset = chooser(model)(functions, table.standard_target)[0]

    def predict(new):
        kept = subset.members
        design = kernel(np.ascontiguousarray(rows[:, kept]), kernel.features(table.encode(new)))
        return table.scale.restored(subset.mean @ ((design - mean[kept]) / sd[kept]))

    return subset, predict


def speed():
    """From a table to the relevance vectors at a fixed width, the kernel matrix included, on one core."""
    rows, test = [], friedman_table(2000, 1, 100)
    select(pmr.RelevanceVectorMachine(), test.head(100), 3.0)
    for count in (1000, 2000, 4000):
        train = friedman_table(count, 1, 0)
        x, new = (
            (t - train.mean()).div(train.std(ddof=0)).to_numpy()[:, :-1] for t in (train, test)
        )
        with threadpool_limits(1):
            with timed() as ours:
                subset, predict = select(pmr.RelevanceVectorMachine(), train, 3.0)
            with timed() as theirs:
                peer = RVR(gamma=0.5 / 3.0**2, fit_intercept=True).fit(x, train.y.to_numpy())
        rows.append(
            {
                "rows": count,
                "cpu": ours.cpu,
                "fastrvm cpu": theirs.cpu,
                "ratio": theirs.cpu / ours.cpu,
                "mse": np.mean((predict(test) - test.y) ** 2),
                "fastrvm mse": np.mean((peer.predict(new) - test.y) ** 2),
                "vectors": len(subset.members),
                "fastrvm vectors": peer.n_relevance_,
            }
        )
    show("RVM selection beside fastrvm", rows)


def delve(folder):
    """Two training sets of 1,024 rows, tested on the last 4,096. All share the RVM's length scales."""
    rows = []
    for name in DELVE:
        data = pd.read_csv(Path(folder) / f"{name}.csv")
        test, variance = data.tail(4096), data.iloc[:, -1].var()
        for start in (0, 1024):
            train = data.iloc[start : start + 1024]
            table = prepare(train, train.columns[-1])
            start_kernel = Kernel.on(table, "ard-rbf")
            width = learn_scales(
                SEARCHES["RVM"],
                start_kernel,
                start_kernel.features(table.values),
                table.standard_target,
            ).length_scale
            for method, model in SEARCHES.items():
                subset, predict = select(model, train, width)
                error = np.mean((predict(test) - test.iloc[:, -1]) ** 2) / variance
                rows.append(
                    {"set": name, "method": method, "size": len(subset.members), "error": error}
                )
            scale = train.std() * np.append(width, 1)
            x, new = ((t - train.mean()).div(scale).to_numpy() for t in (train, test))
            grid = {"C": [1, 10, 100], "epsilon": [0.1, 0.3]}
            svm = GridSearchCV(SVR(gamma=0.5), grid, cv=3).fit(x[:, :-1], x[:, -1]).best_estimator_
            error = np.mean((svm.predict(new[:, :-1]) - new[:, -1]) ** 2) / new[:, -1].var()
            rows.append({"set": name, "method": "SVM", "size": len(svm.support_), "error": error})
    means = pd.DataFrame(rows).pivot_table(index="method", columns="set")
    for column, title in {
        "size": "Basis functions",
        "error": "Test MSE over the target's variance",
    }.items():
        show(title, means[column].loc[list(PUBLISHED), DELVE].reset_index())
    show(
        "Published numbers of basis functions", pd.DataFrame(PUBLISHED, index=DELVE).T.reset_index()
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tipping, supanova, outliers, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delve", metavar="FOLDER")
    parser.add_argument("parts", nargs="*", choices=[*parts, "delve"])
    options = parser.parse_args()
    threadpool_limits(1)
    for chosen in options.parts or [*parts, *["delve"] * bool(options.delve)]:
        delve(options.delve) if chosen == "delve" else parts[chosen]()
