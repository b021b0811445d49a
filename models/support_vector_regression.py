"""Support vector regression as a generative model: chapter 4 of Kandola (2001).

    f ~ GP(0, bias_variance + signal_variance kernel),   y ~ EpsilonInsensitive(f, scale, epsilon)

The classical machine is this posterior's mode. Its C is signal_variance / scale, and its tube is
epsilon scales wide on each side. Those and the kernel's width have priors here, not a grid search.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..tables.table import Table
from .ard_gaussian_process import ProcessBlock
from .block import Block
from .grouped_prior import GroupedBlock, GroupedPrior
from .kernels.centres import spread_centres
from .kernels.library import SCALED, Kernel, KernelName, check_kernel, inducing_points
from .kernels.marginal import with_fixed_signs
from .model import Model
from .priors import Gamma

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
    default_likelihood = "epsilon-insensitive"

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

    def bind(self, table: Table) -> Block:
        sized = self.sized_for(table)[0]
        if self.kernel in SCALED:
            return ProcessBlock(sized, table, one_scale=self.kernel == "rbf")
        return FixedKernelBlock(sized, table)


class FixedKernelBlock(GroupedBlock):
    """A kernel with nothing to learn, as its Nystrom eigenfunctions."""

    def __init__(self, model: SupportVectorRegression, table: Table) -> None:
        self.table, self.kernel = table, Kernel.on(table, model.kernel)
        rows = self.kernel.rows
        self.centres = rows[:, spread_centres(rows, model.centres or table.rows)]
        eigenvalue, vectors = np.linalg.eigh(self.kernel(self.centres, self.centres))
        seen = eigenvalue > 1e-10 * eigenvalue[-1]
        # Scaled to a mean variance of 1 at the centres, so that one prior suits every kernel.
        self.whitening = with_fixed_signs(vectors[:, seen]) / np.sqrt(
            eigenvalue[seen] * eigenvalue.mean()
        )
        self.size = 1 + int(seen.sum())
        owner = np.r_[-1, np.zeros(self.size - 1, dtype=int)]
        self.grouped_prior = GroupedPrior(
            model.signal_precision, owner, np.ones(self.size), "group", np.log([1, 0.1])
        )
        functions = ["intercept", *(f"eigenfunction {index}" for index in range(1, self.size))]
        self.coords = {"input": table.names, "function": functions, "group": ["all"]}
        self.dims = {
            "weight_precision": ("group",),
            **dict.fromkeys(["standard_weight", "weight"], ("function",)),
        }

    def design(self, values: np.ndarray) -> np.ndarray:
        kernel = self.kernel(self.kernel.features(values), self.centres)
        return np.column_stack([np.ones(len(values)), kernel @ self.whitening])
