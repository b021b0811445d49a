"""A posterior as a smooth function of one unconstrained vector, the Jacobian included."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..models.block import Draws
from ..models.likelihoods.likelihood import NOISE_FLOOR
from ..models.problem import Problem
from ..models.structures import HasGammaEvidence
from .compilation import compiled_once
from .gaussian import climb


@dataclass(frozen=True, eq=False)
class Density:
    value_and_gradient: Callable[[np.ndarray], tuple[float, np.ndarray]]
    starts: list[np.ndarray]
    variables: Callable[[np.ndarray], dict[str, np.ndarray]]  # of draws x size, by name

    def climbs(self) -> list[tuple[np.ndarray, list[float]]]:
        """From each start: the nearest mode, and the log density on the way to it."""
        return [climb(self.value_and_gradient, start) for start in self.starts]


def has_gamma_density(problem: Problem) -> bool:
    return problem.is_plain and isinstance(problem.block, HasGammaEvidence)


def collapsed_density(problem: Problem, start: Draws | None = None) -> Density:
    """`start` has values of some variables, in place of the usual starts."""
    if has_gamma_density(problem):
        return _gamma_density(problem, start)
    return model_density(problem.collapsed(), start)


def model_density(model: Any, start: Draws | None = None) -> Density:
    """Of any `pm.Model`."""
    import pytensor
    import pytensor.tensor as pt
    from pymc.initial_point import make_initial_point_fn
    from pytensor.graph.replace import graph_replace

    given = {rv.name: start[rv.name] for rv in model.free_RVs if start and rv.name in start}
    point = make_initial_point_fn(model=model, overrides=given)(0)
    position, parts, used = pt.dvector("position"), {}, 0
    for variable in model.value_vars:
        # Sizes are shared, so that they are no part of what is compiled.
        shape = [
            1 if fixed == 1 else pytensor.shared(size)
            for fixed, size in zip(variable.type.shape, point[variable.name].shape, strict=True)
        ]
        ends = pytensor.shared(used), pytensor.shared(used := used + point[variable.name].size)
        parts[variable] = position[slice(*ends)].reshape(shape) if shape else position[ends[0]]
    outputs = [model.logp(jacobian=True), *model.replace_rvs_by_values(model.free_RVs)]
    value, *natural = graph_replace(outputs, parts, strict=False)
    evaluate, convert = (
        compiled_once(position, [value], with_gradient=True),
        compiled_once(position, natural),
    )
    names = [variable.name for variable in model.free_RVs]

    def value_and_gradient(x: np.ndarray) -> tuple[float, np.ndarray]:
        result, gradient = evaluate(x)
        return float(result), gradient

    def variables(draws: np.ndarray) -> dict[str, np.ndarray]:
        by_variable = zip(*map(convert, draws), strict=True)
        return {name: np.stack(values) for name, values in zip(names, by_variable, strict=True)}

    first = np.concatenate([point[variable.name].ravel() for variable in model.value_vars])
    return Density(value_and_gradient, [first], variables)


def _gamma_density(problem: Problem, start: Draws | None) -> Density:
    """In the logarithms of Gamma variables, the noise's last. It needs no compiling."""
    block: Any = problem.block
    evidence, noise = block.gamma_evidence, problem.normal
    priors = {**evidence.priors, noise.name: noise.prior}
    shapes = [tuple(len(block.coords[dim]) for dim in block.dims.get(name, ())) for name in priors]
    sizes = [int(np.prod(shape)) for shape in shapes]
    shape, rate, log_normaliser = (
        np.repeat([getattr(prior, name) for prior in priors.values()], sizes)
        for name in ("shape", "rate", "log_normaliser")
    )
    direction = 1 if noise.on == "variance" else -1

    @np.errstate(all="ignore")  # samplers probe extremes, and reject what is not finite
    def value_and_gradient(x: np.ndarray) -> tuple[float, np.ndarray]:
        excess = np.exp(direction * x[-1])
        log_noise = np.array(np.log(excess + NOISE_FLOOR))
        value, gradient, on_noise = evidence.function(x[:-1], log_noise, *evidence.data)
        gradient = np.append(gradient, direction * on_noise * excess / (excess + NOISE_FLOOR))
        pull = rate * np.exp(x)
        return float(value + np.sum(shape * x - pull - log_normaliser)), gradient + shape - pull

    def variables(draws: np.ndarray) -> dict[str, np.ndarray]:
        parts = np.split(np.exp(draws), np.cumsum(sizes)[:-1], axis=1)
        return {
            name: part.reshape(-1, *own)
            for name, part, own in zip(priors, parts, shapes, strict=True)
        }

    starts = [np.append(logs, direction * np.log(0.1)) for logs in evidence.starts]
    if start:
        starts = [np.log(np.concatenate([np.ravel(start[name]) for name in priors]))]
    return Density(value_and_gradient, starts, variables)
