"""SUPANOVA's three stages.

I. Fit the full ANOVA kernel, with its penalty chosen by cross-validation.
II. With those multipliers fixed, find the sparsest non-negative weights on the terms' kernels whose
    training loss is no more than stage I's validation loss.
III. Fit again with the weighted kernels that are left.

Where stage I is poor, that loss is loose enough to drop real terms. So tighter ones are tried too,
and taken if stage III is clearly better for it.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linprog

from ...models.core.selection import Selection
from ...models.likelihoods.loss import Loss
from ...models.supanova import SPLINE_DECAY, Supanova
from ...tables.table import Table
from .sample import Sample
from .strategies import lasso_path

_MOST_ROWS = 1000
_FOLDS = 10
_LOSS_FRACTIONS = (1.0, 0.7, 0.5, 0.3)
_CLEARLY_WORSE = 1.25


def select_terms(model: Supanova, table: Table, sample: Sample) -> Selection:
    sample = sample.at_most(_MOST_ROWS)
    basis, rows, target = model.full_basis(table), sample.rows, sample.target
    design = basis.design(table.values[rows]) * np.exp(-SPLINE_DECAY / 2 * basis.log_frequency)
    design -= design.mean(axis=0)
    blocks = [design[:, term.columns] for term in basis.terms]
    target = target - target.mean()

    full = design @ design.T
    loss: Any = _Quadratic(sample)
    multipliers, held_out, _ = loss.fit(full, target)
    if issubclass(model.likelihood_for(table), Loss):
        # A tube of this width is the most efficient for normal noise of the size just measured.
        loss = _Insensitive(0.6 * held_out.std(), sample)
        multipliers, held_out, _ = loss.fit(full, target)
    parts = np.column_stack([block @ (multipliers @ block) for block in blocks])

    def stages_two_and_three(fraction: float) -> tuple[np.ndarray, np.ndarray, float]:
        weights = loss.sparsest(parts, target, fraction * loss.total(held_out))
        weights[weights < 1e-9] = 0
        if (
            not weights.any()
        ):  # no term beats the mean, and the best one will be shrunk to show that
            weights[np.argmax(target @ parts)] = 1.0
        reduced = np.hstack(
            [blocks[term] * np.sqrt(weights[term]) for term in np.flatnonzero(weights)]
        )
        return weights, *loss.fit(reduced @ reduced.T, target)[1:]

    tries = [stages_two_and_three(fraction) for fraction in _LOSS_FRACTIONS]
    least = min(loss.total(final) for _, final, _ in tries)
    weights, final, penalty = next(t for t in tries if loss.total(t[1]) <= _CLEARLY_WORSE * least)
    kept = np.flatnonzero(weights)
    errors = [
        np.mean(residual**2) * table.scale.unit**2
        for residual in (held_out, target - parts @ weights, final)
    ]
    record = pd.DataFrame(
        {
            "terms": [len(blocks), len(kept), len(kept)],
            "mse": errors,
            "measured_on": ["held-out", "fitted", "held-out"],
        },
        index=pd.Index(["I", "II", "III"], name="stage"),
    )
    noise = max(np.mean(final**2), 1e-6)
    start = np.log(np.append(np.clip(weights[kept] * noise / penalty, 1e-3, 10), noise))
    return Selection(kept, start, table.values.shape, record)


class _Quadratic:
    def __init__(self, sample: Sample) -> None:
        shared = np.flatnonzero(np.bincount(sample.group) > 1)
        self.groups = [np.flatnonzero(sample.group == group) for group in shared]

    def fit(self, kernel: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Multipliers, residuals with each group left out, and the penalty that makes those least."""
        eigenvalue, vectors = np.linalg.eigh(kernel + 1)
        penalties = np.geomspace(1e-7, 1e2, 46) * np.trace(kernel)
        inverse = 1 / (eigenvalue[:, None] + penalties)
        multipliers = vectors @ ((target @ vectors)[:, None] * inverse)
        held_out = multipliers / (vectors**2 @ inverse)
        for rows in self.groups:
            blocks = (vectors[rows] * inverse.T[:, None]) @ vectors[rows].T
            held_out[rows] = np.linalg.solve(blocks, multipliers[rows].T[..., None])[..., 0].T
        best = int(np.argmin((held_out**2).sum(axis=0)))
        return multipliers[:, best], held_out[:, best], penalties[best]

    def total(self, residual: np.ndarray) -> float:
        return float(residual @ residual)

    def sparsest(self, parts: np.ndarray, target: np.ndarray, limit: float) -> np.ndarray:
        """The point on the lasso's path where the loss comes down to the limit."""
        path = lasso_path(parts / parts.std(), target, positive=True) / parts.std()
        losses = ((target[:, None] - parts @ path) ** 2).sum(axis=0)
        place = np.interp(-limit, -losses, np.arange(len(losses)))
        before, after = path[:, int(place)], path[:, int(np.ceil(place))]
        return before + place % 1 * (after - before)


class _Insensitive:
    def __init__(self, epsilon: float, sample: Sample) -> None:
        self.epsilon, self.sample = epsilon, sample

    def total(self, residual: np.ndarray) -> float:
        return float(np.maximum(np.abs(residual) - self.epsilon, 0).sum())

    def fit(self, kernel: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        from sklearn.model_selection import PredefinedSplit, cross_val_predict
        from sklearn.svm import SVR

        folds = PredefinedSplit(self.sample.folds(_FOLDS))
        penalties = _Quadratic(self.sample).fit(kernel, target)[2] * np.geomspace(0.1, 10, 5)
        machines = [
            SVR(kernel="precomputed", C=self.epsilon / p, epsilon=self.epsilon) for p in penalties
        ]
        residuals = [
            target - cross_val_predict(machine, kernel, target, cv=folds) for machine in machines
        ]
        best = int(np.argmin([self.total(residual) for residual in residuals]))
        machine, multipliers = machines[best].fit(kernel, target), np.zeros(len(target))
        multipliers[machine.support_] = machine.dual_coef_[0]
        return multipliers, residuals[best], penalties[best]

    def sparsest(self, parts: np.ndarray, target: np.ndarray, limit: float) -> np.ndarray:
        """A linear programme in the weights, a bias, and each row's excess over the tube."""
        rows, terms = parts.shape
        ones, slack = np.ones((rows, 1)), -sparse.eye_array(rows)
        constraints = sparse.block_array(
            [[parts, ones, slack], [-parts, -ones, slack], [None, None, ones.T]]
        )
        limits = np.r_[target + self.epsilon, self.epsilon - target, limit]
        bounds = [(0, None)] * terms + [(None, None)] + [(0, None)] * rows
        result = linprog(
            np.r_[np.ones(terms), np.zeros(1 + rows)], constraints, limits, bounds=bounds
        )
        # No weights at all can meet the limit when the full model itself does not.
        return result.x[:terms] if result.success else np.ones(terms)
