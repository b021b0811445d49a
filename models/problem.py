"""A function, its noise and a table: all that an inference method is given."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..tables.table import Table
from .block import Block, Draws, select
from .likelihoods import Additive, Normal
from .noise import Noise

if TYPE_CHECKING:
    import pymc as pm

# Past this many weights, a Cholesky factor in every gradient makes a sampler take many minutes.
_MOST_WHITENED = 150


@dataclass(frozen=True, eq=False)
class Problem:
    block: Block
    noise: Noise
    guide: "Problem | None" = None  # a like problem with plain noise, which `collapsed` leans on

    @property
    def table(self) -> Table:
        return self.block.table

    @property
    def is_plain(self) -> bool:
        return self.noise.is_plain

    @property
    def normal(self) -> Normal:
        """The law of a plain problem."""
        assert isinstance(self.noise.law, Normal)
        return self.noise.law

    @property
    def coords(self) -> dict[str, Any]:
        return {**self.block.coords, **self.noise.coords}

    @property
    def can_collapse(self) -> bool:
        """Offsets tie f down too tightly for it, and Student's t has no gradient of its tails."""
        noise, few = self.noise, len(self.block.coords["function"]) <= _MOST_WHITENED
        smooth = self.table.sides is None or isinstance(noise.law, Normal)
        return self.is_plain or (few and smooth and noise.offset_variance is None)

    def as_plain(self, target: np.ndarray, row_noise: np.ndarray, law: Normal) -> "Problem":
        """The same function, seen through normal noise of a known pattern in another target."""
        table = replace(self.table, working_target=target, row_noise=row_noise, sides=None)
        return Problem(self.block.on(table), Noise(law, table))

    def joint(self) -> "pm.Model":
        """The generative model: hyperparameters, weights, f, and the target."""
        import pymc as pm
        import pytensor.tensor as pt

        scale = self.table.scale
        with pm.Model(coords={"row": range(self.table.rows), **self.coords}) as model:
            f = self.block.prior()
            variables = self.noise.declare()
            squared_spread = pt.mean(variables.get("spread", 1.0) ** 2)
            noise_variance = self.noise.variance_at(squared_spread, variables, pt)
            self.block.declare_shares(f, noise_variance)
            pm.Deterministic("mean", scale.location + scale.unit * f, dims="row")
            pm.Deterministic("noise_sd", scale.unit * pt.sqrt(noise_variance))
            self.noise.observe(f, variables)
        # For step methods that work from the problem itself, and must know it is still the model.
        model.built_from = (self, tuple(model.named_vars))
        return model

    def collapsed(self) -> "pm.Model":
        """The same posterior in the form that is easiest to explore. `restore` undoes it.

        Plain noise lets the linear weights be integrated out. Under other noise they are measured
        from the posterior that the guide gives them, which leaves them near standard normal.
        """
        import pymc as pm

        with pm.Model(
            coords={"row": range(self.table.rows), **self.coords}, check_bounds=False
        ) as model:
            variables = self.noise.declare()
            if self.is_plain:
                log_noise_variance = pm.math.log(self.normal.noise_variance(variables))
                pm.Potential("evidence", self.block.declare_evidence(log_noise_variance))
            else:
                pm.Potential("weights", self._declare_weights(variables))
        return model

    def _declare_weights(self, variables: dict[str, Any]) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        design, sd = self.block.declare_basis()
        guide, level = (self.guide or self).table, self._guide_level(variables)
        by_row = np.ones(guide.rows) if guide.row_noise is None else guide.row_noise[0] ** 2
        weighted = design.T * by_row
        offset = pm.Normal("whitened_weight", dims="function")
        precision = pt.eye(sd.shape[0]) + sd[:, None] * (weighted @ design) * sd / level
        factor = pt.linalg.cholesky(precision, on_error="nan")
        pull = sd * (weighted @ guide.standard_target) / level
        pull = pt.linalg.solve_triangular(factor, pull, lower=True)
        standard = pt.linalg.solve_triangular(factor.T, pull + offset, lower=False)
        change = (offset @ offset - standard @ standard) / 2 - pt.log(pt.diagonal(factor)).sum()
        return change + self.noise.log_likelihood_in_graph(design @ (sd * standard), variables)

    def _guide_level(self, variables: Any) -> Any:
        """The guide's noise variance. It moves with that of an additive law."""
        law = self.noise.law
        if self.guide is None or (isinstance(law, Additive) and self.table.sides is None):
            return law.size(variables) ** 2  # type: ignore[attr-defined]
        return self.guide.normal.prior.mean

    def restore(self, draws: Draws, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Draws of `collapsed` as draws of the joint model's free variables."""
        restored, count = dict(draws), len(next(iter(draws.values())))
        weights = (
            rng.standard_normal((count, len(self.block.coords["function"])))
            if self.is_plain
            else np.array(restored.pop("whitened_weight"))
        )
        levels, block = self._guide_level(draws) * np.ones(count), (self.guide or self).block
        for index, normals in enumerate(weights):
            block.draw_weights(select(draws, index), levels[index], normals)
        return restored | {"standard_weight": weights}

    def derived(self, draws: Draws) -> dict[str, np.ndarray]:
        noise_sd = self.table.scale.unit * np.sqrt(self.noise.variance(draws))
        return {**self.block.derived(draws), "noise_sd": noise_sd}
