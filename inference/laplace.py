"""`method="laplace"`: MacKay's evidence framework.

The most probable log hyperparameters, a Gaussian around them, and the weights given each draw.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import xarray as xr

from ..models.algebra.chunks import Draws
from ..models.algebra.evidence import draw_standard_weights
from ..models.core.problem import Problem
from ..models.core.structures import HasGammaEvidence
from .evidence.gaussian import climb, laplace, pareto_k
from .evidence.kept_terms import has_weight_space, weight_space
from .evidence.weight_search import WeightSearch, from_several_starts
from .gradient.collapsed import collapsed_density
from .gradient.density import Density
from .results import Approximation
from .settings import Settings

_MOST_CYCLES, _MOST_CLIMBS, _MOST_STEPS = 400, 4, 2000
# Each cycle moves a log variance this part of the way to its re-estimate, and by at most 1.
_DAMPING = 0.5
_CONVERGED = 0.02


def supports(problem: Problem) -> bool:
    return has_weight_space(problem) or isinstance(problem.block, HasGammaEvidence)


def takes_noise(problem: Problem) -> bool:
    return problem.is_normal


def run(problem: Problem, settings: Settings) -> Iterator[xr.DataTree]:
    yield fit_normal(problem, settings)


def fit_normal(problem: Problem, settings: Settings, start: Draws | None = None) -> xr.DataTree:
    """`start` is near the highest mode, and spares an exact evidence its search from several others."""
    if has_weight_space(problem):
        space, draw = weight_space(problem, settings), partial(_draw, settings=settings)
        return from_several_starts(problem, space, settings, _re_estimate, draw)
    return _over_hyperparameters(problem, settings, start)


def highest_mode(density: Density) -> tuple[np.ndarray, list[float], list[float]]:
    """The best mode over the starts, the path to it, and the height that each start reached."""
    climbs = density.climbs()
    ends = [path[-1] for _, path in climbs]
    return *climbs[int(np.argmax(ends))], ends


def _over_hyperparameters(problem: Problem, settings: Settings, start: Draws | None) -> xr.DataTree:
    """For a model whose evidence is exact."""
    density, rng = collapsed_density(problem, start), settings.generators()[0]
    mode, path, ends = highest_mode(density)
    gaussian, log_evidence, converged = laplace(density.value_and_gradient, mode)
    points, log_proposal = gaussian.draw(settings.draws, rng)
    k = pareto_k(density.value_and_gradient, points, log_proposal, settings)
    result = Approximation(converged, "log posterior", path, log_evidence, k, ends)
    draws = problem.with_weights(density.variables(points), rng, settings.map)
    return result.to_datatree(problem, draws)


def _draw(
    search: WeightSearch, count: int, rng: np.random.Generator, settings: Settings
) -> tuple[Draws, Approximation]:
    space = search.space
    gaussian, log_evidence, _ = search.peak
    points, log_proposal = gaussian.draw(count, rng)
    variances = space.variance(points[:, :-1])
    standard = rng.standard_normal(variances.shape)
    for variance, log_noise, normals in zip(variances, points[:, -1], standard, strict=True):
        draw_standard_weights(
            search.moments, np.ascontiguousarray(variance), np.exp(log_noise), normals
        )
    # A linearised model's ratios would test the Gaussian against that model, not the real one.
    k = (
        pareto_k(search.log_posterior, points, log_proposal, settings)
        if space.is_linear
        else np.nan
    )
    outcome = Approximation(search.converged, "log posterior", search.path, log_evidence, k)
    return search.as_draws(points, standard * np.sqrt(variances), rng), outcome


def _re_estimate(search: WeightSearch) -> None:
    """Algorithm 1 of the thesis: optimise the weights, re-estimate the variances, and repeat.

    Each group's variance becomes about |w|^2 / gamma, with gamma its own count of well-determined
    weights, and the noise's about misfit / (rows - the sum of the gammas).
    """
    space = search.space
    search.descend(30)
    for _ in range(_MOST_CYCLES):
        at_mode = search.descend(3)
        result = search.gaussian(search.log_variances)[0]
        search.path.append(
            result.log_evidence + search.priors.log_density(search.log_variances).sum()
        )
        gamma = 1 - result.spread
        count = np.append(space.by_group(gamma), search.moments.rows - gamma.sum())
        change = search.priors.mode(count, search.sums_of_squares()) - search.log_variances
        if at_mode and np.abs(change).max() < _CONVERGED:
            break
        search.log_variances += np.clip(_DAMPING * change, -1, 1)
    else:
        if not space.is_linear:
            return
    _climb_to_a_peak(search)


def _climb_to_a_peak(search: WeightSearch) -> None:
    """Error bars need one. Re-estimation can stop at a saddle, or crawl among hundreds of groups."""
    start = search.log_variances
    for _ in range(_MOST_CLIMBS if search.space.is_linear else 1):
        search.log_variances = climb(search.log_posterior, start, _MOST_STEPS)[0]
        vars(search).pop("peak", None)
        gaussian, _, search.converged = search.peak
        if search.converged:
            return
        flattest = gaussian.root[:, 0]  # at a saddle, the way on up
        start = search.log_variances + flattest / np.linalg.norm(flattest)
