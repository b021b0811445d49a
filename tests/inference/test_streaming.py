import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_worker
from pymc_relevance.tables.io import partitions

import pymc_relevance as pmr

pytestmark = pytest.mark.filterwarnings("ignore::pymc_relevance.ConvergenceWarning")
QUICK = {"draws": 200, "tune": 100, "chains": 2, "random_seed": 0, "progressbar": False}


@pytest.fixture(autouse=True)
def _a_small_sample(monkeypatch):
    monkeypatch.setattr(partitions, "SAMPLED_ROWS", 3000)


@pytest.fixture(scope="module")
def long():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(-1, 1, (20_000, 3)), columns=list("abc"))
    table["k"] = np.where(np.arange(20_000) == 777, "rare", rng.choice(["u", "v"], 20_000))
    f = np.sin(3 * table.a) + table.a * table.b + (table.k == "u")
    return table.assign(y=(f + rng.normal(0, 0.5, 20_000)).mask(table.index == 5))


def assert_same_posterior(streamed, whole):
    """Means within 0.005, and as sure: from its sample alone, a fit would be 2.6 times less so."""
    ours, theirs = streamed.relevance(), whole.relevance()
    assert streamed.table.rows < 3100 < streamed.table.all_rows == whole.table.rows
    np.testing.assert_allclose(ours["mean"], theirs["mean"][ours.index], atol=0.005)
    assert streamed.effect("a")["sd"].mean() / whole.effect("a")["sd"].mean() == pytest.approx(
        1, abs=0.3
    )


@pytest.mark.parametrize("likelihood", ["normal", "student-t", "bernoulli"])
@pytest.mark.slow
def test_a_parquet_data_set_gives_the_in_memory_posterior(long, tmp_path, likelihood):
    if likelihood == "bernoulli":
        long = long.assign(y=(long.y + np.random.default_rng(1).logistic(size=len(long)) > 0.5) * 1)
    dd.from_pandas(long, 5).to_parquet(tmp_path / "rows")
    model = pmr.SparseAnova(2, functions=8, likelihood=likelihood)
    streamed = pmr.fit(tmp_path / "rows", "y", model=model, **QUICK)
    assert_same_posterior(streamed, pmr.fit(long, "y", model=model, **QUICK))
    streamed.save(tmp_path / "fit.nc")
    assert pmr.load(tmp_path / "fit.nc").relevance("term").equals(streamed.relevance("term"))


def test_a_streamed_contrast_does_not_count_its_sample_twice():
    """The whole table shows the effect clearly, and the sample alone does not."""
    rng, rows = np.random.default_rng(0), 200_000
    table = pd.DataFrame({"a": rng.normal(size=rows), "treated": rng.random(rows) < 0.5})
    table["y"] = rng.random(rows) < 0.5 + 0.03 * table.treated
    model = pmr.SparseAnova(order=1, functions=1)
    streamed = pmr.fit(dd.from_pandas(table, npartitions=4), "y", model=model, **QUICK)
    row, error = streamed.contrast("treated", False, True).iloc[0], rows**-0.5
    observed = table.groupby("treated").y.mean().diff()[True]
    assert row["mean"] == pytest.approx(observed, abs=error)
    assert row["sd"] == pytest.approx(error, rel=0.3)


@pytest.mark.slow
def test_an_exposure_streams_and_weights_are_refused(long):
    rng, inputs = np.random.default_rng(1), long.dropna().assign(days=lambda own: own.c + 1.1)
    rates = inputs.assign(y=rng.poisson(inputs.days * np.exp(inputs.y / 2))).drop(columns="c")
    options = {"exposure": "days", "model": pmr.SparseAnova(2, functions=8), **QUICK}
    parts = dd.from_pandas(rates, 5)
    streamed, whole = (pmr.fit(own, "y", **options).effect("a") for own in (parts, rates))
    np.testing.assert_array_less(abs(streamed["mean"] - whole["mean"])[5:-5], 2 * whole["sd"][5:-5])
    with pytest.raises(pmr.InputError, match="or weights"):
        pmr.fit(parts, "y", weights="days")


@pytest.fixture
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as own,
    ):
        yield own


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_answers(
    long, small, client, tmp_path, monkeypatch
):
    def lose_the_worker_once(marker):
        import os

        try:
            get_worker()
            marker.mkdir()
        except ValueError, FileExistsError:
            return
        os._exit(1)

    def part_way(part, partition_info=None):
        if partition_info and partition_info["number"] == 3 and (tmp_path / "reducing").exists():
            lose_the_worker_once(tmp_path / "fit")
        return part

    def announced(*arguments, total=partitions.Partitions.total):
        (tmp_path / "reducing").touch()
        return total(*arguments)

    monkeypatch.setattr(partitions.Partitions, "total", announced)
    rows = dd.from_pandas(long, 5)
    streamed = pmr.fit(rows.map_partitions(part_way, meta=rows._meta), "y", **QUICK)
    assert (tmp_path / "fit").exists()
    assert_same_posterior(streamed, pmr.fit(long, "y", **QUICK))

    executor, submitted = client.get_executor(), []
    submit = executor.submit

    def with_a_loss(job):
        submitted.append(job)
        marker = tmp_path / "study" if len(submitted) == 2 else tmp_path
        return submit(lambda: lose_the_worker_once(marker) or job())

    executor.submit = with_a_loss
    study = pmr.stability(small, "y", partitions=3, executor=executor, **QUICK)
    assert (tmp_path / "study").exists()
    pd.testing.assert_frame_equal(
        study.shares, pmr.stability(small, "y", partitions=3, **QUICK).shares
    )
