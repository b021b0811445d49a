import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numba.core import event
from pymc_relevance.analysis.predictive import loo
from pymc_relevance.models.algebra import chunks

import pymc_relevance as pmr

UNDER_A_MEMORY_CAP = """
import resource
import numpy as np, pymc_relevance as pmr

rng = np.random.default_rng(0)
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
for shape, model in [
    ((30, 2600), pmr.SparseAnova()),
    ((200, 200), pmr.SparseAnova(order=3)),
    ((200, 200), pmr.Supanova()),
    ((200, 400), pmr.ArdNetwork()),
    ((20_000, 3), pmr.ArdGaussianProcess(centres=20_000)),
    ((600_000, 2), pmr.SupportVectorRegression()),
]:
    try:
        pmr.fit(rng.random(shape), rng.random(shape[0]), model=model, progressbar=False)
    except pmr.InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory")
@pytest.mark.slow
def test_a_table_past_a_limit_is_refused_before_it_is_allocated():
    command = [sys.executable, "-c", UNDER_A_MEMORY_CAP]
    messages = subprocess.run(command, capture_output=True, text=True, check=True, timeout=100)
    assert ["limit" in line for line in messages.stdout.splitlines()] == [True] * 6


@pytest.mark.slow
def test_a_search_finds_a_pair_with_no_main_effects_among_many(quick_fit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(-1, 1, (300, 60))).add_prefix("x")
    fitted = quick_fit(
        table.assign(y=table.x3 + 2 * table.x17 * table.x41 + rng.normal(0, 0.4, 300))
    )
    prob = fitted.relevance("term")["prob"]
    assert set(prob.index[prob > 0.9]) == {"x3", "x17:x41"}
    assert len(prob) < 200
    noise = quick_fit(table.assign(y=rng.normal(size=300)))
    assert noise.relevance("term")["prob"].max() < 0.9


@pytest.mark.parametrize(("name", "method"), [("SparseAnova", "gibbs"), ("ArdNetwork", "nuts")])
@pytest.mark.slow
def test_a_second_table_compiles_nothing(quick_fit, name, method):
    quick_fit(pmr.load_example("friedman", rows=60).iloc[:, 2:], name, method)
    with event.install_recorder("numba:compile") as compiled:
        quick_fit(pmr.load_example("friedman", rows=90).iloc[:, 4:], name, method)
    assert not compiled.buffer


@pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")
@pytest.mark.parametrize("groups", [None, "batch"])
def test_loo_in_chunks_is_loo_at_once(quick_fit, small, monkeypatch, groups):
    fitted = quick_fit(small.assign(batch=np.arange(40) % 8)[["a", "batch", "y"]], groups=groups)
    monkeypatch.setattr(loo, "_INTEGRATED_ROWS", 0)
    whole = fitted.loo()
    monkeypatch.setattr(chunks, "_CHUNK_CELLS", 1500)
    parts = fitted.loo()
    np.testing.assert_allclose(
        [parts.elpd, parts.se, parts.p], [whole.elpd, whole.se, whole.p], rtol=1e-4
    )
