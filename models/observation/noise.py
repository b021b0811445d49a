"""All that lies between f and the target: random effects, heteroscedasticity and the likelihood."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..algebra.chunks import Draws, evenly
from ..algebra.response import Response
from ..likelihoods.likelihood import NUMPY, AtRows, Likelihood, Prediction
from ..likelihoods.normal import Normal
from ..priors import Prior
from .random_effects import RandomEffects
from .spread import Spread

_AVERAGED_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Noise:
    likelihood: Likelihood
    response: Response
    values: np.ndarray  # the rows' inputs, which the spread is a function of
    spread: Spread | None = None
    effects: RandomEffects | None = None

    def declare(self) -> dict[str, Any]:
        """Add the noise's variables to the current `pm.Model`. Returns them, and the rows' `spread`."""
        import pymc as pm

        variables = self.likelihood.declare() | {"spread": 1.0}
        if self.effects:
            variables |= self.effects.declare_variables()
        if self.spread:
            weight = pm.Normal("spread_weight", 0, self.spread.prior_sd, dims="spread_function")
            variables["spread"] = pm.math.exp(self.spread.design(self.values) @ weight)
        return variables

    def predictor(self, f: np.ndarray, effect: np.ndarray, spread: Any) -> np.ndarray:
        """f plus each row's random effects."""
        return f + self.effects.at_rows(effect, spread) if self.effects else f

    @property
    def is_normal(self) -> bool:
        """With no variable but its level, so that linear weights can be integrated out."""
        extras = (self.spread, self.effects, self.response.censored, self.response.weight)
        return isinstance(self.likelihood, Normal) and all(extra is None for extra in extras)

    @property
    def priors(self) -> dict[str, Prior]:
        return {**self.likelihood.priors, **(self.effects.priors if self.effects else {})}

    @property
    def coords(self) -> dict[str, Any]:
        coords: dict[str, Any] = {"spread_function": self.spread.labels} if self.spread else {}
        return coords | {
            part.dim: range(part.count) for part in (self.effects.parts if self.effects else ())
        }

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        parts = self.effects.parts if self.effects else ()
        return {"spread_weight": ("spread_function",)} | {
            n: (own.dim,) for own in parts for n in own.names
        }

    @property
    def observed(self) -> np.ndarray:
        return self.response.observed

    def take(self, rows: np.ndarray) -> "Noise":
        return replace(
            self,
            response=self.response.take(rows),
            values=self.values[rows],
            effects=self.effects and self.effects.take(rows),
        )

    def log_likelihood(self, predictor: np.ndarray, draw: Any, spread: Any) -> np.ndarray:
        """Of each fitted row, in one draw."""
        rows, spread = self.response, spread if self.spread else 1.0
        return rows.weighted(self.likelihood.log_likelihood(rows, predictor, draw, spread))

    def score(self, predictor: np.ndarray, draw: Any, spread: Any) -> tuple[np.ndarray, np.ndarray]:
        """The slope of that, and a curvature."""
        slope, curvature = self.likelihood.score(self.response, predictor, draw, spread)
        return self.response.weighted(slope), self.response.weighted(curvature)

    def spread_at(self, values: np.ndarray, draws: Draws) -> Any:
        """Rows x draws of the noise's size, as a multiple of the usual one."""
        if self.spread is None:
            return np.ones((len(values), 1))
        return np.exp(self.spread.design(values) @ draws["spread_weight"].T)

    def variance_at(self, squared_spread: Any, draws: Any, math: Any = NUMPY) -> Any:
        """Of the noise and the random effects together, on the scale of f."""
        shared = self.effects.variances(squared_spread, draws, math) if self.effects else {}
        return sum(shared.values(), self.likelihood.noise_variance(draws, math) * squared_spread)

    def mean_squared_spread(self, draws: Draws, values: np.ndarray | None = None) -> np.ndarray:
        """In each draw, over the rows of `values` or the fitted ones."""
        values = self.values if values is None else values
        if len(values) > _AVERAGED_ROWS:
            values = values[np.random.default_rng(0).choice(len(values), _AVERAGED_ROWS, False)]
        ones = np.ones(len(draws["standard_weight"]))
        return (self.spread_at(values, draws) ** 2).mean(axis=0) * ones

    def variance(self, draws: Draws, values: np.ndarray | None = None) -> np.ndarray:
        return self.variance_at(self.mean_squared_spread(draws, values), draws)

    def at_new_rows(
        self,
        f: np.ndarray,
        values: np.ndarray,
        spread: np.ndarray,
        draws: Draws,
        places: Any = None,
    ) -> "NewRows":
        known, variance = (
            self.effects.predicted(values, spread, draws, places) if self.effects else (0, 0)
        )
        return NewRows(self, draws, f + known if self.effects else f, spread, variance)


@dataclass(frozen=True, eq=False)
class NewRows:
    """Rows x draws of all that a prediction needs."""

    noise: Noise
    draws: Draws
    predictor: np.ndarray  # f, and the random effects that the fit knows
    spread: np.ndarray
    unknown_variance: Any  # of the other random effects

    @property
    def variance(self) -> np.ndarray:
        return (
            self.noise.likelihood.noise_variance(self.draws) * self.spread**2
            + self.unknown_variance
        )

    @property
    def unknown_effect(self) -> Any:
        return self._variate(self._unknown_size) if self.noise.effects else 0.0

    @property
    def _unknown_size(self) -> np.ndarray:
        effects: Any = self.noise.effects
        return np.sqrt(self.unknown_variance / effects.distribution.variance(1.0, self.draws))

    def _variate(self, size: np.ndarray) -> np.ndarray:
        effects: Any = self.noise.effects
        uniform = evenly(self.predictor.shape[1], 2)
        return effects.distribution.variate(uniform, size, self.draws) * (size > 0)

    def predict(self, denominator: np.ndarray | None) -> Prediction:
        upright = None if denominator is None else denominator[:, None]
        return self.noise.likelihood.predict(
            AtRows(
                self.predictor, self.unknown_effect, self.spread, self.variance, upright, self.draws
            )
        )

    def log_density(self, rows: Response) -> np.ndarray:
        likelihood, spread = self.noise.likelihood, self.spread
        if (own := self.noise.effects) and own.distribution is likelihood:
            # Of two noises, the narrower is drawn and the wider gives the density: that is smoother.
            other = self._unknown_size / (size := likelihood.size(self.draws))
            effect, spread = (
                self._variate(size * np.minimum(spread, other)),
                np.maximum(spread, other),
            )
        else:
            effect = self.unknown_effect
        return likelihood.log_likelihood(rows.upright, self.predictor + effect, self.draws, spread)
