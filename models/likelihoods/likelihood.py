"""What every distribution of the target, given f, offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import erf, erfinv, gammaln, ndtr, roots_hermitenorm

from ...tables.scale import UNIT_SCALE, Scale
from ...tables.table import Table
from ..algebra.response import Response
from ..priors import Gamma

# A formula that a graph needs too is written once, for `math` being this or pytensor.tensor.
NUMPY = SimpleNamespace(
    where=np.where,
    log=np.log,
    exp=np.exp,
    sign=np.sign,
    maximum=np.maximum,
    minimum=np.minimum,
    erf=erf,
    erfinv=erfinv,
    gammaln=gammaln,
)
LEAST_CURVATURE = 1e-6
LOGISTIC_VARIANCE = np.pi**2 / 3
LOGIT_UNIT = 2.0  # near the sd of logistic noise, as 1 is for a standardised target
FAINT_OVERDISPERSION = 0.2  # as a part of the variance without any
# The most doubt about a logarithm that is allowed to raise a mean.
_MOST_LOG_SD = 0.5

LIKELIHOODS: dict[str, type[Likelihood]] = {}


class AtRows(NamedTuple):
    """Rows x draws of what a prediction is made from."""

    f: np.ndarray  # with the random effects that are known
    unknown_effect: Any
    spread: Any
    variance: np.ndarray  # of the noise and the unknown effects
    denominator: Any
    draws: Any


class Prediction(NamedTuple):
    mean: np.ndarray
    sd: np.ndarray
    outcomes: np.ndarray  # rows x draws of what the interval is for
    probabilities: np.ndarray | None = None  # rows x levels, of an ordinal target


@dataclass(frozen=True, kw_only=True)
class Likelihood(ABC):
    """Its own variables are positive, with Gamma priors. Arrays have any draws on their last axis.

    `spread` multiplies each row's noise, and `denominator` is its exposure or trials, or None. A field is
    filled from the model's option of the same name, if it has one.
    """

    scale: Scale = UNIT_SCALE

    name: ClassVar[str]  # as users give it
    is_additive: ClassVar[bool] = False  # so it can be censored or heteroscedastic, or be of a log
    downweights: ClassVar[bool] = False  # whether a far row can count for less than a nearer one
    is_robust: ClassVar[bool] = False  # whether gross errors are no part of its variance
    is_logarithmic: ClassVar[bool] = False
    takes: ClassVar[str | None] = None  # its denominator: "exposure" or "trials"
    simpler: ClassVar[str | None] = None  # the likelihood that it becomes at a limit
    rival: ClassVar[str | None] = (
        None  # one on the same scale, that only the data can choose against
    )

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            LIKELIHOODS[cls.name] = cls

    @classmethod
    @abstractmethod
    def scale_for(cls, table: Table, power: float) -> Scale:
        """The link, and the units of f. A target that it cannot take is refused.

        Additive noise is of a `power` of the target, where 0 is the logarithm.
        """

    @classmethod
    def is_default_for(cls, table: Table, is_free: bool) -> bool:
        """Whether the kind of target calls for it. `is_free` if the model takes any likelihood."""
        return False

    @classmethod
    def for_table(cls, table: Table) -> type[Likelihood]:
        """Itself, or the special case of it that this table is."""
        return cls

    @classmethod
    def is_worth_trying(cls, table: Table) -> bool:
        """Whether the pilot should try it, with its scale, in place of this table's additive noise."""
        return False

    @classmethod
    def named(cls, log_target: bool) -> str:
        """Its name, for the target or for the target's logarithm."""
        return cls.name

    @classmethod
    def note(cls, table: Table, was_asked_for: bool) -> list[str]:
        """What a reader should know about its choice."""
        return []

    @property
    def priors(self) -> dict[str, Gamma]:
        return {}

    def declare(self) -> dict[str, Any]:
        """Add its own variables to the current `pm.Model`, and return them by name."""
        import pymc as pm

        return {name: pm.Gamma(name, *prior) for name, prior in self.priors.items()}

    @abstractmethod
    def distribution(self, f: Any, variables: Any, spread: Any, denominator: Any) -> Any:
        """Of the target, or of its logarithm, as a PyMC `.dist`."""

    @abstractmethod
    def statement(self) -> str:
        """That distribution, as a line of text."""

    @abstractmethod
    def log_likelihood(self, rows: Response, f: np.ndarray, draws: Any, spread: Any) -> np.ndarray:
        """The same in NumPy. The samplers need nothing else."""

    @abstractmethod
    def score(
        self, rows: Response, f: np.ndarray, draw: Any, spread: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's slope of the log likelihood in f, and a positive curvature to go with it."""

    @abstractmethod
    def first_guess(self, rows: Response) -> tuple[np.ndarray, Any]:
        """Of f at each row from its own target, and the relative precision of that."""

    @abstractmethod
    def noise_variance(self, draws: Any, math: Any = NUMPY) -> Any:
        """What shares set f against, on the scale of f."""

    @abstractmethod
    def simulate(
        self, f: np.ndarray, draws: Any, spread: Any, denominator: Any, rng: np.random.Generator
    ) -> np.ndarray:
        """An observed value for each entry of f."""

    @abstractmethod
    def predict(self, new: AtRows) -> Prediction:
        """In the target's units."""

    def typical(self, f: np.ndarray, draws: Any) -> np.ndarray:
        """f in the target's units, as effects are shown."""
        return self.scale.restored(f)

    def expected(self, f: np.ndarray, draws: Any, spread: Any) -> np.ndarray:
        """The target's mean given f, for each unit of exposure or each trial."""
        return self.typical(f, draws)

    def in_units(self, observed: np.ndarray) -> np.ndarray:
        """What `simulate` gives, as values of the target."""
        return np.take(self.scale.levels, observed.astype(int)) if self.scale.levels else observed

    def size(self, draws: Any) -> Any:
        """The width of the noise, if the likelihood has one of its own."""
        return 1.0

    def is_possible(self, target: np.ndarray, denominator: Any) -> np.ndarray:
        return np.ones(len(target), dtype=bool)

    def unexplained(self, rows: Response, f: np.ndarray, draw: Any) -> np.ndarray | None:
        """Residuals that no input may predict, if f is to be the target's mean."""
        return None

    def is_nearly_simpler(self, draws: Any, rows: Response) -> bool:
        return False

    def describe(self) -> list[str]:
        return [*(f"{name} ~ {prior}" for name, prior in self.priors.items()), self.statement()]


def quadrature(count: int) -> Iterator[tuple[float, float]]:
    """Probabilities and weights, for a mean over any smooth distribution: Gauss and Hermite's rule."""
    nodes, weights = roots_hermitenorm(count)
    return zip(ndtr(nodes), weights / weights.sum(), strict=True)


def log_expit(x: np.ndarray) -> np.ndarray:
    """As SciPy's, which is several times slower."""
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))


def replicates(likelihood: Likelihood, new: AtRows) -> np.ndarray:
    """Each row has the same random numbers, so that no prediction depends on the rest of its batch."""
    f = new.f + new.unknown_effect
    denominators = [None] * len(f) if new.denominator is None else new.denominator
    return np.array(
        [
            likelihood.simulate(own, new.draws, 1, denominator, np.random.default_rng(0))
            for own, denominator in zip(f, denominators, strict=True)
        ]
    )


def steadied(f: np.ndarray, unit: float) -> np.ndarray:
    """With less scatter, where the mean of its exponential would be set by a few wild draws."""
    centre, sd = np.median(f, axis=1, keepdims=True), unit * f.std(axis=1, keepdims=True)
    scatter = unit * (f - centre) * _MOST_LOG_SD / np.maximum(sd, _MOST_LOG_SD)
    return centre + scatter.clip(-3 * _MOST_LOG_SD, 3 * _MOST_LOG_SD) / unit
