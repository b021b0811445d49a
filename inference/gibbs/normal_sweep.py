"""Every step of a sweep under normal noise, in one compiled call."""

import numpy as np

from ...models.algebra.compiling import compiled
from ...models.algebra.evidence import Moments
from .collinear import exchange_next, planned_pairs
from .faint import FAINT_ROUNDS, redraw_faint
from .focus import left_by
from .hyperparameters import draw_families, draw_noise
from .state import Setting
from .sweep import plan_sweep, update_terms


@compiled
def sweep(
    moments: Moments,
    setting: Setting,
    alike: np.ndarray,
    free_noise: bool,
    rng: np.random.Generator,
) -> int:
    """Update every variable once. Returns the count of strong weights."""
    plan, state = plan_sweep(setting, rng), setting.state
    strong = update_terms(moments, setting, plan, rng)
    pairs = planned_pairs(alike, plan, len(setting.visit), rng)
    while len(pairs):
        pairs = exchange_next(pairs, moments, setting, plan, rng)
    if free_noise:
        live = np.flatnonzero(state.weight)
        left = left_by(moments.gram, moments.projection, state.weight, plan.spans, live)
        misfit = moments.sum_squares - np.sum(
            state.weight[live] * (left + moments.projection[live])
        )
        state.noise_variance[0] = draw_noise(
            state.noise_variance[0], max(misfit, 0.0), moments.rows, setting.priors, rng
        )
    for _ in range(FAINT_ROUNDS):
        draw_families(setting, rng)
        redraw_faint(moments, setting, rng)
    return strong
