"""What every model offers: a specification that prints its priors and builds a `pm.Model`."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import fields
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd

from ..tables.errors import InputError, check_count, unknown
from ..tables.table import Table, prepare
from .block import Block
from .likelihoods.normal import Normal
from .priors import Gamma
from .problem import Problem

if TYPE_CHECKING:
    import pymc as pm


class Model(ABC):
    """A frozen record of choices. It holds no data and never samples."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    default_method: ClassVar[str]

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if field.type is Gamma and not isinstance(value, Gamma):
                raise InputError(f"{name} must be a prior, such as pmr.{field.default}.")
            if field.type is int or (field.type == int | None and value is not None):
                check_count(name, value)
            if name == "likelihood" and value not in (None, "normal"):
                raise unknown("likelihood", value, ["normal"])

    @abstractmethod
    def bind(self, table: Table) -> Block:
        """The model's function of this table's inputs."""

    @abstractmethod
    def noise(self) -> Normal:
        """The likelihood, with its prior."""

    @abstractmethod
    def describe(self) -> list[str]:
        """The priors and the function, a line each."""

    def sized_for(self, table: Table) -> tuple[Self, list[str]]:
        """The model with its unset options chosen from the table's shape, and notes on why."""
        return self, []

    def problem(self, table: Table) -> Problem:
        return Problem(self.bind(table), self.noise())

    def build(
        self, data: pd.DataFrame, target: Hashable, inputs: Iterable[Hashable] | None = None
    ) -> "pm.Model":
        """The generative model of this table, for plain `pm.sample` and its relatives."""
        return self.problem(prepare(data, target, inputs)).joint()

    def __repr__(self) -> str:
        options = ((field.name, getattr(self, field.name)) for field in fields(self))
        shown = [
            f"{name}={value!r}" for name, value in options if not isinstance(value, Gamma | None)
        ]
        lines = [f"  {line}" for line in self.describe() + self.noise().describe()]
        scales = "  (y is standardised; Gamma(shape, rate); Normal(mean, variance))"
        return "\n".join([f"{type(self).__name__}({', '.join(shown)})", *lines, scales])
