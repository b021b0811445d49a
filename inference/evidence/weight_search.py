"""What the evidence framework and the variational updates share: a Gaussian over grouped weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import xarray as xr

from ...models.algebra.chunks import Draws
from ...models.algebra.evidence import NOISE_FLOOR, Moments, Posterior, posterior
from ...models.algebra.lapack import cholesky, solve_lower, solve_transposed
from ...models.core.problem import Problem
from ...models.core.weight_space import VariancePriors, WeightSpace
from ..results import Approximation
from ..settings import Settings
from .gaussian import Gaussian, laplace

# The weights are at their mode when even the flattest direction, the prior's, would gain less.
_SMALL_GAIN = 0.01
_MOST_DAMPING = 1e12
_COMMITTEE = 4
_NEAR = 20.0


@dataclass(eq=False)
class WeightSearch:
    """One run from one start. `log_variances` holds the groups', and then the noise's."""

    problem: Problem
    space: WeightSpace
    weights: np.ndarray
    log_variances: np.ndarray
    damping: float = 1.0

    def __post_init__(self) -> None:
        noise = self.problem.normal
        self.priors = VariancePriors.of([*self.space.priors, (noise.prior, noise.on)])
        self.moments = self._linearised()
        self.path: list[float] = []
        self.converged = False

    def _linearised(self) -> Moments:
        # The noise's floor enters as that much misfit in every row, which keeps the forms conjugate.
        moments = self.space.linearise(self.weights)
        return moments._replace(sum_squares=moments.sum_squares + NOISE_FLOOR * moments.rows)

    def gaussian(self, log_variances: np.ndarray) -> tuple[Posterior, np.ndarray]:
        """The posterior of the standardised weights in the linearised model, and their variances."""
        variance = self.space.variance(log_variances[:-1])
        return posterior(self.moments, variance, np.exp(log_variances[-1]), 0.0), variance

    def log_posterior(self, log_variances: np.ndarray) -> tuple[float, np.ndarray]:
        """Of the log variances with the weights integrated out, and its gradient."""
        result = self.gaussian(log_variances)[0]
        value = result.log_evidence + self.priors.log_density(log_variances).sum()
        gradient = np.append(self.space.by_group(result.gradient), result.noise_gradient)
        return float(value), gradient + self.priors.gradient(log_variances)

    @cached_property
    def peak(self) -> tuple[Gaussian, float, bool]:
        """Laplace's approximation, for when the search has ended."""
        return laplace(self.log_posterior, self.log_variances)

    def descend(self, steps: int) -> bool:
        """Damped Newton steps towards the most probable weights. True once they are there."""
        scale = np.sqrt(self.space.variance(self.log_variances[:-1]))
        if self.space.is_linear:
            self.weights = scale * self.gaussian(self.log_variances)[0].mean
            return True
        beta = np.exp(-self.log_variances[-1])

        def cost(weights: np.ndarray) -> float:
            return float(beta * self.space.misfit(weights) + np.sum((weights / scale) ** 2)) / 2

        current = cost(self.weights)
        for _ in range(steps):
            gram, projection = self.moments[:2]
            score = beta * scale * (projection - gram @ self.weights) - self.weights / scale
            if score @ score / 2 < _SMALL_GAIN:
                return True
            hessian = beta * scale * (gram - self.space.bending(self.weights)) * scale[:, None]
            while self.damping < _MOST_DAMPING:
                factor, step = hessian + (1 + self.damping) * np.eye(len(scale)), score.copy()
                if cholesky(factor):
                    solve_lower(factor, step)
                    solve_transposed(factor, step)
                    if (proposed := cost(self.weights + scale * step)) < current:
                        break
                self.damping = 3 * self.damping + 0.01
            else:
                self.damping = 1.0
                return False
            self.weights, current = self.weights + scale * step, proposed
            self.damping /= 2
            self.moments = self._linearised()
        return False

    def sums_of_squares(self) -> np.ndarray:
        """Of each group's weights, and then of the residuals."""
        misfit = max(self.space.misfit(self.weights), 0) + NOISE_FLOOR * self.moments.rows
        return np.append(self.space.by_group(self.weights**2 / self.space.relative), misfit)

    def as_draws(
        self, log_variances: np.ndarray, weights: np.ndarray, rng: np.random.Generator
    ) -> Draws:
        noise = self.problem.normal
        excess = np.maximum(np.exp(log_variances[:, -1]) - NOISE_FLOOR, 1e-3 * NOISE_FLOOR)
        draws = self.space.as_draws(log_variances[:, :-1], weights, self.weights, rng)
        return {**draws, noise.size_name: noise.converted(excess)}


def from_several_starts(
    problem: Problem,
    space: WeightSpace,
    settings: Settings,
    optimise: Callable[[WeightSearch], None],
    draw: Callable[[WeightSearch, int, np.random.Generator], tuple[Draws, Approximation]],
) -> xr.DataTree:
    """Optimise from each start, and pool draws from the best few: MacKay's committee.

    Optima whose objectives are near each other are weighted alike. The objective is too rough a
    measure to choose between them, and their disagreement is real uncertainty.
    """
    rng = np.random.default_rng(settings.seed)
    runs = [WeightSearch(problem, space, *start) for start in space.starts(rng)]
    with settings.progress("Optimising", len(runs)) as bar:

        def finish(run: WeightSearch) -> None:
            optimise(run)
            bar.update()

        settings.map(finish, runs)
    ends = [run.path[-1] for run in runs]
    near = [run for run in runs if not run.path[-1] < np.nanmax(ends) - _NEAR]
    converged = [run for run in near if run.converged] or near
    committee = sorted(converged, key=lambda run: -run.path[-1])[: min(_COMMITTEE, settings.draws)]

    counts = map(len, np.array_split(range(settings.draws), len(committee)))
    parts, outcomes = zip(
        *(draw(run, n, rng) for run, n in zip(committee, counts, strict=True)), strict=True
    )
    notes = list(space.notes)
    if len(runs) > 1:
        notes.append(
            f"The draws pool the best {len(committee)} of {len(runs)} optima, from different starts."
        )
    outcome = replace(
        outcomes[0], converged=all(o.converged for o in outcomes), ends=ends, notes=notes
    )
    return outcome.to_datatree(
        problem, {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    )
