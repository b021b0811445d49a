"""The ranking against a known truth: real inputs, from a folder of CSV files, and simulated targets.

Usage: python benchmarks/known_truth.py FOLDER [--tables 300] [--first-seed 0] [--short] [--no-peer]

A table has 60 to 2,000 rows, up to 12 inputs of which about a third are used, an R-squared from 0.1 to 0.9,
and a numeric, binary or count target. Seeds 0 to 299 are the check, so tune on those from 1,000.
--short keeps every default but the sampler's, and runs two chains of 250 draws.
"""

import argparse
import warnings
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from protocol import fit, show
from sklearn.inspection import permutation_importance
from suite import cached, is_binary, peer
from threadpoolctl import threadpool_limits

THRESHOLD = 0.005
SHAPES = [
    lambda u: u,
    lambda u: u,
    lambda u: np.tanh(4 * (u - 0.5)),
    lambda u: (u - 0.4) ** 2,
    lambda u: np.sin(5 * u),
    lambda u: np.exp(2 * u),
]


def shaped(column, rng):
    """A function of one input, with mean 0 and variance 1."""
    if not pd.api.types.is_numeric_dtype(column):
        codes = pd.factorize(column)[0]
        values = rng.standard_normal(codes.max() + 1)[codes]
    else:
        position = (column.rank(pct=True) + (column - column.min()) / np.ptp(column)) / 2
        values = SHAPES[rng.integers(len(SHAPES))](position.to_numpy())
    return (values - values.mean()) / values.std()


def true_parts(terms, rng, orders=500):
    """By the definition, with random orders."""
    covariance, parts = np.atleast_2d(np.cov(terms, bias=True)), np.zeros(len(terms))
    covariance += 1e-12 * np.eye(len(terms))
    for _ in range(orders):
        order = np.argsort(rng.exponential(size=len(terms)) / np.diag(covariance))
        parts[order] += (
            np.linalg.cholesky(covariance[np.ix_(order, order)]).sum(axis=0) ** 2 / orders
        )
    return parts


def simulate(sources, seed):
    """A table, and the truth for each input and each true term."""
    rng = np.random.default_rng(seed)
    rows = round(np.exp(rng.uniform(np.log(60), np.log(2000))))
    long_enough = [own for own in sources if len(own) >= rows]
    x = long_enough[rng.integers(len(long_enough))].sample(rows, random_state=seed)
    x = x.loc[:, x.nunique() > 1].reset_index(drop=True)
    x = x.sample(min(x.shape[1], 12), axis=1, random_state=seed)
    used = sorted(rng.choice(x.columns, max(round(x.shape[1] / 3), 1), replace=False))
    pairs = [pair for pair in combinations(used, 2) if rng.random() < 1 / len(used)]
    factors = {term: [shaped(x[name], rng) for name in term] for term in [*zip(used), *pairs]}
    sizes = {term: rng.choice([-1, 1]) * rng.uniform(0.3, 1) / len(term) ** 0.5 for term in factors}

    def terms(shuffled=None, order=None):
        return np.array(
            [
                sizes[term]
                * np.prod(
                    [v[order] if n == shuffled else v for n, v in zip(term, own, strict=True)],
                    axis=0,
                )
                for term, own in factors.items()
            ]
        )

    f, r_squared, kind = (
        terms().sum(axis=0),
        rng.uniform(0.1, 0.9),
        ["numeric", "binary", "count"][seed % 3],
    )
    noise = {
        "numeric": 1.0,
        "binary": np.pi**2 / 3,
        "count": np.log(1 + 1 / (mean := rng.uniform(2, 10))),
    }[kind]
    linked = (f - f.mean()) * np.sqrt(noise * r_squared / (1 - r_squared)) / f.std()
    if kind == "numeric":
        y = linked + rng.standard_normal(rows)
    elif kind == "binary":
        y = 1 * (linked + rng.logistic(size=rows) > rng.uniform(0, 1))
    else:
        y = rng.poisson(mean * np.exp(linked) / np.exp(linked).mean())

    whole = f.var() / r_squared
    shares = dict(zip(factors, true_parts(terms(), rng) / whole, strict=True))
    codes = x.apply(lambda own: own if pd.api.types.is_numeric_dtype(own) else pd.factorize(own)[0])
    inputs = pd.DataFrame(
        {
            "used": x.columns.isin(used),
            "correlation": codes.corr("spearman")[used].abs().max(axis=1),
            "true share": [sum(s / len(t) for t, s in shares.items() if n in t) for n in x],
            "total effect": [
                np.mean([(terms(n, rng.permutation(rows)).sum(axis=0) - f) ** 2 for _ in range(10)])
                / 2
                / whole
                for n in x
            ],
        }
    )
    facts = {"seed": seed, "rows": rows, "r_squared": r_squared, "kind": kind}
    return x.assign(y=y), inputs.assign(**facts), shares


@cached
def boosting_importance(table):
    """The rise in held-out squared error when an input is shuffled, over the target's variance."""
    x = table.iloc[:, :-1].apply(
        lambda own: own if pd.api.types.is_numeric_dtype(own) else pd.factorize(own)[0]
    )
    train, binary = np.arange(len(table)) % 4 > 0, is_binary(table)
    model = peer("CatBoost", binary).fit(x[train].to_numpy(), table.y[train])
    scoring = "neg_brier_score" if binary else "neg_mean_squared_error"
    found = permutation_importance(
        model, x[~train].to_numpy(), table.y[~train], scoring=scoring, random_state=0
    )
    return found.importances_mean / table.y.var()


def measure(sources, seed, with_peer, **options):
    table, inputs, shares = simulate(sources, seed)
    fitted = fit(table, cores=1, **options)
    inputs = inputs.join(fitted.relevance()[["lower", "upper", "prob"]]).fillna(0)
    if with_peer:
        inputs["peer"] = boosting_importance(table)
    found = fitted.relevance(by="term")
    labels = {frozenset(term): label for label, term in fitted.terms.items()}
    terms = [
        {
            "order": len(term),
            "true share": share,
            **found.reindex([labels.get(frozenset(term))]).fillna(0).iloc[0],
        }
        for term, share in shares.items()
    ]
    return inputs.assign(likelihood=fitted.model.likelihood), pd.DataFrame(terms).assign(seed=seed)


def report(inputs, terms):
    unused = inputs[~inputs["used"] & (inputs["correlation"] < 0.8)]
    bands = {
        "all": np.zeros(len(unused)),
        "rows": pd.cut(unused["rows"], [0, 150, 500, 2000]),
        "R-squared": pd.cut(unused["r_squared"], [0.1, 0.35, 0.6, 0.9]),
        "target": unused["kind"],
    }
    rates = [
        {
            "by": by,
            "band": band,
            "inputs": len(own),
            "over 0.9": np.mean(own > 0.9),
            "over 0.5": np.mean(own > 0.5),
        }
        for by, key in bands.items()
        for band, own in unused["prob"].groupby(key, observed=True)
    ]
    show("Unused inputs", rates)
    real = inputs["total effect"] > THRESHOLD
    fifths = inputs.assign(real=real).groupby((5 * inputs["prob"]).clip(upper=4).astype(int))
    show(
        f"Calibration. The base rate is {real.mean():.2f}.",
        fifths.agg(inputs=("prob", "size"), prob=("prob", "mean"), real=("real", "mean")),
    )
    found = [
        {"false rate": rate}
        | {
            by: np.mean(inputs.loc[real, by] > inputs.loc[~inputs["used"], by].quantile(1 - rate))
            for by in ("prob", "peer")
            if by in inputs
        }
        for rate in (0.01, 0.05, 0.1)
    ]
    show("True inputs found", found)
    kinds = {
        "inputs": inputs,
        "main effects": terms[terms["order"] == 1],
        "interactions": terms[terms["order"] == 2],
    }
    large = {name: own[own["true share"] > 0.02] for name, own in kinds.items()}
    show(
        "Coverage of true shares above 0.02",
        [
            {
                "of": name,
                "count": len(own),
                "coverage": own["true share"].between(own["lower"], own["upper"]).mean(),
            }
            for name, own in large.items()
        ],
    )


def read_sources(folder):
    return [pd.read_csv(path).iloc[:, :-1] for path in sorted(Path(folder).glob("*.csv"))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--tables", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--short", action="store_true")
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--output", type=Path, help="a CSV file with a row for each input")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    sources, options = (
        read_sources(given.folder),
        {"draws": 250, "chains": 2} if given.short else {},
    )
    results = []
    for seed in range(given.first_seed, given.first_seed + given.tables):
        results.append(measure(sources, seed, not given.no_peer, **options))
        inputs, terms = (pd.concat(own) for own in zip(*results, strict=True))
        if given.output:
            inputs.to_csv(given.output)
    report(inputs.reset_index(), terms)
