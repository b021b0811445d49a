"""The relevance vector machine of Tipping (2001).

    f(x) = intercept + sum_m weight_m kernel(x, row m),   weight_m ~ Normal(0, 1 / precision_m)

With a precision for every weight, the evidence sends most of them to infinity. The rows that are
left are the relevance vectors.
"""

from dataclasses import dataclass

from ..tables.table import Table
from .kernel_expansion import ExpansionBlock, KernelExpansion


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

    def describe(self) -> list[str]:
        return [
            f"weight_precision[kernel] ~ {self.weight_precision}",
            "weight[kernel] ~ Normal(0, 1 / weight_precision)",
            "f = intercept + sum of weight * standardised kernel, with intercept ~ Normal(0, 1)",
        ]

    def bind(self, table: Table) -> ExpansionBlock:
        return self.expansion(table, each_its_own=True)
