"""The random effects, given f and the noise's variables: their real density, and the surrogate's for them.

An effect's place is where it stands in the surrogate's distribution, in which places are standard normal.
Under normal noise the two distributions are the same.
"""

from functools import cached_property
from typing import Any

import numpy as np

from ...models.observation.group_effects import GroupEffects
from ..rotation import Rotation, secant
from .surrogate import Surrogate

_NARROW = 1e-3


class EffectsGiven:
    def __init__(self, guide: Surrogate, variables: Any, spread: np.ndarray) -> None:
        self.local, self.noise = guide.under(variables, spread), guide.noise
        self.variables, self.spread = variables, spread
        self.effects: Any = guide.noise.effects
        self._own, (self._coefficient, self._size) = self.local.whole_covariance, self.local.law

    def log_density(self, f: np.ndarray, effect: np.ndarray) -> float:
        """The real one, of the target and the effects."""
        return (
            self._rows(self._predictor(f, effect)).sum()
            + self._prior(self._innovations(effect)).sum()
        )

    def slopes(
        self, f: np.ndarray, effect: np.ndarray, width: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of that, in f and in the effects. A row's is averaged over `width` on either side."""
        slope = secant(self._rows, self._predictor(f, effect), width)
        own = secant(self._prior, self._innovations(effect), self._size / 4)
        own -= np.bincount(self.effects.pattern.parent, self._coefficient * own, len(own))
        return slope, own + self.effects.total(slope, self.local.loading)

    def _predictor(self, f: np.ndarray, effect: np.ndarray) -> np.ndarray:
        return self.effects.added(f, effect, self.local.loading)

    def _rows(self, predictor: np.ndarray) -> np.ndarray:
        return self.noise.log_likelihood(predictor, self.variables, self.spread)

    def _innovations(self, effect: np.ndarray) -> np.ndarray:
        return self.effects.innovations(effect, self._coefficient)

    def _prior(self, innovation: np.ndarray) -> np.ndarray:
        return self.effects.log_pdf(innovation, self._size, self.variables)

    def at(self, f: np.ndarray, place: np.ndarray) -> np.ndarray:
        return self.mean(f) + self._own.solve_factor(place, transposed=True)

    def mean(self, f: np.ndarray) -> np.ndarray:
        return self.local.prior_mean + self._own.estimate(self.local.target - f)

    def place_of(self, f: np.ndarray, effect: np.ndarray) -> np.ndarray:
        own = self._own
        products = own.factor * (effect - self.mean(f))[own.rows]
        return np.add.reduceat(products, own.starts[:-1])

    @cached_property
    def log_volume(self) -> float:
        """Of the map from places to effects."""
        return -self._own.log_volume(self._own.factor)

    def shift(self, change: np.ndarray) -> np.ndarray:
        """How far effects move, in their places, with a change in f."""
        return -self._own.estimate(change)

    def shift_transposed(self, slope: np.ndarray) -> np.ndarray:
        return -self._own.estimate_transposed(slope)

    def drawn(
        self, f: np.ndarray, effect: np.ndarray, rotation: Rotation, tuning: bool
    ) -> np.ndarray:
        """All the effects in one Hamiltonian step, if they depend on each other; then each intercept."""
        if len(self.effects.spans) > 1 or self.effects.is_serial:
            effect = self._all_at_once(f, effect, rotation, tuning)
        for part in self.effects.grouped:
            effect = self._intercepts(part, f, effect, rotation.rng)
        return effect

    def _all_at_once(
        self, f: np.ndarray, effect: np.ndarray, rotation: Rotation, tuning: bool
    ) -> np.ndarray:
        moved, mean = effect, self.mean(f)
        # Only additive noise has corners to smooth, and none is wider than the noise itself.
        widest = self.local.size * self.spread if self.noise.likelihood.is_additive else _NARROW
        width = np.minimum(0.5 / np.sqrt(self.local.precision), widest)

        def force(place: np.ndarray) -> np.ndarray:
            nonlocal moved
            moved = mean + self._own.solve_factor(place, transposed=True)
            return self._own.solve_factor(self.slopes(f, moved, width)[1]) + place

        start = self.place_of(f, effect), rotation.rng.standard_normal(len(effect))
        return (
            moved
            if rotation.moves(*start, force, lambda: self.log_density(f, moved), tuning)
            else effect
        )

    def _intercepts(
        self, part: GroupEffects, f: np.ndarray, effect: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Metropolis steps for all of one part's groups at once."""
        local, spans = self.local, [self.effects.spans[name] for name in part.names]
        effect, own, loading = effect.copy(), spans[0], part.loadings(self.spread)[0]
        rest = self._predictor(f, effect) - loading * effect[own][part.codes]

        def density(intercept: np.ndarray) -> np.ndarray:
            effect[own] = intercept
            prior = self._prior(self._innovations(effect))
            return sum(
                (prior[span] for span in spans),
                part.total(self._rows(rest + loading * intercept[part.codes])),
            )

        def offer(proposal: np.ndarray, correction: Any = 0.0) -> None:
            proposed = density(proposal)
            accepted = proposed - current + correction > -rng.standard_exponential(part.count)
            present[accepted], current[accepted] = proposal[accepted], proposed[accepted]

        weight, precision = local.precision * loading, local.group_precision[own]
        variance = 1 / (part.total(weight * loading) + precision)
        mean = variance * (
            part.total(weight * (local.row_target - rest)) + precision * local.group_target[own]
        )
        present, sd, normals = (
            effect[own].copy(),
            np.sqrt(variance),
            rng.standard_normal(part.count),
        )
        current = density(present)
        offer(mean + sd * normals, (normals**2 - ((present - mean) / sd) ** 2) / 2)
        offer(present + 2 * sd * rng.standard_normal(part.count))
        if (
            self.noise.likelihood.is_robust
        ):  # an outlier may be a row or its group, so try the other way
            residual, order = np.empty(part.count), rng.permutation(len(f))
            residual[part.codes[order]] = ((self.noise.observed - rest) / loading)[order]
            offer(residual - present + sd * rng.standard_normal(part.count))
        effect[own] = present
        return effect
