"""Bases made of kernels that are centred on some of the rows. Centres are features x centres."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...tables.table import Table
from ..algebra.gaussian_process import JITTER
from .centres import spread_centres
from .features import Features
from .kernels import Kernel, standardised_kernels
from .marginal import with_fixed_signs


@dataclass(frozen=True, eq=False)
class StandardisedKernels:
    """A constant, and kernels with mean 0 and variance 1 over the fitted rows."""

    kernel: Kernel
    centres: np.ndarray
    mean: np.ndarray
    sd: np.ndarray

    @classmethod
    def of(cls, kernel: Kernel, values: np.ndarray, kept: np.ndarray) -> StandardisedKernels:
        rows = kernel.features(values)
        centres = np.ascontiguousarray(rows[:, kept])
        return cls(kernel, centres, *standardised_kernels(kernel, centres, rows)[1:])

    def design(self, values: np.ndarray) -> np.ndarray:
        functions = (self.kernel(self.centres, self.kernel.features(values)) - self.mean) / self.sd
        return np.vstack([np.ones(len(values)), functions]).T


@dataclass(frozen=True, eq=False)
class Eigenfunctions:
    """A constant, and the Nystrom eigenfunctions of a kernel that has nothing to learn."""

    kernel: Kernel
    centres: np.ndarray
    whitening: np.ndarray

    @classmethod
    def of(cls, kernel: Kernel, values: np.ndarray, count: int) -> Eigenfunctions:
        rows = kernel.features(values)
        centres = rows[:, spread_centres(rows, count)]
        eigenvalue, vectors = np.linalg.eigh(kernel(centres, centres))
        seen = eigenvalue > 1e-10 * eigenvalue[-1]
        # Scaled to a mean variance of 1 at the centres, so that one prior suits every kernel.
        scale = np.sqrt(eigenvalue[seen] * eigenvalue.mean())
        return cls(kernel, centres, with_fixed_signs(vectors[:, seen]) / scale)

    def design(self, values: np.ndarray) -> np.ndarray:
        kernel = self.kernel(self.kernel.features(values), self.centres)
        return np.column_stack([np.ones(len(values)), kernel @ self.whitening])


@dataclass(frozen=True, eq=False)
class InducingPoints:
    """The rows that a Gaussian process with unknown length scales is written through."""

    features: Features
    centres: np.ndarray
    owner: np.ndarray  # the length scale of each feature

    @classmethod
    def of(cls, table: Table, count: int, one_scale: bool = False) -> InducingPoints:
        features = Features.of(table)
        rows = features(table.values)
        centres = np.ascontiguousarray(rows[:, spread_centres(rows, count)])
        return cls(features, centres, features.owner * (not one_scale))

    @property
    def part(self) -> np.ndarray:
        """Which of the bias, linear and signal variances each basis function has."""
        return np.repeat(range(3), [1, *self.centres.shape])

    def whitened(self, covariance: Any, x: np.ndarray) -> Any:
        """In a graph: K_xz L^-T, where K_zz = L L'. Times standard normals, that is the process."""
        import pymc as pm
        import pytensor.tensor as pt

        z = self.centres.T
        factor = pt.linalg.cholesky(pm.gp.util.stabilize(covariance(z), JITTER), on_error="nan")
        return pt.linalg.solve_triangular(factor, covariance(z, x), lower=True).T
