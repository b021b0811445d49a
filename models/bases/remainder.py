"""The remainder: one rough kernel over many inputs, for the local structure that named terms lack.

The kernel is exp(-distance), with a length scale for each input. It is written out in functions of a set of
centres, which is exact while every distinct row is a centre, and of low rank on a longer table.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd
from scipy.linalg import cholesky, lapack

from ...tables.errors import InputError, unknown
from ...tables.table import Table
from .centres import spread_centres
from .features import Features

FEWEST_CENTRES, MOST_CENTRES = 300, 1500
_GRAM_BUDGET = 2e11  # rows x centres^2
_JITTER = 1e-7


@dataclass(frozen=True)
class Remainder:
    """The kernel of a `SparseAnova`'s remainder.

    Parameters
    ----------
    length_scales
        For each input in the kernel, the distance over which the correlation falls to 1 / e. It is in
        standard deviations of a blend of the input's values and ranks.
    nugget
        The variance that only rows with identical inputs share, as a multiple of the remainder's own. It
        counts as noise.
    """

    length_scales: Mapping[str, float] = field(hash=False)
    nugget: float = 0.0

    def __post_init__(self) -> None:
        scales = self.length_scales
        if not (scales and isinstance(scales, Mapping) and all(map(_is_positive, scales.values()))):
            raise InputError("length_scales must give inputs positive numbers, such as {'age': 2}.")
        if not (self.nugget == 0 or _is_positive(self.nugget)):
            raise InputError(f"nugget must be 0 or a positive number, not {self.nugget!r}.")
        object.__setattr__(self, "length_scales", {str(k): float(x) for k, x in scales.items()})

    @property
    def inputs(self) -> list[str]:
        return list(self.length_scales)


def _is_positive(value: object) -> bool:
    return isinstance(value, Real) and 0 < float(value) < np.inf


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between the columns of two arrays of features x rows."""
    squares = -2 * first.T @ second
    squares += (first**2).sum(axis=0)[:, None]
    squares += (second**2).sum(axis=0)
    return np.sqrt(squares.clip(0, out=squares), out=squares)


@dataclass(frozen=True, eq=False)
class RoughKernel:
    inputs: tuple[int, ...]
    features: Features
    length_scales: np.ndarray
    centres: np.ndarray  # encoded rows
    nugget: float

    @classmethod
    def of(cls, table: Table, remainder: Remainder) -> RoughKernel:
        for name in remainder.inputs:
            if name not in table.names:
                raise unknown("input for the remainder", name, table.names)
        inputs = tuple(map(table.names.index, remainder.inputs))
        features = Features.of_some(table, inputs, compressed=True)
        scales = np.array(list(remainder.length_scales.values()))
        count = int(np.clip(np.sqrt(_GRAM_BUDGET / table.rows), FEWEST_CENTRES, MOST_CENTRES))
        values = table.values[table.sample_rows(10 * count)]
        points = features(values[:, inputs]) / scales[features.owner, None]
        if remainder.nugget:  # rows that differ in any input are different points
            identity = np.unique(_keys(values), return_inverse=True)[1]
            points = np.vstack([points, _JITTER * identity])
        chosen = np.sort(spread_centres(points, count))
        return cls(inputs, features, scales, values[chosen], remainder.nugget)

    @property
    def size(self) -> int:
        return len(self.centres)

    def _points(self, values: np.ndarray) -> np.ndarray:
        features = self.features
        return features(values[:, self.inputs]) / self.length_scales[features.owner, None]

    @cached_property
    def _centre_points(self) -> np.ndarray:
        return self._points(self.centres)

    def correlation(self, values: np.ndarray) -> np.ndarray:
        """Rows x centres, without the nugget."""
        apart = distances(self._points(values), self._centre_points)
        return np.exp(np.negative(apart, out=apart), out=apart)

    @cached_property
    def root(self) -> np.ndarray:
        """The triangular R for which R R' is the inverse of the centres' covariance."""
        covariance = self.correlation(self.centres) + (self.nugget + _JITTER) * np.eye(self.size)
        return lapack.dtrtri(cholesky(covariance))[0]

    def design(self, values: np.ndarray) -> np.ndarray:
        """Rows x functions. With independent weights of one variance, they have the kernel's covariance."""
        covariance = self.correlation(values)
        if self.nugget:
            covariance += self.nugget * (_keys(values)[:, None] == _keys(self.centres))
        return covariance @ self.root

    def unresolved(self, values: np.ndarray) -> np.ndarray:
        """At each row, the kernel's variance that its functions leave out."""
        return (1 + self.nugget - (self.design(values) ** 2).sum(axis=1)).clip(0)

    def innovation(self, values: np.ndarray) -> np.ndarray:
        """At each row, the variance that its own centre adds, and that no other could predict."""
        is_own = _keys(values)[:, None] == _keys(self.centres)
        if not self.nugget:
            is_own = self.correlation(values) > 1 - 1e-5
        return is_own @ (1 / (self.root**2).sum(axis=1))


def _keys(values: np.ndarray) -> np.ndarray:
    """A number for each row, which only identical rows share."""
    return pd.util.hash_pandas_object(pd.DataFrame(values + 0.0), index=False).to_numpy()
