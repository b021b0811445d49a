import warnings

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytensor
import pytest
from hypothesis import settings
from pymc_relevance.inference.settings import one_blas_thread

import pymc_relevance as pmr

plt.switch_backend("agg")
settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _as_inside_a_fit():
    with one_blas_thread():
        yield


@pytest.fixture(autouse=True)
def _figures_closed_afterwards():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def fit():
    """`pmr.fit` of the last column: seeded and silent."""

    def run(table, random_seed=0, **options):
        return pmr.fit(
            table, table.columns[-1], random_seed=random_seed, progressbar=False, **options
        )

    return run


@pytest.fixture(scope="session")
def small():
    """Forty rows: a curve, a category, and an input that does nothing."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(size=(40, 2)), columns=["a", "b"])
    table["c"] = rng.choice(["u", "v", "w"], 40)
    return table.assign(y=3 + np.sin(4 * table.a) + 0.7 * (table.c == "u") + rng.normal(0, 0.4, 40))


@pytest.fixture(scope="session")
def small_fit(fit, small):
    return fit(small)


@pytest.fixture(scope="session")
def friedman_fit(fit):
    return fit(pmr.load_example("friedman"))


@pytest.fixture(scope="session")
def assert_agree():
    """Two posteriors' means of a variable differ by under 4.5 Monte Carlo standard errors."""

    def check(first, second, name):
        means = [
            idata["posterior"][name].mean(("chain", "draw")).values for idata in (first, second)
        ]
        errors = [az.mcse(idata, var_names=name)[name].values for idata in (first, second)]
        np.testing.assert_array_less(np.abs(means[0] - means[1]), 4.5 * np.hypot(*errors))

    return check


@pytest.fixture(scope="session")
def finite_differences():
    def gradient(function, point, step=1e-5):
        steps = step * np.eye(len(point))
        return np.array([function(point + h) - function(point - h) for h in steps]) / (2 * step)

    return gradient


@pytest.fixture(scope="session")
def awkward():
    """Names and levels that a page, a plot or a spreadsheet could take for code; a date; some gaps."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "$x_1$": rng.uniform(-1, 1, 200),
            "<script>alert(1)</script>": rng.choice(["a & b", r"$\oops{$", "=SUM(A1)", None], 200),
            "=SUM(A1)": np.where(rng.random(200) < 0.1, np.nan, rng.uniform(-1, 1, 200)),
            "_a very long name, which says all about the day of the sale": pd.Timestamp("2020")
            + pd.to_timedelta(rng.integers(900, size=200), "D"),
        }
    )
    x, level, other, _ = (table[name] for name in table)
    f = x + (level == "a & b") * (1 + 2 * x + 4 * x * other.fillna(0))
    return table.assign(**{"<b>y</b> in $": f + rng.normal(0, 0.2, 200)})


@pytest.fixture(scope="session")
def quick_fit(fit):
    """A short fit of any model, for tests of what is done with one."""

    def run(table, name="SparseAnova", method=None, **options):
        method = method or ("gibbs" if name == "SparseAnova" else "laplace")
        model = getattr(pmr, name)(**{"ArdNetwork": {"hidden": 4}}.get(name, {}))
        with warnings.catch_warnings(action="ignore", category=pmr.ConvergenceWarning):
            return fit(table, model=model, method=method, draws=60, tune=60, chains=2, **options)

    return run


@pytest.fixture
def interpreted():
    """For graphs that are evaluated only a few times, which takes far less than compiling them."""
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield
