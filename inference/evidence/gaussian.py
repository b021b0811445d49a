"""A Gaussian that stands in for a posterior, and Laplace's way of finding one."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from ..settings import Settings

type ValueAndGradient = Callable[[np.ndarray], tuple[float, np.ndarray]]

_STEP = 1e-3
_LEAST_CURVATURE = 1e-2
# A mode is found when a Newton step would move less than this many standard deviations.
_CONVERGED = 0.1


@dataclass(frozen=True, eq=False)
class Gaussian:
    mean: np.ndarray
    root: np.ndarray  # root @ root.T is the covariance; or, as a vector, the standard deviations

    @property
    def entropy(self) -> float:
        log_volume = (
            np.log(self.root).sum() if self.root.ndim == 1 else np.linalg.slogdet(self.root)[1]
        )
        return float(log_volume + len(self.mean) / 2 * np.log(2 * np.pi * math.e))

    @property
    def sd(self) -> np.ndarray:
        return self.root if self.root.ndim == 1 else np.linalg.norm(self.root, axis=1)

    def spread(self, normals: np.ndarray) -> np.ndarray:
        return normals * self.root if self.root.ndim == 1 else normals @ self.root.T

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draws, and the log density of each."""
        normals = rng.standard_normal((count, len(self.mean)))
        log_density = (len(self.mean) - (normals**2).sum(axis=1)) / 2 - self.entropy
        return self.mean + self.spread(normals), log_density


def climb(
    density: ValueAndGradient, start: np.ndarray, steps: int = 500
) -> tuple[np.ndarray, list[float]]:
    """The nearest mode, and the log density after each step towards it."""

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        with np.errstate(all="ignore"):
            value, gradient = density(x)
            is_finite = np.isfinite(value + gradient.sum())
        # The line search backs away from a large value, but stops at an infinite one.
        return (-value, -gradient) if is_finite else (1e12, np.zeros(len(x)))

    path: list[float] = []
    result = minimize(
        objective,
        start,
        jac=True,
        method="L-BFGS-B",
        callback=lambda intermediate_result: path.append(-intermediate_result.fun),
        options={"maxiter": steps, "ftol": 1e-11, "gtol": 2e-3, "maxcor": 30},
    )
    return result.x, path or [-result.fun]


def laplace(density: ValueAndGradient, mode: np.ndarray) -> tuple[Gaussian, float, bool]:
    """The Gaussian at a mode, the log of the density's integral, and whether it is indeed a mode."""
    value, gradient = density(mode)
    steps = _STEP * np.eye(len(mode))
    hessian = np.array([density(mode - step)[1] - density(mode + step)[1] for step in steps]) / (
        2 * _STEP
    )
    curvature, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    is_peak = curvature[0] > 0
    root = axes / np.sqrt(curvature if is_peak else np.maximum(np.abs(curvature), _LEAST_CURVATURE))
    gaussian = Gaussian(mode + root @ (gradient @ root) * is_peak, root)
    converged = bool(is_peak and np.linalg.norm(gradient @ root) < _CONVERGED)
    log_integral = value + gaussian.entropy - len(mode) / 2
    return (gaussian if converged else Gaussian(mode, root)), log_integral, converged


def pareto_k(
    density: ValueAndGradient, draws: np.ndarray, log_proposal: np.ndarray, settings: Settings
) -> float:
    """The tail shape of the importance ratios. Above 0.7, the Gaussian is a poor fit."""
    if not settings.wants_pareto_k:
        return np.nan
    from arviz_stats.base import array_stats

    @np.errstate(all="ignore")
    def value(draw: np.ndarray) -> float:
        return density(draw)[0]

    ratios = np.array(settings.map(value, draws)) - log_proposal
    ratios = ratios[np.isfinite(ratios)]
    if len(ratios) < 50:
        return np.nan
    if np.ptp(ratios) < 1e-4:  # the Gaussian is the posterior, and the ratios have no tail
        return 0.0
    return float(array_stats.psislw(-ratios)[1])
