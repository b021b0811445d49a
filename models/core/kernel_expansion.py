"""The options of a sum of kernels centred on chosen rows: the RVM's, and the basis searches'."""

from dataclasses import dataclass, field
from typing import Self

from ...tables.table import Table
from ..bases.expansions import StandardisedKernels
from ..bases.kernels import (
    MAX_CENTRES,
    MAX_KERNEL_CELLS,
    Kernel,
    KernelName,
    LengthScale,
    check_centres,
    check_kernel,
)
from ..priors import Gamma
from .model import Model
from .selection import Selection, selection_of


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

    def basis_for(self, table: Table) -> StandardisedKernels:
        selection = selection_of(self, table)
        kernel = Kernel.on(table, self.kernel, selection.length_scale)
        return StandardisedKernels.of(kernel, table.values, selection.kept)
