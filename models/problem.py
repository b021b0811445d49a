"""A function, a likelihood and a table: all that an inference method is given."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..tables.table import Table
from .algebra.evidence import Moments, draw_standard_weights
from .block import Block, Draws, LinearBlock, chunks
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

    @cached_property
    def location(self) -> float:
        return float(self.table.target.mean())

    @cached_property
    def scale(self) -> float:
        deviation = self.table.target - self.location
        largest = np.abs(deviation).max()  # squares of extreme units would overflow or vanish
        return float(largest * (deviation / largest).std())

    def standardise(self, target: np.ndarray) -> np.ndarray:
        return (target - self.location) / self.scale

    def joint(self) -> "pm.Model":
        """The generative model: hyperparameters, weights, f, and the target in its own units."""
        import pymc as pm

        with pm.Model(coords={"row": range(self.table.rows), **self.block.coords}) as model:
            f = self.block.prior()
            noise_variance = self.likelihood.declare()
            self.block.declare_shares(f, noise_variance)
            mean = pm.Deterministic("mean", self.location + self.scale * f, dims="row")
            noise_sd = pm.Deterministic("noise_sd", self.scale * pm.math.sqrt(noise_variance))
            self.likelihood.observe(mean, noise_sd, self.table.target)
        # For step methods that work from the problem itself, and must know it is still the model.
        model.built_from = (self, tuple(model.named_vars))
        return model

    def collapsed(self) -> "pm.Model":
        """The same model with the weights integrated out. `restore` brings them back."""
        import pymc as pm

        from .algebra.evidence_op import evidence

        block = self._linear_block
        with pm.Model(coords=block.coords, check_bounds=False) as model:
            log_variance = block.log_variance(block.declare_hyperparameters())
            pm.Potential(
                "evidence", evidence(self.moments, log_variance, self.likelihood.declare())
            )
        return model

    def restore(self, draws: Draws, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Draws of the collapsed model, with the weights drawn given each."""
        variances = np.exp(self._linear_block.log_variance(draws))
        weights = rng.standard_normal(variances.shape)
        noise = self.likelihood.noise_variance(draws)
        for variance, noise_variance, normals in zip(variances, noise, weights, strict=True):
            draw_standard_weights(
                self.moments, np.ascontiguousarray(variance), noise_variance, normals
            )
        return {**draws, "standard_weight": weights}

    def derived(self, draws: Draws) -> dict[str, np.ndarray]:
        noise_sd = self.scale * np.sqrt(self.likelihood.noise_variance(draws))
        return {**self.block.derived(draws), "noise_sd": noise_sd}

    @cached_property
    def moments(self) -> Moments:
        block, target = self._linear_block, self.standardise(self.table.target)
        gram, projection = np.zeros((block.size, block.size)), np.zeros(block.size)
        for part in chunks(self.table.rows, block.size // 4):
            design = block.design(self.table.values[part])
            gram += design.T @ design
            projection += target[part] @ design
        return Moments(gram, projection, float(target @ target), self.table.rows)

    @property
    def _linear_block(self) -> Any:
        if not isinstance(self.block, LinearBlock):
            raise TypeError("Only a block that is linear in its weights has moments.")
        return self.block
