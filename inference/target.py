"""What a gradient method explores: the posterior in its easiest form, from a start that is no trap."""

import numpy as np

from ..models.algebra.chunks import Draws
from ..models.core.problem import Problem
from ..models.core.structures import HasTermPrior
from .gibbs.guide import from_anova
from .gradient.collapsed import collapsed_density
from .gradient.density import Density
from .gradient.whitened import whitened_density
from .laplace import fit_normal
from .results import flatten
from .settings import Settings

_DRAWS = 200


def gradient_target(problem: Problem, settings: Settings, from_optimum: bool = True) -> Density:
    if problem.is_normal:
        return collapsed_density(problem, _optimum(problem, settings) if from_optimum else None)
    guide = from_anova(problem, np.random.default_rng(settings.seed))
    start = {name: np.median(guide.draws[name], axis=0) for name in problem.noise.priors}
    if problem.spread:
        start["spread_weight"] = guide.draws["spread_weight"].mean(axis=0)
    start = _optimum(guide.surrogate.pose(problem), settings) | start
    return whitened_density(problem, guide.surrogate, start)


def completed(problem: Problem, draws: Draws, rng: np.random.Generator) -> Draws:
    """Draws of that target, as draws of every free variable of the model."""
    return problem.with_weights(draws, rng) if problem.is_normal else draws


def _optimum(problem: Problem, settings: Settings) -> dict[str, np.ndarray]:
    """The variables at the evidence framework's best optimum.

    From long length scales or small weights, a model sees only straight lines and stays there. The
    sparse prior over terms has no such trap.
    """
    if isinstance(problem.block, HasTermPrior):
        return {}
    draws = flatten(fit_normal(problem, settings.interim(_DRAWS)))
    # Where several optima are pooled, the best one's draws come first.
    return {name: np.median(values[: _DRAWS // 4], axis=0) for name, values in draws.items()}
