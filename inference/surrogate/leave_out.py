"""What the other rows say of a row, or of a group of rows, with the linear weights integrated out.

That is exact under independent normal noise. Otherwise the other rows speak through a Gaussian surrogate,
and the row itself through its real likelihood.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, roots_hermitenorm

from ...models.algebra.chunks import Draws
from ...models.algebra.evidence import NEGLIGIBLE, NOISE_FLOOR, moments_of, posterior
from ...models.core.problem import Problem
from ...models.likelihoods.additive import Additive
from .surrogate import Surrogate

_NODES = 15


class Cavity(NamedTuple):
    """Each row's f plus its random effects, given only the rows outside its group."""

    mean: np.ndarray
    variance: np.ndarray
    joint: np.ndarray  # the surrogate's log density of the row's whole group
    score: np.ndarray  # the slope of the log evidence in a function added at this row
    score_variance: np.ndarray


class LeaveOut:
    def __init__(self, problem: Problem, surrogate: Surrogate, group: np.ndarray) -> None:
        self.problem, self.surrogate = problem, surrogate
        self.covariance = surrogate.covariance
        order, size = np.argsort(group, kind="stable"), np.bincount(group)
        # Groups of one size are stacked, as groups x size.
        self.stacks = [
            order[size[group[order]] == n].reshape(-1, n) for n in np.unique(size[size > 0])
        ]
        self._blocks = [self.covariance.precision_blocks(rows) for rows in self.stacks]

    def _solved(self, draw: Draws) -> tuple[np.ndarray, np.ndarray]:
        """C^-1 y for the target's covariance C, and the rows x functions A of C^-1 = noise^-1 - A A'."""
        whiten, target = self.covariance.whiten, self.surrogate.target
        level = self.surrogate.level_in(draw)
        functions, variance, rest = self.problem.block.linear_form(draw)
        lengths = (functions**2) @ self.covariance.precision
        live = variance * lengths >= NEGLIGIBLE * level
        scaled = whiten(functions[live] * np.sqrt(variance[live])[:, None])
        white = whiten(target - rest)
        result = posterior(moments_of(scaled, white), np.ones(len(scaled)), level, 0.0)
        score = whiten(white - result.mean @ scaled, True) / level
        return score, whiten(result.root @ scaled, True).T / level

    def inverse_covariance(self, draw: Draws) -> Callable[[np.ndarray], np.ndarray]:
        """C^-1, as a map of functions x rows."""
        taken, level = self._solved(draw)[1], self.surrogate.level_in(draw)
        return lambda x: self.covariance.solve(x) / level - x @ taken @ taken.T

    def cavity(self, draw: Draws) -> Cavity:
        target, level = self.surrogate.target, self.surrogate.level_in(draw)
        score, taken = self._solved(draw)
        residual, total, joint, diagonal = np.empty((4, len(target)))
        for rows, blocks in zip(self.stacks, self._blocks, strict=True):
            precision = blocks * (1 + 1e-10) / level
            precision -= taken[rows] @ taken[rows].mT
            covariance = np.linalg.inv(precision)
            residual[rows] = (covariance @ score[rows][..., None])[..., 0]
            total[rows] = np.diagonal(covariance, axis1=1, axis2=2)
            volume = np.linalg.slogdet(precision / (2 * np.pi))[1]
            joint[rows] = (volume - (residual[rows] * score[rows]).sum(axis=1))[:, None] / 2
            diagonal[rows] = np.diagonal(precision, axis1=1, axis2=2)
        own = level / self.covariance.precision
        return Cavity(
            target - residual, np.maximum(total - own, 1e-9 * own), joint, score, diagonal
        )

    def log_density(self, cavity: Cavity, draw: Draws) -> np.ndarray:
        """Of each row's observed value, by quadrature around what the surrogate expects."""
        noise = self.problem.noise
        precision = self.covariance.precision / self.surrogate.level_in(draw)
        if (
            noise.effects
            and noise.effects.is_serial
            and isinstance(own := noise.likelihood, Additive)
        ):
            # Beside autocorrelated noise, the rest can differ a thousandfold between draws.
            size = own.converted(max(self.surrogate.size**2 - NOISE_FLOOR, 1e-300))
            draw = {**draw, own.size_name: np.asarray(size)}
        if noise.response.weight is not None:  # the row itself is scored as one row
            precision = precision / noise.response.weight
        nodes, weights = roots_hermitenorm(1 if noise.is_normal else _NODES)
        variance = 1 / (1 / cavity.variance + precision)
        shift = variance * precision * (self.surrogate.target - cavity.mean)
        steps = shift[:, None] + np.sqrt(variance)[:, None] * nodes
        spread = noise.spread_at(noise.values, {k: v[None] for k, v in draw.items()})
        real = noise.likelihood.log_likelihood(
            noise.response.upright, cavity.mean[:, None] + steps, draw, spread
        )
        ratio = (nodes**2 - steps**2 / cavity.variance[:, None]) / 2 + np.log(
            weights / weights.sum()
        )
        return logsumexp(real + ratio, axis=1) + np.log(variance / cavity.variance) / 2
