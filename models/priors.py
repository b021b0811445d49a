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

    def unbounded(self, value: Any) -> Any:
        return np.log(value)

    def bounded(self, position: Any) -> Any:
        return np.exp(position)

    def moved(self, value: Any, step: float) -> tuple[Any, float]:
        """After a step on the unbounded scale; and the change in the log density on that scale."""
        new = value * np.exp(step)
        return new, self.shape * step - self.rate * (new - value)

    def __iter__(self) -> Iterator[float]:
        """So that a model can write `pm.Gamma(name, *prior)`."""
        return iter((float(self.shape), float(self.rate)))


class Correlation:
    """Uniform from -1 to 1."""

    mean = 0.0

    def unbounded(self, value: Any) -> Any:
        return np.arctanh(value)

    def bounded(self, position: Any) -> Any:
        return np.tanh(position)

    def moved(self, value: Any, step: float) -> tuple[Any, float]:
        new = np.tanh(np.arctanh(value) + step)
        return new, np.log1p(-(new**2)) - np.log1p(-(value**2))


type Prior = Gamma | Correlation
