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
