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
}
PAIRS = [(model, method) for model, methods in METHODS.items() for method in methods]
TRUE = ["x1", "x2", "x3", "x4", "x5"]


@cache
def on_friedman(model, method, seed):
    train, test = splits("friedman")[seed]
    with timed() as spent:
        fitted = fit(train, seed, model=getattr(pmr, model)(), method=method)
    table = fitted.relevance()
    return table["mean"], {
        "model": model,
        "method": method,
        "table": seed,
        **scores(fitted, test),
        "ranked": table.index[0] == "x4" and set(table.index[:5]) == set(TRUE),
        "separated": table.drop(TRUE)["upper"].max() < table.loc[TRUE, "lower"].min(),
        "pareto_k": fitted.diagnostics().pareto_k,
        "cpu": spent.cpu,
    }


def approximations():
    for model, methods in METHODS.items():
        rows = pd.DataFrame([on_friedman(model, m, seed)[1] for m in methods for seed in range(3)])
        rows["mse / nuts"] = rows["mse"] / rows["table"].map(rows["mse"].head(3))
        show(f"{model} on the first three Friedman tables", rows.drop(columns="model"))
    gaps = []
    for seed in range(3):
        shares = pd.DataFrame({model: on_friedman(model, "nuts", seed)[0] for model in METHODS})
        gaps.append({"table": seed, "largest gap": (shares.max(axis=1) - shares.min(axis=1)).max()})
    show("The three models' shares under NUTS", gaps)


def ten_tables():
    for model in ("ArdNetwork", "ArdGaussianProcess"):
        rows = pd.DataFrame([on_friedman(model, "nuts", seed)[1] for seed in range(10)])
        show(
            f"{model} under NUTS, mean of ten", [rows.drop(columns="table").mean(numeric_only=True)]
        )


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
    parts = {part.__name__: part for part in (approximations, ten_tables, bishop)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
