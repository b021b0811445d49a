"""The posterior under any likelihood, in coordinates that are close to independent standard normals.

The weights and the group effects are measured from the distributions that the surrogate gives them, given
the other variables. That is only a change of variables, so a poor surrogate slows a sampler and no more.
"""

from collections.abc import Callable
from typing import Any

from ...models.algebra.chunks import Draws
from ...models.core.block import LinearBlock
from ...models.core.problem import Problem
from ..surrogate.surrogate import Surrogate
from .collapsed import factors_of
from .density import Density, model_density

# A weight whose prior variance is under this part of its sampling variance is measured from its prior.
_DETERMINED = 0.2


def whitened_density(problem: Problem, guide: Surrogate, start: Draws | None = None) -> Density:
    import pymc as pm

    noise, effect = problem.noise, None
    coords = {"row": range(problem.table.rows), **problem.coords}
    with pm.Model(coords=coords, check_bounds=False) as model:
        design, sd = factors_of(problem.block.declare(problem.table.values))
        variables = noise.declare()
        place = model["standard_weight"]
        standard, log_jacobian = _weights_at(
            place, sd, guide.level_under(variables) ** 0.5, _moments(design, problem, guide)
        )
        pm.Potential("weights", (place @ place - standard @ standard) / 2 + log_jacobian)
        f, standing_for = design @ (sd * standard), {"standard_weight": standard}
        if effects := noise.group_effects:
            place = pm.Normal("group_effect", dims="row_group")
            mean, scale = guide.under(variables, variables["spread"]).effects_given(f)
            effect = standing_for["group_effect"] = mean + scale * place
            prior = pm.logp(effects.around_zero(variables), effect, warn_rvs=False)
            pm.Potential("effects", (prior + pm.math.log(scale) + place**2 / 2).sum())
        problem.observe(noise.predictor(f, effect, variables["spread"]), variables)
    return model_density(model, start, standing_for=standing_for)


def _weights_at(
    place: Any, sd: Any, noise_sd: Any, moments: tuple[Any, Callable[[Any], Any]]
) -> tuple[Any, Any]:
    """`standard_weight`, and the map's log Jacobian."""
    import pytensor.tensor as pt

    (lengths, moments_at), scale = moments, sd / noise_sd
    # The scale tapers to zero at the limit, so that the map is continuous as columns come and go.
    live = pt.nonzero(scale**2 * lengths > _DETERMINED)[0]
    scale = scale[live] - _DETERMINED / (lengths[live] * scale[live])
    gram, projection = moments_at(live)
    factor = pt.linalg.cholesky(
        pt.eye(live.shape[0]) + scale[:, None] * gram * scale, on_error="nan"
    )
    score = scale * projection / noise_sd
    score = pt.linalg.solve_triangular(factor, score, lower=True)
    standard = pt.linalg.solve_triangular(factor.T, score + place[live], lower=False)
    return place[live].set(standard), -pt.log(pt.diagonal(factor)).sum()


def _moments(design: Any, problem: Problem, guide: Surrogate) -> tuple[Any, Callable[[Any], Any]]:
    """Under the surrogate: the columns' squared lengths, and some columns' Gram matrix and projection."""
    import pytensor.tensor as pt

    if isinstance(problem.block, LinearBlock):
        moments = guide.pose(problem).moments
        gram, projection = pt.as_tensor(moments.gram), pt.as_tensor(moments.projection)
        return pt.as_tensor(moments.gram.diagonal().copy()), lambda live: (
            gram[live[:, None], live],
            projection[live],
        )
    root, group, direction, shrink = (part[:, None] for part in guide.covariance)
    white = design * root
    if effects := problem.noise.group_effects:
        white -= shrink * direction * effects.total(direction * white)[group[:, 0]]
    target = guide.covariance.whiten(guide.target)
    return (white**2).sum(axis=0), lambda live: (
        white[:, live].T @ white[:, live],
        target @ white[:, live],
    )
