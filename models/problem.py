"""A function, a likelihood and a table: all that an inference method is given."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..tables.table import Table
from .block import Block, Draws
from .likelihoods.normal import Normal

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, eq=False)
class Problem:
    block: Block
    likelihood: Normal

    @property
    def table(self) -> Table:
        return self.block.table

    def joint(self) -> "pm.Model":
        """The generative model: hyperparameters, weights, f, and the target in its own units."""
        import pymc as pm

        table = self.table
        with pm.Model(coords={"row": range(table.rows), **self.block.coords}) as model:
            f = self.block.prior()
            noise_variance = self.likelihood.declare()
            self.block.declare_shares(f, noise_variance)
            mean = pm.Deterministic("mean", table.location + table.scale * f, dims="row")
            noise_sd = pm.Deterministic("noise_sd", table.scale * pm.math.sqrt(noise_variance))
            self.likelihood.observe(mean, noise_sd, table.target)
        # For step methods that work from the problem itself, and must know it is still the model.
        model.built_from = (self, tuple(model.named_vars))
        return model

    def collapsed(self) -> "pm.Model":
        """The same model with its linear weights integrated out. `restore` brings them back."""
        import pymc as pm

        with pm.Model(coords=self.block.coords, check_bounds=False) as model:
            log_noise_variance = pm.math.log(self.likelihood.declare())
            pm.Potential("evidence", self.block.declare_evidence(log_noise_variance))
        return model

    def restore(self, draws: Draws, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Draws of the collapsed model, with the weights drawn given each."""
        noise_variance = self.likelihood.noise_variance(draws)
        return {**draws, "standard_weight": self.block.draw_weights(draws, noise_variance, rng)}

    def derived(self, draws: Draws) -> dict[str, np.ndarray]:
        noise_sd = self.table.scale * np.sqrt(self.likelihood.noise_variance(draws))
        return {**self.block.derived(draws), "noise_sd": noise_sd}
