"""The Gamma hyperprior that every model takes as an argument."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isfinite, lgamma, log
from numbers import Real
from typing import Any

import numpy as np

from ..tables.errors import InputError


@dataclass(frozen=True)
class Gamma:
    """A Gamma distribution with density proportional to x^(shape - 1) exp(-rate x)."""

    shape: float
    rate: float

    def __post_init__(self) -> None:
        for name, value in (("shape", self.shape), ("rate", self.rate)):
            if not (isinstance(value, Real) and isfinite(value) and value > 0):
                raise InputError(f"A Gamma's {name} must be a positive number, not {value!r}.")

    def __str__(self) -> str:
        return f"Gamma({self.shape:g}, {self.rate:g})"

    @property
    def mean(self) -> float:
        return self.shape / self.rate

    @property
    def log_normaliser(self) -> float:
        return lgamma(self.shape) - self.shape * log(self.rate)

    def log_density_of_log(self, log_value: Any) -> Any:
        return self.shape * log_value - self.rate * np.exp(log_value) - self.log_normaliser

    def __iter__(self) -> Iterator[float]:
        """So that a model can write `pm.Gamma(name, *prior)`."""
        return iter((float(self.shape), float(self.rate)))
