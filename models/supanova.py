"""SUPANOVA, section 5.4 of Kandola (2001): fit a full ANOVA kernel, keep a few terms, and fit again.

    f(x) = intercept + sum over the kept terms of f_term(x)

Each kept term is a cubic spline kernel with a Gamma precision of its own.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from ..tables.table import Table
from .block import Draws
from .grouped_prior import GroupedBlock, GroupedPrior
from .kernels.anova import AnovaBasis
from .model import Model, Selection
from .priors import Gamma
from .sparse_anova import SparseAnova
from .term_block import TermBlock

SPLINE_DECAY = 4.0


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

    def bind(self, table: Table) -> "SupanovaBlock":
        selection = self.settled(table)
        return SupanovaBlock(
            table, self.full_basis(table).keeping(selection.kept), self.weight_precision, selection
        )


class SupanovaBlock(TermBlock, GroupedBlock):
    def __init__(
        self, table: Table, basis: AnovaBasis, precision: Gamma, selection: Selection
    ) -> None:
        super().__init__(table, basis, anchored=False)
        self.selection = selection
        owner = np.searchsorted(basis.starts, np.arange(basis.size), side="right") - 1
        relative = np.exp(-SPLINE_DECAY * basis.log_frequency)
        self.grouped_prior = GroupedPrior(precision, owner, relative, "term", selection.start)
        self.dims["weight_precision"] = ("term",)

    def term_variance(self, draws: Draws) -> np.ndarray:
        return 1 / draws["weight_precision"]

    def kept(self, draws: Draws) -> pd.DataFrame:
        sizes = {
            "functions": np.diff(self.basis.starts),
            "variance": np.median(self.term_variance(draws), axis=0),
        }
        return pd.DataFrame(sizes, index=pd.Index(self.basis.labels, name="name"))
