"""Seconds for each feature, through Python, the estimators, Dask and the command line.

Usage: python benchmarks/interfaces.py [short|long]

The short table is ISLR's `Carseats`, of 400 rows. The long one has 200,000 rows of Ishigami's function,
with noise, two irrelevant numbers and an irrelevant category. Predictions are of every row, and
explanations of 100. A command's time includes starting Python.
"""

import subprocess
import sys
import tempfile
import warnings
from contextlib import chdir

import dask.dataframe as dd
import numpy as np
import pandas as pd
from protocol import fit, public, show, timed

import pymc_relevance as pmr


def long_table(rows=200_000):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.uniform(-np.pi, np.pi, (rows, 5)), columns=list("abcde"))
    y = x.eval("sin(a) * (1 + 0.1 * c**4) + 7 * sin(b) ** 2") + rng.normal(size=rows)
    return x.assign(site=rng.choice(list("uvwx"), rows), y=y)


TABLES = {"short": lambda: public("ISLR", "Carseats", "Sales"), "long": long_table}


def command(line):
    subprocess.run(
        [sys.executable, "-m", "pymc_relevance", *line.split()], check=True, capture_output=True
    )


def seconds(table):
    inputs, target, results, spent = table.iloc[:, :-1], table.columns[-1], {}, {}
    table.to_csv("table.csv", index=False)
    table.head(100).to_csv("few.csv", index=False)
    steps = {
        "pmr.fit": lambda: fit(table),
        "pmr.fit, from Dask": lambda: fit(dd.from_pandas(table, npartitions=4)),
        "RelevanceRegressor.fit": lambda: pmr.RelevanceRegressor(random_state=0).fit(
            inputs, table[target]
        ),
        "RelevanceRegressor.predict": lambda: results["RelevanceRegressor.fit"].predict(inputs),
        "predict": lambda: results["pmr.fit"].predict(table),
        "contrast": lambda: results["pmr.fit"].contrast(inputs.columns[0], *inputs.iloc[:2, 0]),
        "explain": lambda: results["pmr.fit"].explain(table.head(100)),
        "performance": lambda: results["pmr.fit"].performance(),
        "subsets": lambda: results["pmr.fit"].subsets(),
        "loo": lambda: results["pmr.fit"].loo(),
        "report": lambda: results["pmr.fit"].report("report.html"),
        "save": lambda: results["pmr.fit"].save("fit.nc"),
        "pmr.load": lambda: pmr.load("fit.nc"),
        "pymc-relevance rank": lambda: command(f"rank table.csv --target {target} --seed 0"),
        "pymc-relevance report": lambda: command(
            f"report table.csv --target {target} --seed 0 --output other.html"
        ),
        "pymc-relevance predict": lambda: command("predict fit.nc table.csv"),
        "pymc-relevance explain": lambda: command("explain fit.nc few.csv"),
    }
    for name, step in steps.items():
        with timed() as own:
            results[name] = step()
        spent[name] = own.wall
        print(name, f"{own.wall:.1f}", flush=True)
    return spent


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    fit(pmr.load_example("bishop")).loo()  # imports and compiles before the timing
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        columns = {name: seconds(TABLES[name]()) for name in sys.argv[1:] or TABLES}
    show("Seconds", pd.DataFrame(columns).reset_index(names="step"))
