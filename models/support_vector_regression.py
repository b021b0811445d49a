"""Support vector regression as a generative model: chapter 4 of Kandola (2001).

    f ~ GP(0, bias_variance + signal_variance kernel),   y ~ EpsilonInsensitive(f, scale, epsilon)

The classical machine is this posterior's mode. Its C is signal_variance / scale, and its tube is
epsilon scales wide on each side. Those and the kernel's width have priors here, not a grid search.
The loss is in `likelihoods/insensitive.py`.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..tables.table import Table
from .ard_gaussian_process import gaussian_process
from .bases.expansions import Eigenfunctions, InducingPoints
from .bases.kernels import SCALED, Kernel, KernelName, check_kernel, inducing_points
from .blocks.expansion import FixedKernelBlock
from .blocks.process import ProcessBlock
from .core.block import Block
from .core.model import Model
from .likelihoods.insensitive import EpsilonInsensitive
from .priors import Gamma


def support_vectors(prior: SupportVectorRegression, block: Any, x: np.ndarray) -> Any:
    import pymc as pm

    if prior.kernel in SCALED:  # with length scales to learn, the prior is the ARD process's
        return gaussian_process(prior, block, x)

    # The design holds the kernel's eigenfunctions, so that f ~ GP(0, 1 + kernel / weight_precision).
    weight_precision = pm.Gamma("weight_precision", *prior.signal_precision, dims="group")
    kernel_sd = weight_precision[block.grouped_prior.owner[1:]] ** -0.5
    weight_sd = pm.math.concatenate([[1.0], kernel_sd])  # the intercept comes first
    standard_weight = pm.Normal("standard_weight", dims="function")
    weight = pm.Deterministic("weight", weight_sd * standard_weight, dims="function")
    return pm.Data("design", block.design(x), dims=("row", "function")) @ weight


# Every centre is a variable for the sampler here, so there are fewer than in a Gaussian process.
USUAL_CENTRES = 80


@dataclass(frozen=True, repr=False)
class SupportVectorRegression(Model):
    """A Gaussian process prior under the epsilon-insensitive loss, or another `likelihood`.

    Parameters
    ----------
    kernel
        "ard-rbf" (a length scale for each input), "rbf" (one for all), "spline", "anova", "linear"
        or "polynomial". The RBF kernels come with a linear part, as in `ArdGaussianProcess`.
    centres
        Inducing points. Unset, at most 80.
    signal_precision
        Prior on one over the signal variance, for the kernels that have no length scale. The other
        priors are those of `ArdGaussianProcess`.
    """

    kernel: KernelName = "ard-rbf"
    centres: int | None = None
    length_scale: Gamma = Gamma(2, 0.02)
    bias_variance: Gamma = Gamma(1, 1)
    linear_variance: Gamma = Gamma(1, 10)
    signal_variance: Gamma = Gamma(4, 0.2)
    signal_precision: Gamma = Gamma(0.5, 0.001)
    noise_variance: Gamma = Gamma(0.5, 0.5)

    default_method = "nuts"
    default_likelihood = EpsilonInsensitive.name
    function = support_vectors

    def __post_init__(self) -> None:
        super().__post_init__()
        check_kernel(self.kernel)

    def describe(self) -> list[str]:
        if self.kernel not in SCALED:
            return [
                f"weight_precision ~ {self.signal_precision}",
                "f ~ GP(0, 1 + kernel / weight_precision)",
            ]
        names = ("length_scale", "bias_variance", "linear_variance", "signal_variance")
        covariance = "f ~ GP(0, bias_variance + linear_variance * x'z + signal_variance * kernel)"
        return [*(f"{name} ~ {getattr(self, name)}" for name in names), covariance]

    def sized_for(self, table: Table) -> tuple[Self, list[str]]:
        centres, notes = inducing_points(self.centres or USUAL_CENTRES, table.rows)
        return replace(self, centres=centres), notes

    def bind(self, table: Table, basis: Any = None) -> Block:
        sized, one_scale = self.sized_for(table)[0], self.kernel == "rbf"
        count = sized.centres or 0
        if self.kernel in SCALED:
            basis = basis or InducingPoints.of(table, count, one_scale)
            return ProcessBlock(sized, table, basis, one_scale)
        basis = basis or Eigenfunctions.of(Kernel.on(table, self.kernel), table.values, count)
        return FixedKernelBlock(sized, table, basis)
