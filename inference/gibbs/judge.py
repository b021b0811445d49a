"""The Metropolis correction, for reversible steps that were taken under a Gaussian likelihood."""

from typing import NamedTuple

import numpy as np

from ...models.algebra.covariance import Covariance
from ...models.algebra.evidence import combine
from ..rotation import acceptance
from .given_noise import GivenNoise
from .state import State

_CHANGING = ("log_term_variance", "decay", "weight")


class Gaussian(NamedTuple):
    """A likelihood of f, whose level is the state's noise variance."""

    covariance: Covariance
    solved_target: np.ndarray  # R^-1 target

    def log_density(self, f: np.ndarray) -> float:
        white = self.covariance.whiten(f)
        return self.solved_target @ f - white @ white / 2


class Judge:
    """Keeps or undoes the changes that are made to a state, and follows its f."""

    def __init__(
        self,
        state: State,
        functions: np.ndarray,
        real: GivenNoise,
        gaussian: Gaussian,
        rng: np.random.Generator,
    ) -> None:
        self.state, self.functions, self.rng = state, functions, rng
        self.real, self.gaussian = real, gaussian
        self.keep()
        self.f = combine(functions, state.weight)
        self._real = real.log_density(self.f)
        self._present = self._log_ratio(self.f, self._real)

    def turn_to(self, gaussian: Gaussian, f: np.ndarray) -> None:
        """Judge steps under another Gaussian, from a state whose f this is."""
        self._real = self._real if f is self.f else self.real.log_density(f)
        self.gaussian, self.f = gaussian, f
        self._present = self._log_ratio(f, self._real)

    def keep(self) -> None:
        """Take the present state as the one to go back to. Its f must be the last one decided on."""
        self._kept = {name: getattr(self.state, name).copy() for name in _CHANGING}

    def _log_ratio(self, f: np.ndarray, real: float) -> float:
        return real - self.gaussian.log_density(f) / self.state.noise_variance[0]

    def decide(self) -> float:
        """Returns the chance that the changes since the last decision had."""
        if not (change := self.state.weight - self._kept["weight"]).any():
            self.keep()
            return 1.0
        f = self.f + combine(self.functions, change)
        proposed = self._log_ratio(f, real := self.real.log_density(f))
        chance = acceptance(proposed - self._present)
        if is_accepted := self.rng.random() < chance:
            self.f, self._real, self._present = f, real, proposed
        for name, old in self._kept.items():
            new = getattr(self.state, name)
            np.copyto(*((old, new) if is_accepted else (new, old)))
        return chance
