"""All that an inference method is given: blocks, the rows' response, and a likelihood."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ...tables.table import Table
from ..algebra.chunks import Draws, select
from ..algebra.evidence import Moments, draw_standard_weights
from ..algebra.response import Response
from ..likelihoods.likelihood import Likelihood
from ..likelihoods.normal import Normal
from ..observation.noise import Noise
from ..observation.random_effects import RandomEffects
from ..observation.spread import Spread
from .block import Block, LinearBlock

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, eq=False)
class Problem:
    """The blocks add up to the predictor. The first is f, and any other is the random effects."""

    blocks: tuple[Block] | tuple[Block, RandomEffects]
    response: Response
    likelihood: Likelihood
    spread: Spread | None = None
    known_moments: Moments | None = None  # those of a long table, or of rows that are not in memory

    @classmethod
    def of(cls, block: Block, noise: Noise, moments: Moments | None = None) -> Problem:
        blocks = (block, noise.effects) if noise.effects else (block,)
        return cls(blocks, noise.response, noise.likelihood, noise.spread, moments)

    def joint(self) -> pm.Model:
        """The generative model: hyperparameters, weights, f, random effects and the target."""
        import pymc as pm
        import pytensor.tensor as pt

        noise, scale = self.noise, self.table.scale
        with pm.Model(coords={"row": range(self.table.rows), **self.coords}) as model:
            f = self.block.declare(self.table.values)
            variables = noise.declare()
            self.observe(f + noise.effects.declare(variables) if noise.effects else f, variables)

            noise_variance = noise.variance_at(pt.mean(variables["spread"] ** 2), variables, pt)
            self.block.declare_shares(f, noise_variance)
            pm.Deterministic("mean", scale.linked(f), dims="row")
            pm.Deterministic("noise_sd", scale.unit * pt.sqrt(noise_variance))
        # For step methods that work from the problem itself, and must know it is still the model.
        model.built_from = (self, tuple(model.named_vars))
        return model

    def observe(self, predictor: Any, variables: dict[str, Any]) -> None:
        """Add the target to the current `pm.Model`: `y` in its own units, `power_y`, `log_y` or `level`."""
        import pymc as pm

        table, weight = self.table, self.response.weight
        name, target = observed_data(table)
        distribution = self.likelihood.distribution(
            predictor, variables, variables["spread"], table.denominator
        )
        if table.censored is not None or table.scale.is_bounded:
            distribution = pm.Censored.dist(
                distribution, *(self._bound(s, target) for s in (-1, 1))
            )
        y = pm.modelcontext(None).register_rv(distribution, name, observed=target, dims=("row",))
        if weight is not None:
            pm.Potential("weighting", (weight - 1) @ pm.logp(y, target, warn_rvs=False))

    def _bound(self, side: int, target: np.ndarray) -> Any:
        """Where each row would be cut off. With flags, that is known only for the rows that were."""
        table, rule = self.table, self.table.censoring
        bound, censored = table.scale.bounds[side > 0], table.censored == side
        if table.scale.is_transformed:
            bound = table.scale.transformed(bound) if bound > 0 else -np.inf
        if not (rule and np.any(censored)):
            return bound if np.isfinite(bound) else None
        if rule.column is None:
            return target[censored][0]
        far = bound if np.isfinite(bound) else target + side * 1e3 * table.scale.unit
        return np.where(censored, target, far)

    @property
    def block(self) -> Block:
        return self.blocks[0]

    @property
    def table(self) -> Table:
        return self.block.table

    @cached_property
    def noise(self) -> Noise:
        return Noise(
            self.likelihood, self.response, self.table.values, self.spread, *self.blocks[1:]
        )

    @property
    def is_normal(self) -> bool:
        return self.noise.is_normal

    @property
    def normal(self) -> Normal:
        """The likelihood of a normal problem."""
        assert isinstance(self.likelihood, Normal)
        return self.likelihood

    @property
    def coords(self) -> dict[str, Any]:
        return {**self.block.coords, **self.noise.coords}

    @cached_property
    def moments(self) -> Moments:
        """Of a linear block's functions, and the response."""
        assert isinstance(self.block, LinearBlock)
        return self.known_moments or self.block.moments(self.response)

    def with_weights(
        self, draws: Draws, rng: np.random.Generator, each: Callable[..., Iterable[None]] = map
    ) -> dict[str, np.ndarray]:
        """Add `standard_weight` to draws of a normal problem's other variables. `each` maps over them."""
        block, noise_variance = self.block, self.normal.noise_variance(draws)
        weights = rng.standard_normal((len(noise_variance), block.size))

        def place(index: int) -> None:
            draw = select(draws, index)
            if isinstance(block, LinearBlock):
                moments, variance = self.moments, np.exp(block.log_variance(draw))
            else:
                functions, variance = block.given(draw)
                moments = self.response.moments(len(variance), partial(_at, functions))
            draw_standard_weights(moments, variance, noise_variance[index], weights[index])

        list(each(place, range(len(weights))))
        return {**draws, "standard_weight": weights}

    def derived(self, draws: Draws) -> dict[str, np.ndarray]:
        noise_sd = self.table.scale.unit * np.sqrt(self.noise.variance(draws))
        return {**self.block.derived(draws), "noise_sd": noise_sd}


def observed_data(table: Table) -> tuple[str, np.ndarray]:
    """The name and values of the observed variable."""
    if table.scale.is_transformed:
        return f"{table.link}_y", table.scale.transformed(table.target)
    if table.link == "cumulative":
        return "level", table.scale.observed(table.target).astype(int)
    return "y", table.target


def _at(functions: np.ndarray, rows: slice) -> tuple[np.ndarray, float]:
    return functions[:, rows], 0.0
