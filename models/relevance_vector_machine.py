"""The relevance vector machine of Tipping (2001).

    f(x) = intercept + sum_m weight_m kernel(x, row m),   weight_m ~ Normal(0, 1 / precision_m)

With a precision for every weight, the evidence sends most of them to infinity. The rows that are
left are the relevance vectors.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..tables.table import Table
from .blocks.expansion import ExpansionBlock
from .core.kernel_expansion import KernelExpansion


def relevance_vectors(prior: RelevanceVectorMachine, block: ExpansionBlock, x: np.ndarray) -> Any:
    import pymc as pm

    weight_precision = pm.Gamma("weight_precision", *prior.weight_precision, dims="group")
    weight_sd = pm.math.concatenate([[1.0], weight_precision**-0.5])  # the intercept comes first
    standard_weight = pm.Normal("standard_weight", dims="function")
    weight = pm.Deterministic("weight", weight_sd * standard_weight, dims="function")
    return pm.Data("design", block.design(x), dims=("row", "function")) @ weight


@dataclass(frozen=True, repr=False, kw_only=True)
class RelevanceVectorMachine(KernelExpansion):
    """A few kernels, chosen by the evidence, each with its own Gamma precision.

    Parameters
    ----------
    kernel
        "ard-rbf" (a length scale for each input), "rbf" (one for all), "spline", "anova", "linear"
        or "polynomial".
    length_scale
        In standard deviations of the inputs. Unset, it is learned, under `length_scale_prior`.
    centres
        How many rows are candidates. Unset, all of them, up to 4,000.
    """

    function = relevance_vectors

    def describe(self) -> list[str]:
        return [
            f"weight_precision[kernel] ~ {self.weight_precision}",
            "weight[kernel] ~ Normal(0, 1 / weight_precision)",
            "f = intercept + sum of weight * standardised kernel, with intercept ~ Normal(0, 1)",
        ]

    def bind(self, table: Table, basis: Any = None) -> ExpansionBlock:
        return ExpansionBlock(self, table, basis or self.basis_for(table), each_its_own=True)
