"""Effective draws per CPU second, beside plain PyMC. Usage: python benchmarks/speed.py [model ...]

Both sides are timed over the whole call, after a short run that fills the compilers' disk caches.
ESS is the lowest bulk ESS: over the plain model's relevance hyperparameters, and over everything
that the product's diagnostics check and, for the ARD models, their hyperparameters as well.
The ANOVA model is run with five seeds, and the others with one.
"""

import sys
import warnings

import arviz as az
import numpy as np
import pandas as pd
import plain
import pymc as pm
from protocol import fit, show, splits, timed
from pymc_relevance.inference.gradient.collapsed import collapsed_density
from pymc_relevance.inference.laplace import highest_mode
from pymc_relevance.tables.preparation import prepare
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, WhiteKernel
from threadpoolctl import threadpool_limits

import pymc_relevance as pmr

# The product's model, the plain one, its tuning steps and draws, and the tables.
BOTH = ["friedman", "auto-mpg"]
# By default `pm.sample` would raise the limit on BLAS threads, whose idle spinning counts as CPU time.
SAMPLING = {"chains": 2, "cores": 2, "blas_cores": None, "quiet": True}
PAIRS = {
    "anova": (pmr.SparseAnova(), plain.anova, 200, 300, ["friedman"]),
    "network": (pmr.ArdNetwork(), plain.network, 500, 500, BOTH),
    "gaussian-process": (pmr.ArdGaussianProcess(), plain.gaussian_process, 500, 500, BOTH),
}


def plain_speed(build, table, tune, draws, seed=0):
    standard = ((table - table.mean()) / table.std()).to_numpy()
    with timed() as spent, threadpool_limits(1), build(standard[:, :-1], standard[:, -1]):
        idata = pm.sample(draws, tune=tune, random_seed=seed, **SAMPLING)
    return float(az.ess(idata, var_names="relevance")["relevance"].min()), spent.cpu


def product_speed(model, table, seed):
    with timed() as spent:
        fitted = fit(table, seed, model=model)
    ess = [fitted.diagnostics().table["ess_bulk"].min()]
    for name in {"input_precision", "length_scale"} & set(fitted.idata.posterior):
        ess.append(float(az.ess(fitted.idata, var_names=name)[name].min()))
    print(
        fitted.diagnostics(), f"Divergences: {fitted.diagnostics().divergences}.", file=sys.stderr
    )
    return min(ess), spent.cpu


def compare(name):
    model, build, tune, draws, tables = PAIRS[name]
    for table_name in tables:
        table = splits(table_name)[0][0]
        with warnings.catch_warnings(action="ignore"):
            plain_speed(build, table, 5, 5)
            fit(table, model=model, draws=5, tune=5)
        rows = pd.DataFrame(
            [
                (*plain_speed(build, table, tune, draws, seed), *product_speed(model, table, seed))
                for seed in range(5 if name == "anova" else 1)
            ],
            columns=["plain_ess", "plain_cpu", "ess", "cpu"],
        ).eval("ratio = ess / cpu / (plain_ess / plain_cpu)")
        show(f"{name} on {table_name}: a median ratio of {rows['ratio'].median():.3g}", rows)


def optimum():
    """From the table to the most probable hyperparameters, with the same three-part covariance."""
    rows = []
    for name in BOTH:
        for train, _ in splits(name)[:5]:
            standard = ((train - train.mean()) / train.std()).to_numpy()
            smooth = ConstantKernel() * RBF(np.ones(train.shape[1] - 1))
            kernel = (
                ConstantKernel()
                + ConstantKernel() * DotProduct(0, "fixed")
                + smooth
                + WhiteKernel()
            )
            with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
                with timed() as theirs:
                    GaussianProcessRegressor(kernel).fit(standard[:, :-1], standard[:, -1])
                with timed() as ours:
                    problem = pmr.ArdGaussianProcess().problem(prepare(train, train.columns[-1]))
                    highest_mode(collapsed_density(problem))
            rows.append({"table": name, "scikit-learn": theirs.cpu, "product": ours.cpu})
    medians = pd.DataFrame(rows).groupby("table", as_index=False).median()
    show(
        "CPU seconds to the optimum, median of 5", medians.eval("ratio = `scikit-learn` / product")
    )


if __name__ == "__main__":
    for chosen in sys.argv[1:] or [*PAIRS, "optimum"]:
        optimum() if chosen == "optimum" else compare(chosen)
