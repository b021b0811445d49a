"""A function, a likelihood and a table: all that an inference method is given."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..tables.table import Table
from .block import Block, Draws, select
from .likelihoods import Likelihood, Normal

if TYPE_CHECKING:
    import pymc as pm

# Past this many weights, a Cholesky factor in every gradient costs more than it saves.
_MOST_WHITENED = 400


@dataclass(frozen=True, eq=False)
class Problem:
    block: Block
    likelihood: Likelihood
    bind: Callable[[Table], Block]  # the same function of another table

    @property
    def table(self) -> Table:
        return self.block.table

    @property
    def is_normal(self) -> bool:
        return isinstance(self.likelihood, Normal)

    def as_normal(self, working_target: np.ndarray) -> "Problem":
        """The same function, seen through normal noise in a stand-in for the standardised target."""
        block = self.bind(replace(self.table, working_target=working_target))
        return Problem(block, Normal(self.likelihood.prior, self.likelihood.on), self.bind)

    def joint(self) -> "pm.Model":
        """The generative model: hyperparameters, weights, f, and the target in its own units."""
        import pymc as pm

        table = self.table
        with pm.Model(coords={"row": range(table.rows), **self.block.coords}) as model:
            f = self.block.prior()
            noise = self.likelihood.declare()
            noise_variance = self.likelihood.noise_variance(noise)
            self.block.declare_shares(f, noise_variance)
            mean = pm.Deterministic("mean", table.location + table.scale * f, dims="row")
            noise_sd = pm.Deterministic("noise_sd", table.scale * pm.math.sqrt(noise_variance))
            self.likelihood.observe(mean, noise_sd, noise, table.target)
        # For step methods that work from the problem itself, and must know it is still the model.
        model.built_from = (self, tuple(model.named_vars))
        return model

    def collapsed(self) -> "pm.Model":
        """The same posterior in the form that is easiest to explore. `restore` undoes it.

        Normal noise lets the linear weights be integrated out. Under other noise they are measured
        from the posterior that normal noise would give them, which leaves them near standard normal.
        """
        import pymc as pm

        with pm.Model(
            coords={"row": range(self.table.rows), **self.block.coords}, check_bounds=False
        ) as model:
            noise = self.likelihood.declare()
            if self.is_normal:
                log_noise_variance = pm.math.log(self.likelihood.noise_variance(noise))
                pm.Potential("evidence", self.block.declare_evidence(log_noise_variance))
            else:
                pm.Potential("weights", self._declare_weights(noise))
        return model

    def _declare_weights(self, noise: dict[str, Any]) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        design, sd = self.block.declare_basis()
        target, noise_variance = self.table.standard_target, self.likelihood.noise_variance(noise)
        if self._is_whitened:
            offset = pm.Normal("whitened_weight", dims="function")
            precision = (
                pt.eye(sd.shape[0]) + sd[:, None] * (design.T @ design) * sd / noise_variance
            )
            factor = pt.linalg.cholesky(precision, on_error="nan")
            pull = pt.linalg.solve_triangular(
                factor, sd * (target @ design) / noise_variance, lower=True
            )
            standard = pt.linalg.solve_triangular(factor.T, pull + offset, lower=False)
            change = (offset @ offset - standard @ standard) / 2 - pt.log(pt.diagonal(factor)).sum()
        else:
            standard, change = pm.Normal("standard_weight", dims="function"), 0
        return (
            change + self.likelihood.log_density(target - design @ (sd * standard), noise, pt).sum()
        )

    @property
    def _is_whitened(self) -> bool:
        return len(self.block.coords["function"]) <= _MOST_WHITENED

    def restore(self, draws: Draws, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Draws of `collapsed` as draws of the joint model's free variables."""
        restored, noise_variance = dict(draws), self.likelihood.noise_variance(draws)
        if "standard_weight" not in draws:
            shape = (len(noise_variance), len(self.block.coords["function"]))
            weights = (
                rng.standard_normal(shape)
                if self.is_normal
                else np.array(restored.pop("whitened_weight"))
            )
            for index, normals in enumerate(weights):
                self.block.draw_weights(select(draws, index), noise_variance[index], normals)
            restored["standard_weight"] = weights
        return restored

    def derived(self, draws: Draws) -> dict[str, np.ndarray]:
        noise_sd = self.table.scale * np.sqrt(self.likelihood.noise_variance(draws))
        return {**self.block.derived(draws), "noise_sd": noise_sd}
