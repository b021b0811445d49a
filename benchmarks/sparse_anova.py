"""How right the default fit is. Usage: python benchmarks/sparse_anova.py [part ...]"""

import sys

import arviz as az
import numpy as np
import pandas as pd
from protocol import FRIEDMAN_TERMS, fit, scores, show, splits, timed

import pymc_relevance as pmr


def friedman():
    rows = []
    for seed, (train, test) in enumerate(splits("friedman")):
        fitted = fit(train, seed)
        prob = fitted.relevance(by="term")["prob"]
        others = prob.drop(FRIEDMAN_TERMS)
        found = {"least true prob": prob[FRIEDMAN_TERMS].min(), "most other prob": others.max()}
        rows.append({**scores(fitted, test), **found, "others over 0.5": (others > 0.5).sum()})
    show("Friedman, each table", rows)
    show("Friedman, mean", [pd.DataFrame(rows).mean()])


def noise():
    rows = []
    for seed, (train, _) in enumerate(splits("friedman")):
        pure = train.assign(y=np.random.default_rng(seed).standard_normal(len(train)))
        fitted = fit(pure, seed)
        prob = fitted.relevance(by="term")["prob"]
        rows.append({"most prob": prob.max(), "ok": fitted.diagnostics().ok})
    show("Pure noise, each table", rows)


def methods():
    rows = []
    for name in ("friedman", "auto-mpg"):
        table, means, errors = pmr.load_example(name), [], []
        for method in ("gibbs", "nuts"):
            with timed() as spent:
                fitted = fit(table, method=method)
            checks = fitted.diagnostics()
            means.append(fitted.idata.posterior["term_share"].mean(("chain", "draw")))
            errors.append(az.mcse(fitted.idata, var_names="term_share")["term_share"])
            gap = abs(means[0] - means[-1])
            rows.append(
                {
                    "table": name,
                    "method": method,
                    "ok": checks.ok,
                    "r_hat": checks.table["r_hat"].max(),
                    "ess": checks.table["ess_bulk"].min(),
                    "divergences": checks.divergences,
                    "seconds": spent.wall,
                    "largest gap": float(gap.max()),
                    "largest gap / mcse": float((gap / np.hypot(errors[0], errors[-1])).max()),
                }
            )
    show("Gibbs and NUTS; gaps are between their mean term shares", rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (friedman, noise, methods)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
