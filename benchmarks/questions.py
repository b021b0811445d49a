"""Contrasts, subsets and held-out scores against known truth, and what each question costs.

Usage: python benchmarks/questions.py contrasts|subsets [--tables N] [--first-seed N]
       python benchmarks/questions.py times FOLDER
       python benchmarks/questions.py many-rows

The simulated tables are fitted with two chains of 250 draws. `times` sets each question beside a default
fit of every CSV file in a folder, in CPU seconds on one core. With --short that fit has short chains too.
"""

import argparse
import resource
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from protocol import fit, show, timed
from scipy.special import expit

import pymc_relevance as pmr

SHORT = {"draws": 250, "chains": 2, "cores": 1}


def confounded(rng, kind):
    """A treatment and a dose that both depend on two of the causes, and the target's mean at any rows."""
    rows = int(rng.choice([200, 400, 800]))
    x = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["age", "risk", "other", "unused"])
    x["treated"] = rng.random(rows) < expit(x.age + 0.5 * x.risk)
    x["dose"] = 0.6 * x.age + 0.8 * rng.normal(size=rows)
    effect, slope, bend = rng.choice([-1, 1], 3) * rng.uniform(0.3, 1, 3)
    together = rng.choice([0, 0.4])

    def mean(x):
        f = x.treated * (effect + together * x.other) + slope * np.tanh(x.dose) + 0.8 * x.age
        f = f + bend * np.cos(1.5 * x.risk)
        return {"number": f, "event": expit(f), "count": np.exp(1 + f / 2)}[kind]

    draw = {"number": rng.normal, "event": lambda p: rng.random(rows) < p, "count": rng.poisson}[
        kind
    ]
    return x.assign(y=draw(mean(x))), mean


def contrasts(seed):
    kind = ["number", "number", "event", "count"][seed % 4]
    table, mean = confounded(np.random.default_rng(seed), kind)
    fitted = fit(table, seed, **SHORT)
    for name, start, end in (("treated", False, True), ("dose", -1, 1)):
        truth = np.mean(mean(table.assign(**{name: end})) - mean(table.assign(**{name: start})))
        row = fitted.contrast(name, start, end).iloc[0]
        yield {"kind": kind, "input": name, "covered": row["lower"] <= truth <= row["upper"]}


def with_decoys(rng, rows):
    """Four causes, each with a decoy that correlates with it at 0.8, and two unrelated inputs."""
    x = rng.normal(size=(rows, 10))
    x[:, 4:8] = 0.8 * x[:, :4] + 0.6 * x[:, 4:8]
    f = x[:, 0] + np.sin(1.5 * x[:, 1]) + 0.6 * x[:, 2] * (1 + x[:, 3]) + 0.4 * x[:, 3]
    return pd.DataFrame(x).add_prefix("x").assign(y=f + rng.normal(size=rows))


def subsets(seed):
    """The subset's error on new rows is that of a fresh fit with those inputs alone."""
    rng = np.random.default_rng(seed)
    table, new = with_decoys(rng, 300), with_decoys(rng, 5000)
    found = (fitted := fit(table, seed, **SHORT)).subsets()

    def gap(claimed, error, model):
        return (claimed - np.sqrt(np.mean((model.predict(new)["mean"] - new.y) ** 2))) / error

    row = {"true set": set(found.suggested) == {"x0", "x1", "x2", "x3"}}
    gaps = {"performance": gap(*fitted.performance().loc["rmse"], fitted)}
    for label, size in (("suggested", len(found.suggested)), ("two inputs", 2)):
        step = found.path.loc[size]
        refitted = fit(table[[*step["inputs"], "y"]], seed, **SHORT)
        gaps[label] = gap(step["rmse"], step["rmse_se"], refitted)
    within = {f"{name} within 2 se": abs(own) < 2 for name, own in gaps.items()}
    yield row | within | {f"{name}, mean gap in se": own for name, own in gaps.items()}


def times(path, options):
    table = pd.read_csv(path)
    with timed() as spent:
        fitted = fit(table, **options)
    name, rows = fitted.relevance().index[0], table.sample(1000, replace=True, random_state=0)
    first, second = table[name].dropna().drop_duplicates().iloc[:2]
    row = {"table": path.stem, "remainder": bool(fitted.model.remainder), "fit": spent.cpu}
    questions = {
        "draws": lambda: fitted.draws(table),
        "contrast": lambda: fitted.contrast(name, first, second),
        "explain 1,000": lambda: fitted.explain(rows),
        "performance": fitted.performance,
        "subsets": fitted.subsets,  # after performance, whose cross-validation it shares
        "to_arviz": fitted.to_arviz,
    }
    for label, ask in questions.items():
        with timed() as spent:
            ask()
        row[label] = spent.cpu
    print(row, flush=True)
    return row


def many_rows():
    fitted, new = (
        fit(pmr.load_example("friedman")),
        pmr.load_example("friedman", rows=10**6, random_seed=1),
    )
    with timed() as spent:
        predicted = fitted.predict(new)
    gap = (predicted.head(5000) - fitted.predict(new.head(5000))).abs().div(predicted["sd"], axis=0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return {"seconds": spent.wall, "peak GB": peak, **gap.mean().add_prefix("mean gap in sds: ")}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["contrasts", "subsets", "times", "many-rows"])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--tables", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--short", action="store_true")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds = range(given.first_seed, given.first_seed + given.tables)
    if given.part == "contrasts":
        results = pd.DataFrame([row for seed in seeds for row in contrasts(seed)])
        show("Coverage of 89% intervals", results.groupby(["kind", "input"]).mean().reset_index())
        show("In all", [results[["covered"]].mean()])
    elif given.part == "subsets":
        show(
            "Subsets",
            pd.DataFrame([row for seed in seeds for row in subsets(seed)]).mean().reset_index(),
        )
    elif given.part == "times":
        fit(
            pmr.load_example("bishop"), **SHORT
        ).to_arviz()  # imports and compiles before the timing
        options = SHORT if given.short else {"cores": 1}
        show("CPU seconds", [times(path, options) for path in sorted(given.folder.glob("*.csv"))])
    else:
        show("A million rows", [many_rows()])
