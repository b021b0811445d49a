"""Where gradient methods start, for models whose prior mean is a trap."""

from dataclasses import replace

import numpy as np

from ..models.problem import Problem
from ..models.structures import HasTermPrior
from .laplace import fit_plain
from .results import flatten
from .settings import Settings

_DRAWS = 200


def starting_point(problem: Problem, settings: Settings) -> dict[str, np.ndarray]:
    """The variables at the evidence framework's best optimum, under the guide's plain noise.

    From long length scales or small weights, a model sees only straight lines and stays there. The
    sparse prior over terms has no such trap.
    """
    if isinstance(problem.block, HasTermPrior):
        return {}
    quick = replace(settings, draws=_DRAWS, progressbar=False)
    draws = flatten(fit_plain(problem.guide or problem, quick))
    # Where several optima are pooled, the best one's draws come first.
    return {
        name: np.median(values[: _DRAWS // 4], axis=0)
        for name, values in draws.items()
        if name != "standard_weight"
    }
