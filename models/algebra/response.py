"""The columns that a likelihood reads, with one entry for each row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaln

from .covariance import Covariance
from .evidence import Moments


@dataclass(frozen=True, eq=False)
class Response:
    observed: np.ndarray  # the standardised target; under a link, the target itself
    censored: np.ndarray | None = None  # 1 for a lower bound, -1 for an upper one, and else 0
    covariance: Covariance = Covariance()  # of normal noise, where that is known but for its level
    denominator: Any = None  # an exposure, or a number of trials
    weight: Any = None  # the power of each row's likelihood

    def take(self, rows: Any) -> Response:
        """Of a real target, which has no known covariance."""
        censored, denominator, weight = (
            None if own is None else own[rows]
            for own in (self.censored, self.denominator, self.weight)
        )
        return Response(self.observed[rows], censored, Covariance(), denominator, weight)

    @cached_property
    def upright(self) -> Response:
        """With a last axis, to go with draws."""
        return self.take(np.s_[:, None])

    @cached_property
    def bounds(self) -> np.ndarray:
        """The rows that are censored."""
        return np.flatnonzero(0 if self.censored is None else self.censored)

    @cached_property
    def log_factorial(self) -> np.ndarray:
        return gammaln(self.observed + 1)

    @cached_property
    def log_combinations(self) -> np.ndarray:
        failures = self.denominator - self.observed
        return gammaln(self.denominator + 1) - self.log_factorial - gammaln(failures + 1)

    def weighted(self, by_row: Any) -> Any:
        return by_row if self.weight is None else by_row * self.weight

    def moments(self, width: int, at: Callable[[slice], tuple[np.ndarray, Any]]) -> Moments:
        """`at` some rows gives `width` functions x rows, and what to take off the target."""

        def with_target(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            functions, shift = at(rows)
            return functions, self.observed[rows] - shift

        return self.covariance.moments(with_target, len(self.observed), width)
