"""Default fits of hard tables, five of each kind.

Usage: python benchmarks/robustness.py [kinds | small | beyond | sobol | other_models | KIND ...]
"""

import sys
import warnings

import hard_tables as hard
import numpy as np
import pandas as pd
from protocol import fit, show, timed

import pymc_relevance as pmr

SEEDS = range(100, 105)
TEST_ROWS = 2400


def fit_kind(name, seed, **options):
    table, terms = hard.KINDS[name](np.random.default_rng(seed))
    options = hard.OPTIONS.get(name, {}) | options
    return pmr.fit(hard.visible(table), "y", random_seed=seed, progressbar=False, **options), terms


def one_table(name, seed):
    with timed() as spent:
        fitted, terms = fit_kind(name, seed)
    prob = fitted.relevance(by="term")["prob"]
    sure = set(prob.index[prob > 0.9])
    new = hard.KINDS[name](np.random.default_rng(seed + 100), TEST_ROWS)[0]
    predicted = fitted.predict(new)
    row = {"missed": len(set(terms) - sure), "false": len(sure - set(terms))}
    if name != "binary":
        covered = new.get("_outcome", new.y).between(predicted["lower"], predicted["upper"])
        row["coverage"] = covered.mean()
        if "_noisy" in new:
            row["at the noisy end"] = covered[new._noisy].mean()
    if "_latent" in new:
        ignoring = fit_kind(name, seed, censor=None)[0].predict(new)
        for label, own in (("latent mse", predicted), ("ignoring", ignoring)):
            row[label] = np.mean((own["mean"] - new._latent) ** 2)
    return row | {"ok": int(fitted.diagnostics().ok), "seconds": spent.wall}


def kinds(names=hard.KINDS):
    for name in names:
        rows = pd.DataFrame([one_table(name, seed) for seed in SEEDS])
        show(name, [{**rows.mean(), **rows[["missed", "false", "ok"]].sum()}])


def small():
    rows = []
    for count in (15, 30):
        rngs = [np.random.default_rng(seed) for seed in range(100, 110)]
        tables = [hard.uniform(rng, count, 8).assign(y=rng.standard_normal(count)) for rng in rngs]
        highest = max(fit(table).relevance()["prob"].max() for table in tables)
        rows.append({"ten tables": f"{count} rows of noise", "highest idle prob": highest})
    probs = []
    for rng in rngs:
        x = hard.uniform(rng, 30, 8)
        probs.append(
            fit(x.assign(y=3 * x.x0 - 2.5 * x.x1 + rng.normal(0, 0.4, 30))).relevance()["prob"]
        )
    strong, idle = pd.DataFrame(probs)[["x0", "x1"]], pd.DataFrame(probs).drop(columns=["x0", "x1"])
    found = {"highest idle prob": idle.max(axis=None), "least strong prob": strong.min(axis=None)}
    show("Small tables", [*rows, {"ten tables": "30 rows, two strong inputs", **found}])


def beyond():
    rows = []
    for name, curve in hard.CURVES.items():
        for rng in map(np.random.default_rng, SEEDS):
            x, new = hard.uniform(rng, 300, 3), hard.uniform(rng, 400, 3).assign(x0=1.5)
            predicted = fit(x.assign(y=curve(x.x0) + rng.normal(0, 0.2, 300))).predict(new)
            y = curve(new.x0) + rng.normal(0, 0.2, 400)
            covered = y.between(predicted["lower"], predicted["upper"]).mean()
            width = (predicted["upper"] - predicted["lower"]).mean()
            rows.append({"curve": name, "coverage": covered, "width": width})
    show("Half a range beyond the data", pd.DataFrame(rows).groupby("curve", as_index=False).mean())


def sobol():
    rows = []
    for rng in map(np.random.default_rng, SEEDS):
        x = hard.frame(rng.uniform(-np.pi, np.pi, (300, 3)))
        fitted = fit(x.assign(y=hard.ishigami(x)))
        shares = fitted.relevance(by="term", over=hard.ishigami_grid())["mean"]
        error = shares.sub(hard.ishigami_indices(), fill_value=0).abs().max()
        rows.append({"largest error": error, "ok": fitted.diagnostics().ok})
    show("Ishigami's Sobol indices", rows)


def other_models():
    """Under laplace, which takes seconds where NUTS takes minutes."""
    models = [name for name in pmr.__all__ if hasattr(getattr(pmr, name), "build")]
    pairs = [(m, k) for m in models for k in ("outliers", "repeated_rows", "multiplicative")]
    pairs += [("ArdNetwork", kind) for kind in ("censored", "binary", "counts")]
    for model, kind in pairs:
        if model == "SparseAnova":
            continue
        rows = []
        for seed in SEEDS[:2]:
            fitted, terms = fit_kind(
                kind, seed, model=getattr(pmr, model)(), method="laplace", draws=100
            )
            shares, true = fitted.relevance(), set(":".join(terms).split(":"))
            sure = set(shares.index[shares["prob"] > 0.9])
            rows.append(
                {
                    "missed": len(true - sure),
                    "false": len(sure - true),
                    "x0": shares.loc["x0", "mean"],
                }
            )
        show(f"{model} on {kind}", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", pmr.ConvergenceWarning)  # counted in the results
    parts = {part.__name__: part for part in (kinds, small, beyond, sobol, other_models)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]() if chosen in parts else kinds([chosen])
