"""Whatever the table, a fit gives finite numbers or an InputError."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pymc_relevance as pmr

COLUMNS = {
    "uniform": lambda rng, n: rng.random(n),
    "skewed": lambda rng, n: np.exp(4 * rng.normal(size=n)),
    "tiny": lambda rng, n: 1e-12 * rng.random(n),
    "one apart": lambda rng, n: np.arange(n) == 0,
    "two values": lambda rng, n: rng.integers(2, size=n),
    "labels": lambda rng, n: rng.choice(["u", "v", "w", None], n),
    "gaps": lambda rng, n: np.where(rng.random(n) < 0.4, np.nan, rng.random(n)),
    "constant": lambda rng, n: np.ones(n),
}
MODELS = [name for name in pmr.__all__ if hasattr(getattr(pmr, name), "build")]


@pytest.mark.filterwarnings("ignore::pymc_relevance.ConvergenceWarning")
@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=12)
@given(
    kinds=st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=4),
    rows=st.integers(10, 60),
    noise=st.sampled_from([0, 0.3, 100]),
    seed=st.integers(0, 100),
)
def test_a_fit_is_finite_or_refused(fit, name, kinds, rows, noise, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({f"x{i}": COLUMNS[kind](rng, rows) for i, kind in enumerate(kinds)})
    table["y"] = pd.factorize(table.x0, sort=True)[0] + noise * rng.normal(size=rows)
    try:
        fitted = fit(
            table,
            model=getattr(pmr, name)(),
            method=None if name == "SparseAnova" else "laplace",
            draws=40,
            tune=20,
        )
    except pmr.InputError:
        assert kinds[0] == "constant" or table.y.nunique() == 2
        return
    assert np.isfinite(fitted.relevance()[["mean", "lower", "upper", "prob"]]).all(axis=None)
    assert np.isfinite(fitted.predict(table)).all(axis=None)
