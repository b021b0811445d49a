"""Noise that is added to f, and whose size has a Gamma prior on its square or on the reciprocal."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from ...tables.scale import Scale
from ...tables.table import Table, require
from ..algebra.chunks import evenly
from ..algebra.evidence import NOISE_FLOOR
from ..algebra.response import Response
from ..priors import Gamma
from .likelihood import NUMPY, AtRows, Likelihood, Prediction, quadrature, steadied

# In the noise's own sizes: the width that a loss is smoothed over, and the least curvatures.
_SMOOTHING = 0.5
_LEAST_MEAN_CURVATURE, _LEAST_CENSORED_CURVATURE = 0.05, 1e-4
_FURTHEST = 30.0  # a robust first guess is winsorised at this many of its sds
_NODES = 16


@dataclass(frozen=True)
class Additive(Likelihood):
    """A subclass describes noise of a given `size`: the sd, or for one that may have none, the scale."""

    prior: Gamma
    on: Literal["variance", "precision"] = "variance"

    is_additive = True
    clip: ClassVar[float] = np.inf  # in sizes: where moments cut the noise off
    suits_groups: ClassVar[bool] = True  # whether random intercepts have this distribution too

    @abstractmethod
    def around(self, mean: Any, size: Any, variables: Any, unit: float = 1.0) -> Any:
        """mean + unit * noise, as a PyMC `.dist`."""

    @abstractmethod
    def log_pdf(self, residual: Any, size: Any, draws: Any) -> Any: ...

    @abstractmethod
    def log_beyond(self, residual: Any, side: Any, size: Any, draws: Any) -> Any:
        """The log probability that the noise is above `residual`, or for a `side` of -1, below it."""

    @abstractmethod
    def variate(self, probability: np.ndarray, size: Any, draws: Any) -> np.ndarray:
        """Noise, from one uniform number for each draw."""

    def variance(self, size: Any, draws: Any, math: Any = NUMPY) -> Any:
        return size**2

    def core(self, draws: Any) -> Any:
        """The width, in sizes, over which the density changes."""
        return 1.0

    @classmethod
    def scale_for(cls, table: Table, power: float) -> Scale:
        if power != 1:
            need = f"A {'power' if power else 'logarithm'} needs a positive target"
            require(table, table.encoded_target > 0, need)
        return Scale.standardising(table.encoded_target, power, cls.is_robust)

    @property
    def size_name(self) -> str:
        return f"noise_{self.on}"

    @property
    def priors(self) -> dict[str, Gamma]:
        return {self.size_name: self.prior}

    def declare(self) -> dict[str, Any]:
        import pymc as pm

        return {self.size_name: pm.Gamma(self.size_name, *self.prior)}

    def distribution(self, f: Any, variables: Any, spread: Any, denominator: Any) -> Any:
        return self.around(
            self.scale.linked(f), self.size(variables) * spread, variables, self.scale.unit
        )

    def statement(self) -> str:
        return f"y ~ {type(self).__name__}(f, {'1 / ' * (self.on == 'precision')}{self.size_name})"

    def converted(self, value: Any) -> Any:
        """The free variable as a variance, or a variance as the free variable."""
        return value if self.on == "variance" else 1 / value

    def size(self, draws: Any) -> Any:
        return (self.converted(draws[self.size_name]) + NOISE_FLOOR) ** 0.5

    def noise_variance(self, draws: Any, math: Any = NUMPY) -> Any:
        return self.variance(self.size(draws), draws, math)

    def log_density(self, residual: Any, draws: Any, spread: Any = 1.0) -> Any:
        """Of the noise, at the size that its variables give it."""
        return self.log_pdf(residual, self.size(draws) * spread, draws)

    def log_likelihood(self, rows: Response, f: np.ndarray, draws: Any, spread: Any) -> np.ndarray:
        result = self.log_density(residual := rows.observed - f, draws, spread)
        if rows.censored is not None and len(bound := rows.bounds):
            size = self.size(draws) * (spread[bound] if np.ndim(spread) else spread)
            result[bound] = self.log_beyond(residual[bound], rows.censored[bound], size, draws)
        return result

    def simulate(
        self, f: np.ndarray, draws: Any, spread: Any, denominator: Any, rng: np.random.Generator
    ) -> np.ndarray:
        return f + self.variate(rng.random(f.shape), self.size(draws) * spread, draws)

    def score(
        self, rows: Response, f: np.ndarray, draw: Any, spread: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        return fisher_score(
            lambda shift: self.log_likelihood(rows, f + shift, draw, spread),
            self.size(draw) * spread * self.core(draw),
            rows.censored,
        )

    def first_guess(self, rows: Response) -> tuple[np.ndarray, Any]:
        return rows.observed.clip(-_FURTHEST, _FURTHEST) if self.is_robust else rows.observed, 1.0

    def is_possible(self, target: np.ndarray, denominator: Any) -> np.ndarray:
        return ~(target <= 0) | (not self.scale.is_transformed)

    def predict(self, new: AtRows) -> Prediction:
        scale, f, draws = self.scale, new.f, new.draws
        size = self.size(draws) * new.spread
        error = new.unknown_effect + self.variate(evenly(f.shape[1], 0), size, draws)
        outcomes = self.in_units(f + error)
        if scale.link == "identity" and not scale.is_bounded:
            sd = scale.unit * np.sqrt(f.var(axis=1) + new.variance.mean(axis=1))
            return Prediction(scale.restored(f.mean(axis=1)), sd, outcomes)
        limit = self.clip * np.sqrt(new.variance)  # heavy tails have no mean
        error = error.clip(-limit, limit)
        mean = self.in_units((steadied(f, scale.unit) if scale.link == "log" else f) + error).mean(
            axis=1
        )
        return Prediction(mean, self.in_units(f + error).std(axis=1), outcomes)

    def in_units(self, observed: np.ndarray) -> np.ndarray:
        values = self.scale.restored(observed)
        return values.clip(*self.scale.bounds) if self.scale.is_bounded else values

    def expected(self, f: np.ndarray, draws: Any, spread: Any) -> np.ndarray:
        scale = self.scale
        if scale.link == "identity" and not scale.is_bounded:
            return scale.restored(f)
        size, limit = self.size(draws), self.clip * np.sqrt(self.noise_variance(draws))
        is_factor = scale.link == "log" and not scale.is_bounded  # which spares work at each row
        total: Any = 0.0
        for probability, weight in quadrature(_NODES if scale.is_bounded else _NODES // 2):
            error = self.variate(np.full(size.shape, probability), size, draws)
            error = error.clip(-limit, limit) * spread
            total += weight * (
                np.exp(scale.unit * error) if is_factor else self.in_units(f + error)
            )
        return scale.restored(f) * total if is_factor else total

    def typical(self, f: np.ndarray, draws: Any) -> np.ndarray:
        """Between bounds, the mean over the noise."""
        if not self.scale.is_bounded:
            return self.scale.restored(f)
        total, limit = np.zeros(f.shape), self.clip * np.sqrt(self.noise_variance(draws))
        for probability in evenly(_NODES, 0):
            error = self.variate(np.full(f.shape[-1], probability), self.size(draws), draws)
            total += self.in_units(f + error.clip(-limit, limit))
        return total / _NODES


def fisher_score(
    log_density: Callable[[Any], np.ndarray], size: Any, censored: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    """Of a function of a shift. A loss may be straight or bend back, so rows share its mean curvature."""
    below, at, above = (log_density(step * size) for step in (-_SMOOTHING, 0, _SMOOTHING))
    curvature = np.maximum((2 * at - below - above) / _SMOOTHING**2, -2)
    measured = np.ones(len(at), dtype=bool) if censored is None else censored == 0
    curvature[measured] = max(curvature[measured].mean(), _LEAST_MEAN_CURVATURE)
    slope = (above - below) / (2 * _SMOOTHING * size)
    return slope, np.maximum(curvature, _LEAST_CENSORED_CURVATURE) / size**2
