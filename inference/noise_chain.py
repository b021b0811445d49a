"""Draws of everything in the noise, given f.

That is exact for the laws that are mixtures of normals. Under the others, offsets are drawn from a
normal approximation around their mode.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from ..models.algebra.row_noise import pattern_of
from ..models.likelihoods import Additive, Normal, NormalMixture
from ..models.likelihoods.likelihood import NOISE_FLOOR
from ..models.noise import Noise
from ..models.priors import Gamma
from ..models.weight_space import VariancePriors
from .noise_conditionals import Rows, conditional, draw_sizes

_WARM_UP = 15
_WINDOW = 4.0
_MOST_RECORDED_OFFSETS = 1000


class NoiseChain:
    """Over some of the table's rows, or all of them."""

    def __init__(
        self, noise: Noise, rng: np.random.Generator, rows: np.ndarray | None = None
    ) -> None:
        table, self.noise, self.law, self.rng = noise.table, noise, noise.law, rng
        rows = np.arange(table.rows) if rows is None else rows
        self.observed, self._is_whole = noise.observed[rows], len(rows) == table.rows
        self.sides = None if table.sides is None else table.sides[rows]
        self.completed = self.observed.copy()  # with a value drawn for each censored row
        grouped = table.groups if noise.offset_variance else None
        self.group = grouped.take(rows).codes if grouped else np.arange(len(rows))
        groups = self.group.max() + 1 if grouped else 0
        self.offset, self._offset_mode = np.zeros(groups), np.zeros(groups)
        self.spread = np.ones(len(rows))
        self._variances = np.ones(len(rows)), np.zeros(len(rows))
        self._offset_variances = np.ones(groups), np.zeros(groups)

        design = noise.spread.design(table.values[rows]).T if noise.spread else np.empty((0, 0))
        self._functions = np.ascontiguousarray(design)
        self.variables = {name: np.float64(prior.mean) for name, prior in noise.priors.items()}
        if isinstance(self.law, Additive):
            self.variables[self.law.name] = np.float64(1.0)
        self.spread_weight = np.zeros(len(design))
        self._size_priors = self._priors_of_sizes()
        is_mixture = isinstance(self.law, NormalMixture)
        self._free = np.flatnonzero(np.r_[is_mixture, groups, np.ones(len(design))])

    def _priors_of_sizes(self) -> np.ndarray:
        noise, priors = self.noise, np.zeros((2 + len(self.spread_weight), 4))
        if isinstance(self.law, NormalMixture):
            priors[0, :3] = np.ravel(VariancePriors.of([(self.law.prior, self.law.on)]))[:3]
        if noise.offset_variance:
            priors[1, :2] = noise.offset_variance.shape, noise.offset_variance.rate
        if noise.spread:
            priors[2:, 3] = 0.5 / noise.spread.prior_sd**2
        return priors

    def warm_up(self, f: np.ndarray) -> None:
        if isinstance(self.law, NormalMixture):
            self._draw_variances(self.completed - f)
        for _ in range(_WARM_UP):
            self.step(f)

    def follow(self, other: "NoiseChain") -> None:
        """Take the variables of a chain over other rows, to step here with `learn` off."""
        self.variables, self.spread_weight = dict(other.variables), other.spread_weight.copy()

    def step(self, f: np.ndarray, learn: bool = True) -> None:
        if self.sides is not None:
            self._draw_sizes_and_offsets(f, learn=False)  # the old offsets belong to the old f
            self._complete(self.mean(f))
        self._draw_sizes_and_offsets(f, learn)
        mean = self.mean(f)
        if learn and not isinstance(self.law, Normal):
            self._draw_law(mean)
        if isinstance(self.law, NormalMixture):
            self._draw_variances(self.completed - mean)

    def mean(self, f: np.ndarray) -> np.ndarray:
        return f + self.loading * self.offset[self.group] if len(self.offset) else f

    @property
    def loading(self) -> np.ndarray:
        return np.ones(len(self.spread)) if self.noise.is_batched else self.spread

    @property
    def offset_variance(self) -> np.ndarray:
        """Of each group, given the rest. Zero where there are no offsets."""
        if not len(self.offset):
            return np.zeros(len(self.group))
        multiple, fixed = self._offset_variances
        return multiple * self.variables["offset_variance"] + fixed

    def as_normal(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The target, and its noise's pattern and level, given this state."""
        precision = 1 / self._row_variance
        shape = self.group, self.offset_variance, self.loading, self.noise.is_batched
        return self.completed, *pattern_of(precision, *shape)

    def record(self) -> dict[str, np.ndarray]:
        record = {name: np.asarray(value) for name, value in self.variables.items()}
        if self.noise.spread:
            record["spread_weight"] = self.spread_weight
        if self._is_whole and 0 < len(self.offset) <= _MOST_RECORDED_OFFSETS:
            record["offset"] = self.offset
        return record

    @property
    def _row_variance(self) -> np.ndarray:
        assert isinstance(self.law, Additive)
        multiple, fixed = self._variances
        return multiple * (self.law.size(self.variables) * self.spread) ** 2 + fixed

    def _draw_sizes_and_offsets(self, f: np.ndarray, learn: bool) -> None:
        law, variables = self.law, self.variables
        if isinstance(law, NormalMixture):
            rows = self.completed - f, *self._variances
            excess = law.converted(variables[law.name])
        elif len(self.offset):
            mode = self._offset_mode[self.group]
            slope, curvature = law.score(self.observed, f + mode, variables)
            rows, excess = (mode + slope / curvature, np.zeros(len(f)), 1 / curvature), 1.0
        else:
            return
        normal = Rows(*rows, self.group, *self._offset_variances, not self.noise.is_batched)
        sizes = np.log([excess, variables.get("offset_variance", 1.0)])
        position = np.concatenate([sizes, self.spread_weight])
        free = self._free if learn else self._free[:0]
        log_spread = draw_sizes(
            normal, self._functions, position, free, self._size_priors, self.rng
        )
        excess, offset_variance = np.exp(position[:2])
        self.spread, self.spread_weight = np.exp(log_spread), position[2:]
        if isinstance(law, NormalMixture):
            variables[law.name] = law.converted(excess)
        if len(self.offset):
            variables["offset_variance"] = offset_variance
            _, mean, variance = conditional(
                normal, log_spread, excess + NOISE_FLOOR, offset_variance
            )
            if not isinstance(law, NormalMixture):  # a whole Newton step can overshoot a count
                mean = self._offset_mode = mean.clip(self._offset_mode - 1, self._offset_mode + 1)
            self.offset = mean + np.sqrt(variance) * self.rng.standard_normal(len(mean))

    def _complete(self, mean: np.ndarray) -> None:
        """Draw each censored row's value from its normal law, cut off at the bound."""
        assert self.sides is not None
        bound = self.sides != 0
        side, sd = self.sides[bound], np.sqrt(self._row_variance[bound])
        log_tail = log_ndtr(side * (mean[bound] - self.observed[bound]) / sd)
        beyond = -ndtri_exp(log_tail - self.rng.standard_exponential(len(sd)))
        self.completed[bound] = mean[bound] + side * sd * beyond

    def _draw_law(self, mean: np.ndarray) -> None:
        """The law's own variables, with the rows' variances integrated out."""
        law, variables = self.law, self.variables

        def log_likelihood() -> float:
            total = law.log_likelihood(self.completed, mean, variables, self.spread).sum()
            if len(self.offset) and isinstance(law, NormalMixture):
                ratio = self.noise.offset_ratio(variables)
                total += law.log_density(self.offset, variables, ratio).sum()
            return total

        current = log_likelihood() if law.priors else 0.0
        for name, prior in law.priors.items():

            def density(x: float, name: str = name, prior: Gamma = prior) -> float:
                variables[name] = np.exp(x)
                return log_likelihood() + prior.log_density_of_log(x)

            start = np.log(variables[name])
            end, value = _slice(density, start, current + prior.log_density_of_log(start), self.rng)
            current = value - prior.log_density_of_log(end)

    def _draw_variances(self, residual: np.ndarray) -> None:
        law, variables = self.law, self.variables
        assert isinstance(law, NormalMixture)
        self._variances = law.draw_variances(residual, variables, self.spread, self.rng)
        if len(self.offset):
            ratio = self.noise.offset_ratio(variables)
            self._offset_variances = law.draw_variances(self.offset, variables, ratio, self.rng)


def _slice(
    density: Callable[[float], float], start: float, value: float, rng: np.random.Generator
) -> tuple[float, float]:
    """A new point and its log density. It is the last one that `density` is called at."""
    level, lower = value - rng.standard_exponential(), -_WINDOW * rng.random()
    upper = lower + _WINDOW
    while True:
        step = lower + (upper - lower) * rng.random()
        if (value := density(start + step)) >= level or upper - lower < 1e-9:
            return start + step, value
        lower, upper = (step, upper) if step < 0 else (lower, step)
