"""Selection of basis functions as search guided by the evidence: Barrio, Romero and Belanche (2006).

    f(x) = intercept + sum_m weight_m kernel(x, row m),   weight_m ~ Normal(0, 1 / precision)

All the weights share one precision, so sparsity has to come from an explicit search over subsets.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..tables.errors import InputError
from ..tables.table import Table
from .algebra.active_set import SharedPrecision
from .blocks.expansion import ExpansionBlock
from .core.kernel_expansion import KernelExpansion


def shared_precision(prior: BasisSearch, block: ExpansionBlock, x: np.ndarray) -> Any:
    import pymc as pm

    weight_precision = pm.Gamma("weight_precision", *prior.weight_precision, dims="group")
    kernel_sd = weight_precision[block.grouped_prior.owner[1:]] ** -0.5  # the same for every kernel
    weight_sd = pm.math.concatenate([[1.0], kernel_sd])  # the intercept comes first
    standard_weight = pm.Normal("standard_weight", dims="function")
    weight = pm.Deterministic("weight", weight_sd * standard_weight, dims="function")
    return pm.Data("design", block.design(x), dims=("row", "function")) @ weight


@runtime_checkable
class Strategy(Protocol):
    def walk(self, subset: SharedPrecision) -> Iterator[None]:
        """Change the subset, and yield each time it is one to consider."""


@dataclass(frozen=True, repr=False)
class BasisSearch(KernelExpansion):
    """The subset of kernels with the highest evidence that `strategy` visits.

    Parameters
    ----------
    strategy
        Such as `pmr.PlusTakeAway(2, 1)`. Unset, `pmr.FloatingSearch()`.
    kernel, length_scale, centres
        The dictionary, as for `RelevanceVectorMachine`, whose search also learns unset scales.
    """

    strategy: Strategy | None = field(default=None)

    function = shared_precision

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.strategy is not None and (
            isinstance(self.strategy, type) or not isinstance(self.strategy, Strategy)
        ):
            raise InputError(
                f"strategy must be one such as pmr.FloatingSearch(), not {self.strategy!r}."
            )

    def describe(self) -> list[str]:
        return [
            f"weight_precision ~ {self.weight_precision}",
            "weight[kernel] ~ Normal(0, 1 / weight_precision)",
            "f = intercept + sum of weight * standardised kernel, with intercept ~ Normal(0, 1)",
        ]

    def bind(self, table: Table, basis: Any = None) -> ExpansionBlock:
        return ExpansionBlock(self, table, basis or self.basis_for(table), each_its_own=False)
