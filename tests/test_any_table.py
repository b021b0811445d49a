"""Whatever the table, a fit gives finite numbers or an InputError."""

import re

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
# Kinds that a fit may well leave out or refuse.
ODD = {
    "huge": lambda rng, n: 1e150 * rng.normal(size=n),
    "infinite": lambda rng, n: np.where(rng.random(n) < 0.05, np.inf, rng.random(n)),
    "empty": lambda rng, n: [None] * n,
    "one cell": lambda rng, n: [1.5] + [None] * (n - 1),
    "counts": lambda rng, n: rng.poisson(1, n),
    "nullable": lambda rng, n: pd.array(rng.choice([1, 2, 9, None], n), dtype="Int64"),
    "flags": lambda rng, n: pd.array(rng.choice([True, False, None], n), dtype="boolean"),
    "ordered": lambda rng, n: pd.Categorical(rng.choice([3, 1, None], n), [3, 2, 1], ordered=True),
    "bands": lambda rng, n: pd.cut(rng.random(n), 3),
    "dates": lambda rng, n: pd.to_datetime(
        rng.choice([0, 4e8, 9e8, np.nan], n), unit="s", utc=True
    ),
    "written dates": lambda rng, n: rng.choice(["1/2/2020", "13/2/2020", "2021-01-01", "-"], n),
    "durations": lambda rng, n: pd.to_timedelta(rng.random(n), "h"),
    "mixed": lambda rng, n: [
        [1, "1", 2.5, True, "x", None, (1, 2), [3]][i] for i in rng.integers(8, size=n)
    ],
    "stray word": lambda rng, n: ["oops", *rng.random(n - 1)],
    "text": lambda rng, n: [f"note {x}" for x in rng.random(n)],
}
REFUSALS = "at least 10 rows|The target|No input is left|is infinite|should hold|could come first"
MODELS = [name for name in pmr.__all__ if hasattr(getattr(pmr, name), "build")]


@pytest.mark.filterwarnings("ignore::pymc_relevance.ConvergenceWarning")
@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=8)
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


@pytest.mark.filterwarnings("ignore::pymc_relevance.ConvergenceWarning")
@settings(max_examples=120)
@given(
    kinds=st.lists(st.sampled_from([*COLUMNS, *ODD]), min_size=2, max_size=4),
    names=st.permutations([0, "a b", "a:b", ("t", 1), "mean", 2.5]),
    rows=st.integers(8, 50),
    seed=st.integers(0, 100),
)
def test_any_frame_is_finite_or_refused(fit, kinds, names, rows, seed):
    rng = np.random.default_rng(seed)
    table, new = (
        pd.DataFrame(
            {
                name: (COLUMNS | ODD)[kind](rng, rows)
                for name, kind in zip(names, kinds, strict=False)
            }
        )
        for _ in range(2)
    )
    try:
        fitted = fit(table, draws=10, tune=10, chains=1)
    except pmr.InputError as error:
        assert re.search(REFUSALS, str(error))  # noqa: PT017
        return
    assert np.isfinite(fitted.relevance("term")[["mean", "lower", "upper", "prob"]]).all(axis=None)
    assert np.isfinite(fitted.effect([fitted.table.names[0]])[["lower", "upper"]]).all(axis=None)
    assert repr(fitted)
    assert np.isfinite(fitted.fitted()).all(axis=None)
    try:
        predicted = fitted.predict(new)
    except pmr.InputError as error:
        assert {"infinite", "mixed", "written dates", "stray word"} & set(kinds), error  # noqa: PT017
    else:
        assert np.isfinite(predicted).all(axis=None)
