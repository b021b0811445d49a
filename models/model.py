"""What every model offers: a specification that prints its priors and builds a `pm.Model`."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from ..tables.errors import InputError, check_count, unknown
from ..tables.frames import Data
from ..tables.preparation import Grouping, prepare, prepare_inputs
from ..tables.table import Table
from ..tables.target import Censor
from .block import Block
from .component import Component
from .likelihoods import LIKELIHOODS, Discrete, Likelihood, NormalMixture
from .links import linked
from .noise import Noise
from .priors import Gamma
from .problem import Problem
from .spread import Spread

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, eq=False)
class Selection:
    """What a search kept, on a table of this `shape`."""

    kept: np.ndarray  # positions of rows, or of terms
    start: np.ndarray  # log variances at the search's end: of each group, and then of the noise
    shape: tuple[int, ...]
    record: pd.DataFrame  # the search, step by step
    length_scale: Any = None
    excess_variance: float = 0.0  # held-out error beyond what the kept model claims


@dataclass(frozen=True, repr=False, kw_only=True)
class Model(ABC):
    """A frozen record of choices. It never samples.

    Every model takes these. A fit settles those that are unset from the data.

    Parameters
    ----------
    likelihood
        "normal", "student-t", "lognormal", "laplace", "huber", "epsilon-insensitive", "bernoulli",
        "poisson" or "negative-binomial". Naming one also turns `log_target` and `spread` off, unless
        they are given.
    log_target
        Whether the noise is added to the target's logarithm. "lognormal" is "normal" with this on.
    spread
        The inputs that the noise's size changes with. True finds them, and False has none.
    offsets
        Whether each group of rows, if there are any, has an offset that counts as noise.
    epsilon, degrees_of_freedom, outlier_odds, overdispersion, offset_variance
        Priors on the epsilon-insensitive tube's half-width, in units of the tails' scale; on the t's
        tails, and the odds of a gross error; on the negative binomial's excess; and on the offsets.
    """

    likelihood: str | None = None
    log_target: bool | None = None
    spread: Sequence[str] | bool | None = None
    offsets: bool | None = None
    epsilon: Gamma = Gamma(2, 2)
    degrees_of_freedom: Gamma = Gamma(2, 0.1)
    outlier_odds: Gamma = Gamma(0.5, 25)
    overdispersion: Gamma = Gamma(0.5, 0.5)
    offset_variance: Gamma = Gamma(0.5, 0.5)

    default_method: ClassVar[str]
    default_likelihood: ClassVar[str] = "normal"
    takes_any_outcome: ClassVar[bool] = False  # events, counts and censoring

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if field.type in (Gamma, Gamma | None) and not isinstance(value, field.type):  # type: ignore[arg-type]
                raise InputError(
                    f"{name} must be a prior, such as pmr.{field.default or Gamma(1, 1)}."
                )
            if field.type is int or (field.type == int | None and value is not None):
                check_count(name, value)
        if self.likelihood is not None and self.likelihood not in LIKELIHOODS:
            raise unknown("likelihood", self.likelihood, LIKELIHOODS)
        for name in ("log_target", "offsets"):
            if not isinstance(getattr(self, name), bool | None):
                raise InputError(
                    f"{name} must be True, False or None, not {getattr(self, name)!r}."
                )
        if not isinstance(self.spread, bool | None):
            listed = self.spread if pd.api.types.is_list_like(self.spread) else [self.spread]
            object.__setattr__(self, "spread", tuple(dict.fromkeys(map(str, listed))) or False)
        law = LIKELIHOODS[self.likelihood or self.default_likelihood]
        if issubclass(law, Discrete):
            self._require_any_outcome(f"the {self.likelihood} likelihood")
            if self.log_target:
                raise InputError(
                    f"The {self.likelihood} likelihood has its own link: unset log_target."
                )
        if self.likelihood == "lognormal" and self.log_target is False:
            raise InputError("The lognormal likelihood needs the logarithm: unset log_target.")
        if self.spread and not issubclass(law, NormalMixture):
            raise InputError("A changing spread needs normal, lognormal or student-t noise.")

    def _require_any_outcome(self, what: str) -> None:
        if not self.takes_any_outcome:
            raise InputError(
                f"{type(self).__name__} lacks {what}. SparseAnova, ArdNetwork and "
                "ArdGaussianProcess have it."
            )

    @abstractmethod
    def bind(self, table: Table) -> Block:
        """The model's function of this table's inputs."""

    @abstractmethod
    def describe(self) -> list[str]:
        """The priors and the function, a line each."""

    def sized_for(self, table: Table) -> tuple[Self, list[str]]:
        """The model with its unset options chosen from the table's shape, and notes on why."""
        return self, []

    def likelihood_for(self, table: Table) -> str:
        """The likelihood that is named, or the one that the table's kind of target has unless a
        pilot fit finds better."""
        if self.likelihood:
            return self.likelihood
        is_event = table.outcome.kind == "category" or table.outcome.levels == (0, 1)
        has_two_values = is_event or (table.outcome.levels and self.takes_any_outcome)
        if has_two_values and table.sides is None and not self.log_target:
            self._require_any_outcome(
                "the bernoulli likelihood, which a target of two values needs"
            )
            return "bernoulli"
        return self.default_likelihood

    def law(self, table: Table | None = None) -> Likelihood:
        """The likelihood under this model's priors. A discrete one needs the table's scale."""
        kind = LIKELIHOODS[
            self.likelihood_for(table) if table else self.likelihood or self.default_likelihood
        ]
        on = "precision" if hasattr(self, "noise_precision") else "variance"
        given = {"prior": getattr(self, f"noise_{on}"), "on": on, "scale": table and table.scale}
        return kind(
            **{f.name: given.get(f.name, getattr(self, f.name, None)) for f in fields(kind)}
        )

    def scaled(self, table: Table) -> Table:
        """The table with its target on the scale that this model's likelihood needs."""
        likelihood = self.likelihood_for(table)
        if table.censoring:
            self._require_any_outcome("censoring")
            if not issubclass(LIKELIHOODS[likelihood], NormalMixture):
                raise InputError("A censored target needs normal, lognormal or student-t noise.")
        return linked(table, likelihood, bool(self.log_target))

    def noise(self, table: Table) -> Noise:
        """Of a scaled table."""
        spread = Spread(table, self.spread) if isinstance(self.spread, tuple) else None
        has_offsets = table.groups is not None and self.offsets is not False
        return Noise(self.law(table), table, spread, self.offset_variance if has_offsets else None)

    def settled(self, table: Table) -> Selection:
        """The selection that a fit made on this table."""
        selection = getattr(self, "selection", None)
        if selection is None or selection.shape != table.values.shape:
            raise InputError(
                f"{type(self).__name__} must first choose what to keep from this table. Fit it, and "
                "then use fit.pymc_model, or fit.model.build."
            )
        return selection

    def problem(self, table: Table) -> Problem:
        table = self.scaled(table)
        return Problem(self.bind(table), self.noise(table))

    def build(
        self,
        data: Data,
        target: Hashable | Data,
        inputs: Iterable[Hashable] | None = None,
        *,
        groups: Grouping = None,
        censor: Censor = None,
    ) -> "pm.Model":
        """The generative model of this table, for plain `pm.sample` and its relatives."""
        return self.problem(prepare(data, target, inputs, groups, censor)).joint()

    def block(self, inputs: Data, *, scale: float = 1.0) -> Component:
        """This model's function of `inputs`, for a `pm.Model` of one's own. `scale` is its likely size."""
        if hasattr(self, "selection"):
            raise InputError(
                f"{type(self).__name__} needs a target to choose what it keeps, so it has no block. "
                "SparseAnova, ArdNetwork and ArdGaussianProcess have one."
            )
        if not (isinstance(scale, Real) and 0 < float(scale) < np.inf):
            raise InputError(f"scale must be a positive number, not {scale!r}.")
        return Component(self, self.bind(prepare_inputs(inputs, float(scale))))

    def with_terms(self, interactions: Sequence[Sequence[str]]) -> tuple[Self, list[str]]:
        """The model with only the interactions that a formula names, and notes."""
        return self, [
            f"{type(self).__name__} takes only its inputs from the formula, and lets them interact."
        ]

    def _describe_noise(self) -> list[str]:
        lines = self.law().describe()
        if isinstance(self.spread, tuple):
            lines.append(f"log(noise size) changes smoothly with {', '.join(self.spread)}")
        if self.offsets:
            lines.append(f"offset_variance ~ {self.offset_variance}, of an offset for each group")
        return lines

    def __repr__(self) -> str:
        options = ((field.name, getattr(self, field.name)) for field in fields(self) if field.repr)
        shown = [
            f"{name}={value!r}"
            for name, value in options
            if not isinstance(value, Gamma | None) and value is not False
        ]
        lines = [f"  {line}" for line in self.describe() + self._describe_noise()]
        y = "log y" if self.log_target or self.likelihood == "lognormal" else "y"
        scales = f"  ({y} is standardised; Gamma(shape, rate); Normal(mean, variance))"
        return "\n".join([f"{type(self).__name__}({', '.join(shown)})", *lines, scales])
