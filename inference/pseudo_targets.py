"""Laplace's method for noise that is not normal, by Fisher scoring.

A loss with straight sides has no curvature to build a Gaussian on, so it is smoothed and its mean
curvature is used. Each round then fits normal noise to f + slope / curvature, in which an outlier
has been drawn in to the edge of the crowd.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import xarray as xr
from scipy.special import ndtri, softmax

from ..models.block import Draws, select
from ..models.likelihoods.likelihood import NOISE_FLOOR
from ..models.problem import Problem
from .results import flatten, to_datatree
from .settings import Settings

_MOST_ROUNDS = 20
_ROUND_DRAWS = 100
# Of the typical residual: the smoothing's width, and the change in f at which the rounds end.
_SMOOTHING, _SETTLED = 0.5, 0.15
_SHIFTS = ndtri((np.arange(16) + 0.5) / 16)
_SCORED_RESIDUALS = 4000

type NormalFit = Callable[[Problem, Settings], xr.DataTree]


def by_scoring(problem: Problem, settings: Settings, fit_normal: NormalFit) -> xr.DataTree:
    """Draws under the problem's own noise, from a method that knows only normal noise."""
    target, settled = scored_target(problem, settings, fit_normal)
    stand_in, rng = problem.as_normal(target), settings.generators()[0]
    normal = fit_normal(stand_in, settings)
    draws = flatten(normal)
    few = select(draws, slice(None, None, max(settings.draws // _ROUND_DRAWS, 1)))
    f = problem.block.evaluate(few, problem.table.values)
    noise = _draw_noise(problem, f, settings.draws, rng)

    # The evidence for the stand-in, with its likelihood swapped for the real one on average.
    real = problem.likelihood.log_density(
        problem.table.standard_target[:, None] - f, select(noise, np.arange(f.shape[1]))
    )
    swap = np.mean(np.sum(real - stand_in.likelihood.log_density(target[:, None] - f, few), axis=0))
    outcome = normal["approximation"].to_dataset()
    idata = to_datatree(problem, [{**draws, **noise}])
    idata["approximation"] = outcome.assign(
        converged=outcome["converged"] & settled,
        log_evidence=outcome["log_evidence"] + swap,
        pareto_k=np.nan,
    )
    idata.attrs.update(normal.attrs)
    return idata


def scored_target(
    problem: Problem, settings: Settings, fit_normal: NormalFit
) -> tuple[np.ndarray, bool]:
    """The stand-in for the standardised target, and whether the rounds settled on it."""
    quick = replace(settings, draws=_ROUND_DRAWS, progressbar=False)
    observed = target = problem.table.standard_target
    previous = np.full(len(target), np.inf)
    for _ in range(_MOST_ROUNDS):
        draws = flatten(fit_normal(problem.as_normal(target), quick))
        f = problem.block.evaluate(draws, problem.table.values)
        mean = f.mean(axis=1)
        typical = np.median(np.abs(observed[:, None] - f)) / 0.6745 + np.sqrt(NOISE_FLOOR)
        noise = {
            name: np.median(values)
            for name, values in _draw_noise(problem, f, 100, np.random.default_rng(0)).items()
        }

        def slope(
            residual: np.ndarray, noise: Draws = noise, width: float = _SMOOTHING * typical
        ) -> np.ndarray:
            """Of the loss averaged over normal shifts, by Stein's identity."""
            shifted = problem.likelihood.log_density(residual[:, None] + width * _SHIFTS, noise)
            return -(shifted @ _SHIFTS) / width

        residual, step = observed - mean, 0.25 * typical
        curvature = np.mean(slope(residual + step) - slope(residual - step)) / (2 * step)
        target = mean + slope(residual) / curvature
        if np.sqrt(np.mean((mean - previous) ** 2)) < _SETTLED * typical:
            return target, True
        previous = mean
    return target, False


def _draw_noise(
    problem: Problem, f: np.ndarray, count: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """The noise's variables given rows x draws of f, from a grid over their logarithms."""
    law, rows = problem.likelihood, problem.table.rows
    residual = np.abs(problem.table.standard_target[:, None] - f).ravel()
    residual = np.quantile(residual, (np.arange(_SCORED_RESIDUALS) + 0.5) / _SCORED_RESIDUALS)
    centre = np.log(2 * residual.mean() ** 2 + 1e-3 * NOISE_FLOOR)
    log_epsilon = np.linspace(-5, 3, 17) if law.epsilon else np.zeros(1)
    for half_width in (3, min(3, 0.3 + 15 / np.sqrt(rows))):  # a coarse grid, and then a fine one
        offsets = np.linspace(-half_width, half_width, 41)
        log_variance, log_tube = (
            axis.ravel() for axis in np.meshgrid(centre + offsets, log_epsilon)
        )
        grid = {law.name: law.converted(np.exp(log_variance))}
        if law.epsilon:
            grid["epsilon"] = np.exp(log_tube)
        log_mass = rows * law.log_density(residual[:, None], grid).mean(axis=0)
        for values, prior in zip(
            grid.values(), filter(None, (law.prior, law.epsilon)), strict=True
        ):
            log_mass += prior.shape * np.log(values) - prior.rate * values
        centre = log_variance[log_mass.argmax()]
    chosen = rng.choice(len(log_mass), count, p=softmax(log_mass))
    jitter = np.exp((offsets[1] - offsets[0]) * rng.uniform(-0.5, 0.5, count))
    return {name: values[chosen] * jitter for name, values in grid.items()}
