"""The columns that a likelihood reads, with one entry for each row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..algebra.covariance import Covariance
from ..algebra.evidence import Moments, moments_of


@dataclass(frozen=True, eq=False)
class Response:
    observed: np.ndarray  # the standardised target; for a discrete one, the target itself
    censored: np.ndarray | None = None  # 1 for a lower bound, -1 for an upper one, and else 0
    covariance: Covariance = Covariance()  # of normal noise, where that is known but for its level

    def take(self, rows: np.ndarray) -> "Response":
        censored = None if self.censored is None else self.censored[rows]
        return Response(self.observed[rows], censored, self.covariance.take(rows))

    def moments(self, rows: np.ndarray, functions: np.ndarray, shift: Any = 0.0) -> Moments:
        """Of functions x rows, and the target less `shift`, at rows that are whole groups."""
        whiten = self.covariance.take(rows).whiten
        return moments_of(whiten(functions), whiten(self.observed[rows] - shift))

    def independent_parts(self, width: int) -> list[np.ndarray]:
        return self.covariance.independent_parts(len(self.observed), width)
