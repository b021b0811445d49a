"""A sum of kernels centred on chosen rows: the function of the RVM and of the basis searches."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ..tables.table import Table
from .algebra.gaussian_process import nystrom_basis
from .block import Draws
from .grouped_prior import GroupedBlock, GroupedPrior
from .kernels.centres import spread_centres
from .kernels.library import (
    MAX_CENTRES,
    MAX_KERNEL_CELLS,
    SCALED,
    Kernel,
    KernelName,
    LengthScale,
    check_centres,
    check_kernel,
)
from .model import Model, Selection
from .priors import Gamma

_WITNESSES = 300


@dataclass(frozen=True, repr=False, kw_only=True)
class KernelExpansion(Model):
    """What those two models share. Their docstrings describe the arguments."""

    kernel: KernelName = "ard-rbf"
    length_scale: LengthScale = None
    centres: int | None = None
    length_scale_prior: Gamma = Gamma(2, 0.02)
    weight_precision: Gamma = Gamma(0.05, 1e-5)
    noise_variance: Gamma = Gamma(0.5, 0.5)
    selection: Selection | None = field(default=None, compare=False, repr=False)

    default_method = "laplace"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_kernel(self.kernel, self.length_scale)

    def candidates(self, table: Table) -> int:
        """How many rows may become centres."""
        usual = max(min(MAX_CENTRES, MAX_KERNEL_CELLS // table.rows), 100)
        return min(self.centres or usual, table.rows)

    def sized_for(self, table: Table) -> tuple[Self, list[str]]:
        check_centres(count := self.candidates(table), table.rows)
        note = f"Kernels may be centred on {count} of the {table.rows} rows, spread over the table."
        return self, [note] if count < table.rows else []

    def expansion(self, table: Table, each_its_own: bool) -> "ExpansionBlock":
        return ExpansionBlock(self, self.settled(table), table, each_its_own)


def standardised_kernels(
    kernel: Kernel, centres: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Kernels as centres x rows, each with mean 0 and variance 1; and their means and sds."""
    functions = kernel(centres, kernel.rows)
    mean = functions.mean(axis=1, keepdims=True)
    functions -= mean
    sd = np.sqrt(np.einsum("ij,ij->i", functions, functions) / functions.shape[1])[:, None]
    sd[sd <= 1e-12 * np.abs(mean)] = np.inf  # a kernel that is flat over the rows is no function
    functions /= sd
    return functions, mean, sd


class ExpansionBlock(GroupedBlock):
    def __init__(
        self, model: KernelExpansion, selection: Selection, table: Table, each_its_own: bool
    ) -> None:
        self.table, self.selection = table, selection
        self.kernel = Kernel.on(table, model.kernel, selection.length_scale)
        self.centres = np.ascontiguousarray(self.kernel.rows[:, selection.kept])
        _, self.mean, self.sd = standardised_kernels(self.kernel, self.centres)
        count = len(selection.kept)
        self.size = 1 + count
        labels = [f"row {row}" for row in selection.kept]
        owner = np.r_[-1, np.arange(count) * each_its_own]
        self.grouped_prior = GroupedPrior(
            model.weight_precision, owner, np.ones(self.size), "group", selection.start
        )
        self.coords = {
            "input": table.names,
            "function": ["intercept", *labels],
            "group": labels if each_its_own else ["all"][:count],
        }
        self.dims = {
            "weight_precision": ("group",),
            **dict.fromkeys(["standard_weight", "weight"], ("function",)),
        }

    def design(self, values: np.ndarray) -> np.ndarray:
        functions = (self.kernel(self.centres, self.kernel.features(values)) - self.mean) / self.sd
        return np.vstack([np.ones(len(values)), functions]).T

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
        rows = self.kernel.rows
        return np.ascontiguousarray(
            rows[:, spread_centres(rows / self.kernel.feature_scales[:, None], _WITNESSES)]
        )

    @cached_property
    def _usually_unreached(self) -> float:
        """Among the table's own rows, which on a long table the witnesses do not all reach."""
        sample = np.ascontiguousarray(self.kernel.rows[:, :: 1 + self.table.rows // 2000])
        return float(np.clip(np.quantile(self._unreached(sample), 0.95), 0, 0.9))

    def hyperparameter(self, draws: Draws) -> np.ndarray:
        if self.kernel.name != "ard-rbf":
            return super().hyperparameter(draws)
        return np.tile(self.kernel.length_scale**-2, (len(draws["weight"]), 1))

    def kept(self, draws: Draws) -> pd.DataFrame:
        """Each centre's inputs, and the height of its kernel in the target's units."""
        table, rows = self.table, self.selection.kept
        heights = table.scale.unit * draws["weight"][:, 1:] / self.sd.T
        inputs = {
            c.name: c.decode(v[rows]) for c, v in zip(table.inputs, table.values.T, strict=True)
        }
        summary = pd.DataFrame(
            {"weight_mean": heights.mean(axis=0), "weight_sd": heights.std(axis=0)}
        )
        return pd.concat([pd.DataFrame(inputs), summary], axis=1).set_axis(table.index[rows])
