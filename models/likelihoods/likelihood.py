"""What every distribution of the target, given f, offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import erf, erfinv, gammaln

from ...tables.errors import InputError
from ...tables.scale import UNIT_SCALE, Scale
from ...tables.table import Table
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
# The most doubt about a logarithm that is allowed to raise a mean.
_MOST_LOG_SD = 0.5

LIKELIHOODS: dict[str, type["Likelihood"]] = {}


class Prediction(NamedTuple):
    mean: np.ndarray
    sd: np.ndarray
    outcomes: np.ndarray  # rows x draws of what the interval is for


@dataclass(frozen=True, kw_only=True)
class Likelihood(ABC):
    """Its own variables are positive, with Gamma priors. Arrays have any draws on their last axis.

    `spread` multiplies each row's noise. `censored` is 1 where a row is a lower bound, and -1 where it
    is an upper one. A field is filled from the model's option of the same name, if it has one.
    """

    scale: Scale = UNIT_SCALE

    name: ClassVar[str]  # as users give it
    is_additive: ClassVar[bool] = False  # so it can be censored or heteroscedastic, or be of a log
    downweights: ClassVar[bool] = False  # whether a far row can count for less than a nearer one
    is_robust: ClassVar[bool] = False  # whether gross errors are no part of its variance
    is_logarithmic: ClassVar[bool] = False
    simpler: ClassVar[str | None] = None  # the likelihood that it becomes at a limit

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            LIKELIHOODS[cls.name] = cls

    @classmethod
    @abstractmethod
    def scale_for(cls, table: Table, log_target: bool) -> Scale:
        """The link, and the units of f. A target that it cannot take is refused."""

    @classmethod
    def is_default_for(cls, table: Table, is_free: bool) -> bool:
        """Whether the kind of target calls for it. `is_free` if the model takes any likelihood."""
        return False

    @classmethod
    def is_worth_trying(cls, table: Table) -> bool:
        """Whether the pilot should try it, with its link, in place of additive noise."""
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
        return {}

    @abstractmethod
    def distribution(self, f: Any, variables: Any, spread: Any) -> Any:
        """Of the target, or of its logarithm, as a PyMC `.dist`."""

    @abstractmethod
    def statement(self) -> str:
        """That distribution, as a line of text."""

    @abstractmethod
    def log_likelihood(
        self, observed: Any, f: np.ndarray, draws: Any, spread: Any = 1.0, censored: Any = None
    ) -> np.ndarray:
        """The same in NumPy, of `scale.observed(target)`. The samplers need nothing else."""

    @abstractmethod
    def score(
        self,
        observed: np.ndarray,
        f: np.ndarray,
        draw: Any,
        spread: Any = 1.0,
        censored: Any = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's slope of the log likelihood in f, and a positive curvature to go with it."""

    @abstractmethod
    def noise_variance(self, draws: Any, math: Any = NUMPY) -> Any:
        """What shares set f against, on the scale of f."""

    @abstractmethod
    def simulate(
        self, f: np.ndarray, draws: Any, spread: Any, rng: np.random.Generator
    ) -> np.ndarray:
        """An observed value for each entry of f."""

    @abstractmethod
    def predict(
        self, f: np.ndarray, group_effect: Any, spread: Any, variance: np.ndarray, draws: Any
    ) -> Prediction:
        """In the target's units, from rows x draws. `variance` is the noise's and the group's."""

    def size(self, draws: Any) -> Any:
        """The width of the noise, if the likelihood has one of its own."""
        return 1.0

    def is_possible(self, target: np.ndarray) -> np.ndarray:
        return np.ones(len(target), dtype=bool)

    def is_nearly_simpler(self, draws: Any, target: np.ndarray) -> bool:
        return False

    def describe(self) -> list[str]:
        return [*(f"{name} ~ {prior}" for name, prior in self.priors.items()), self.statement()]


def require(table: Table, allowed: np.ndarray, need: str) -> None:
    if not allowed.all():
        row = int(allowed.argmin())
        raise InputError(
            f"{need}, but {table.target_name!r} is {table.encoded_target[row]:g} in row "
            f"{table.index[row]}. Correct it, or leave the likelihood unset."
        )


def steadied(f: np.ndarray, unit: float) -> np.ndarray:
    """With less scatter, where the mean of its exponential would be set by a few wild draws."""
    centre, sd = np.median(f, axis=1, keepdims=True), unit * f.std(axis=1, keepdims=True)
    scatter = unit * (f - centre) * _MOST_LOG_SD / np.maximum(sd, _MOST_LOG_SD)
    return centre + scatter.clip(-3 * _MOST_LOG_SD, 3 * _MOST_LOG_SD) / unit
