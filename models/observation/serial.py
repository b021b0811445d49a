"""Autocorrelated noise: an Ornstein-Uhlenbeck process in each series, which is AR(1) at even times.

Rows of one series and one time share its value. The likelihood's own noise is added to it, so that a slow
drift is found under independent errors too. A slow enough decay is a random walk.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...tables.table import Table
from ..algebra.chunks import entries
from ..likelihoods.likelihood import NUMPY
from ..priors import Gamma, Prior

LABEL = "autocorrelated noise"
_NEVER = 1e30  # steps, before the start of a series


@dataclass(frozen=True, eq=False)
class Serial:
    at: np.ndarray  # each row's series + 1j * its time, which sorts by the one and then the other
    step: float  # the usual time between neighbours
    place: int | None  # of the groups that are the series, among the table's groupings
    variance_prior: Gamma
    decay_prior: Gamma

    names = ("serial_effect",)
    dim = "row_time"

    def declare(self, variables: dict[str, Any]) -> list[Any]:
        """Add the process to the current `pm.Model`. `variables` has those of `priors`."""
        import pymc as pm

        def logp(value: Any, correlation: Any, sd: Any) -> Any:
            return pm.logp(pm.Normal.dist(correlation * value[..., self.parent], sd), value).sum(-1)

        def random(correlation: Any, sd: Any, rng: Any, size: Any) -> np.ndarray:
            value = sd * rng.standard_normal((*(size or ()), self.count))
            for point in range(1, self.count):
                value[..., point] += correlation[..., point] * value[..., point - 1]
            return value

        [(correlation, sd)] = self.laws(variables, pm.math)
        functions = {"logp": logp, "random": random, "support_point": lambda *given: 0 * given[-1]}
        return [
            pm.CustomDist(
                self.names[0], correlation, sd, signature="(n),(n)->(n)", dims=self.dim, **functions
            )
        ]

    def laws(self, draw: Any, math: Any = np) -> list[tuple[Any, Any]]:
        """Each value's correlation with the one before, and the sd of the rest."""
        correlation = math.exp(-draw["serial_decay"] * self._gaps)
        return [(correlation, (draw["serial_variance"] * (1 - correlation**2 + 1e-12)) ** 0.5)]

    @classmethod
    def of(cls, table: Table, variance: Gamma, decay: Gamma) -> Serial:
        assert table.time
        series = table.time.series(table.groupings)
        at = (series.codes if series else 0) + 1j * table.time.values
        gaps = np.diff(np.unique(at))
        place = table.groupings.index(series) if series else None
        return cls(at, float(np.median(gaps.imag[gaps.real == 0])), place, variance, decay)

    @property
    def priors(self) -> dict[str, Prior]:
        return {"serial_variance": self.variance_prior, "serial_decay": self.decay_prior}

    @cached_property
    def _points(self) -> np.ndarray:
        return np.unique(self.at)

    @cached_property
    def codes(self) -> np.ndarray:
        return np.searchsorted(self._points, self.at)

    @property
    def count(self) -> int:
        return len(self._points)

    @cached_property
    def _gaps(self) -> np.ndarray:
        return np.r_[_NEVER, self._steps(np.diff(self._points))]

    def _steps(self, difference: np.ndarray) -> np.ndarray:
        is_within = (difference.real == 0) & (difference.imag >= 0)
        return np.where(is_within, difference.imag / self.step, _NEVER)

    @cached_property
    def parent(self) -> np.ndarray:
        return np.arange(self.count) - (self._gaps < _NEVER)

    def loadings(self, spread: Any) -> list[Any]:
        return [1.0]

    def realised(self, effects: list[Any], math: Any = np) -> dict[str, Any]:
        """Over the rows. A slow process strays less far in them than its variance allows."""
        values = effects[0][self.codes]
        return {"serial_mean": math.mean(values), "serial_scatter": math.var(values)}

    def variances(self, squared_spread: Any, draws: Any, math: Any = NUMPY) -> dict[str, Any]:
        return {LABEL: draws["serial_scatter"]}

    def first_guess(self, target: np.ndarray) -> dict[str, float]:
        """In units of the noise's variance. All that changes slowly is put down to the process."""
        changes = np.mean(np.diff(target[np.argsort(self.at)]) ** 2) / 2
        ratio = float(np.clip(2 * target.var() / (changes + 1e-300), 1, 1e4))
        return {"serial_variance": ratio, "serial_decay": 1 / ratio}

    def predicted(
        self, places: np.ndarray, values: np.ndarray, spread: np.ndarray, draws: Any
    ) -> tuple[Any, Any]:
        """Rows x draws of the mean and variance, given the fitted times on either side.

        A row without a time is at any of the fitted ones.
        """
        mean, variance = draws["serial_mean"], draws["serial_scatter"]
        if not (is_timed := ~np.isnan(places[:, -1:])).any():
            return mean, variance
        at = (0 if self.place is None else places[:, self.place]) + 1j * np.nan_to_num(
            places[:, -1]
        )
        after = np.searchsorted(self._points, at)
        before, after = (after - 1).clip(0), after.clip(max=self.count - 1)
        a, b = (
            np.exp(-np.outer(self._steps(own), draws["serial_decay"]))
            for own in (at - self._points[before], self._points[after] - at)
        )
        a *= (before != after)[:, None] | (b == 0)
        free, (earlier, later) = (
            1 - (a * b) ** 2 + 1e-300,
            (entries(draws, self.names[0], own) for own in (before, after)),
        )
        bridge = a * (1 - b**2) * earlier + b * (1 - a**2) * later
        doubt = draws["serial_variance"] * (1 - a**2) * (1 - b**2)
        return np.where(is_timed, bridge / free, mean), np.where(is_timed, doubt / free, variance)

    def take(self, rows: np.ndarray) -> Serial:
        return replace(self, at=self.at[rows])
