"""Held-out error on real tables, beside gradient boosting.

Usage: python benchmarks/real_tables.py [--short] [--plain] [--folds N] [TABLE ...]

A TABLE is an example's name, or the path of the aluminium yield-strength file, which is split by
composition. --short keeps every default but the sampler's, and runs two chains of 150 + 150.
--plain holds the noise to be normal and independent.
"""

import argparse
import warnings

import pandas as pd
from protocol import fit, scores, show, splits, timed
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import GroupKFold

import pymc_relevance as pmr


def by_composition(path):
    table = pd.read_csv(path).astype({"Processing": "category"})
    composition = table.groupby(list(table.columns[1:-1])).ngroup()
    folds = GroupKFold(5, shuffle=True, random_state=0).split(table, groups=composition)
    return [(table.iloc[train], table.iloc[test]) for train, test in folds]


def compare(train, test, seed, options):
    with timed() as spent:
        fitted = fit(train, seed, **options)
    boosted = HistGradientBoostingRegressor(random_state=0).fit(
        train.iloc[:, :-1], train.iloc[:, -1]
    )
    theirs = ((boosted.predict(test.iloc[:, :-1]) - test.iloc[:, -1]) ** 2).mean()
    own = scores(fitted, test) | {"log density": fitted.log_density(test).mean()}
    return own | {"boosting mse": theirs, "seconds": spent.wall}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true")
    parser.add_argument("--plain", action="store_true")
    parser.add_argument("--folds", type=int, default=10)
    parser.add_argument("tables", nargs="*", default=["auto-mpg", "boston", "concrete"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", pmr.ConvergenceWarning)  # counted in the results
    options = {"draws": 150, "tune": 150, "chains": 2} if arguments.short else {}
    if arguments.plain:
        options |= {"model": pmr.SparseAnova(likelihood="normal"), "groups": False, "time": False}
    for name in arguments.tables:
        pairs = (by_composition if name.endswith(".csv") else splits)(name)[: arguments.folds]
        rows = [compare(*pair, seed, options) for seed, pair in enumerate(pairs)]
        show(f"{name}, each fold", rows)
        show(f"{name}, mean", [pd.DataFrame(rows).mean()])
