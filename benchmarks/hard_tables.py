"""Kinds of table that mislead a plain fit. Each gives (table, true terms) for a seed and a size.

The target is `y`. Columns that start with an underscore hold the truth, and are no inputs.
"""

import numpy as np
import pandas as pd

BASE_TERMS = ["x0", "x1", "x2:x3"]


def frame(values):
    return pd.DataFrame(values).add_prefix("x")


def uniform(rng, rows, width=6):
    return frame(rng.uniform(size=(rows, width)))


def base(x):
    return np.sin(2 * np.pi * x.x0) + 2 * x.x1 + 4 * (x.x2 - 0.5) * (x.x3 - 0.5)


def clean(rng, rows=300):
    x = uniform(rng, rows)
    return x.assign(y=base(x) + rng.normal(0, 0.5, rows)), BASE_TERMS


def outliers(rng, rows=300, part=0.01):
    table, terms = clean(rng, rows)
    moved = rng.choice(rows, round(part * rows), replace=False)
    table.loc[moved, "y"] += 20 * table.y.std() * rng.choice([-1, 1], len(moved))
    return table, terms


def many_outliers(rng, rows=300):
    return outliers(rng, rows, part=0.05)


def heavy_tails(rng, rows=300):
    x = uniform(rng, rows)
    return x.assign(y=base(x) + 0.3 * rng.standard_t(2.5, rows)), BASE_TERMS


def changing_spread(rng, rows=300):
    x = uniform(rng, rows)
    sd = 0.1 * np.exp(3 * x.x4)
    return x.assign(y=base(x) + rng.normal(0, sd), _noisy=x.x4 > 0.8), BASE_TERMS


def spread_with_the_mean(rng, rows=300):
    x = uniform(rng, rows)
    f = base(x)
    return x.assign(y=f + rng.normal(0, 0.1 + 0.3 * np.abs(f + 1)), _noisy=f > 1.8), BASE_TERMS


def multiplicative(rng, rows=300):
    x = frame(rng.standard_normal((rows, 6)))
    f = x.x0 + 0.7 * x.x1 + 0.5 * x.x2
    return x.assign(y=np.exp(f + rng.normal(0, 0.5, rows)), _noisy=f > 1.1), ["x0", "x1", "x2"]


def copied_noise(rng, rows=200):
    table = uniform(rng, rows // 2).assign(y=rng.standard_normal(rows // 2))
    return pd.concat([table, table], ignore_index=True), []


def repeated_rows(rng, rows=450):
    """Each specimen is measured three times, and differs from the others by more than that error."""
    table, terms = clean(rng, rows // 3)
    table = pd.concat([table.assign(y=0.6 * table.y + 0.4 * base(table))] * 3, ignore_index=True)
    return table.assign(y=table.y + rng.normal(0, 0.05, len(table))), terms


def batches(rng, rows=300):
    """Fifteen rows to a batch. x4 and x5 are the same throughout a batch, and do nothing."""
    table, terms = clean(rng, rows)
    batch, count = np.arange(rows) // 15, rows // 15 + 1
    table[["x4", "x5"]] = rng.uniform(size=(count, 2))[batch]
    return table.assign(y=table.y + rng.normal(0, 0.7, count)[batch], batch=batch), terms


def three_way(rng, rows=300):
    x = 2 * uniform(rng, rows) - 1
    return x.assign(y=x.x3 + 5 * x.x0 * x.x1 * x.x2 + rng.normal(0, 0.3, rows)), ["x3", "x0:x1:x2"]


def oscillation(rng, rows=1500, cycles=8):
    x = uniform(rng, rows)
    return x.assign(y=np.sin(2 * np.pi * cycles * x.x0) + x.x1 + rng.normal(0, 0.2, rows)), [
        "x0",
        "x1",
    ]


def faster_oscillation(rng, rows=1500):
    return oscillation(rng, rows, cycles=35)


def step(rng, rows=600):
    x = uniform(rng, rows)
    return x.assign(y=2.0 * (x.x0 > 0.4) + x.x1 + rng.normal(0, 0.1, rows)), ["x0", "x1"]


def long_tails(rng, rows=400):
    """Lognormal inputs, two of which are mostly zero. Their effects level off."""
    x = np.exp(1.2 * frame(rng.standard_normal((rows, 6))))
    x[["x1", "x4"]] *= rng.random((rows, 2)) < 0.25
    u = x / (1 + x)
    f = 4 * u.x0 + 2 * u.x1 + 12 * (u.x2 - 0.5) * (u.x3 - 0.5)
    return x.assign(y=f + rng.normal(0, 0.4, rows)), BASE_TERMS


def lines_in_long_tails(rng, rows=400):
    x = np.exp(0.8 * frame(rng.standard_normal((rows, 6))))
    y = x.x0 - x.x1 + 0.5 * x.x2 * x.x3 + rng.normal(0, 0.3, rows)
    return x.assign(y=y), [*BASE_TERMS, "x2", "x3"]


def censored(rng, rows=300):
    table, terms = clean(rng, rows)
    return table.assign(y=table.y.clip(upper=1.5), _latent=base(table), _outcome=table.y), terms


def binary(rng, rows=800):
    x = uniform(rng, rows)
    event = 2.5 * (base(x) - 1) + rng.logistic(size=rows) > 0
    return x.assign(y=np.where(event, "yes", "no")), BASE_TERMS


def counts(rng, rows=400):
    x = uniform(rng, rows)
    return x.assign(y=rng.poisson(np.exp(base(x)))), BASE_TERMS


def overdispersed_counts(rng, rows=600):
    x = uniform(rng, rows)
    return x.assign(y=rng.poisson(np.exp(base(x)) * rng.gamma(4, 1 / 4, rows))), BASE_TERMS


def ishigami(x):
    return np.sin(x.x0) * (1 + 0.1 * x.x2**4) + 7 * np.sin(x.x1) ** 2


def ishigami_indices():
    first, second = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 7**2 / 8
    pair = 0.1**2 * np.pi**8 * (1 / 18 - 1 / 50)
    parts = pd.Series({"x0": first, "x1": second, "x2": 0, "x0:x1": 0, "x0:x2": pair, "x1:x2": 0})
    return parts / parts.sum()


KINDS = {
    kind.__name__: kind
    for kind in (
        clean,
        outliers,
        many_outliers,
        heavy_tails,
        changing_spread,
        spread_with_the_mean,
        multiplicative,
        copied_noise,
        repeated_rows,
        batches,
        three_way,
        oscillation,
        faster_oscillation,
        step,
        long_tails,
        lines_in_long_tails,
        censored,
        binary,
        counts,
        overdispersed_counts,
    )
}
OPTIONS = {"batches": {"groups": "batch"}, "censored": {"censor": (None, 1.5)}}


def visible(table):
    return table[[name for name in table.columns if not name.startswith("_")]]


def ishigami_grid(points=40):
    axis = np.pi * (2 * (np.arange(points) + 0.5) / points - 1)
    return frame(np.stack(np.meshgrid(axis, axis, axis), axis=-1).reshape(-1, 3))


CURVES = {
    "line": lambda x: 4 * x,
    "saturating": lambda x: 4 * (1 - np.exp(-3 * x)),
    "logistic": lambda x: 4 / (1 + np.exp(-6 * (x - 0.7))),
    "quadratic": lambda x: 4 * x**2,
}
