"""The columns that a likelihood reads, with one entry for each row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..algebra.covariance import Covariance
from ..algebra.evidence import Moments


@dataclass(frozen=True, eq=False)
class Response:
    observed: np.ndarray  # the standardised target; for a discrete one, the target itself
    censored: np.ndarray | None = None  # 1 for a lower bound, -1 for an upper one, and else 0
    covariance: Covariance = Covariance()  # of normal noise, where that is known but for its level

    def take(self, rows: np.ndarray) -> "Response":
        """Of a real target, which has no known covariance."""
        return Response(self.observed[rows], None if self.censored is None else self.censored[rows])

    def moments(self, width: int, at: Callable[[slice], tuple[np.ndarray, Any]]) -> Moments:
        """`at` some rows gives `width` functions x rows, and what to take off the target."""

        def with_target(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            functions, shift = at(rows)
            return functions, self.observed[rows] - shift

        return self.covariance.moments(with_target, len(self.observed), width)
