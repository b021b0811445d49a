"""A chain whose f has a remainder, which is integrated out of every step.

Along the eigenvectors of its Gram matrix, the remainder is independent noise of variance
`remainder_variance * eigenvalue`. So given the terms, its variance and the noise's cost little to draw.

The terms need their Gram matrix under that noise, which changes with the ratio of the two variances. It is
kept for ratios on a grid. The remainder is the sum of two: one at the ratio on the grid just below its own,
which is integrated out, and a smaller one, which is drawn and taken off the target. That is exact.
"""

from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ...models.algebra.chunks import Draws
from ...models.algebra.evidence import NOISE_FLOOR, Moments
from ...models.blocks.remainder import RemainderBlock
from ...models.core.problem import Problem
from ..slices import shrink, window
from .chain import Chain

_GRID = 2.0  # from one ratio to the next
_KEPT_CELLS = 5e7  # of Gram matrices
# Slices in the logs of the noise's and the remainder's variances: a direction, whose length is its window.
_DIRECTIONS = np.array([[4.0, 0.0], [0.0, 1.5], [0.5, 0.5]])


class Rotated:
    """A problem's moments, as parts along the remainder's eigenvectors and a part `across` them all."""

    def __init__(self, moments: Moments, named: int) -> None:
        gram, projection, sum_squares, rows = moments
        eigenvalue, self.vectors = np.linalg.eigh(gram[named:, named:])
        is_seen = eigenvalue > 1e-11 * eigenvalue[-1]
        self.eigenvalue = eigenvalue * is_seen
        onto = (self.vectors * is_seen / np.sqrt(np.where(is_seen, eigenvalue, 1))).T
        self.columns, self.target = onto @ gram[named:, :named], onto @ projection[named:]
        self.across = Moments(
            gram[:named, :named] - self.columns.T @ self.columns,
            projection[:named] - self.target @ self.columns,
            sum_squares - self.target @ self.target,
            rows - len(eigenvalue),
        )
        self._trace = np.trace(gram[:named, :named])
        self.gram_at = lru_cache(max(int(_KEPT_CELLS / named**2), 2))(self._gram_at)

    def _gram_at(self, ratio: float) -> tuple[np.ndarray, float]:
        """Times a level that leaves a typical function its length, as the sweep's thresholds assume."""
        white = self.columns / np.sqrt(1 + ratio * self.eigenvalue)[:, None]
        gram = self.across.gram + white.T @ white
        return gram * (level := float(self._trace / np.trace(gram))), level


_ROTATED: WeakKeyDictionary[Problem, Rotated] = (
    WeakKeyDictionary()
)  # which a problem's chains share


class RemainderChain(Chain):
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        super().__init__(problem, rng)
        block: Any = problem.block
        self.variance_prior, self.variance = block.model.remainder_variance, rng.uniform(0.01, 0.5)

    def see(self, problem: Problem) -> None:
        super().see(problem)
        if problem not in _ROTATED:
            _ROTATED[problem] = Rotated(problem.moments, self.prior.basis.size)
        self.rotated = _ROTATED[problem]

    def step(self, tuning: bool, free_noise: bool = True) -> None:
        own, residual = self.rotated, self._residual()
        self._draw_variances(residual)
        noise = float(self.state.noise_variance[0])
        ratio = float(_GRID ** np.floor(np.log(self.variance / noise) / np.log(_GRID)))
        excess = max(self.variance - ratio * noise, 0.0)
        target = own.target - np.sqrt(own.eigenvalue) * self._weights(residual, excess)
        gram, level = own.gram_at(ratio)
        projection = own.across.projection + (target / (1 + ratio * own.eigenvalue)) @ own.columns
        self.moments = self.moments._replace(gram=gram, projection=level * projection)
        self.state.noise_variance[0] = level * noise
        super().step(tuning, free_noise=False)
        self.state.noise_variance[0] = noise

    def _residual(self) -> np.ndarray:
        """What the terms leave along each eigenvector."""
        return self.rotated.target - self.rotated.columns @ self.state.weight

    def _weights(self, residual: np.ndarray, variance: float) -> np.ndarray:
        """Along the eigenvectors, for a part of the remainder that has this much of its variance."""
        eigenvalue = self.rotated.eigenvalue
        gain = variance / (self.state.noise_variance[0] + self.variance * eigenvalue)
        sd = np.sqrt(variance * (1 - gain * eigenvalue).clip(0))
        return gain * np.sqrt(eigenvalue) * residual + sd * self.rng.standard_normal(len(sd))

    def _draw_variances(self, residual: np.ndarray) -> None:
        (gram, projection, misfit, rows), weight = self.rotated.across, self.state.weight
        live = np.flatnonzero(weight)
        misfit = max(misfit + weight[live] @ (gram[live] @ weight - 2 * projection[live]), 0.0)
        noise_prior = self.priors.noise_shape, self.priors.noise_rate
        (shape, rate), squares = np.transpose([noise_prior, (*self.variance_prior,)]), residual**2

        def log_density(logs: np.ndarray) -> float:
            excess, variance = both = np.exp(logs)
            each = (noise := excess + NOISE_FLOOR) + variance * self.rotated.eigenvalue
            deviance = rows * np.log(noise) + misfit / noise + np.sum(np.log(each) + squares / each)
            return shape @ logs - rate @ both - deviance / 2

        logs = np.log([max(self.state.noise_variance[0] - NOISE_FLOOR, 1e-21), self.variance])
        density = log_density(logs)
        for direction in _DIRECTIONS:
            level, tried = density - self.rng.standard_exponential(), window(1.0, self.rng)
            while (density := log_density(logs + tried.step * direction)) < level:
                tried = shrink(tried, self.rng)
            logs += tried.step * direction
        self.state.noise_variance[0], self.variance = np.exp(logs[0]) + NOISE_FLOOR, np.exp(logs[1])

    def move_to(self, point: Draws) -> None:
        super().move_to(point)
        self.variance = float(point["remainder_variance"])

    def record(self) -> Draws:
        own = self.rotated.vectors @ self._weights(self._residual(), self.variance)
        weight = np.concatenate([self.state.weight, own])
        return {**super().record(), "weight": weight, "remainder_variance": np.array(self.variance)}


def normal_chain(problem: Problem, rng: np.random.Generator) -> Chain:
    """The chain for a problem with normal noise."""
    return (RemainderChain if isinstance(problem.block, RemainderBlock) else Chain)(problem, rng)
