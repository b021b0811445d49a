"""The sparse prior over a sum of terms, as the Gibbs sampler reads it. `SparseAnova` has it in PyMC."""

from dataclasses import dataclass

import numpy as np

from ..algebra.chunks import Draws
from ..bases.anova import AnovaBasis
from ..priors import Gamma


@dataclass(frozen=True, eq=False)
class TermPrior:
    term_shape: Gamma
    term_rate: Gamma
    input_activity: Gamma
    decay: Gamma
    basis: AnovaBasis

    def shapes(self, draw: Draws) -> np.ndarray:
        """Of each term's Gamma."""
        activity = np.exp(self.basis.sum_over_inputs(np.log(draw["input_activity"])))
        return (draw["term_shape"] / self.basis.candidates)[self.basis.order] * activity

    def log_variance(self, draws: Draws) -> np.ndarray:
        """log(term_variance frequency^-decay), for each column. The intercept's variance is 1."""
        owner = self.basis.owner
        log_term_variance, decay = (
            draws["log_term_variance"][..., owner],
            draws["decay"][..., owner],
        )
        return (owner >= 0) * log_term_variance - decay * self.basis.log_frequency
