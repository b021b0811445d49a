"""`pmr.read_table` beside `pandas.read_csv`, on a million clean rows. Usage: python benchmarks/reading.py

Each reading is in a process of its own, and each figure is the median of three. Memory is the growth of
that process's peak, after the imports.
"""

import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from protocol import show, timed

import pymc_relevance as pmr

ROWS = 10**6


def write(kind, path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(ROWS, 10))).add_prefix("x")
    if kind == "mixed":
        table = table.round(2).assign(
            x0=rng.choice(["north", "south", "east"], ROWS),
            x1=rng.integers(0, 1000, ROWS),
            x9=table["x9"].round(2).mask(rng.random(ROWS) < 0.02),
        )
    table.to_csv(path, index=False)


def measure(reader, path):
    read = {"pandas": pd.read_csv, "product": pmr.read_table}[reader]
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with timed() as spent:
        assert len(read(path)) == ROWS
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {"seconds": spent.cpu, "MB": (peak - before) / 1e3}


if __name__ == "__main__":
    pool = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with TemporaryDirectory() as folder, pool:
        for kind in ("numbers", "mixed"):
            pool.submit(write, kind, path := Path(folder) / f"{kind}.csv").result()
            medians = {
                reader: pd.DataFrame(pool.map(measure, [reader] * 3, [path] * 3)).median()
                for reader in ("pandas", "product")
            }
            show(kind, pd.DataFrame(medians).eval("ratio = product / pandas").reset_index())
