"""The kernels that the kernel machines share, on standardised features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from ...tables.errors import InputError, unknown
from ...tables.table import Table
from ..algebra.gaussian_process import correlation
from .features import Features

type KernelName = Literal["ard-rbf", "rbf", "spline", "anova", "linear", "polynomial"]
type LengthScale = float | Sequence[float] | None

MAX_CENTRES = 4_000
MAX_KERNEL_CELLS = 40_000_000
SCALED = ("ard-rbf", "rbf")


def check_kernel(name: str, length_scale: LengthScale = None) -> None:
    if name not in (names := get_args(KernelName.__value__)):
        raise unknown("kernel", name, names)
    if length_scale is not None:
        if name not in SCALED:
            raise InputError(f"The {name} kernel has no length scale. Leave length_scale unset.")
        values = np.asarray(length_scale)
        if (
            values.dtype.kind not in "if"
            or values.ndim > 1
            or not (np.isfinite(values) & (values > 0)).all()
        ):
            raise InputError(
                f"length_scale must be a positive number, or one for each input, not {length_scale!r}."
            )


def check_centres(centres: int, rows: int) -> None:
    if centres > MAX_CENTRES or centres * rows > MAX_KERNEL_CELLS:
        raise InputError(
            f"{centres:,} centres on {rows:,} rows is past the limit of {MAX_CENTRES:,} centres, or "
            f"of {MAX_KERNEL_CELLS:,} for rows times centres. Ask for fewer centres, or use "
            "SparseAnova, which takes long tables."
        )


def inducing_points(wanted: int, rows: int) -> tuple[int, list[str]]:
    """How many centres a Gaussian process prior gets, and a note if that is not every row."""
    check_centres(centres := min(wanted, rows), rows)
    note = f"The covariance is in its Nystrom form, on {centres} of the {rows} rows."
    return centres, [note] if centres < rows else []


@dataclass(frozen=True, eq=False)
class Kernel:
    """Called on two arrays of features x rows, it gives a matrix of the first's rows x the second's."""

    name: KernelName
    features: Features
    limits: np.ndarray  # each feature's lowest value and its range, which the spline kernels need
    length_scale: np.ndarray  # of each input

    @classmethod
    def on(cls, table: Table, name: KernelName, length_scale: LengthScale = None) -> Kernel:
        features, width = Features.of(table), len(table.inputs)
        scales = np.asarray(np.sqrt(width) if length_scale is None else length_scale, dtype=float)
        if scales.size not in (1, width):
            raise InputError(
                f"length_scale has {scales.size} values, and there are {width} inputs."
            )
        rows = features(table.values)
        limits = np.stack([rows.min(axis=1), np.ptp(rows, axis=1)])[..., None]
        return cls(name, features, limits, scales * np.ones(width))

    @property
    def feature_scales(self) -> np.ndarray:
        return self.length_scale[self.features.owner]

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        if self.name in SCALED:
            return correlation(first, second, self.feature_scales)
        if self.name in ("linear", "polynomial"):
            product = first.T @ second / len(self.length_scale)
            return product if self.name == "linear" else (1 + product) ** 3
        return self._splines(first, second)

    def _splines(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The product of every feature's 1 + k, or for "anova" its terms of up to two features."""
        lowest, span = self.limits
        whole, singles = np.ones((first.shape[1], second.shape[1])), 0.0
        for u, v in zip((first - lowest) / span, (second - lowest) / span, strict=True):
            product, least = np.outer(u, v), np.minimum.outer(u, v).clip(0)
            spline = product + product * least - np.add.outer(u, v) * least**2 / 2 + least**3 / 3
            whole += spline * (whole if self.name == "spline" else 1 + singles)
            singles = singles + spline
        return whole


def standardised_kernels(
    kernel: Kernel, centres: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Kernels as centres x rows, each with mean 0 and variance 1; and their means and sds."""
    functions = kernel(centres, rows)
    mean = functions.mean(axis=1, keepdims=True)
    functions -= mean
    sd = np.sqrt(np.einsum("ij,ij->i", functions, functions) / functions.shape[1])[:, None]
    sd[sd <= 1e-12 * np.abs(mean)] = np.inf  # a kernel that is flat over the rows is no function
    functions /= sd
    return functions, mean, sd
