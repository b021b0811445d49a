"""The models as an analyst would write them in plain PyMC, with no code from the product."""

from itertools import combinations

import numpy as np
import pymc as pm


def anova(inputs, target):
    """A multivariate normal over Gamma-weighted spline kernels, one for each input and pair."""
    unit = (inputs - inputs.min(axis=0)) / np.ptp(inputs, axis=0)
    rows = len(target)
    centring = np.eye(rows) - 1 / rows
    kernels = []
    for u in unit.T:
        product, least = np.outer(u, u), np.minimum.outer(u, u)
        kernels.append(centring @ (product + product * least / 2 - least**3 / 6) @ centring)
    kernels += [first * second for first, second in combinations(kernels, 2)]
    kernels = np.stack([kernel / kernel.diagonal().mean() for kernel in kernels])
    with pm.Model() as model:
        relevance = pm.Gamma("relevance", 0.5, 2, shape=len(kernels))
        noise_sd = pm.HalfNormal("noise_sd", 1)
        covariance = (relevance @ kernels.reshape(len(kernels), -1)).reshape((rows, rows))
        pm.MvNormal("y", np.zeros(rows), covariance + noise_sd**2 * np.eye(rows), observed=target)
    return model


def network(inputs, target, hidden=8):
    """Non-centred, with a Gamma precision for each input and for each other group of weights."""
    width = inputs.shape[1]
    with pm.Model() as model:
        relevance = pm.Gamma("relevance", 0.5, 0.0005, shape=width)
        precision = pm.Gamma("precision", 0.5, 0.0005, shape=4)
        first = pm.Normal("first", shape=(width, hidden)) / relevance[:, None] ** 0.5
        units = pm.math.tanh(inputs @ first + pm.Normal("bias", shape=hidden) / precision[0] ** 0.5)
        second = pm.Normal("second", shape=hidden) / precision[1] ** 0.5
        f = units @ second + pm.Normal("intercept") / precision[2] ** 0.5
        pm.Normal("y", f, tau=precision[3], observed=target)
    return model


def gaussian_process(inputs, target):
    """`pm.gp.Marginal`. Each table has the rate that suited it best."""
    width = inputs.shape[1]
    with pm.Model() as model:
        relevance = pm.Gamma("relevance", 2, 0.01 if width == 10 else 0.1, shape=width)
        scale = pm.HalfNormal("scale", [1, 1, 5])
        covariance = (
            pm.gp.cov.Constant(scale[0] ** 2)
            + scale[1] ** 2 * pm.gp.cov.Linear(width, c=0)
            + scale[2] ** 2 * pm.gp.cov.ExpQuad(width, ls=relevance)
        )
        process = pm.gp.Marginal(cov_func=covariance)
        process.marginal_likelihood("y", inputs, target, sigma=pm.HalfNormal("noise_sd", 1))
    return model
