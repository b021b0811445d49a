"""Every model under each of its methods. Usage: python benchmarks/methods.py [part ...]"""

import sys
from functools import cache

import pandas as pd
from protocol import fit, scores, show, splits, timed

import pymc_relevance as pmr

APPROXIMATIONS = ["advi", "fullrank_advi", "laplace", "variational"]
METHODS = {
    "SparseAnova": ["nuts", "gibbs", *APPROXIMATIONS],
    "ArdNetwork": ["nuts", *APPROXIMATIONS],
    "ArdGaussianProcess": ["nuts", *APPROXIMATIONS[:-1]],
    "SupportVectorRegression": ["nuts", *APPROXIMATIONS[:-1]],
    "RelevanceVectorMachine": ["nuts", *APPROXIMATIONS],
    "BasisSearch": ["nuts", *APPROXIMATIONS],
    "Supanova": ["nuts", *APPROXIMATIONS],
}
TABLES = 2
PAIRS = [(model, method) for model, methods in METHODS.items() for method in methods]
TRUE = ["x1", "x2", "x3", "x4", "x5"]


@cache
def on_friedman(model, method, seed):
    train, test = splits("friedman")[seed]
    with timed() as spent:
        fitted = fit(train, seed, model=getattr(pmr, model)(), method=method)
    table = fitted.relevance()
    return table, {
        "model": model,
        "method": method,
        "table": seed,
        **scores(fitted, test),
        "ranked": table.index[0] == "x4" and set(table.index[:5]) == set(TRUE),
        "separated": table.drop(TRUE)["upper"].max() < table.loc[TRUE, "lower"].min(),
        "pareto_k": fitted.diagnostics().pareto_k,
        "cpu": spent.cpu,
    }


def beside_nuts(model, method, seed):
    (exact, reference), (shares, row) = (on_friedman(model, m, seed) for m in ("nuts", method))
    width = (shares["upper"] - shares["lower"]) / (exact["upper"] - exact["lower"])
    return row | {
        "mse / nuts": row["mse"] / reference["mse"],
        "share gap": (shares["mean"] - exact["mean"]).abs().max(),
        "width / nuts": width[TRUE].mean(),
    }


def approximations():
    """Each form of model compiles on its first table, so the last one's time is the warm one."""
    for model, methods in METHODS.items():
        rows = pd.DataFrame([beside_nuts(model, m, s) for m in methods for s in range(TABLES)])
        by_method = rows.drop(columns=["model", "table"]).groupby("method", sort=False)
        means = by_method.mean().assign(cpu=by_method["cpu"].last())
        show(f"{model}, mean of the first {TABLES} Friedman tables", means.reset_index())


def ten_tables():
    for model in ("ArdNetwork", "ArdGaussianProcess"):
        rows = pd.DataFrame([on_friedman(model, "nuts", seed)[1] for seed in range(10)])
        show(
            f"{model} under NUTS, mean of ten", [rows.drop(columns="table").mean(numeric_only=True)]
        )


def shares():
    """Whether the thesis's three models tell the same story."""
    cars = pmr.load_example("auto-mpg")
    methods = {"SparseAnova": "gibbs", "ArdNetwork": "laplace", "ArdGaussianProcess": "laplace"}
    fits = {
        model: fit(cars, model=getattr(pmr, model)(likelihood="lognormal"), method=method)
        for model, method in methods.items()
    }
    for model, fitted in fits.items():
        print(model, fitted.diagnostics())
    cell = "{mean:.2f} ({lower:.2f} to {upper:.2f})".format_map
    table = pd.DataFrame(
        {model: own.relevance().apply(cell, axis=1) for model, own in fits.items()}
    )
    show("Shares on Auto MPG", table.reset_index())


def bishop():
    rows = []
    for model, method in PAIRS:
        fitted = fit(pmr.load_example("bishop"), model=getattr(pmr, model)(), method=method)
        table = fitted.relevance()
        x3 = table.loc["x3", ["mean", "upper", "prob"]].add_prefix("x3 ")
        rows.append(
            {
                "model": model,
                "method": method,
                "ok": fitted.diagnostics().ok,
                "first": table.index[0],
                **x3,
            }
        )
    show("Bishop's problem", rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (approximations, ten_tables, shares, bishop)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
