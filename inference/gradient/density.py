"""A posterior as a smooth function of one unconstrained vector, the Jacobian included."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...models.algebra.chunks import Draws
from ..evidence.gaussian import climb
from .compilation import compiled_once


@dataclass(frozen=True, eq=False)
class Density:
    value_and_gradient: Callable[[np.ndarray], tuple[float, np.ndarray]]
    starts: list[np.ndarray]
    variables: Callable[[np.ndarray], dict[str, np.ndarray]]  # of draws x size, by name

    def climbs(self) -> list[tuple[np.ndarray, list[float]]]:
        """From each start: the nearest mode, and the log density on the way to it."""
        return [climb(self.value_and_gradient, start) for start in self.starts]


def model_density(
    model: Any, start: Draws | None = None, without: Collection[str] = (), standing_for: Any = None
) -> Density:
    """Of a `pm.Model`, `without` some variables that nothing else depends on.

    `standing_for` has the values to report for any variables that are only coordinates.
    """
    import pytensor
    import pytensor.tensor as pt
    from pytensor.graph.replace import graph_replace

    free = [rv for rv in model.free_RVs if rv.name not in without]
    reported = {rv.name: rv for rv in free} | (standing_for or {})
    values = [model.rvs_to_values[rv] for rv in free]
    given = {rv.name: start[rv.name] for rv in free if start and rv.name in start}
    given = {name: value for name, value in given.items() if name not in (standing_for or {})}
    for name, value in given.items():
        model.set_initval(model[name], value)
    point = model.initial_point(0)
    position, parts, used = pt.dvector("position"), {}, 0
    for variable in values:
        # Sizes are shared, so that they are no part of what is compiled.
        shape = [
            1 if fixed == 1 else pytensor.shared(size)
            for fixed, size in zip(variable.type.shape, point[variable.name].shape, strict=True)
        ]
        ends = pytensor.shared(used), pytensor.shared(used := used + point[variable.name].size)
        parts[variable] = position[slice(*ends)].reshape(shape) if shape else position[ends[0]]
    log_density = model.logp([*free, *model.observed_RVs, *model.potentials], jacobian=True)
    outputs = [log_density, *model.replace_rvs_by_values(list(reported.values()))]
    replaced: list[Any] = graph_replace(outputs, parts, strict=False)
    log_density, *natural = replaced
    evaluate, convert = (
        compiled_once(position, [log_density], with_gradient=True),
        compiled_once(position, natural),
    )

    def value_and_gradient(x: np.ndarray) -> tuple[float, np.ndarray]:
        result, gradient = evaluate(x)
        return float(result), gradient

    def variables(draws: np.ndarray) -> dict[str, np.ndarray]:
        by_variable = zip(*map(convert, draws), strict=True)
        return {name: np.stack(own) for name, own in zip(reported, by_variable, strict=True)}

    first = np.concatenate([point[variable.name].ravel() for variable in values])
    return Density(value_and_gradient, [first], variables)
