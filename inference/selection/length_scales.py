"""The length scales of a kernel expansion, by the relevance vector machine's evidence."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...models.algebra.active_set import INDEPENDENT, ActiveSet, SharedPrecision
from ...models.algebra.evidence import through_basis
from ...models.algebra.gaussian_process import add_length_gradient
from ...models.bases.kernels import Kernel, standardised_kernels
from ...models.core.kernel_expansion import KernelExpansion
from ..evidence.gaussian import climb
from .relevance_vectors import maximise

_SCALE_ROUNDS, _PATIENCE = 15, 3
# They are learned on at most this many rows, from each of these multiples of the usual scale.
_SCALE_ROWS = 1000
_SCALE_STARTS = (1.0, 0.3, 0.1)


def learn_scales(
    model: KernelExpansion, kernel: Kernel, rows: np.ndarray, target: np.ndarray
) -> Kernel:
    """Alternate the choice of relevance vectors with gradient steps in the length scales."""
    sample = np.random.default_rng(0).permutation(len(target))[:_SCALE_ROWS]
    rows = np.ascontiguousarray(rows[:, sample])
    centred = target[sample] - target[sample].mean()
    # Rows lie further apart in more dimensions, and a kernel that reaches no neighbour is no start.
    starts = np.power(_SCALE_STARTS, min(1, 2 / len(kernel.length_scale)))
    runs = [
        _alternate(model, replace(kernel, length_scale=start * kernel.length_scale), rows, centred)
        for start in starts
    ]
    best = max(runs, key=lambda run: _charged_evidence(run[0]))
    scales = (
        _without_irrelevant_inputs(*best, rows)
        if kernel.name == "ard-rbf"
        else best[1].length_scale
    )
    return replace(kernel, length_scale=scales)


def _charged_evidence(subset: ActiveSet) -> float:
    """Each vector is one pick among the rows, which the evidence alone does not charge for."""
    return subset.log_evidence - len(subset.members) * np.log(subset.rows) / 2


def _maximised(
    kernel: Kernel,
    rows: np.ndarray,
    target: np.ndarray,
    members: list[int],
    penalty: np.ndarray,
    noise: float,
) -> ActiveSet:
    subset = ActiveSet(standardised_kernels(kernel, rows, rows)[0], target)
    subset.noise_variance = noise
    subset.reset(members, penalty)
    maximise(subset)
    return subset


def _without_irrelevant_inputs(subset: ActiveSet, kernel: Kernel, rows: np.ndarray) -> np.ndarray:
    """Give an infinite scale to each input that does not pay for its own, the weakest first.

    Scales are held fixed afterwards, so one that only fitted noise would show as a sure effect.
    """
    price = np.log(subset.rows * len(kernel.length_scale))
    for index in np.argsort(-kernel.length_scale):
        scales = kernel.length_scale.copy()
        scales[index] = np.inf
        trial = replace(kernel, length_scale=scales)
        simpler = _maximised(
            trial, rows, subset.target, subset.members, subset.penalty, subset.noise_variance
        )
        if _charged_evidence(simpler) > _charged_evidence(subset) - price:
            subset, kernel = simpler, trial
    # Several inputs can fit noise together, so the rest must also beat having none.
    empty = SharedPrecision(subset.functions[:0], subset.target)
    empty.re_estimate()
    if (
        _charged_evidence(subset) - price * np.isfinite(kernel.length_scale).sum()
        < empty.log_evidence
    ):
        return np.full(len(kernel.length_scale), np.inf)
    return kernel.length_scale


def _alternate(
    model: KernelExpansion, kernel: Kernel, rows: np.ndarray, target: np.ndarray
) -> tuple[ActiveSet, Kernel]:
    """Left to run, this narrows the kernels until they fit the noise. The charge says when to stop."""
    subset = _maximised(kernel, rows, target, [], np.empty(0), 0.1)
    best, stale = (subset, kernel), 0
    free = len(kernel.length_scale) if kernel.name == "ard-rbf" else 1
    for _ in range(_SCALE_ROUNDS):
        members, noise = subset.members, subset.noise_variance
        if not members or stale == _PATIENCE:
            break
        start = np.log(np.r_[kernel.length_scale[:free], noise / subset.penalty])
        mode = climb(
            _scale_density(model, kernel, rows, members, target, noise, free), start, steps=25
        )[0]
        kernel = replace(
            kernel, length_scale=np.exp(mode[:free]) * np.ones(len(kernel.length_scale))
        )
        penalty = np.clip(noise * np.exp(-mode[free:]), 100 * INDEPENDENT * len(target), 1e9)
        subset = _maximised(kernel, rows, target, members, penalty, noise)
        stale += 1
        if _charged_evidence(subset) > _charged_evidence(best[0]) + 0.1:
            best, stale = (subset, kernel), 0
    return best


def _scale_density(
    model: KernelExpansion,
    kernel: Kernel,
    rows: np.ndarray,
    members: list[int],
    target: np.ndarray,
    noise: float,
    free: int,
) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
    """Of `free` log length scales, and then each member's log variance."""
    centres, prior = np.ascontiguousarray(rows[:, members]), model.length_scale_prior
    owner = kernel.features.owner * (free > 1)

    def density(x: np.ndarray) -> tuple[float, np.ndarray]:
        scales = np.exp(x[:free])
        scaled = replace(kernel, length_scale=scales * np.ones(len(kernel.length_scale)))
        functions, mean, sd = standardised_kernels(scaled, centres, rows)
        result, score = through_basis(functions, target, np.exp(x[free:]), noise)
        # Back through the standardising, and then through the exponential.
        score -= score.mean(axis=1, keepdims=True) + functions * (score * functions).mean(
            axis=1, keepdims=True
        )
        gradient = prior.shape - prior.rate * scales
        add_length_gradient(
            score * (functions + mean / sd), centres, rows, scales[owner], owner, gradient
        )
        value = result.log_evidence + np.sum(prior.shape * x[:free] - prior.rate * scales)
        return float(value), np.r_[gradient, result.gradient]

    return density
