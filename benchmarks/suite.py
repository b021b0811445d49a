"""The default fit beside four peers, on every CSV file in a folder. The target is the last column.

Usage: python benchmarks/suite.py FOLDER [--quick | --times] [--seed N] [--only TABLE ...] [--output FILE]

Held-out scores are over `KFold(3, shuffle=True, random_state=seed)`. A binary target's RMSE is that of
its probability. A peer's predictive distribution is normal, with the sd of its own held-out errors.

One more fit, with default settings on one core, is of the first fold with three shuffled columns added.
It gives their `prob`, the convergence, and the CPU time beside EBM's on the same table. EBM is stopped
after 200 seconds, which can only count against the product.

--quick takes about 90 minutes for eighteen tables of up to 2,000 rows: the held-out scores come from two
chains of 200 draws, and EBM is only timed. The peers' predictions are cached in build/peers.
--times leaves the held-out scores out.
"""

import argparse
import time
import warnings
from importlib.metadata import version
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from protocol import fit, show, timed
from scipy import stats
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import pymc_relevance as pmr

PEERS = {
    "CatBoost": "catboost",
    "extra trees": "scikit-learn",
    "linear": "scikit-learn",
    "EBM": "interpret-core",
}
SHUFFLED = ["shuffled 1", "shuffled 2", "shuffled 3"]
EBM_SECONDS = 200  # on a table that it can separate, it may boost for most of an hour
SHORT = {"draws": 200, "chains": 2}
cached = joblib.Memory(Path(__file__).parent.parent / "build" / "peers", verbose=0).cache


def is_binary(table):
    return set(table.iloc[:, -1]) == {0, 1}


def folds(table, seed):
    return list(KFold(3, shuffle=True, random_state=seed).split(table))


def with_shuffled(table, seed):
    """Three of the inputs again, each in a random order."""
    rng, inputs = np.random.default_rng(seed), table.iloc[:, :-1]
    sources = rng.choice(inputs.columns, len(SHUFFLED), replace=False)
    copies = {n: rng.permutation(inputs[s]) for n, s in zip(SHUFFLED, sources, strict=True)}
    return inputs.assign(**copies).join(table.iloc[:, -1])


def peer(name, binary):
    if name == "CatBoost":
        from catboost import CatBoostClassifier, CatBoostRegressor

        kind = CatBoostClassifier if binary else CatBoostRegressor
        return kind(verbose=0, thread_count=1, allow_writing_files=False)
    if name == "EBM":
        from interpret import glassbox

        kind = "Classifier" if binary else "Regressor"
        deadline = time.process_time() + EBM_SECONDS
        return getattr(glassbox, f"ExplainableBoosting{kind}")(
            n_jobs=1, callback=lambda *progress: time.process_time() > deadline
        )
    if name == "extra trees":
        return (ExtraTreesClassifier if binary else ExtraTreesRegressor)(300, random_state=0)
    linear = LogisticRegressionCV(max_iter=2000) if binary else RidgeCV(np.logspace(-3, 3, 13))
    return make_pipeline(StandardScaler(), linear)


@cached
def peer_fit(name, release, table, train, test):
    """Predictions of the test rows, and CPU seconds. `release` is only part of the cache's key."""
    inputs, target, model = table.iloc[:, :-1], table.iloc[:, -1], peer(name, is_binary(table))
    inputs = inputs if name == "EBM" else pd.get_dummies(inputs, dtype=float).to_numpy()
    rows = inputs.iloc if name == "EBM" else inputs
    with timed() as spent:
        model.fit(rows[train], target.iloc[train])
    if is_binary(table):
        return model.predict_proba(rows[test])[:, 1], spent.cpu
    return model.predict(rows[test]), spent.cpu


def peer_scores(name, table, seed):
    mean, target = np.empty(len(table)), table.iloc[:, -1].to_numpy()
    for train, test in folds(table, seed):
        mean[test] = peer_fit(name, version(PEERS[name]), table, train, test)[0]
    rmse = np.sqrt(np.mean((mean - target) ** 2))
    if is_binary(table):
        density = stats.bernoulli.logpmf(target, mean.clip(1e-3, 1 - 1e-3))
        return {"rmse": rmse, "log density": density.mean(), "coverage": np.nan}
    covered = np.abs(mean - target) < stats.norm.ppf(0.945) * rmse
    density = stats.norm.logpdf(target, mean, rmse)
    return {"rmse": rmse, "log density": density.mean(), "coverage": covered.mean()}


def own_scores(table, seed, options):
    parts = []
    for train, test in folds(table, seed):
        fitted, rows = fit(table.iloc[train], cores=1, **options), table.iloc[test]
        parts.append(fitted.predict(rows).assign(density=fitted.log_density(rows)))
    predicted, target = pd.concat(parts).loc[table.index], table.iloc[:, -1]
    covered = target.between(predicted["lower"], predicted["upper"]).mean()
    return {
        "rmse": np.sqrt(np.mean((predicted["mean"] - target) ** 2)),
        "log density": predicted["density"].mean(),
        "coverage": np.nan if is_binary(table) else covered,
    }


def default_fit(table, seed):
    table = with_shuffled(table, seed)
    with timed() as spent:
        fitted = fit(table.iloc[folds(table, seed)[0][0]], cores=1)
    prob = fitted.relevance()["prob"].reindex(SHUFFLED)
    return {
        "likelihood": fitted.model.likelihood,
        "shuffled prob": prob.mean(),
        "highest": prob.max(),
        "converged": fitted.diagnostics().ok,
        "seconds": spent.cpu,
    }


def ebm_seconds(table, seed):
    """Never from the cache, since a machine's speed changes from run to run."""
    table = with_shuffled(table, seed)
    return peer_fit.func("EBM", version(PEERS["EBM"]), table, *folds(table, seed)[0])[1]


def times(table, seed):
    return default_fit(table, seed) | {"EBM seconds": ebm_seconds(table, seed)}


def measure(table, seed, quick):
    row = own_scores(table, seed, SHORT if quick else {}) | times(table, seed)
    for name in [name for name in PEERS if not (quick and name == "EBM")]:
        row |= {f"{name} {score}": x for score, x in peer_scores(name, table, seed).items()}
    return row


def summary(results):
    """Ratios are geometric means over the tables."""
    errors = results.filter(like=" rmse")
    best = errors.drop(columns="EBM rmse", errors="ignore").min(axis=1)
    figures = {
        **{f"rmse over {c[:-5]}'s": stats.gmean(results["rmse"] / errors[c]) for c in errors},
        "rmse over the best of the first three": stats.gmean(results["rmse"] / best),
        "the same, at worst": (results["rmse"] / best).max(),
        **results[["log density", "coverage", "shuffled prob", "converged"]].mean(),
    }
    return [{"figure": name, "value": value} for name, value in figures.items()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--times", action="store_true")
    parser.add_argument("--seed", type=int, default=5)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--output", type=Path, help="a CSV file of every score")
    given = parser.parse_args()
    warnings.simplefilter("ignore")  # convergence is among the results
    threadpool_limits(1)
    fit(pmr.load_example("bishop").eval("y = y > 0"), **SHORT)  # compiles before the timing
    rows = []
    for path in sorted(given.folder.glob("*.csv")):
        if path.stem in (given.only or [path.stem]):
            own = pd.read_csv(path), given.seed
            rows.append(
                {"table": path.stem} | (times(*own) if given.times else measure(*own, given.quick))
            )
            print(path.stem, f"{rows[-1]['seconds']:.0f} s", flush=True)
            if given.output:
                pd.DataFrame(rows).to_csv(given.output, index=False)
    results = pd.DataFrame(rows)
    show("The default fit", results.loc[:, :"EBM seconds"])
    print(f"Seconds over EBM's: {stats.gmean(results['seconds'] / results['EBM seconds']):.2f}")
    if not given.times:
        for score in ("rmse", "log density", "coverage"):
            show(score, results[["table"]].join(results.filter(like=score)))
        show("Summary", summary(results))
