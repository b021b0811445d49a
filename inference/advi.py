"""`method="advi"` and `"fullrank_advi"`: a Gaussian fitted by stochastic gradients of the ELBO.

The linear weights are integrated out, and drawn afterwards. Adam runs in stages, and each stage's
iterates are averaged. The step shrinks when the ELBO stops rising, and the run has converged when,
with a small step, neither the ELBO nor the averaged Gaussian changes between stages.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr
from tqdm import tqdm

from ..models.core.problem import Problem
from .evidence.gaussian import Gaussian, pareto_k
from .gradient.density import Density
from .results import Approximation
from .settings import Settings
from .target import completed, gradient_target

_STAGE = 400
_MOST_STAGES = 80
_STEP_SIZES = (0.05, 0.02, 0.008)
# The root mean square, over the variables, of the change in a mean (in sds) and in a log sd.
_CONVERGED = 0.1
_ELBO_DRAWS = 100
_START_SD = 0.1
# With more weights, or with random effects, the real likelihood would take as long as a sampler does.
_MOST_WEIGHTS = 150


@dataclass(frozen=True)
class Advi:
    full_rank: bool

    def supports(self, problem: Problem) -> bool:
        return True

    def takes_noise(self, problem: Problem) -> bool:
        return problem.is_normal or (
            problem.block.size <= _MOST_WEIGHTS and not problem.noise.effects
        )

    def run(self, problem: Problem, settings: Settings) -> Iterator[xr.DataTree]:
        density = gradient_target(problem, settings)
        rng = settings.generators()[0]
        gaussian, path, converged = maximise_elbo(density, self.full_rank, settings, rng)
        points, log_proposal = gaussian.draw(settings.draws, rng)
        k = pareto_k(density.value_and_gradient, points, log_proposal, settings)
        result = Approximation(converged, "ELBO", path, pareto_k=k)
        yield result.to_datatree(problem, completed(problem, density.variables(points), rng))


def maximise_elbo(
    density: Density, full_rank: bool, settings: Settings, rng: np.random.Generator
) -> tuple[Gaussian, list[float], bool]:
    """The Gaussian, its ELBO after each stage, and whether it converged.

    A full-rank fit starts from the mean-field one.
    """
    size = len(density.starts[0])
    start = density.starts[0] + _START_SD * rng.standard_normal(size)
    optimiser = _Adam(density, start, np.full(size, np.log(_START_SD)), rng)
    path: list[float] = []
    with settings.progress("Optimising", None) as bar:
        gaussian, converged = _until_converged(optimiser, _STEP_SIZES, path, bar)
        if full_rank:
            optimiser = _Adam(density, gaussian.mean, np.log(gaussian.root), rng, full_rank=True)
            gaussian, converged = _until_converged(optimiser, _STEP_SIZES[1:], path, bar)
    return gaussian, path, converged


def _until_converged(
    optimiser: _Adam, step_sizes: tuple[float, ...], path: list[float], bar: tqdm
) -> tuple[Gaussian, bool]:
    # The same normal numbers score every stage, so that a change stands out from the noise.
    normals = optimiser.rng.standard_normal((_ELBO_DRAWS, optimiser.size))
    previous, previous_scores, level = None, np.zeros(_ELBO_DRAWS), 0
    for _ in range(_MOST_STAGES):
        gaussian = optimiser.stage(step_sizes[level])
        points = gaussian.mean + gaussian.spread(normals)
        scores = (
            np.array([optimiser.density.value_and_gradient(x)[0] for x in points])
            + gaussian.entropy
        )
        path.append(scores.mean())
        bar.update(_STAGE)
        with np.errstate(invalid="ignore"):
            rise = scores - previous_scores
            level_off = abs(rise.mean()) < 0.1 + 2 * rise.std() / np.sqrt(_ELBO_DRAWS)
        if previous is not None and (level_off or rise.mean() < 0):
            if (
                level == len(step_sizes) - 1
                and level_off
                and _distance(previous, gaussian) < _CONVERGED
            ):
                return gaussian, True
            level = min(level + 1, len(step_sizes) - 1)
        previous, previous_scores = gaussian, scores
    return gaussian, False


def _distance(first: Gaussian, second: Gaussian) -> float:
    changes = [(first.mean - second.mean) / second.sd, np.log(first.sd / second.sd)]
    return float(np.sqrt(np.mean(np.square(changes), axis=1)).max())


class _Adam:
    """Over one vector: the mean, the log scales and, for full rank, a unit lower-triangular factor."""

    def __init__(
        self,
        density: Density,
        mean: np.ndarray,
        log_scale: np.ndarray,
        rng: np.random.Generator,
        full_rank: bool = False,
    ) -> None:
        self.density, self.rng, self.size = density, rng, len(mean)
        self.below = np.tril_indices(self.size if full_rank else 0, -1)
        self.position = np.concatenate([mean, log_scale, np.zeros(len(self.below[0]))])
        self.momentum, self.power, self.steps = 0 * self.position, 0 * self.position, 0

    def gaussian(self, position: np.ndarray) -> Gaussian:
        mean, log_scale, coupling = np.split(position, [self.size, 2 * self.size])
        if not len(coupling):
            return Gaussian(mean, np.exp(log_scale))
        root = np.eye(self.size)
        root[self.below] = coupling
        return Gaussian(mean, np.exp(log_scale)[:, None] * root)

    def stage(self, step_size: float) -> Gaussian:
        """The Gaussian at the average of a stage's iterates."""
        total = np.zeros(len(self.position))
        units = np.ones(len(self.position))
        # A row of the factor has many entries, whose steps add up.
        units[2 * self.size :] = 1 / np.sqrt(self.size)
        for _ in range(_STAGE):
            gradient = self._gradient()
            if np.isfinite(gradient).all():
                self.steps += 1
                self.power += (gradient**2 - self.power) / min(self.steps, 100)
                self.momentum += (gradient / np.sqrt(self.power + 1e-12) - self.momentum) / 10
                # A mean moves in units of its own spread, unless that is small yet.
                units[: self.size] = np.exp(self.position[self.size : 2 * self.size]).clip(0.1, 1)
                self.position += step_size * units * self.momentum
            total += self.position
        return self.gaussian(total / _STAGE)

    def _gradient(self) -> np.ndarray:
        """From one pair of opposite draws."""
        gaussian, normals = self.gaussian(self.position), self.rng.standard_normal(self.size)
        offset = gaussian.spread(normals)
        with np.errstate(all="ignore"):
            ahead, behind = (
                self.density.value_and_gradient(gaussian.mean + s * offset)[1] for s in (1, -1)
            )
            odd = (ahead - behind) / 2
            scale = np.exp(self.position[self.size : 2 * self.size])
            coupling = (odd * scale)[self.below[0]] * normals[self.below[1]]
            return np.concatenate([(ahead + behind) / 2, odd * offset + 1, coupling])
