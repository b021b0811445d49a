"""`method="variational"`: the closed-form coordinate updates of the thesis's Algorithms 3 and 5.

The posterior is taken as q(weights) q(each variance) q(noise). Given the others, q(weights) is
Gaussian. A variance's q is generalised inverse Gaussian, which is a Gamma in the precision when the
prior is one. A network is linearised at the mean of its weights, so its bound is an estimate.
"""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from ..models.algebra.chunks import Draws
from ..models.core.problem import Problem
from ..models.core.weight_space import VariancePriors
from .evidence.kept_terms import has_weight_space, weight_space
from .evidence.weight_search import WeightSearch, from_several_starts
from .results import Approximation
from .settings import Settings

_MOST_UPDATES = 3000
_CONVERGED = 1e-3


def supports(problem: Problem) -> bool:
    return has_weight_space(problem)


def takes_noise(problem: Problem) -> bool:
    return problem.is_normal


def run(problem: Problem, settings: Settings) -> Iterator[xr.DataTree]:
    yield from_several_starts(problem, weight_space(problem, settings), settings, _ascend, _draw)


def _draw(
    search: WeightSearch, count: int, rng: np.random.Generator
) -> tuple[Draws, Approximation]:
    result, variance = search.gaussian(search.log_variances)
    spread = rng.standard_normal((count, len(variance))) @ result.root * np.sqrt(variance)
    draws = search.as_draws(_update(search)[0].draw(count, rng), search.weights + spread, rng)
    return draws, Approximation(search.converged, "bound", search.path)


def _ascend(search: WeightSearch) -> None:
    """`search.log_variances` holds -log E[1 / variance], which is all that q(weights) needs."""
    search.descend(30)
    for _ in range(_MOST_UPDATES):
        at_mode = search.descend(3)
        factors, bound = _update(search)
        search.path.append(bound)
        if at_mode and np.abs(factors.log_harmonic_mean - search.log_variances).max() < _CONVERGED:
            search.converged = True
            return
        search.log_variances = factors.log_harmonic_mean


def _update(search: WeightSearch) -> tuple[VarianceFactors, float]:
    """Update q(weights) and then the variances' factors. Return those, and the bound they reach."""
    space, rows, noise = search.space, search.moments.rows, np.exp(search.log_variances[-1])
    result, variance = search.gaussian(search.log_variances)
    spread = space.by_group(result.spread * variance / space.relative)
    squares = search.sums_of_squares() + np.append(spread, noise * (1 - result.spread).sum())
    count = np.append(space.by_group(np.ones(len(variance))), rows)
    factors = VarianceFactors(search.priors, count, squares)
    # With the variances fixed the bound is the evidence. Freeing each swaps one term for another.
    fixed = -(count * search.log_variances + squares * np.exp(-search.log_variances)) / 2
    return factors, float(result.log_evidence + np.sum(factors.log_normaliser - fixed))


class VarianceFactors:
    """q(log v), proportional to prior(log v) v^(-count / 2) exp(-squares / 2v), for each group.

    Its integrals are Bessel functions that overflow on long tables, so they are summed on a grid.
    """

    _GRID = np.linspace(-4.5, 4.5, 301)[:, None]

    def __init__(self, priors: VariancePriors, count: np.ndarray, squares: np.ndarray) -> None:
        mode = priors.mode(count, squares)
        curvature = priors.rate * np.exp(mode) + (priors.inverse_rate + squares / 2) * np.exp(-mode)
        width = np.minimum(curvature**-0.5, 3.0)
        self.nodes = mode + width * np.sinh(self._GRID)
        log_mass = (
            priors.log_density(self.nodes)
            - (count * self.nodes + squares * np.exp(-self.nodes)) / 2
        )
        log_mass += np.log(width * np.cosh(self._GRID) * (self._GRID[1] - self._GRID[0]))
        peak = log_mass.max(axis=0)
        mass = np.exp(log_mass - peak)
        self.log_normaliser = peak + np.log(mass.sum(axis=0))
        self.mass = mass / mass.sum(axis=0)
        self.log_harmonic_mean = -np.log((self.mass * np.exp(-self.nodes)).sum(axis=0))

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        cumulative = np.cumsum(self.mass, axis=0) - self.mass / 2
        pairs = zip(cumulative.T, self.nodes.T, strict=True)
        return np.column_stack(
            [np.interp(rng.random(count), below, nodes) for below, nodes in pairs]
        )
