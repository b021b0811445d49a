"""The posterior under normal noise, with the linear weights integrated out."""

from typing import Any

import numpy as np

from ...models.algebra.chunks import Draws
from ...models.algebra.evidence import NOISE_FLOOR, linear_evidence
from ...models.core.problem import Problem
from ...models.core.structures import HasEvidenceInGraph, HasGammaEvidence
from .density import Density, model_density


def has_gamma_density(problem: Problem) -> bool:
    return problem.is_normal and isinstance(problem.block, HasGammaEvidence)


def collapsed_density(problem: Problem, start: Draws | None = None) -> Density:
    """`start` has values of some variables, in place of the usual starts."""
    if has_gamma_density(problem):
        return _gamma_density(problem, start)
    return model_density(collapsed_model(problem), start, without=["standard_weight"])


def collapsed_model(problem: Problem) -> Any:
    """The model's own priors, and the evidence in place of the likelihood."""
    import pymc as pm

    block, values = problem.block, problem.table.values[:2]  # f itself is not needed
    with pm.Model(
        coords={"row": range(len(values)), **problem.coords}, check_bounds=False
    ) as model:
        sd = factors_of(block.declare(values))[1]
        log_noise_variance = pm.math.log(problem.normal.noise_variance(problem.noise.declare()))
        if isinstance(block, HasEvidenceInGraph):
            evidence = block.declare_evidence(problem.response, sd, log_noise_variance)
        else:
            from ...models.algebra.compiled_op import analytic

            gram, projection, *totals = problem.moments
            data = [gram, projection, np.array(totals, dtype=float)]
            evidence = analytic(linear_evidence, [sd, log_noise_variance], data)
        pm.Potential("evidence", evidence)
    return model


def factors_of(f: Any) -> tuple[Any, Any]:
    """The design and the weights' prior sds, from a graph that ends with `design @ weight`."""
    import pymc as pm
    from pytensor.graph.replace import graph_replace
    from pytensor.graph.traversal import toposort

    model = pm.modelcontext(None)
    design, weight = [node for node in toposort([f]) if len(node.inputs) == 2][-1].inputs
    ones = pm.math.ones(model.dim_lengths["function"])
    weight_sd: Any = graph_replace(weight, {model["standard_weight"]: ones})
    return design, weight_sd[:, 0]


def _gamma_density(problem: Problem, start: Draws | None) -> Density:
    """In the logarithms of Gamma variables, the noise's last. It needs no compiling."""
    block: Any = problem.block
    evidence, noise = block.gamma_evidence(problem.response), problem.normal
    priors = {**evidence.priors, noise.size_name: noise.prior}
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
        score = rate * np.exp(x)
        return float(value + np.sum(shape * x - score - log_normaliser)), gradient + shape - score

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
