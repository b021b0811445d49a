"""Run the notebooks. Usage: python notebooks/execute.py [--quick] [notebook ...]

A full run saves the outputs. A quick run only checks that every cell works: it shortens each
chain, skips the cells tagged "full-size", which assert convergence, and saves nothing.
"""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
from nbclient import NotebookClient

SHORTEN = """
import pymc as pm
import pymc_relevance as pmr

def _shortened(function):
    return lambda *args, **options: function(*args, **{**options, "draws": 30, "tune": 40, "chains": 2})

pmr.fit, pm.sample = _shortened(pmr.fit), _shortened(pm.sample)
"""


def execute(path, quick):
    notebook = nbformat.read(path, as_version=4)
    if quick:
        kept = [cell for cell in notebook.cells if "full-size" not in cell.metadata.get("tags", [])]
        notebook.cells = [nbformat.v4.new_code_cell(SHORTEN), *kept]
    NotebookClient(notebook, timeout=900, record_timing=False).execute()
    if not quick:
        nbformat.write(notebook, path)
    print(f"ran {Path(path).name}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument(
        "notebooks", nargs="*", default=sorted(Path(__file__).parent.glob("*.ipynb"))
    )
    options = parser.parse_args()
    # Libraries' notices to each other would put this machine's paths in the saved outputs.
    os.environ["PYTHONWARNINGS"] = "ignore::FutureWarning"
    with ThreadPoolExecutor(2) as pool:  # each has a kernel of its own
        list(pool.map(lambda path: execute(path, options.quick), options.notebooks))
