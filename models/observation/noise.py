"""All that lies between f and the target: random effects, heteroscedasticity and the likelihood."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logsumexp

from ..algebra.chunks import Draws, evenly
from ..algebra.response import Response
from ..likelihoods.additive import Additive
from ..likelihoods.likelihood import NUMPY, AtRows, Likelihood, Prediction, quadrature, steadied
from ..likelihoods.normal import Normal
from ..priors import Prior
from .random_effects import RandomEffects
from .spread import Spread

_EFFECT_NODES = 7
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
        return self.effects.added(f, effect, self.effects.loading(spread)) if self.effects else f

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

    def take(self, rows: np.ndarray) -> Noise:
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
    ) -> NewRows:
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

    def steadied(self) -> NewRows | None:
        """Under a log link, the rows from which to take a mean over the draws."""
        if not (scale := self.noise.likelihood.scale).is_exponential:
            return None
        return replace(self, predictor=steadied(self.predictor, scale.unit))

    @property
    def unknown_effect(self) -> Any:
        return self._variate(self._unknown_size) if self.noise.effects else 0.0

    @property
    def _unknown_size(self) -> np.ndarray:
        effects: Any = self.noise.effects
        return np.sqrt(self.unknown_variance / effects.distribution.variance(1.0, self.draws))

    def _variate(self, size: np.ndarray, uniform: np.ndarray | None = None) -> np.ndarray:
        effects: Any = self.noise.effects
        uniform = evenly(self.predictor.shape[1], 2) if uniform is None else uniform
        return effects.distribution.variate(uniform, size, self.draws) * (size > 0)

    def expected(self, denominator: np.ndarray | None = None) -> np.ndarray:
        """The target's mean in each draw, over the noise and the random effects that are not known."""
        likelihood, draws, effects = self.noise.likelihood, self.draws, self.noise.effects
        is_straight = likelihood.scale.link == "identity" and not likelihood.scale.is_bounded
        if is_straight or effects is None:
            mean = likelihood.expected(self.predictor, draws, self.spread)
        else:
            mean, size = np.zeros(self.predictor.shape), self._unknown_size
            limit = effects.distribution.clip * np.sqrt(self.unknown_variance + 1e-300)
            for probability, weight in quadrature(_EFFECT_NODES):
                effect = self._variate(size, np.full(mean.shape[1], probability))
                predictor = self.predictor + effect.clip(-limit, limit)
                mean += weight * likelihood.expected(predictor, draws, self.spread)
        return mean if denominator is None else mean * denominator[:, None]

    def simulate(self, denominator: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        """Observations in the target's units. Each row has random numbers of its own."""
        likelihood, f = self.noise.likelihood, self.predictor
        if self.noise.effects:
            f = f + self._variate(self._unknown_size, rng.random(f.shape))
        upright = None if denominator is None else denominator[:, None]
        return likelihood.in_units(likelihood.simulate(f, self.draws, self.spread, upright, rng))

    def mean_log_density(self, rows: Response, most_doubt: float) -> np.ndarray:
        """The log of each row's mean density over the draws.

        Where f's variance is over `most_doubt` times the noise's, few draws come near the target. There f
        is taken as normal and gives the density, and the noise is drawn.
        """
        likelihood, each = self.noise.likelihood, self.log_density(rows)
        if isinstance(likelihood, Additive):
            variance = self.predictor.var(axis=1, keepdims=True)
            is_wide = variance > most_doubt * np.mean(self.variance, axis=-1, keepdims=True)
            if is_wide.any():
                size = likelihood.size(self.draws) * self.spread
                error = likelihood.variate(evenly(each.shape[1], 0), size, self.draws)
                centre = self.predictor.mean(axis=1, keepdims=True) + self.unknown_effect + error
                unit = {"noise_variance": np.ones(1)}
                wide = Normal(likelihood.prior).log_likelihood(
                    rows.upright, centre, unit, np.sqrt(variance + 1e-300)
                )
                each = np.where(is_wide, wide, each)
        return logsumexp(each, axis=1, b=1 / each.shape[1])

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
