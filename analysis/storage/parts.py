"""All that a fit needs besides its draws, as plain data: what is saved, and what is pickled."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...models.algebra.evidence import Moments
from ...models.blocks.terms import TermBlock
from ...models.core.model import Model
from ...models.core.problem import Problem
from ...models.observation.spread import Spread
from ...tables.table import Table

_LONG = 50_000  # rows


@dataclass(frozen=True, eq=False)
class Parts:
    model: Model
    table: Table  # with its scale
    basis: Any
    spread: Spread | None
    moments: Moments | None  # of a long table, which are slow to find again, or of rows not kept
    notes: Sequence[str]

    @classmethod
    def of(cls, model: Model, problem: Problem, notes: Sequence[str]) -> Parts:
        table = problem.table
        is_long = isinstance(problem.block, TermBlock) and (
            table.unsampled_rows or table.rows > _LONG
        )
        moments = problem.moments if is_long else None
        return cls(model, table, problem.block.basis, problem.spread, moments, notes)

    def problem(self) -> Problem:
        model, table = self.model, self.table
        return Problem.of(
            model.bind(table, self.basis), model.noise(table, self.spread), self.moments
        )
