"""What every model offers: a specification that prints its priors and builds a `pm.Model`."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from ..tables.errors import InputError, check_count, unknown
from ..tables.table import Table, prepare
from .block import Block
from .likelihoods import LIKELIHOODS, EpsilonInsensitive, Likelihood
from .priors import Gamma
from .problem import Problem

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, eq=False)
class Selection:
    """What a search kept, on a table of this `shape`."""

    kept: np.ndarray  # positions of rows, or of terms
    start: np.ndarray  # log variances at the search's end: of each group, and then of the noise
    shape: tuple[int, ...]
    record: pd.DataFrame  # the search, step by step
    length_scale: Any = None
    excess_variance: float = 0.0  # held-out error beyond what the kept model claims


@dataclass(frozen=True, repr=False, kw_only=True)
class Model(ABC):
    """A frozen record of choices. It never samples.

    Every model takes `likelihood`: "normal", "laplace", "huber" or "epsilon-insensitive". For the
    last, `epsilon` is the prior on the tube's half-width, in units of the tails' scale.
    """

    likelihood: str | None = None
    epsilon: Gamma = Gamma(2, 2)

    default_method: ClassVar[str]
    default_likelihood: ClassVar[str] = "normal"

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if field.type is Gamma and not isinstance(value, Gamma):
                raise InputError(f"{name} must be a prior, such as pmr.{field.default}.")
            if field.type is int or (field.type == int | None and value is not None):
                check_count(name, value)
        if self.likelihood is not None and self.likelihood not in LIKELIHOODS:
            raise unknown("likelihood", self.likelihood, LIKELIHOODS)

    @abstractmethod
    def bind(self, table: Table) -> Block:
        """The model's function of this table's inputs."""

    @abstractmethod
    def describe(self) -> list[str]:
        """The priors and the function, a line each."""

    def sized_for(self, table: Table) -> tuple[Self, list[str]]:
        """The model with its unset options chosen from the table's shape, and notes on why."""
        return self, []

    def noise(self) -> Likelihood:
        """The likelihood, under the model's `noise_variance` or `noise_precision` prior."""
        law = LIKELIHOODS[self.likelihood or self.default_likelihood]
        on: Any = "precision" if hasattr(self, "noise_precision") else "variance"
        return law(
            getattr(self, f"noise_{on}"), on, self.epsilon if law is EpsilonInsensitive else None
        )

    def settled(self, table: Table) -> Selection:
        """The selection that a fit made on this table."""
        selection = getattr(self, "selection", None)
        if selection is None or selection.shape != table.values.shape:
            raise InputError(
                f"{type(self).__name__} must first choose what to keep from this table. Fit it, and "
                "then use fit.pymc_model, or fit.model.build."
            )
        return selection

    def problem(self, table: Table) -> Problem:
        return Problem(self.bind(table), self.noise(), self.bind)

    def build(
        self, data: pd.DataFrame, target: Hashable, inputs: Iterable[Hashable] | None = None
    ) -> "pm.Model":
        """The generative model of this table, for plain `pm.sample` and its relatives."""
        return self.problem(prepare(data, target, inputs)).joint()

    def __repr__(self) -> str:
        options = ((field.name, getattr(self, field.name)) for field in fields(self) if field.repr)
        shown = [
            f"{name}={value!r}" for name, value in options if not isinstance(value, Gamma | None)
        ]
        lines = [f"  {line}" for line in self.describe() + self.noise().describe()]
        scales = "  (y is standardised; Gamma(shape, rate); Normal(mean, variance))"
        return "\n".join([f"{type(self).__name__}({', '.join(shown)})", *lines, scales])
