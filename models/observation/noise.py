"""All that lies between f and the target: group effects, heteroscedasticity and the likelihood."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..algebra.chunks import Draws, evenly
from ..likelihoods.likelihood import NUMPY, Likelihood
from ..likelihoods.normal import Normal
from ..priors import Gamma
from .group_effects import GroupEffects
from .response import Response
from .spread import Spread

_AVERAGED_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Noise:
    likelihood: Likelihood
    response: Response
    values: np.ndarray  # the rows' inputs, which the spread is a function of
    spread: Spread | None = None
    group_effects: GroupEffects | None = None

    def declare(self) -> dict[str, Any]:
        """Add the noise's variables to the current `pm.Model`. Returns them, and the rows' `spread`."""
        import pymc as pm

        variables = self.likelihood.declare() | {"spread": 1.0}
        if self.group_effects:
            variables["group_variance"] = pm.Gamma("group_variance", *self.group_effects.prior)
        if self.spread:
            weight = pm.Normal("spread_weight", 0, self.spread.prior_sd, dims="spread_function")
            variables["spread"] = pm.math.exp(self.spread.design(self.values) @ weight)
        return variables

    def predictor(self, f: Any, effect: Any, spread: Any) -> Any:
        """f plus each row's group effect, in NumPy or in a graph."""
        if (own := self.group_effects) is None:
            return f
        return f + own.loading(spread) * effect[own.groups.codes]

    @property
    def is_normal(self) -> bool:
        """With no variable but its level, so that linear weights can be integrated out."""
        extras = (self.spread, self.group_effects, self.response.censored)
        return isinstance(self.likelihood, Normal) and all(extra is None for extra in extras)

    @property
    def priors(self) -> dict[str, Gamma]:
        groups = {"group_variance": self.group_effects.prior} if self.group_effects else {}
        return self.likelihood.priors | groups

    @property
    def coords(self) -> dict[str, Any]:
        coords: dict[str, Any] = {"spread_function": self.spread.labels} if self.spread else {}
        if self.group_effects:
            coords["row_group"] = range(self.group_effects.groups.count)
        return coords

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        return {"spread_weight": ("spread_function",), "group_effect": ("row_group",)}

    @property
    def observed(self) -> np.ndarray:
        return self.response.observed

    def take(self, rows: np.ndarray) -> "Noise":
        return replace(
            self,
            response=self.response.take(rows),
            values=self.values[rows],
            group_effects=self.group_effects and self.group_effects.take(rows),
        )

    def log_likelihood(self, predictor: np.ndarray, draw: Any, spread: Any) -> np.ndarray:
        """Of each fitted row, in one draw."""
        response = self.response
        return self.likelihood.log_likelihood(
            response.observed, predictor, draw, spread, response.censored
        )

    def spread_at(self, values: np.ndarray, draws: Draws) -> Any:
        """Rows x draws of the noise's size, as a multiple of the usual one."""
        if self.spread is None:
            return np.ones((len(values), 1))
        return np.exp(self.spread.design(values) @ draws["spread_weight"].T)

    def variance_at(self, squared_spread: Any, draws: Any, math: Any = NUMPY) -> Any:
        """Of the noise and the group effect together, on the scale of f."""
        variance = self.likelihood.noise_variance(draws, math) * squared_spread
        if (own := self.group_effects) is None:
            return variance
        between = own.distribution.variance(own.size(draws), draws, math)
        return variance + between * own.loading(squared_spread)

    def variance(self, draws: Draws, values: np.ndarray | None = None) -> np.ndarray:
        """In each draw, averaged over the rows of `values` or the fitted ones."""
        values = self.values if values is None else values
        if len(values) > _AVERAGED_ROWS:
            values = values[np.random.default_rng(0).choice(len(values), _AVERAGED_ROWS, False)]
        squared_spread = (self.spread_at(values, draws) ** 2).mean(axis=0)
        return self.variance_at(squared_spread, draws) * np.ones(len(draws["standard_weight"]))

    def new_effect(self, spread: np.ndarray, draws: Draws) -> Any:
        """Rows x draws of the effect of a group that the fit never saw."""
        if (own := self.group_effects) is None:
            return 0.0
        uniform = evenly(len(draws["group_variance"]), 2)
        return own.distribution.variate(uniform, own.size(draws) * own.loading(spread), draws)

    def log_density(
        self, observed: np.ndarray, censored: Any, f: np.ndarray, spread: np.ndarray, draws: Draws
    ) -> np.ndarray:
        """Rows x draws, with each row in a new group."""
        likelihood, effect = self.likelihood, self.new_effect(spread, draws)
        if (own := self.group_effects) and own.distribution is likelihood:
            # Of two noises, the narrower is drawn and the wider gives the density: that is smoother.
            size = likelihood.size(draws)
            other = own.size(draws) * own.loading(spread) / size
            narrower, spread = np.minimum(spread, other), np.maximum(spread, other)
            effect = own.distribution.variate(evenly(f.shape[1], 2), size * narrower, draws)
        censored = None if censored is None else censored[:, None]
        return likelihood.log_likelihood(observed[:, None], f + effect, draws, spread, censored)
