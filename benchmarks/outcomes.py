"""The default fit of rates, successes, weighted samples, ratings, proportions, zeros and survival times.

Usage: python benchmarks/outcomes.py simulated [--tables 30] [--first-seed 0] [KIND ...]
       python benchmarks/outcomes.py weights [--tables 100]
       python benchmarks/outcomes.py real [KIND ...]

Seeds from 0 are the check, so tune on those from 1,000. Each simulated table is also fitted with normal
noise, for the time. `weights` draws repeated samples from one population. `real` needs the benchmarks
group, and sets public tables beside the matching models of statsmodels.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from protocol import fit, show, timed
from scipy.special import expit
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

import pymc_relevance as pmr

SHORT = {"draws": 250, "chains": 2}
TERMS, IDLE = ["x1", "x2", "x1:x2"], ["z1", "z2", "z3"]
ROWS, NEW_ROWS = 400, 500


def exposure(rng, f, varied):
    days = rng.lognormal(0, 0.8, len(f))
    mean = 2 * days * np.exp(0.5 * f) * (rng.gamma(4, 0.25, len(f)) if varied else 1)
    return {"exposure": days}, rng.poisson(mean)


def trials(rng, f, varied):
    n, p = rng.integers(1, 20, len(f)), expit(0.7 * f - 0.5)
    return {"trials": n}, rng.binomial(n, rng.beta(8 * p, 8 * (1 - p)) if varied else p)


def weights(rng, f, varied):
    return {"weights": rng.lognormal(0, 0.8 if varied else 0.4, len(f))}, f + rng.standard_normal(
        len(f)
    )


def ordinal(rng, f, varied):
    latent = 1.5 * f + (rng.normal(0, 1.8, len(f)) if varied else rng.logistic(size=len(f)))
    return {}, pd.Categorical(np.digitize(latent, [-3, -1, 0, 2]), ordered=True)


def proportion(rng, f, varied):
    if varied:
        return {}, (0.7 + 0.25 * (f + rng.standard_normal(len(f)))).clip(0, 1)
    return {}, rng.beta(6 * (p := expit(0.7 * f - 1)), 6 * (1 - p))


def zeros(rng, f, varied):
    if varied:
        return {}, 100 * (f + rng.standard_normal(len(f))).clip(0)
    return {}, np.exp(5 + 0.4 * f + rng.normal(0, 0.6, len(f))) * (rng.logistic(size=len(f)) < f)


def survival(rng, f, varied):
    noise = rng.lognormal(0, 0.7, len(f)) if varied else rng.weibull(1.5, len(f))
    time, followed = 100 * np.exp(0.6 * f) * noise, rng.exponential(250, len(f))
    followed[ROWS:] = np.inf  # new rows are scored against their real times
    return {"event": time < followed}, np.minimum(time, followed)


KINDS = {
    own.__name__: own for own in (exposure, trials, weights, ordinal, proportion, zeros, survival)
}


def table_of(kind, seed):
    """Odd seeds have overdispersion, exact bounds or other noise. Returns the table and its roles."""
    rng = np.random.default_rng([seed, list(KINDS).index(kind)])
    table = pd.DataFrame(rng.uniform(-1, 1, (ROWS + NEW_ROWS, 5)), columns=[*TERMS[:2], *IDLE])
    f = 1.2 * table.x1 + np.sin(3 * table.x2) + 2 * table.x1 * table.x2
    columns, y = KINDS[kind](rng, f.to_numpy(), seed % 2)
    return table.assign(**columns, y=y), {role: role for role in columns}


def simulated(kind, seed):
    table, roles = table_of(kind, seed)
    train, new = table[:ROWS], table[ROWS:]
    with timed() as spent:
        fitted = fit(train, cores=1, **roles)
    with timed() as plain:
        numbers = train.drop(columns=list(roles)).astype(float)
        fit(numbers, cores=1, model=pmr.SparseAnova(likelihood="normal"))
    predicted, y = fitted.predict(new), new.y.astype(float)
    inside = y.between(predicted["lower"], predicted["upper"])
    outside = (predicted["lower"] < 0) | ((predicted["upper"] > 1) & (kind == "proportion"))
    return {
        "kind": kind,
        "likelihood": fitted.model.likelihood,
        "converged": fitted.diagnostics().ok,
        "terms found": (fitted.relevance(by="term")["prob"][TERMS] > 0.9).mean(),
        "irrelevant over 0.9": (fitted.relevance()["prob"][IDLE] > 0.9).mean(),
        "coverage": inside.mean(),
        "impossible limits": outside.mean() * (kind != "weights"),
        "time over normal": spent.cpu / plain.cpu,
    }


def repeated_samples(count, first_seed):
    """High values of z are oversampled, and it changes the effect of x. Coverage is of the population's."""
    covered = []
    for seed in range(first_seed, first_seed + count):
        rng = np.random.default_rng(seed)
        people = pd.DataFrame(rng.uniform(-1, 1, (20_000, 2)), columns=["x", "z"])
        people["w"] = 1 / (chance := np.exp(1.2 * people.z))
        people["y"] = people.x * (1 + 1.5 * people.z) + rng.standard_normal(len(people))
        sample = people[rng.random(len(people)) < 400 * chance / chance.sum()]
        fitted = fit(sample, weights="w", cores=1, **SHORT)
        shares, effect = fitted.relevance(by="term"), fitted.effect("x")
        truths = {"x": (1 / 3) / (19 / 12), "x:z": (1 / 4) / (19 / 12)}
        row = {
            f"share of {n}": shares["lower"][n] < own < shares["upper"][n]
            for n, own in truths.items()
        }
        row["effect of x"] = effect["x"].between(effect["lower"], effect["upper"]).mean()
        mean = fitted.predict(people[:2000])["mean"].mean()
        covered.append(row | {"error in the mean": mean - people.y.mean()})
    return pd.DataFrame(covered).mean().rename_axis("of").reset_index(name="coverage, or error")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["simulated", "weights", "real"])
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    parser.add_argument("--tables", type=int)
    parser.add_argument("--first-seed", type=int, default=0)
    given, rows = parser.parse_intermixed_args(), []
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    if given.part == "weights":
        show("Repeated samples", repeated_samples(given.tables or 100, given.first_seed))
    elif given.part == "real":
        from matching_models import TABLES, beside

        for name in (name for name, own in TABLES.items() if own.kind in given.kinds):
            rows.append(beside(name))
            print(rows[-1], flush=True)
        show("Beside statsmodels", rows)
    else:
        fit(pmr.load_example("bishop").eval("y = y > 0"), **SHORT)  # compiles before the timing
        for seed in range(given.first_seed, given.first_seed + (given.tables or 30)):
            for kind in given.kinds:
                rows.append(simulated(kind, seed))
                print(seed, *rows[-1].values(), flush=True)
        results = pd.DataFrame(rows).drop(columns="likelihood").groupby("kind", sort=False)
        times = results["time over normal"].agg(gmean)
        show("Simulated", results.mean().assign(**{times.name: times}).reset_index())
