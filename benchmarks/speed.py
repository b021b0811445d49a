"""Effective draws per CPU second, beside plain PyMC. Usage: python benchmarks/speed.py [model ...]

Both sides are timed over the whole call, after a short run that fills the compilers' disk caches.
ESS is the lowest bulk ESS: over the plain model's relevance hyperparameters, and over everything
that the product's diagnostics check.
"""

import sys
import warnings

import arviz as az
import plain
import pymc as pm
from protocol import fit, show, splits, timed
from threadpoolctl import threadpool_limits

import pymc_relevance as pmr

# The product's model, the plain one, its tuning steps and draws, and the tables.
PAIRS = {"anova": (pmr.SparseAnova(), plain.anova, 200, 300, ["friedman"])}


def plain_speed(build, table, tune, draws):
    standard = ((table - table.mean()) / table.std()).to_numpy()
    with timed() as spent, threadpool_limits(1), build(standard[:, :-1], standard[:, -1]):
        idata = pm.sample(draws, tune=tune, chains=2, cores=2, random_seed=0, quiet=True)
    return float(az.ess(idata, var_names="relevance")["relevance"].min()), spent.cpu


def product_speed(model, table, **options):
    with timed() as spent:
        fitted = fit(table, model=model, **options)
    return fitted.diagnostics().table["ess_bulk"].min(), spent.cpu


def compare(name):
    model, build, tune, draws, tables = PAIRS[name]
    for table_name in tables:
        table = splits(table_name)[0][0]
        with warnings.catch_warnings(action="ignore"):
            plain_speed(build, table, 5, 5)
            product_speed(model, table, draws=5, tune=5)
        results = {
            "plain": plain_speed(build, table, tune, draws),
            "product": product_speed(model, table),
        }
        rates = {side: ess / cpu for side, (ess, cpu) in results.items()}
        rows = [
            {
                "": side,
                "ess": ess,
                "cpu": cpu,
                "ess / cpu": rates[side],
                "ratio": rates[side] / rates["plain"],
            }
            for side, (ess, cpu) in results.items()
        ]
        show(f"{name} on {table_name}", rows)


if __name__ == "__main__":
    for chosen in sys.argv[1:] or PAIRS:
        compare(chosen)
