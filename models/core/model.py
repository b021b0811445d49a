"""What every model offers: a specification that prints its priors and builds a `pm.Model`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from ...tables.errors import InputError, check_count, check_fraction, listing, unknown
from ...tables.frames import Data
from ...tables.groups import Groups
from ...tables.preparation import prepare, prepare_inputs
from ...tables.roles import Grouping, Timing
from ...tables.scale import UNIT_SCALE
from ...tables.table import Table, require
from ...tables.target import Censor, limits
from ..algebra.response import Response
from ..likelihoods.additive import Additive
from ..likelihoods.likelihood import LIKELIHOODS, Likelihood
from ..likelihoods.normal import Normal
from ..observation.group_effects import GroupEffects
from ..observation.noise import Noise
from ..observation.random_effects import RandomEffects
from ..observation.serial import Serial
from ..observation.slopes import MOST_FUNCTIONS, Slopes
from ..observation.spread import Spread
from ..priors import Gamma
from .block import Block
from .component import Component
from .problem import Problem

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, repr=False, kw_only=True)
class Model(ABC):
    """A frozen record of choices. It never samples.

    Every model takes these. A fit selects those that are unset from the data.

    Parameters
    ----------
    likelihood
        "normal", "student-t", "skewed", "lognormal", "laplace", "huber", "epsilon-insensitive",
        "bernoulli", "binomial", "beta-binomial", "poisson", "negative-binomial", "ordinal", "hurdle" or
        "weibull". Naming one also turns `log_target`, `bounds` and `spread` off, unless they are given.
    log_target
        Whether the noise is added to the target's logarithm. "lognormal" is "normal" with this on.
    power
        A number between 0 and 1, if the noise is added to that power of the target. Unset, a square root
        and a fourth root are tried, unless `likelihood` or `log_target` is given. False has none.
    bounds
        Limits that the target cannot pass, such as (0, 100) or (0, None). It is a latent value, clipped at
        them. Unset, 0 and 1 are used if over 1% of the predictions would pass them. False has none.
    spread
        Heteroscedasticity: the inputs that the noise's size changes with. True finds them, and False
        has none.
    group_effects
        Whether each group of rows, if there are any, has a random intercept. It counts as noise.
    slopes
        Random slopes, such as {("subject", "days"): 1}: for the groups and an input, 1 for a line, and 2
        or 3 for a curve, or for more of a category's contrasts. False has none.
    clusters
        The inputs whose shared values mark groups of rows. False has none.
    autocorrelation
        Whether the noise is autocorrelated in time. Unset, it is if `time` is named, or if the residuals
        show it.
    epsilon
        Prior on the epsilon-insensitive tube's half-width, in units of the tails' scale.
    degrees_of_freedom, outlier_odds
        Priors on the t's tails, and on the odds of a gross error.
    tail_weight, asymmetry
        Priors on the shape of skewed noise. An asymmetry above 1 gives a long upper tail.
    overdispersion, group_variance
        Priors on the excess variance of counts or successes, and on that of each random effect.
    cutpoint_gap
        Prior on the width of each inner level of an ordinal target, in log odds.
    hurdle_rate, hurdle_slope, amount_variance
        Priors on a hurdle's chance of a zero, on how fast that falls with the mean, and on the variance of
        the log of a positive amount.
    serial_variance, serial_decay
        Priors on autocorrelated noise. Its correlation at the usual step in time is exp(-serial_decay).
    """

    likelihood: str | None = None
    log_target: bool | None = None
    power: float | Literal[False] | None = None
    bounds: tuple[float | None, float | None] | Literal[False] | None = None
    spread: Sequence[str] | bool | None = None
    group_effects: bool | None = None
    slopes: Mapping[tuple[str, str], int] | Literal[False] | None = field(default=None, hash=False)
    clusters: Sequence[str] | Literal[False] | None = None
    autocorrelation: bool | None = None
    epsilon: Gamma = Gamma(2, 2)
    degrees_of_freedom: Gamma = Gamma(2, 0.1)
    outlier_odds: Gamma = Gamma(0.5, 25)
    tail_weight: Gamma = Gamma(2, 3)
    asymmetry: Gamma = Gamma(1, 0.3)
    overdispersion: Gamma = Gamma(0.5, 0.5)
    cutpoint_gap: Gamma = Gamma(1, 0.5)
    hurdle_rate: Gamma = Gamma(1, 0.5)
    hurdle_slope: Gamma = Gamma(0.5, 0.15)
    amount_variance: Gamma = Gamma(1, 0.5)
    group_variance: Gamma = Gamma(0.5, 0.5)
    serial_variance: Gamma = Gamma(0.5, 0.5)
    serial_decay: Gamma = Gamma(0.5, 2)

    default_method: ClassVar[str]
    default_likelihood: ClassVar[str] = Normal.name
    takes_any_outcome: ClassVar[bool] = False  # links, censoring, bounds and weights

    def __post_init__(self) -> None:
        for own in fields(self):
            name, value = own.name, getattr(self, own.name)
            if own.type is Gamma and not isinstance(value, Gamma):
                raise InputError(f"{name} must be a prior, such as pmr.{own.default}.")
            if own.type is int or (own.type == int | None and value is not None):
                check_count(name, value)
        if self.likelihood is not None and self.likelihood not in LIKELIHOODS:
            raise unknown("likelihood", self.likelihood, LIKELIHOODS)
        for name in ("log_target", "group_effects", "autocorrelation"):
            if not isinstance(getattr(self, name), bool | None):
                raise InputError(
                    f"{name} must be True, False or None, not {getattr(self, name)!r}."
                )
        for name in ("spread", "clusters"):
            if not isinstance(value := getattr(self, name), bool | None):
                listed = value if pd.api.types.is_list_like(value) else [value]
                object.__setattr__(self, name, tuple(dict.fromkeys(map(str, listed))) or False)
        if self.bounds is not None and self.bounds is not False:
            self._require_any_outcome("bounds")
            object.__setattr__(self, "bounds", limits("bounds", self.bounds))
        if self.clusters is True:
            raise InputError("clusters must name inputs, or be False. Leave it unset to find them.")
        if self.slopes and not (
            isinstance(self.slopes, Mapping)
            and all(
                np.shape(k) == (2,) and n in range(1, MOST_FUNCTIONS + 1)
                for k, n in self.slopes.items()
            )
        ):
            raise InputError(
                f"slopes must be such as {{('subject', 'days'): 1}}, with counts up to {MOST_FUNCTIONS}."
            )
        if not (kind := self.likelihood_for()).is_additive:
            self._require_any_outcome(f"the {self.likelihood} likelihood")
            if self.log_target:
                raise InputError(
                    f"The {self.likelihood} likelihood has its own link: unset log_target."
                )
        if kind.is_logarithmic and self.log_target is False:
            raise InputError(f"The {kind.name} likelihood needs the logarithm: unset log_target.")
        self._check_spread(kind)
        if self.power is not None and self.power is not False:
            check_fraction("power", self.power)
            if self.is_logarithmic or not kind.is_additive:
                raise InputError("A logarithm or a link sets the target's scale: unset power.")

    def _check_spread(self, kind: type[Likelihood]) -> None:
        if self.spread and not kind.is_additive:
            raise InputError(f"The {kind.name} likelihood sets its own variance: unset spread.")

    def _require_any_outcome(self, what: str) -> None:
        if not self.takes_any_outcome:
            raise InputError(
                f"{type(self).__name__} lacks {what}. SparseAnova, ArdNetwork and "
                "ArdGaussianProcess have it."
            )

    @abstractmethod
    def function(self, block: Any, x: np.ndarray) -> Any:
        """The generative model of f at the encoded rows `x`, in the current `pm.Model`.

        It ends with `design @ weight`, where `weight` is `standard_weight` times its prior sd.
        """

    @abstractmethod
    def bind(self, table: Table, basis: Any = None) -> Block:
        """The model's function of this table's inputs. A saved fit brings its own `basis`."""

    @abstractmethod
    def describe(self) -> list[str]:
        """The priors and the function, a line each."""

    def sized_for(self, table: Table) -> tuple[Self, list[str]]:
        """The model with its unset options chosen from the table's shape, and notes on why."""
        return self, []

    def likelihood_for(self, table: Table | None = None) -> type[Likelihood]:
        """The one that is named, or else the one that the kind of target has."""
        if self.likelihood:
            kind = LIKELIHOODS[self.likelihood]
            return kind.for_table(table) if table else kind
        for kind in LIKELIHOODS.values():
            is_allowed = self.log_target is None or self.log_target == kind.is_logarithmic
            is_allowed &= not self.power or (kind.is_additive and not kind.is_logarithmic)
            if table and is_allowed and kind.is_default_for(table, self.takes_any_outcome):
                self._require_any_outcome(f"the {kind.name} likelihood, which this target needs")
                return kind
        return LIKELIHOODS[self.default_likelihood]

    @property
    def is_logarithmic(self) -> bool:
        return bool(self.log_target) or self.likelihood_for().is_logarithmic

    def law(self, table: Table | None = None) -> Likelihood:
        """The likelihood of a scaled table, under this model's priors."""
        kind, on = (
            self.likelihood_for(table),
            "precision" if hasattr(self, "noise_precision") else "variance",
        )
        given = {**vars(self), "prior": getattr(self, f"noise_{on}"), "on": on}
        given["scale"] = table.scale if table else UNIT_SCALE
        return kind(**{own.name: given[own.name] for own in fields(kind) if own.name in given})

    def scaled(self, table: Table) -> Table:
        """The table with its target on this model's scale, and with the groups and times that it uses."""
        self._check(table, kind := self.likelihood_for(table))
        is_log = self.is_logarithmic or (table.is_survival and self.log_target is None)
        scale = table.given_scale or kind.scale_for(table, self.power or float(not is_log))
        if self.bounds and kind.is_additive:
            lower, upper = (
                side * np.inf if own is None else own
                for own, side in zip(self.bounds, (-1, 1), strict=True)
            )
            is_inside = (lower <= table.encoded_target) & (table.encoded_target <= upper)
            require(table, is_inside, f"The bounds are {self.bounds}", "Correct it, or them.")
            table = replace(table, given_scale=(scale := replace(scale, bounds=(lower, upper))))
            table = replace(table, censored=table.with_bounds(table.target, table.censored))
        groupings = table.groupings
        for name in self.clusters or ():
            if name not in table.names:
                raise unknown("input for clusters", name, table.names)
            if all(own.name != name for own in groupings):
                index = table.names.index(name)
                groupings += (Groups.of((table.inputs[index],), table.values[:, [index]]),)
        return replace(
            table,
            given_scale=scale,
            groupings=groupings,
            time=table.time
            if table.time and (table.time.is_named or self.autocorrelation)
            else None,
        )

    def _check(self, table: Table, kind: type[Likelihood]) -> None:
        if table.censoring:
            self._require_any_outcome("censoring")
            if not kind.is_additive:
                raise InputError(f"The {kind.name} likelihood cannot take a censored target.")
        if table.weights:
            self._require_any_outcome("sampling weights")
        if table.denominators and not table.has(kind.takes or ""):
            role = table.denominators.role
            others = listing(name for name, own in LIKELIHOODS.items() if own.takes == role)
            raise InputError(
                f"The {kind.name} likelihood takes no {role}. Leave it and log_target unset, or use one "
                f"of {others}."
            )
        self._check_spread(kind)
        if self.autocorrelation and table.time is None:
            raise InputError(
                "Autocorrelated noise needs the order of the rows. Name it with time=."
            )

    def noise(self, table: Table, spread: Spread | None = None) -> Noise:
        """Of a scaled table. A saved fit brings its own `spread`."""
        likelihood = self.law(table)
        if isinstance(self.spread, tuple):
            spread = spread or Spread.of(table, self.spread)
        response = Response(
            table.scale.observed(table.target),
            table.censored,
            denominator=table.denominator,
            weight=table.row_weight if table.weights else None,
        )
        return Noise(likelihood, response, table.values, spread, self._effects(table, likelihood))

    def _effects(self, table: Table, likelihood: Likelihood) -> RandomEffects | None:
        law: Additive = Normal(self.group_variance)
        if isinstance(likelihood, Additive) and likelihood.suits_groups:
            law = likelihood
        groupings = () if self.group_effects is False else table.groupings
        slopes: dict[str, list[Slopes]] = {own.name: [] for own in groupings}
        for (by, name), count in (self.slopes or {}).items():
            if by not in slopes:
                raise unknown("groups column for a random slope", by, slopes)
            slopes[by].append(Slopes.of(table, name, count))
        parts: list[Any] = [
            GroupEffects(
                own, place, self.group_variance, law, tuple(slopes[own.name]), table.values
            )
            for place, own in sorted(enumerate(groupings), key=lambda pair: pair[1].count)
        ]
        if table.time and self.autocorrelation is not False:
            parts.append(Serial.of(table, self.serial_variance, self.serial_decay))
        return RandomEffects(tuple(parts), law) if parts else None

    def problem(self, table: Table) -> Problem:
        table = self.scaled(table)
        return Problem.of(self.bind(table), self.noise(table))

    def build(
        self,
        data: Data,
        target: Hashable | Data,
        inputs: Iterable[Hashable] | None = None,
        *,
        groups: Grouping = None,
        time: Timing = None,
        censor: Censor = None,
        missing: Iterable[float] | None = None,
        exposure: Hashable = None,
        trials: Hashable = None,
        weights: Hashable = None,
        event: Hashable = None,
    ) -> pm.Model:
        """The generative model of this table, for plain `pm.sample` and its relatives."""
        table = prepare(
            data,
            target,
            inputs,
            groups,
            censor,
            None,
            missing,
            time,
            exposure,
            trials,
            weights,
            event,
        )
        return self.problem(table).joint()

    def block(self, inputs: Data, *, scale: float = 1.0) -> Component:
        """This model's function of `inputs`, for a `pm.Model` of one's own. `scale` is its likely size."""
        if hasattr(self, "selection"):
            raise InputError(
                f"{type(self).__name__} needs a target to choose what it keeps, so it has no block. "
                "SparseAnova, ArdNetwork and ArdGaussianProcess have one."
            )
        if not (isinstance(scale, Real) and 0 < float(scale) < np.inf):
            raise InputError(f"scale must be a positive number, not {scale!r}.")
        return Component(self.bind(prepare_inputs(inputs, float(scale))))

    def with_terms(self, interactions: Sequence[Sequence[str]]) -> tuple[Self, list[str]]:
        """The model with only the interactions that a formula names, and notes."""
        return self, [
            f"{type(self).__name__} takes only its inputs from the formula, and lets them interact."
        ]

    def _describe_noise(self) -> list[str]:
        lines = self.law().describe()
        if self.bounds:
            lines.append(f"the target is clipped at the bounds {self.bounds}")
        if isinstance(self.spread, tuple):
            lines.append(f"log(noise size) changes smoothly with {', '.join(self.spread)}")
        if self.group_effects:
            lines.append(
                f"group_variance ~ {self.group_variance}, of a random intercept for each group"
            )
        if self.slopes:
            lines.append(
                f"slope_variance ~ {self.group_variance} and slope_correlation ~ Uniform(-1, 1)"
            )
        if self.autocorrelation:
            lines.append(
                f"serial_variance ~ {self.serial_variance} and serial_decay ~ {self.serial_decay}, of "
                "noise with correlation exp(-serial_decay * steps)"
            )
        return lines

    def __repr__(self) -> str:
        options = ((own.name, getattr(self, own.name)) for own in fields(self) if own.repr)
        shown = [
            f"{name}={value!r}"
            for name, value in options
            if not isinstance(value, Gamma | None) and value is not False
        ]
        lines = [f"  {line}" for line in self.describe() + self._describe_noise()]
        y = "log y" if self.is_logarithmic else f"y ** {self.power:g}" if self.power else "y"
        scales = f"  ({y} is standardised; Gamma(shape, rate); Normal(mean, variance))"
        return "\n".join([f"{type(self).__name__}({', '.join(shown)})", *lines, scales])
