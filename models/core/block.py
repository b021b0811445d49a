"""A block is a random function of a table's inputs: what a model becomes once it has seen them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ...tables.errors import InputError
from ...tables.table import Table
from ..algebra.chunks import Draws, chunks
from ..algebra.evidence import Moments
from ..algebra.response import Response


class Block(ABC):
    """f, on the scale of the standardised target.

    The model's own file writes f in PyMC. Its block has the same f in NumPy, and the tests hold the two
    together. Given its other variables, f is linear in a vector `standard_weight` of standard normals.
    Under normal noise, that can be integrated out and drawn afterwards.
    """

    coords: dict[str, list[Any]]
    dims: dict[str, tuple[str, ...]]  # of the variables that `declare` adds

    def __init__(self, model: Any, table: Table, basis: Any) -> None:
        """`basis` is plain data, and with the draws is all that `evaluate` needs."""
        self.model, self.table, self.basis = model, table, basis

    def declare(self, values: np.ndarray) -> Any:
        """Add f's variables to the current `pm.Model`, and return f at these encoded rows."""
        return self.model.function(self, values)

    @abstractmethod
    def evaluate(self, draws: Draws, values: np.ndarray) -> np.ndarray:
        """f at encoded rows, as rows x draws."""

    @abstractmethod
    def given(self, draw: Draws) -> tuple[np.ndarray, np.ndarray]:
        """Functions x rows, and their weights' variances, given one draw of the other variables."""

    def partial_dependence(
        self, draws: Draws, inputs: Sequence[int], points: np.ndarray, background: np.ndarray
    ) -> np.ndarray:
        """Points x draws of the mean of f over the background's rows, with `inputs` set to each point."""
        total: Any = 0.0
        for row in background:
            probe = np.tile(row, (len(points), 1))
            probe[:, inputs] = points
            total += self.evaluate(draws, probe)
        return total / len(background)

    def at_rows(self, draws: Draws, rows: np.ndarray | None = None) -> np.ndarray:
        """Rows x draws of f at some of the table's rows, or all."""
        values = self.table.values if rows is None else self.table.values[rows]
        return np.vstack([self.evaluate(draws, values[p]) for p in chunks(len(values), self.size)])

    @property
    def size(self) -> int:
        """The number of linear weights."""
        return len(self.coords["function"])

    def hyperparameter(self, draws: Draws) -> np.ndarray:
        """The thesis's measure of relevance, as draws x inputs."""
        raise InputError("Only kernel='ard-rbf' has a hyperparameter for each input.")

    def linear_form(self, draw: Draws) -> tuple[np.ndarray, np.ndarray, np.ndarray | float]:
        """As `given`, for all that is linear in this draw's f, and then what is left of f."""
        return *self.given(draw), 0.0

    def derived(self, draws: Draws) -> dict[str, np.ndarray]:
        """What `evaluate` or the reader needs that follows from the free variables."""
        return {}

    def unresolved_variance(self, draws: Draws, values: np.ndarray) -> np.ndarray:
        """The variance of f at each row that `evaluate` leaves out."""
        return np.zeros(len(values))

    def declare_shares(self, f: Any, noise_variance: Any) -> None:  # noqa: B027
        """Add shares of variance to the current `pm.Model`, if they have a closed form."""


class LinearBlock(Block):
    """f = design @ weight, with independent normal weights given the hyperparameters."""

    def design(self, values: np.ndarray) -> np.ndarray:
        """The basis functions at encoded rows, as rows x functions."""
        return self.basis.design(values)

    @abstractmethod
    def log_variance(self, draws: Draws) -> np.ndarray:
        """Each weight's log prior variance."""

    def derived(self, draws: Draws) -> dict[str, np.ndarray]:
        log_variance = self.log_variance(draws)
        # Subnormal numbers would slow every later product, and say nothing that zero does not.
        scale = np.exp(log_variance / 2, where=log_variance > -60, out=np.zeros(log_variance.shape))
        return {"weight": scale * draws["standard_weight"]}

    def evaluate(self, draws: Draws, values: np.ndarray) -> np.ndarray:
        return self.design(values) @ draws["weight"].T

    def given(self, draw: Draws) -> tuple[np.ndarray, np.ndarray]:
        return self.functions, np.exp(self.log_variance(draw))

    @cached_property
    def functions(self) -> np.ndarray:
        """At the table's rows, as functions x rows."""
        return np.ascontiguousarray(self.design(self.table.values).T)

    def moments(self, response: Response) -> Moments:
        return response.moments(self.size, lambda rows: (self.design(self.table.values[rows]).T, 0))
