"""A block is a random function of a table's inputs: what a model becomes once it has seen them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from functools import cached_property, reduce
from operator import add
from typing import Any, Self

import numpy as np

from ..tables.errors import InputError
from ..tables.table import Table
from .algebra.evidence import Moments, draw_standard_weights, linear_evidence, moments_of
from .algebra.row_noise import PLAIN, whitened

# Posterior draws by variable name, with chains and draws flattened into the first axis.
type Draws = Mapping[str, np.ndarray]

_CHUNK_CELLS = 2**22


def chunks(length: int, width: int) -> Iterator[slice]:
    """Split `length` items, each of `width` numbers, into parts of bounded memory."""
    step = max(1, _CHUNK_CELLS // max(width, 1))
    return (slice(start, start + step) for start in range(0, length, step))


def select(draws: Draws, which: int | slice | np.ndarray) -> Draws:
    return {name: values[which] for name, values in draws.items()}


def whole_groups(group: np.ndarray, width: int) -> list[np.ndarray]:
    """The rows in parts of bounded memory, unless a group is larger, with no group split."""
    order = np.argsort(group, kind="stable")
    ordered = group[order]
    starts = np.searchsorted(ordered, [ordered[part.start] for part in chunks(len(group), width)])
    return np.split(order, np.unique(starts)[1:])


def accumulate(parts: Iterable[Moments], *start: Moments) -> Moments:
    """The moments of all the rows, from those of each chunk."""
    return reduce(lambda total, part: Moments(*map(add, total, part)), parts, *start)


class Block(ABC):
    """f, on the scale of the standardised target.

    Given its other variables, every block is linear in a vector `standard_weight` of standard
    normals. Under normal noise, that can be integrated out and drawn afterwards.
    """

    table: Table
    coords: dict[str, list[Any]]
    dims: dict[str, tuple[str, ...]]  # of the variables that `prior` declares

    def on(self, table: Table) -> Self:
        """The same function of the same rows, with another working target or row noise."""
        twin = copy(self)
        twin.table = table
        for cached in ("moments", "gamma_evidence"):
            vars(twin).pop(cached, None)
        return twin

    @property
    def pattern(self) -> np.ndarray:
        return PLAIN if self.table.row_noise is None else self.table.row_noise

    @property
    def white_target(self) -> np.ndarray:
        return whitened(self.table.standard_target[None], self.pattern)[0]

    def whitened_together(self, width: int) -> list[np.ndarray]:
        """The rows in parts, each of which can be whitened on its own."""
        group = self.pattern[1] if self.pattern.size else np.arange(self.table.rows)
        return whole_groups(group, width)

    def moments_in(self, rows: np.ndarray, functions: np.ndarray, target: np.ndarray) -> Moments:
        """Of functions x rows and a target, at rows that are whole groups."""
        pattern = np.ascontiguousarray(self.pattern[:, rows]) if self.pattern.size else PLAIN
        functions = whitened(np.ascontiguousarray(functions), pattern)
        return moments_of(functions, whitened(target[None], pattern)[0])

    @abstractmethod
    def declare_basis(self) -> tuple[Any, Any]:
        """Declare all but `standard_weight` in the current `pm.Model`.

        Returns the functions at the table's rows, as rows x functions, and their weights' sds.
        """

    def prior(self) -> Any:
        """Declare f's variables in the current `pm.Model`, and return f at the table's rows."""
        import pymc as pm

        design, sd = self.declare_basis()
        return design @ self.named(sd * pm.Normal("standard_weight", dims="function"))

    def named(self, weight: Any) -> Any:
        """The weights, as a variable of the model if they mean something to its reader."""
        return weight

    @abstractmethod
    def evaluate(self, draws: Draws, values: np.ndarray) -> np.ndarray:
        """f at encoded rows, as rows x draws."""

    @abstractmethod
    def declare_evidence(self, log_noise_variance: Any) -> Any:
        """Declare all but `standard_weight`, and return log p(y) with that integrated out."""

    @abstractmethod
    def given(self, draw: Draws) -> tuple[np.ndarray, np.ndarray]:
        """Functions x rows, and their weights' variances, given one draw of the other variables."""

    def hyperparameter(self, draws: Draws) -> np.ndarray:
        """The thesis's measure of relevance, as draws x inputs."""
        raise InputError("Only kernel='ard-rbf' has a hyperparameter for each input.")

    def linear_form(self, draw: Draws) -> tuple[np.ndarray, np.ndarray, np.ndarray | float]:
        """As `given`, for all that is linear in this draw's f, and then what is left of f."""
        return *self.given(draw), 0.0

    def draw_weights(self, draw: Draws, noise_variance: float, normals: np.ndarray) -> None:
        """Turn standard normals into `standard_weight` under normal noise, given one draw of the rest."""
        moments, variance = self._moments_given(draw)
        draw_standard_weights(moments, variance, noise_variance, normals)

    def _moments_given(self, draw: Draws) -> tuple[Moments, np.ndarray]:
        functions, variance = self.given(draw)
        return moments_of(whitened(functions, self.pattern), self.white_target), variance

    def derived(self, draws: Draws) -> dict[str, np.ndarray]:
        """What `evaluate` or the reader needs that follows from the free variables."""
        return {}

    def unresolved_variance(self, draws: Draws, values: np.ndarray) -> np.ndarray:
        """The variance of f at each row that `evaluate` leaves out."""
        return np.zeros(len(values))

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

    def declare_basis(self) -> tuple[Any, Any]:
        import pymc as pm

        sd = pm.math.exp(self.log_variance(self.declare_hyperparameters()) / 2)
        return pm.Data("design", self.design(self.table.values), dims=("row", "function")), sd

    def named(self, weight: Any) -> Any:
        import pymc as pm

        return pm.Deterministic("weight", weight, dims="function")

    def derived(self, draws: Draws) -> dict[str, np.ndarray]:
        log_variance = self.log_variance(draws)
        # Subnormal numbers would slow every later product, and say nothing that zero does not.
        scale = np.exp(log_variance / 2, where=log_variance > -60, out=np.zeros(log_variance.shape))
        return {"weight": scale * draws["standard_weight"]}

    def evaluate(self, draws: Draws, values: np.ndarray) -> np.ndarray:
        return self.design(values) @ draws["weight"].T

    def declare_evidence(self, log_noise_variance: Any) -> Any:
        from .algebra.analytic_op import analytic

        gram, projection, *totals = self.moments
        parameters = [self.log_variance(self.declare_hyperparameters()), log_noise_variance]
        return analytic(
            linear_evidence, parameters, [gram, projection, np.array(totals, dtype=float)]
        )

    def given(self, draw: Draws) -> tuple[np.ndarray, np.ndarray]:
        return self.functions, np.exp(self.log_variance(draw))

    def _moments_given(self, draw: Draws) -> tuple[Moments, np.ndarray]:
        return self.moments, np.exp(self.log_variance(draw))

    @cached_property
    def functions(self) -> np.ndarray:
        """At the table's rows, as functions x rows."""
        return np.ascontiguousarray(self.design(self.table.values).T)

    @cached_property
    def moments(self) -> Moments:
        values, target = self.table.values, self.table.standard_target
        return accumulate(
            self.moments_in(rows, self.design(values[rows]).T, target[rows])
            for rows in self.whitened_together(self.size // 4)
        )
