"""Sums of fixed kernels: those that a search chose, and those of a support vector machine."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...tables.table import Table
from ..algebra.chunks import Draws
from ..algebra.gaussian_process import nystrom_basis
from ..bases.centres import spread_centres
from ..bases.expansions import Eigenfunctions, StandardisedKernels
from ..bases.kernels import SCALED
from .grouped import GroupedBlock, GroupedPrior

_WITNESSES = 300
_DIMS: Any = {
    "weight_precision": ("group",),
    "standard_weight": ("function",),
    "weight": ("function",),
}


class ExpansionBlock(GroupedBlock):
    basis: StandardisedKernels

    def __init__(
        self, model: Any, table: Table, basis: StandardisedKernels, each_its_own: bool
    ) -> None:
        super().__init__(model, table, basis)
        self.selection, self.kernel = model.selection, basis.kernel
        labels = [f"row {row}" for row in self.selection.kept]
        owner = np.r_[-1, np.arange(len(labels)) * each_its_own]
        self.grouped_prior = GroupedPrior(
            model.weight_precision, owner, np.ones(len(owner)), self.selection.start
        )
        self.coords = {
            "input": table.names,
            "function": ["intercept", *labels],
            "group": labels if each_its_own else ["all"][: len(labels)],
        }
        self.dims = _DIMS

    def unresolved_variance(self, draws: Draws, values: np.ndarray) -> np.ndarray:
        """The error that the selection hides, and the target's whole variance far from the data.

        A local kernel vanishes there, so the weights alone would claim certainty.
        """
        hidden = np.full(len(values), self.selection.excess_variance)
        if self.kernel.name not in SCALED:
            return hidden
        beyond = self._unreached(self.kernel.features(values)) - self._usually_unreached
        return np.maximum(hidden, beyond / (1 - self._usually_unreached))

    def _unreached(self, features: np.ndarray) -> np.ndarray:
        """The variance that a unit Gaussian process would keep, given its values at the witnesses."""
        functions = nystrom_basis(features, self._witnesses, self.kernel.feature_scales)[0]
        return 1 - (functions[1 + len(features) :] ** 2).sum(axis=0)

    @cached_property
    def _witnesses(self) -> np.ndarray:
        rows = self.kernel.features(self.table.values)
        return np.ascontiguousarray(
            rows[:, spread_centres(rows / self.kernel.feature_scales[:, None], _WITNESSES)]
        )

    @cached_property
    def _usually_unreached(self) -> float:
        """Among the table's own rows, which on a long table the witnesses do not all reach."""
        sample = self.kernel.features(self.table.values[:: 1 + self.table.rows // 2000])
        return float(np.clip(np.quantile(self._unreached(sample), 0.95), 0, 0.9))

    def hyperparameter(self, draws: Draws) -> np.ndarray:
        if self.kernel.name != "ard-rbf":
            return super().hyperparameter(draws)
        return np.tile(self.kernel.length_scale**-2, (len(draws["weight"]), 1))

    def kept(self, draws: Draws) -> pd.DataFrame:
        """Each centre's inputs, and the height of its kernel in the target's units."""
        table, rows = self.table, self.selection.kept
        heights = table.scale.unit * draws["weight"][:, 1:] / self.basis.sd.T
        inputs = {
            c.name: c.decode(v[rows]) for c, v in zip(table.inputs, table.values.T, strict=True)
        }
        summary = pd.DataFrame(
            {"weight_mean": heights.mean(axis=0), "weight_sd": heights.std(axis=0)}
        )
        return pd.concat([pd.DataFrame(inputs), summary], axis=1).set_axis(table.index[rows])


class FixedKernelBlock(GroupedBlock):
    """A kernel with nothing to learn, whose eigenfunctions share one precision."""

    def __init__(self, model: Any, table: Table, basis: Eigenfunctions) -> None:
        super().__init__(model, table, basis)
        count = basis.whitening.shape[1]
        owner = np.r_[-1, np.zeros(count, dtype=int)]
        self.grouped_prior = GroupedPrior(
            model.signal_precision, owner, np.ones(len(owner)), np.log([1, 0.1])
        )
        functions = ["intercept", *(f"eigenfunction {index + 1}" for index in range(count))]
        self.coords = {"input": table.names, "function": functions, "group": ["all"]}
        self.dims = _DIMS
