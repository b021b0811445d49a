"""SUPANOVA, section 5.4 of Kandola (2001): fit a full ANOVA kernel, keep a few terms, and fit again.

    f(x) = intercept + sum over the kept terms of f_term(x)

Each kept term is a cubic spline kernel with a Gamma precision of its own.
"""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ..tables.table import Table
from .bases.anova import AnovaBasis
from .blocks.terms import SupanovaBlock
from .core.model import Model
from .core.selection import Selection, selection_of
from .priors import Gamma
from .sparse_anova import SparseAnova

SPLINE_DECAY = 4.0


def supanova(prior: Supanova, block: SupanovaBlock, x: np.ndarray) -> Any:
    import pymc as pm

    term, frequency = block.basis.owner[1:], np.exp(block.basis.log_frequency[1:])

    weight_precision = pm.Gamma("weight_precision", *prior.weight_precision, dims="term")
    term_sd = (weight_precision[term] * frequency**SPLINE_DECAY) ** -0.5
    weight_sd = pm.math.concatenate([[1.0], term_sd])  # the intercept comes first
    standard_weight = pm.Normal("standard_weight", dims="function")
    weight = pm.Deterministic("weight", weight_sd * standard_weight, dims="function")
    return pm.Data("design", block.design(x), dims=("row", "function")) @ weight


@dataclass(frozen=True, repr=False)
class Supanova(Model):
    """The ANOVA terms that a lasso on the kernels' weights keeps.

    Parameters
    ----------
    order
        The most inputs in one term.
    likelihood
        "normal" selects under the quadratic loss. The others select under the epsilon-insensitive.
    """

    order: int = 2
    weight_precision: Gamma = Gamma(0.5, 0.001)
    noise_variance: Gamma = Gamma(0.5, 0.5)
    selection: Selection | None = field(default=None, compare=False, repr=False, kw_only=True)

    default_method = "laplace"
    function = supanova

    def describe(self) -> list[str]:
        return [
            f"weight_precision[term] ~ {self.weight_precision}",
            f"weight[function] ~ Normal(0, frequency ** -{SPLINE_DECAY:g} / weight_precision)",
            "f = intercept + sum of weight * function, with intercept ~ Normal(0, 1)",
        ]

    def sized_for(self, table: Table) -> tuple[Self, list[str]]:
        return self, SparseAnova(order=self.order).sized_for(table)[1]

    def full_basis(self, table: Table) -> AnovaBasis:
        return SparseAnova(order=self.order).bind(table).basis

    def bind(self, table: Table, basis: Any = None) -> SupanovaBlock:
        basis = basis or self.full_basis(table).keeping(selection_of(self, table).kept)
        return SupanovaBlock(self, table, basis, SPLINE_DECAY)
