"""The posterior under any likelihood, in coordinates that are close to independent standard normals.

The weights and the group effects are measured from the distributions that the surrogate gives them, given
the other variables. That is only a change of variables, so a poor surrogate slows a sampler and no more.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...models.algebra.chunks import Draws
from ...models.core.block import LinearBlock
from ...models.core.problem import Problem
from ...models.observation.group_effects import GroupEffects
from ..surrogate.surrogate import Surrogate
from .collapsed import factors_of
from .density import Density, model_density

# A weight whose prior variance is under this part of its sampling variance is measured from its prior.
_DETERMINED = 0.2


def whitened_density(problem: Problem, guide: Surrogate, start: Draws | None = None) -> Density:
    import pymc as pm

    noise = problem.noise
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
        for part in noise.effects.grouped if noise.effects else ():
            f, effects = _with_effects(f, part, guide, variables)
            standing_for |= effects
        problem.observe(f, variables)
    return model_density(model, start, standing_for=standing_for)


def _with_effects(
    f: Any, part: GroupEffects, guide: Surrogate, variables: Any
) -> tuple[Any, dict[str, Any]]:
    """Add each of a part's effects to f in turn, measured from what the surrogate says of it alone."""
    import pymc as pm

    spans: Any = guide.noise.effects and guide.noise.effects.spans
    row_precision = guide.under(variables, variables["spread"]).precision
    effects: dict[str, Any] = {}
    columns = zip(part.names, part.loadings(variables["spread"]), part.laws(variables), strict=True)
    for name, loading, (coefficient, size) in columns:
        if name == part.names[0]:
            centre = guide.group_target[spans[name]]
            prior = part.distribution.around(pm.math.zeros(part.count), size, variables)
        else:
            prior = pm.Normal.dist(centre := coefficient * effects[part.names[0]], size)
        weight, precision = row_precision * loading, guide.group_curvature[spans[name]] / size**2
        variance = 1 / (part.total(weight * loading) + precision)
        mean = variance * (part.total(weight * (guide.row_target - f)) + precision * centre)
        effects[name] = mean + variance**0.5 * (place := pm.Normal(name, dims=part.dim))
        density = pm.logp(prior, effects[name], warn_rvs=False)
        pm.Potential(f"{name}s", (density + (pm.math.log(variance) + place**2) / 2).sum())
        f = f + loading * effects[name][part.codes]
    return f, effects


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
    # Any whitening gives valid coordinates. This one takes out each part's intercepts on their own.
    root, effects = guide.covariance.root, problem.noise.effects
    white, target = design * root[:, None], guide.target * root
    for part in effects.grouped if effects else ():
        along = np.sqrt(guide.precision) * part.loadings(guide.spread)[0]
        weight, prior = part.total(along**2), guide.group_precision[effects.spans[part.names[0]]]  # type: ignore[union-attr]
        shrink = along * ((1 - np.sqrt(prior / (prior + weight))) / weight)[part.codes]
        white -= shrink[:, None] * part.total(along[:, None] * white)[part.codes]
        target = target - shrink * part.total(along * target)[part.codes]
    return (white**2).sum(axis=0), lambda live: (
        white[:, live].T @ white[:, live],
        target @ white[:, live],
    )
