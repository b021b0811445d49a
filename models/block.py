"""A block is a random function of a table's inputs: what a model becomes once it has seen them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..tables.table import Table

# Posterior draws by variable name, with chains and draws flattened into the first axis.
type Draws = Mapping[str, np.ndarray]

_CHUNK_CELLS = 2**22


def chunks(length: int, width: int) -> Iterator[slice]:
    """Split `length` items, each of `width` numbers, into parts of bounded memory."""
    step = max(1, _CHUNK_CELLS // max(width, 1))
    return (slice(start, start + step) for start in range(0, length, step))


class Block(ABC):
    """f, on the scale of the standardised target."""

    table: Table
    coords: dict[str, list[Any]]
    dims: dict[str, tuple[str, ...]]  # of the variables that `prior` declares

    @abstractmethod
    def prior(self) -> Any:
        """Declare f's variables in the current `pm.Model`, and return f at the table's rows."""

    @abstractmethod
    def evaluate(self, draws: Draws, values: np.ndarray) -> np.ndarray:
        """f at encoded rows, as rows x draws."""

    def derived(self, draws: Draws) -> dict[str, np.ndarray]:
        """What `evaluate` or the reader needs that follows from the free variables."""
        return {}

    def declare_shares(self, f: Any, noise_variance: Any) -> None:  # noqa: B027
        """Add shares of variance to the current `pm.Model`, if they have a closed form."""


class LinearBlock(Block):
    """f = design @ weight, with independent Normal weights given the hyperparameters."""

    size: int

    @abstractmethod
    def design(self, values: np.ndarray) -> np.ndarray:
        """The basis functions at encoded rows, as rows x functions."""

    @abstractmethod
    def declare_hyperparameters(self) -> dict[str, Any]:
        """Add the hyperparameters to the current `pm.Model`, and return them by name."""

    @abstractmethod
    def log_variance(self, hyperparameters: Mapping[str, Any]) -> Any:
        """Each weight's log prior variance, from PyMC variables or from draws of them."""

    def prior(self) -> Any:
        import pymc as pm

        log_variance = self.log_variance(self.declare_hyperparameters())
        standard_weight = pm.Normal("standard_weight", dims="function")
        weight = pm.Deterministic(
            "weight", pm.math.exp(log_variance / 2) * standard_weight, dims="function"
        )
        return pm.Data("design", self.design(self.table.values), dims=("row", "function")) @ weight

    def derived(self, draws: Draws) -> dict[str, np.ndarray]:
        log_variance = self.log_variance(draws)
        # Subnormal numbers would slow every later product, and say nothing that zero does not.
        scale = np.exp(log_variance / 2, where=log_variance > -60, out=np.zeros(log_variance.shape))
        return {"weight": scale * draws["standard_weight"]}

    def evaluate(self, draws: Draws, values: np.ndarray) -> np.ndarray:
        return self.design(values) @ draws["weight"].T
