"""All that lies between f and the target: a law, a spread that changes, and offsets for groups.

Rows with identical inputs share an offset that grows with their spread. A batch's offset is the same
in all its rows. Offsets follow the noise's own law if that is additive, and else are normal.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..tables.table import Table
from .block import Draws
from .likelihoods import Additive, Likelihood, Normal
from .likelihoods.likelihood import NUMPY
from .priors import Gamma
from .spread import Spread

_AVERAGED_ROWS = 1000


def evenly(count: int, seed: int) -> np.ndarray:
    """Probabilities in place of random numbers, one for each draw. Every row gets the same ones, so
    that no prediction depends on the rest of its batch."""
    return (np.random.default_rng(seed).permutation(count) + 0.5) / count


@dataclass(frozen=True, eq=False)
class Noise:
    law: Likelihood
    table: Table
    spread: Spread | None = None
    offset_variance: Gamma | None = None

    @property
    def is_plain(self) -> bool:
        """Normal, of one size, and independent."""
        extras = (self.spread, self.offset_variance, self.table.sides)
        return isinstance(self.law, Normal) and all(extra is None for extra in extras)

    @property
    def is_batched(self) -> bool:
        return self.table.groups is not None and self.table.groups.column is not None

    @property
    def priors(self) -> dict[str, Gamma]:
        offsets = {"offset_variance": self.offset_variance} if self.offset_variance else {}
        return self.law.priors | offsets

    @property
    def coords(self) -> dict[str, Any]:
        coords: dict[str, Any] = {"spread_function": self.spread.labels} if self.spread else {}
        if self.offset_variance and self.table.groups:
            coords["offset_group"] = range(self.table.groups.count)
        return coords

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        return {"spread_weight": ("spread_function",), "offset": ("offset_group",)}

    @cached_property
    def observed(self) -> np.ndarray:
        return self.table.scale.observed(self.table.target)

    def spread_at(self, values: np.ndarray, draws: Draws) -> Any:
        """Rows x draws of the noise's size, as a multiple of the usual one."""
        if self.spread is None:
            return np.ones((len(values), 1))
        return np.exp(self.spread.design(values) @ draws["spread_weight"].T)

    def variance_at(self, squared_spread: Any, draws: Any, math: Any = NUMPY) -> Any:
        """Of the noise and the offset together, on the scale of f."""
        own = self.law.noise_variance(draws, math)
        if self.offset_variance is None:
            return own * squared_spread
        offset = (
            own * self.offset_ratio(draws) ** 2 if self._is_additive else draws["offset_variance"]
        )
        return own * squared_spread + offset * (1 if self.is_batched else squared_spread)

    def variance(self, draws: Draws, values: np.ndarray | None = None) -> np.ndarray:
        """In each draw, averaged over the rows of `values` or the fitted ones."""
        values = self.table.values if values is None else values
        if len(values) > _AVERAGED_ROWS:
            values = values[np.random.default_rng(0).choice(len(values), _AVERAGED_ROWS, False)]
        squared_spread = (self.spread_at(values, draws) ** 2).mean(axis=0)
        return self.variance_at(squared_spread, draws) * np.ones(len(draws["standard_weight"]))

    def offset_ratio(self, draws: Any) -> Any:
        """The offsets' size over that of an additive noise."""
        law: Any = self.law
        return (draws["offset_variance"] + 1e-30) ** 0.5 / law.size(draws)

    def new_offset(self, spread: np.ndarray, draws: Draws) -> Any:
        """Rows x draws of the offset of a group that the fit never saw."""
        if self.offset_variance is None:
            return 0.0
        uniform = evenly(len(draws["offset_variance"]), 2)
        if isinstance(self.law, Additive):
            return self.law.variate(uniform, draws, self._offset_spread(spread, draws))
        return Normal(self.offset_variance).variate(
            uniform, {"noise_variance": draws["offset_variance"]}
        )

    def log_density(
        self, observed: np.ndarray, sides: Any, f: np.ndarray, spread: np.ndarray, draws: Draws
    ) -> np.ndarray:
        """Rows x draws, with each row in a new group."""
        offset, sides = self.new_offset(spread, draws), None if sides is None else sides[:, None]
        if self.offset_variance and isinstance(self.law, Additive):
            # Of two noises, the narrower is drawn and the wider gives the density: that is smoother.
            other = self._offset_spread(spread, draws)
            offset = self.law.variate(evenly(f.shape[1], 2), draws, np.minimum(spread, other))
            spread = np.maximum(spread, other)
        return self.law.log_likelihood(observed[:, None], f + offset, draws, spread, sides)

    def _offset_spread(self, spread: np.ndarray, draws: Draws) -> np.ndarray:
        return self.offset_ratio(draws) * (1 if self.is_batched else spread)

    @property
    def _is_additive(self) -> bool:
        return isinstance(self.law, Additive)

    def declare(self) -> dict[str, Any]:
        """Add the noise's variables to the current `pm.Model`. Returns them, and the rows' `spread`."""
        import pymc as pm

        variables = {name: prior.declare(name) for name, prior in self.priors.items()}
        if self.spread is None:
            return variables
        weight = pm.Normal("spread_weight", 0, self.spread.prior_sd, dims="spread_function")
        return variables | {"spread": pm.math.exp(self.spread.design(self.table.values) @ weight)}

    def observe(self, f: Any, variables: dict[str, Any]) -> None:
        """Add the offsets, and the target: `y` in its own units, or `log_y`."""
        import pymc as pm

        model, table, scale = pm.modelcontext(None), self.table, self.table.scale
        if self.offset_variance and table.groups:
            zeros = pm.math.zeros(table.groups.count)
            if self._is_additive:
                law = self.law.distribution(zeros, variables, self.offset_ratio(variables), 0, 1)
            else:
                law = pm.Normal.dist(zeros, variables["offset_variance"] ** 0.5)
            offset = model.register_rv(law, "offset", dims=("offset_group",))[table.groups.codes]
            f = f + offset * (1 if self.is_batched else variables.get("spread", 1))
        name, target = (
            ("log_y", np.log(table.target)) if scale.link == "log" else ("y", table.target)
        )
        law = self.law.distribution(
            f, variables, variables.get("spread", 1), scale.location, scale.unit
        )
        if table.sides is not None:
            law = pm.Censored.dist(law, self._bound(-1, target), self._bound(1, target))
        model.register_rv(law, name, observed=target, dims=("row",))

    def _bound(self, side: int, target: np.ndarray) -> Any:
        """Where each row would be cut off. With flags, that is known only for the rows that were."""
        censored, rule = self.table.sides == side, self.table.censoring
        if not np.any(censored):
            return None
        if rule and rule.column is None:
            return target[censored][0]
        return np.where(censored, target, target + side * 1e3 * self.table.scale.unit)

    def log_likelihood_in_graph(self, f: Any, variables: dict[str, Any]) -> Any:
        """Of the standardised target, for noise without offsets."""
        import pymc as pm

        scale, sides = self.table.scale, self.table.sides
        location, unit = (scale.location, scale.unit) if scale.is_discrete else (0, 1)
        law = self.law.distribution(f, variables, variables.get("spread", 1), location, unit)
        density = pm.logp(law, self.observed)
        if sides is None:
            return density.sum()
        beyond = pm.logcdf(law, f + sides * (f - self.observed))  # the noise is symmetric
        return pm.math.where(sides == 0, density, beyond).sum()
