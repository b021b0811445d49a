"""The samplers beside plain `pm.sample` on `fit.pymc_model`, for each likelihood, with groups and without.

Usage: python benchmarks/exactness.py [--method nuts] [--seed N] [CASE ...]

Each table has 200 rows, an input that matters and one that does not, under the default priors and basis.
A z is a difference between the two posteriors, in Monte Carlo standard errors.
"""

import argparse
import warnings

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from protocol import fit, show, timed
from scipy.special import expit

import pymc_relevance as pmr

TRIALS = 1 + np.arange(200) % 9
TARGETS = {
    "normal": lambda rng, f: f + rng.standard_normal(len(f)),
    "lognormal": lambda rng, f: np.exp(f + rng.standard_normal(len(f))),
    "student-t": lambda rng, f: f + rng.standard_t(3, len(f)) + 30 * (np.arange(len(f)) == 7),
    "skewed": lambda rng, f: f + np.exp(0.7 * rng.standard_normal(len(f))),
    "laplace": lambda rng, f: f + rng.laplace(size=len(f)),
    "huber": lambda rng, f: f + rng.standard_t(5, len(f)),
    "epsilon-insensitive": lambda rng, f: f + rng.standard_t(5, len(f)),
    "bernoulli": lambda rng, f: 1 * (2 * f + rng.logistic(size=len(f)) > 1),
    "poisson": lambda rng, f: rng.poisson(np.exp(f)),
    "negative-binomial": lambda rng, f: rng.poisson(np.exp(f) * rng.gamma(2, 0.5, len(f))),
    "binomial": lambda rng, f: rng.binomial(TRIALS, expit(f)),
    "beta-binomial": lambda rng, f: rng.binomial(TRIALS, expit(f + rng.standard_normal(len(f)))),
    "ordinal": lambda rng, f: np.digitize(2 * f + rng.logistic(size=len(f)), [-2, 0, 0.5, 2]),
    "hurdle": lambda rng, f: (
        np.exp(f + rng.normal(0, 0.7, len(f))) * (rng.logistic(size=len(f)) < f)
    ),
    "weibull": lambda rng, f: np.exp(f) * rng.weibull(1.5, len(f)),
}


def table_of(likelihood, grouped, rows=200, group_size=5):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((rows, 2)), columns=["a", "b"])
    f, batch = 2 * np.sin(2 * table.a) - 1.5, np.arange(rows) // group_size
    if grouped:
        table["batch"], f = batch, f + rng.normal(0, 0.7, rows)[batch]
    return table.assign(y=TARGETS[likelihood](rng, f.to_numpy()))


def usual(likelihood, grouped, censor=None, **options):
    table = table_of(likelihood, grouped)
    table = table.assign(y=table.y.clip(*censor)) if censor else table
    model = pmr.SparseAnova(likelihood=likelihood, **options)
    roles = {"groups": "batch" if grouped else None, "censor": censor}
    if "binomial" in likelihood and "negative" not in likelihood:
        table.insert(0, "n", TRIALS)
        roles["trials"] = "n"
    return table, {"model": model, **roles}


def with_column(role, likelihood, grouped=False):
    """An exposure, weights, or which times ended in an event."""
    table, options = usual(likelihood, grouped)
    column = np.random.default_rng(1).lognormal(0, 0.7, len(table))
    if role == "event":
        table["y"], column = np.minimum(table.y, column), table.y < column
    if role == "exposure":
        table["y"] = np.random.default_rng(2).poisson(column * np.exp(table.a))
    table.insert(0, role, column)
    return table, options | {role: role}


def bounded():
    table, options = usual("normal", False, bounds=(0, 1))
    return table.assign(y=table.y.clip(0, 1)), options


def binary_pairs():
    rng, pair = np.random.default_rng(0), np.arange(800) // 2
    table = pd.DataFrame({"a": rng.random(800), "pair": pair})
    latent = 4 * (table.a - 0.5) + 2 * rng.standard_normal(400)[pair] + rng.logistic(size=800)
    return table.assign(y=1 * (latent > 0)), {"groups": "pair"}


def rare_events():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((300, 2)), columns=["a", "b"])
    latent = 3 * table.a + rng.logistic(size=300)
    return table.assign(y=1 * (latent.rank(ascending=False) <= 14)), {}


def repeats():
    rng, table = np.random.default_rng(1), table_of("student-t", False, 70)
    table = pd.concat([table] * 3, ignore_index=True)
    model = pmr.SparseAnova(likelihood="student-t", spread=["b"], group_effects=True)
    return table.assign(y=table.y + rng.normal(0, 0.5, len(table))), {"model": model}


def panel(likelihood="normal"):
    """Subjects crossed with items, and a random slope."""
    rng, table = np.random.default_rng(1), table_of("normal", False)
    subject, item = np.divmod(np.arange(len(table)), 10)
    f = 2 * table.a - 1 + rng.normal(0, 0.7, 20)[subject] + rng.normal(0, 0.7, 10)[item]
    f += rng.normal(0, 2, 20)[subject] * (table.a - 0.5)
    table = table.assign(subject=subject, item=item).assign(
        y=TARGETS[likelihood](rng, f.to_numpy())
    )
    model = pmr.SparseAnova(likelihood=likelihood, slopes={("subject", "a"): 1})
    return table[["a", "b", "subject", "item", "y"]], {
        "model": model,
        "groups": ["subject", "item"],
    }


def series(likelihood="normal"):
    """At uneven times, which are no input."""
    rng, table = np.random.default_rng(1), table_of("normal", False)
    time = np.cumsum(rng.integers(1, 4, len(table)))
    drift = np.linalg.cholesky(0.95 ** np.abs(time[:, None] - time)) @ rng.standard_normal(
        len(time)
    )
    table = table.assign(t=time, y=TARGETS[likelihood](rng, 2 * table.a.to_numpy() - 1 + drift))
    model = pmr.SparseAnova(likelihood=likelihood)
    return table[["a", "b", "t", "y"]], {"model": model, "inputs": ["a", "b"], "time": "t"}


CASES = {
    **{
        f"{name}{', groups' * grouped}": lambda name=name, grouped=grouped: usual(name, grouped)
        for name in TARGETS
        for grouped in (False, True)
    },
    "heteroscedastic": lambda: usual("normal", False, spread=["a", "b"]),
    "heteroscedastic student-t": lambda: usual("student-t", False, spread=["a", "b"]),
    "heteroscedastic, groups": lambda: usual("normal", True, spread=["b"]),
    "censored normal, groups": lambda: usual("normal", True, (-1.5, 0.5)),
    "censored student-t": lambda: usual("student-t", False, (None, 0.5)),
    "exposure": lambda: with_column("exposure", "poisson"),
    "weights": lambda: with_column("weights", "normal"),
    "weights, groups": lambda: with_column("weights", "bernoulli", grouped=True),
    "survival, groups": lambda: with_column("event", "weibull", grouped=True),
    "bounds": bounded,
    "panel": panel,
    "panel of counts": lambda: panel("poisson"),
    "series": series,
    "series, student-t": lambda: series("student-t"),
    "series of counts": lambda: series("poisson"),
    "repeats": repeats,
    "binary pairs": binary_pairs,
    "14 events": rare_events,
}


def reference(fitted, draws=1000, seed=0):
    with fitted.pymc_model, warnings.catch_warnings(action="ignore"):
        return pm.sample(
            draws, tune=500, chains=4, cores=1, target_accept=0.95, random_seed=seed, quiet=True
        )


def quantities(fitted, idata):
    """The shares, the noise's variables, and the change in f over each input's quartiles."""
    posterior, block = idata["posterior"].to_dataset(), fitted._problem.block
    points = np.quantile(block.table.values, [0.5] * 4, axis=0)
    for index in range(points.shape[1]):
        points[2 * index : 2 * index + 2, index] = np.quantile(
            block.table.values[:, index], [0.75, 0.25]
        )
    design = block.design(points)[: 2 * points.shape[1]]
    effect = posterior["weight"].values @ (design[::2] - design[1::2]).T
    kept = ["input_share", "noise_sd", *fitted._problem.noise.priors, "spread_weight"]
    own = posterior[[name for name in kept if name in posterior and posterior[name].std() > 1e-12]]
    return own.assign(effect=(("chain", "draw", "input"), effect))


def z_scores(first, second):
    """Of every mean, and of how often each share falls beyond the pooled 89% interval's two ends."""
    shares = [own["input_share"] for own in (first, second)]
    pooled = np.concatenate([own.values.reshape(-1, own.shape[-1]) for own in shares])
    lower, upper = np.quantile(pooled, [0.055, 0.945], axis=0)
    lower = np.where(np.abs(lower) > 1e-3, lower, 1e-3)  # smaller shares are all as good as zero
    both = [
        own.assign(low=1.0 * (share < lower), high=1.0 * (share > upper))
        for own, share in zip((first, second), shares, strict=True)
    ]
    with warnings.catch_warnings(action="ignore"):
        errors = [az.mcse(xr.DataTree.from_dict({"posterior": own})).to_dataset() for own in both]
    gap = both[0].mean(("chain", "draw")) - both[1].mean(("chain", "draw"))
    z = abs(gap) / np.hypot(*errors)
    return pd.Series({name: float(own.max()) for name, own in z.items()})


def compare(case, method=None, seed=0):
    table, options = CASES[case]()
    with timed() as spent:
        fitted = fit(table, seed, cores=1, method=method, **options)
    plain = reference(fitted, seed=seed)
    ours, theirs = quantities(fitted, fitted.idata), quantities(fitted, plain)
    z = z_scores(ours, theirs)
    return {
        "case": case,
        "converged": fitted.diagnostics().ok,
        "seconds": spent.cpu,
        "largest z": z.max(),
        "of": z.idxmax(),
        "upper share": float(ours["input_share"][..., 0].quantile(0.945)),
        "pm.sample's": float(theirs["input_share"][..., 0].quantile(0.945)),
        "its ESS of the share": float(az.ess(theirs["input_share"].values[..., 0])),
        "its divergences": int(plain["sample_stats"]["diverging"].sum()),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method")
    parser.add_argument("--seed", type=int, default=0, help="of both samplers")
    parser.add_argument("cases", nargs="*", default=list(CASES))
    given, rows = parser.parse_args(), []
    warnings.simplefilter("ignore", pmr.ConvergenceWarning)  # counted in the results
    for name in given.cases:
        rows.append(compare(name, given.method, given.seed))
        print(rows[-1], flush=True)
    show("Beside pm.sample", rows)
