"""The functions of an input whose weights differ between groups: a line, a bend, or a contrast."""

from dataclasses import dataclass

import numpy as np

from ...tables.errors import unknown
from ...tables.table import Table

MOST_FUNCTIONS = 3


@dataclass(frozen=True, eq=False)
class Slopes:
    """Polynomials, or contrasts among the commonest levels, that are orthonormal over the fitted rows.

    A saved fit builds them again from its table, so their definition is part of its format.
    """

    name: str
    input: int
    levels: np.ndarray | None
    centre: float
    unit: float
    weights: np.ndarray  # a constant and the raw functions x functions

    @classmethod
    def of(cls, table: Table, name: str, count: int) -> Slopes:
        if name not in table.names:
            raise unknown("input for a random slope", name, table.names)
        values = table.values[:, index := table.names.index(name)]
        distinct, sizes = np.unique(present := values[~np.isnan(values)], return_counts=True)
        count = min(count, len(distinct) - 1)
        levels = distinct[np.argsort(-sizes)] if table.inputs[index].kind == "category" else None
        raw = cls(name, index, levels, present.mean(), present.std() or 1.0, np.eye(count + 1))
        root = np.linalg.qr(raw._raw(present) / np.sqrt(len(values)), mode="r")
        weights = np.linalg.pinv(root * np.sign(np.diag(root))[:, None])[:, 1:]
        return cls(name, index, levels, raw.centre, raw.unit, weights)

    @property
    def count(self) -> int:
        return self.weights.shape[1]

    def _raw(self, values: np.ndarray) -> np.ndarray:
        if self.levels is None:
            return np.vander((values - self.centre) / self.unit, len(self.weights), increasing=True)
        return np.column_stack(
            [np.ones(len(values)), values[:, None] == self.levels[1 : len(self.weights)]]
        )

    def design(self, values: np.ndarray) -> np.ndarray:
        """At encoded rows. A missing value is at the mean of every function."""
        own = values[:, self.input]
        return np.where(np.isnan(own)[:, None], 0, self._raw(own) @ self.weights)


def of_formula(table: Table) -> dict[tuple[str, str], int]:
    """A formula's random slopes as a model's option: a line, or a category's contrasts."""
    categories = {column.name for column in table.inputs if column.kind == "category"}
    return {key: MOST_FUNCTIONS if key[1] in categories else 1 for key in table.slopes}
