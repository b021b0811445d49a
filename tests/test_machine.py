"""A full disk, a read-only install, a closed pipe, and requests that are too large."""

import importlib.util
import resource
import subprocess
import sys
import threading
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from numba.core import caching
from pymc_relevance.inference import settings
from pymc_relevance.models.algebra import compiling

import pymc_relevance as pmr
from pymc_relevance.cli import main


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("method", ["save", "report"])
def test_a_write_that_fails_midway_leaves_the_fit_and_the_old_file(small_fit, tmp_path, method):
    (path := tmp_path / "kept").write_text("old")
    getattr(small_fit, method)(tmp_path / "whole")
    with full_disk(), pytest.raises(pmr.InputError, match="Cannot write"):
        getattr(small_fit, method)(path)
    assert path.read_text() == "old"
    assert {own.name for own in tmp_path.iterdir()} == {"kept", "whole"}
    assert small_fit.relevance().index[0] == "a"


def test_the_command_prints_its_result_when_the_save_fails(
    small_fit, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("pymc_relevance.commands.fit_quietly", lambda *_, **__: small_fit)
    with full_disk(), pytest.raises(SystemExit, match="2"):
        main(["rank", "--example", "bishop", "--save", str(tmp_path / "fit.nc")])
    printed = capsys.readouterr()
    assert printed.out.splitlines()[1].startswith("a")
    assert "Cannot write" in printed.err


def test_a_closed_pipe_is_silent(small, small_fit, tmp_path):
    small_fit.save(tmp_path / "fit.nc")
    pd.concat([small] * 100).to_csv(tmp_path / "new.csv", index=False)
    command = [sys.executable, "-m", "pymc_relevance", "predict", "fit.nc", "new.csv"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=-1, stderr=-1, text=True) as process:
        assert process.stdout.readline().startswith("line,mean")
        process.stdout.close()
        assert process.stderr.read() == ""


def compiled_module(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    sys.modules[path.stem] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


SOURCE = """from pymc_relevance.models.algebra.compiling import compiled
@compiled
def double(x):
    return 2 * x
"""


def test_the_cache_follows_every_compiled_file(tmp_path, monkeypatch):
    (tmp_path / "models").mkdir()
    (caller := tmp_path / "models/a_caller.py").write_text(SOURCE)
    hits = []
    for factor in "223":
        (tmp_path / "models/a_callee.py").write_text(SOURCE.replace("2", factor))
        monkeypatch.setattr(compiling, "SOURCE_DIGEST", compiling.source_digest(tmp_path))
        double = compiled_module(caller).double
        assert double(2) == 4
        hits.append(sum(double.stats.cache_hits.values()))
    assert hits == [0, 1, 0]


def test_compiled_code_runs_where_no_cache_can_be_written(tmp_path, monkeypatch):
    def refuse(locator):
        raise PermissionError

    (path := tmp_path / "read_only.py").write_text(SOURCE)
    filled_up = compiled_module(path).double
    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert compiled_module(path).double(2) == filled_up(2) == 4


def test_each_worker_thread_limits_its_own_blas(monkeypatch):
    limited, limit = set(), settings._blas().limit

    def record(**options):
        limited.add(threading.get_ident())
        return limit(**options)

    monkeypatch.setattr(settings._blas(), "limit", record)
    with settings.workers(2) as pool:
        assert set(pool.map(lambda _: threading.get_ident(), range(8))) <= limited


@pytest.mark.filterwarnings("ignore::pymc_relevance.ConvergenceWarning")
def test_five_draws_and_a_huge_seed(fit, small, tmp_path):
    fitted = fit(small, random_seed=2**100, draws=5, tune=5)
    fitted.save(tmp_path / "fit.nc")
    assert pmr.load(tmp_path / "fit.nc").idata.attrs["random_seed"] == 2**100
    fitted.report(tmp_path / "report.html")
    assert "Do not rely" in (tmp_path / "report.html").read_text("utf-8")
    with pytest.warns(UserWarning, match="Pareto"):
        assert np.isfinite(fitted.loo().elpd)


def test_what_is_too_large_is_refused_before_any_work(small, monkeypatch):
    monkeypatch.delattr("pymc_relevance.tables.preparation._encoded_inputs")
    wide = pd.DataFrame(np.zeros((12, 20_001))).add_prefix("x")
    product = "x0 ~ " + " * ".join(wide.columns[1:25])
    for data, options, message in [
        (wide, {"target": "x0"}, "20,000 inputs"),
        (small, {"target": "y", "draws": 10**9}, "draws times chains"),
        (small, {"target": "y", "chains": 10**6}, "chains can be at most"),
        (wide.iloc[:, :25], {"formula": product}, "16,777,215 terms"),
    ]:
        with pytest.raises(pmr.InputError, match=message):
            pmr.fit(data, **options)


def test_many_large_categories_get_advice_that_works():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({f"c{i}": pd.Categorical(rng.permutation(600) % 200) for i in range(80)})
    with pytest.raises(pmr.InputError, match="Name fewer inputs.*merge its rare levels") as refusal:  # noqa: RUF043
        pmr.fit(table.assign(y=rng.normal(size=600)), "y")
    assert "order=1" not in str(refusal.value)
