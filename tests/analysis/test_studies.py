from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from pymc_relevance.analysis.shares import views
from pymc_relevance.analysis.studies import stability
from scipy import stats

import pymc_relevance as pmr

pytestmark = pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")
QUICK = {"partitions": 4, "random_seed": 0, "progressbar": False, "draws": 100, "tune": 50}


def test_compare_scores_fits_and_shows_where_they_differ(fit, small, small_fit):
    straight = fit(small, model=pmr.SparseAnova(functions=1, finer={}, order=1), inputs=["b", "c"])
    both = pmr.compare({"straight": straight, "full": small_fit})
    assert list(both.loo.index) == ["full", "straight"]
    assert both.loo.loc["full", "elpd"] == pytest.approx(small_fit.loo().elpd)
    assert both.shares["full"].equals(small_fit.relevance()["mean"])
    assert both.ranks.loc["a", "full"] == 1
    assert both.ranks["straight"].isna().tolist() == [name == "a" for name in both.ranks.index]
    assert "Leave-one-out" in repr(both)


def test_compare_names_shares_that_disagree(fit):
    table = pmr.load_example("bishop")
    fits = {n: fit(table, model=pmr.SparseAnova(functions=n), inputs=["x1"]) for n in (1, 8)}
    (sentence,) = pmr.compare({"line": fits[1], "curve": fits[8]}).disagreements
    assert sentence.startswith("x1 has a share of")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.head(30), "different rows"),
        (lambda t: t[::-1], "different rows"),
        (lambda t: t.assign(y=2 * t.y), "different values of the target"),
        (lambda t: t.rename(columns={"y": "z"}), "different targets"),
    ],
)
def test_compare_refuses_fits_of_different_tables(quick_fit, small, small_fit, change, message):
    with pytest.raises(pmr.InputError, match=message):
        pmr.compare({"one": small_fit, "other": quick_fit(change(small))})


@pytest.fixture(scope="module")
def study(small):
    return pmr.stability(small, "y", **QUICK)


def test_stability_finds_what_stays(study):
    assert (study.ranks.loc["a"] == 1).all()
    assert study.ranks.shape == (3, 4)
    assert study.kept[["a", "c", "b:c"]].tolist() == [1, 1, 0]
    assert study.errors["mse"].mean() < 0.4  # the noise alone gives 0.16, and the mean 0.6
    for by in ("input", "term"):
        assert pmr.plot_stability(study, by).get_yticklabels()[0].get_text() in "ac"


def test_an_executor_changes_nothing(small, study):
    for pool in (ThreadPoolExecutor(2), ProcessPoolExecutor(1, get_context("spawn"))):
        with pool:
            pd.testing.assert_frame_equal(
                pmr.stability(small, "y", executor=pool, **QUICK).shares, study.shares
            )


def test_a_failed_partition_is_reported_and_groups_stay_together(small, monkeypatch, capsys):
    real, calls = stability._fit_and_score, []

    def flaky(train, test, *rest):
        calls.append(set(train.batch) & set(test.batch))
        return real(train, test, *rest) if len(calls) != 2 else 1 / 0

    monkeypatch.setattr(stability, "_fit_and_score", flaky)
    batched = small.assign(batch=np.arange(40) // 4)
    result = pmr.stability(batched, "y", groups="batch", **QUICK | {"progressbar": True})
    assert calls == [set()] * 4
    assert list(result.errors.index) == [0, 2, 3]
    assert "Partition 1 failed: ZeroDivisionError" in repr(result)
    assert "Partitions" in capsys.readouterr().err


def test_a_mistake_that_fails_every_partition_is_raised(small):
    with pytest.raises(pmr.InputError, match="no method 'gibs'"):
        pmr.stability(small, "y", method="gibs", **QUICK)


def test_rank_probabilities_share_ties_evenly():
    table = views.rank_probabilities(list("abc"), np.array([[0.5, 0, 0], [0.1, 0.3, 0]]))
    np.testing.assert_allclose(table, [[0.5, 0.5, 0], [0.5, 0.25, 0.25], [0, 0.25, 0.75]])


def test_loo_pit_is_uniform_only_under_the_right_noise(fit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(500)})
    table["y"] = rng.poisson(np.exp(4 * table.x - 2))
    right, wrong = (
        stats.kstest(fit(table, model=pmr.SparseAnova(likelihood=name)).loo_pit(), "uniform").pvalue
        for name in ("poisson", "normal")
    )
    assert wrong < 1e-3 < right
