"""Time and memory beside the peers, on equal cores.

Usage: python benchmarks/performance.py [--delve FILE] [part ...]

EBM is the Explainable Boosting Machine of `interpret-core`, at its defaults but on every core. It is
stopped once it has taken `--patience` times as long as the product, and its time is then a lower bound.
"""

import argparse
import cProfile
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from protocol import FRIEDMAN_TERMS, fit, public, scores, show, timed

import pymc_relevance as pmr

CORES = len(os.sched_getaffinity(0))
EBM = f"""
import sys, pandas as pd
from interpret.glassbox import ExplainableBoostingRegressor
table = pd.read_parquet(sys.argv[1])
print(flush=True)
ExplainableBoostingRegressor(n_jobs={CORES}).fit(table.iloc[:, :-1], table.iloc[:, -1])
"""


def beside_ebm(table, seconds):
    with tempfile.TemporaryDirectory() as folder:
        table.to_parquet(path := Path(folder) / "table.parquet")
        command = [sys.executable, "-c", EBM, path]
        with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as peer:
            peer.stdout.readline()  # its imports are not timed
            start, bound = time.perf_counter(), ""
            try:
                assert peer.wait(options.patience * seconds) == 0
            except subprocess.TimeoutExpired:
                os.killpg(peer.pid, signal.SIGKILL)
                bound = "over "
            theirs = time.perf_counter() - start
    return {
        "seconds": seconds,
        "EBM": f"{bound}{theirs:.1f}",
        "ratio": f"{bound}{theirs / seconds:.2f}",
    }


def alone(function, *arguments):
    """In a new process, whose peak memory is then its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_gb():
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1e6


def friedman(rows, inputs=10):
    table = pmr.load_example("friedman", rows=rows, random_seed=7)
    idle = np.random.default_rng(0).random((rows, inputs - 10))
    return pd.DataFrame(idle, columns=[f"x{i}" for i in range(11, inputs + 1)]).join(table)


def warm():
    fit(pmr.load_example("auto-mpg").head(100), draws=200)


def one_table(name, table, seeds=1):
    """The median over the seeds."""
    runs = []
    for seed in range(seeds):
        with timed() as spent:
            diagnostics = fit(table, seed).diagnostics()
        print(f"{name}, {spent.wall:.0f} s. {diagnostics}", file=sys.stderr, flush=True)
        runs.append((spent.wall, diagnostics.ok))
    seconds, ok = np.transpose(runs)
    row = {"ok": ok.all(), "least": seconds.min(), "most": seconds.max()}
    show(name, [row | beside_ebm(table, np.median(seconds))])


def tables():
    warm()
    for name, seeds in {"friedman": 5, "auto-mpg": 5, "boston": 1, "concrete": 1}.items():
        one_table(name, pmr.load_example(name), seeds)


def diamonds():
    warm()
    one_table("diamonds", public("ggplot2", "diamonds", "price"))


def ames():
    warm()
    one_table("ames", public("openintro", "ames", "price").drop(columns=["Order", "PID"]))


def one_size(rows, inputs, with_the_rest):
    warnings.simplefilter("ignore")
    warm()
    table = friedman(rows, inputs)
    with timed() as spent:
        fitted = fit(table)
    prob = fitted.relevance("term")["prob"]
    right = set(prob.index[prob > 0.9]) == set(FRIEDMAN_TERMS)
    row = {"rows": rows, "inputs": inputs, "ok": fitted.diagnostics().ok, "right terms": right}
    row |= {"peak GB": peak_gb(), "seconds": spent.wall}
    with tempfile.TemporaryDirectory() as folder:
        steps = {
            "report": lambda: fitted.report(f"{folder}/report.html"),
            "save": lambda: fitted.save(f"{folder}/fit.nc"),
            "predict": lambda: fitted.predict(table),
            "loo": fitted.loo,
        }
        for name, step in steps.items() if with_the_rest else ():
            with timed() as spent:
                step()
            row[name] = f"{spent.wall:.1f} s, {peak_gb():.2f} GB"
    return row


def sizes():
    rows = []
    for count, inputs in ((100_000, 10), (1_000_000, 10), (500, 100), (500, 1000)):
        row = alone(one_size, count, inputs, False)
        has_a_peer = (count, inputs) in ((1_000_000, 10), (500, 100))
        rows.append(
            row | (beside_ebm(friedman(count, inputs), row["seconds"]) if has_a_peer else {})
        )
    show("Long and wide tables", rows)


def after_a_long_fit():
    show("What follows a fit of a million rows", [alone(one_size, 1_000_000, 10, True)])


def shares():
    """The part of a fit that goes to its shares, which are found anew at each look at the diagnostics."""
    from pymc_relevance.analysis import explanation

    def seconds_in(profile, function):
        return sum(own.totaltime for own in profile.getstats() if own.code is function.__code__)

    warm()
    rows, named = [], ("friedman", "auto-mpg")
    for table in (*map(pmr.load_example, named), friedman(100_000), friedman(500, 1000)):
        with timed() as spent, cProfile.Profile() as profile:
            fit(table, cores=1)
        seconds = seconds_in(profile, explanation.Explanation.__init__)
        seconds -= seconds_in(profile, explanation.diagnose)
        rows.append({"shape": table.shape, "seconds": spent.wall, "part": seconds / spent.wall})
    show("The time of the shares", rows)


def gradients():
    import plain
    from pymc_relevance.inference.gradient.collapsed import collapsed_density
    from pymc_relevance.inference.gradient.density import model_density
    from pymc_relevance.inference.results import flatten
    from pymc_relevance.inference.settings import one_blas_thread

    rows = []
    for count in (200, 2000):
        table = friedman(count)
        standard, fitted = ((table - table.mean()) / table.std()).to_numpy(), fit(table)
        draw = {name: values[-1] for name, values in flatten(fitted.idata).items()}
        densities = {
            "product": collapsed_density(fitted._problem, draw),  # at a draw, since its cost varies
            "plain": model_density(plain.anova(standard[:, :-1], standard[:, -1])),
        }
        row = {"rows": count}
        for side, density in densities.items():
            density.value_and_gradient(density.starts[0])
            with one_blas_thread(), timed() as spent:
                for _ in range(repeats := 20_000 // count if side == "plain" else 300):
                    density.value_and_gradient(density.starts[0])
            row[f"{side} ms"] = 1000 * spent.wall / repeats
        rows.append(row | {"ratio": row["plain ms"] / row["product ms"]})
    show("A gradient of SparseAnova under NUTS", rows)


def one_kernel_machine(name, path, sampling):
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9,) * 2)
    table = pd.read_csv(path)
    with timed() as spent:
        fitted = fit(table, model=getattr(pmr, name)(), **sampling)
    error = scores(fitted, table.tail(500))["mse"] / table.iloc[:, -1].var()
    row = {"model": name, **sampling, "ok": fitted.diagnostics().ok, "fitted mse / variance": error}
    return row | {"seconds": spent.wall, "peak GB": peak_gb()}


def kernel_machines():
    """NUTS takes hours on so many rows, so a few of its steps show its memory."""
    laplace, nuts = {"method": "laplace"}, {"method": "nuts", "draws": 10, "tune": 10, "chains": 2}
    names = "ArdGaussianProcess", "SupportVectorRegression", "RelevanceVectorMachine", "BasisSearch"
    runs = [*((name, laplace) for name in names), (names[0], nuts)]
    for name, sampling in runs if options.delve else ():
        row = alone(one_kernel_machine, name, options.delve, sampling)
        show("All the rows of a DELVE set", [row])


if __name__ == "__main__":
    every = tables, diamonds, ames, sizes, after_a_long_fit, shares, gradients, kernel_machines
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delve", help="a DELVE set as CSV, with its target last")
    parser.add_argument("--patience", type=float, default=2.5)
    parser.add_argument("parts", nargs="*", help=", ".join([*parts, "draws"]))
    options = parser.parse_args()
    warnings.simplefilter("ignore", pmr.ConvergenceWarning)  # shown in the results
    for chosen in options.parts or [*parts, "draws"]:
        if chosen == "draws":
            subprocess.run(
                [sys.executable, Path(__file__).with_name("speed.py"), "anova"], check=True
            )
        else:
            parts[chosen]()
