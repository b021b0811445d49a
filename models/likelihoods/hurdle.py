"""An amount that is often zero, and otherwise lognormal. The log of its mean, zeros included, is f.

    chance of a positive amount = 1 - exp(-hurdle_rate * (mean / overall mean) ** power)

The power is hurdle_slope / (1 + hurdle_slope). Being under 1, it lets no positive amount fall as the mean
rises. So one function says both whether and how much, and its effects are ratios of means. Shares set it
against the log of 1 plus the squared coefficient of variation, as for counts.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...tables.scale import Scale
from ...tables.table import Table, require
from ..algebra.response import Response
from ..priors import Gamma
from .counts import are_small_counts
from .likelihood import (
    LEAST_CURVATURE,
    NUMPY,
    AtRows,
    Likelihood,
    Prediction,
    replicates,
    steadied,
)

_FURTHEST_LOG = 30.0


@dataclass(frozen=True)
class Hurdle(Likelihood):
    hurdle_rate: Gamma
    hurdle_slope: Gamma
    amount_variance: Gamma

    name = "hurdle"

    def distribution(self, f: Any, variables: Any, spread: Any, denominator: Any) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        _, chance, median = self._parts(f, variables, pt)
        return pm.HurdleLogNormal.dist(
            psi=chance, mu=median, sigma=variables["amount_variance"] ** 0.5
        )

    def _parts(self, f: Any, draws: Any, math: Any = np) -> tuple[Any, Any, Any]:
        """Minus the log of the chance of a zero, the chance of more, and the mean log of that."""
        exponent = math.clip(_power(draws) * self.scale.unit * f, -_FURTHEST_LOG, _FURTHEST_LOG)
        hazard = draws["hurdle_rate"] * math.exp(exponent) + 1e-300
        chance = -math.expm1(-hazard)
        return (
            hazard,
            chance,
            self.scale.linked(f) - math.log(chance) - draws["amount_variance"] / 2,
        )

    @property
    def priors(self) -> dict[str, Gamma]:
        return {
            name: getattr(self, name) for name in ("hurdle_rate", "hurdle_slope", "amount_variance")
        }

    def statement(self) -> str:
        return (
            "y ~ HurdleLogNormal(mean = exp(f), amount_variance), which is zero with probability "
            "exp(-hurdle_rate * mean ** (hurdle_slope / (1 + hurdle_slope)))"
        )

    @classmethod
    def scale_for(cls, table: Table, power: float) -> Scale:
        require(
            table, table.encoded_target >= 0, "The hurdle likelihood needs amounts of zero or more"
        )
        return Scale("amount", float(np.log(table.encoded_target.mean())), 1.0)

    @classmethod
    def is_worth_trying(cls, table: Table) -> bool:
        """Only beside noise that gives the zeros a probability too."""
        target = table.encoded_target
        is_clipped = table.scale.bounds == (0, np.inf) and table.is_clipped
        return is_clipped and not table.censoring and not are_small_counts(target)

    @classmethod
    def note(cls, table: Table, was_asked_for: bool) -> list[str]:
        return [
            f"{table.target_name} is zero in {np.mean(table.encoded_target == 0):.0%} of the rows, so the "
            "likelihood is a lognormal hurdle. Shares are of the log of its mean, zeros included."
        ]

    def log_likelihood(self, rows: Response, f: np.ndarray, draws: Any, spread: Any) -> np.ndarray:
        (hazard, chance, median), variance = self._parts(f, draws), draws["amount_variance"]
        log = np.log(rows.observed + (is_zero := rows.observed == 0))
        amount = -((log - median) ** 2 / variance + np.log(2 * np.pi * variance)) / 2 - log
        return np.where(is_zero, -hazard, np.log(chance) + amount)

    def score(
        self, rows: Response, f: np.ndarray, draw: Any, spread: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        (hazard, chance, median), variance = self._parts(f, draw), draw["amount_variance"]
        log = np.log(rows.observed + (is_zero := rows.observed == 0))
        # The slopes, in the log mean, of the hazard and of the log of the chance.
        rise = _power(draw) * hazard
        gain = rise * np.exp(-hazard) / chance
        slope = np.where(is_zero, -rise, gain + (log - median) * (1 - gain) / variance)
        information = gain * rise + chance * (1 - gain) ** 2 / variance
        return slope * self.scale.unit, (information + LEAST_CURVATURE) * self.scale.unit**2

    def unexplained(self, rows: Response, f: np.ndarray, draw: Any) -> np.ndarray:
        """Narrow amounts decide f, which would then miss an input that drives only the zeros."""
        return (rows.observed > 0) - self._parts(f, draw)[1]

    def first_guess(self, rows: Response) -> tuple[np.ndarray, Any]:
        relative = rows.observed * np.exp(-self.scale.location)
        return np.log(0.8 * relative + 0.2) / self.scale.unit, 1.0

    def noise_variance(self, draws: Any, math: Any = NUMPY) -> Any:
        chance = 1 - math.exp(-draws["hurdle_rate"])
        return (draws["amount_variance"] - math.log(chance)) / self.scale.unit**2

    def simulate(
        self, f: np.ndarray, draws: Any, spread: Any, denominator: Any, rng: np.random.Generator
    ) -> np.ndarray:
        _, chance, median = self._parts(f, draws)
        amount = np.exp(median + draws["amount_variance"] ** 0.5 * rng.standard_normal(f.shape))
        return amount * (rng.random(f.shape) < chance)

    def is_possible(self, target: np.ndarray, denominator: Any) -> np.ndarray:
        return ~(target < 0)

    def predict(self, new: AtRows) -> Prediction:
        each = self.scale.restored(f := new.f + new.unknown_effect)
        squares = each**2 * np.exp(new.draws["amount_variance"]) / self._parts(f, new.draws)[1]
        sd = np.sqrt(squares.mean(axis=1) - each.mean(axis=1) ** 2)
        mean = self.scale.restored(steadied(new.f, self.scale.unit) + new.unknown_effect)
        return Prediction(mean.mean(axis=1), sd, replicates(self, new))


def _power(draws: Any) -> Any:
    return draws["hurdle_slope"] / (1 + draws["hurdle_slope"])
