"""What every law of the target, given f, offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np
from scipy.special import erfinv, gammaln

from ..priors import Gamma

# Added to the noise variance of the standardised target, so that a noise-free table has a posterior.
NOISE_FLOOR = 1e-6

# A formula that a graph needs too is written once, for `math` being this or pytensor.tensor.
NUMPY = SimpleNamespace(
    where=np.where,
    log=np.log,
    exp=np.exp,
    sign=np.sign,
    maximum=np.maximum,
    minimum=np.minimum,
    erfinv=erfinv,
    gammaln=gammaln,
)


@dataclass(frozen=True)
class Likelihood(ABC):
    """Its variables all have Gamma priors. Arrays have any draws on their last axis.

    `spread` multiplies the noise of each row, and `sides` says which rows are censored.
    """

    label: ClassVar[str]

    @property
    @abstractmethod
    def priors(self) -> dict[str, Gamma]: ...

    @abstractmethod
    def statement(self) -> str:
        """The line of the model that draws y."""

    @abstractmethod
    def noise_variance(self, draws: Any, math: Any = NUMPY) -> Any:
        """What shares set f against, on the scale of f."""

    @abstractmethod
    def log_likelihood(
        self, observed: np.ndarray, f: np.ndarray, draws: Any, spread: Any = 1.0, sides: Any = None
    ) -> np.ndarray: ...

    @abstractmethod
    def score(
        self, observed: np.ndarray, f: np.ndarray, draw: Any, spread: Any = 1.0, sides: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's slope of the log likelihood in f, and the positive curvature to go with it."""

    @abstractmethod
    def simulate(
        self, f: np.ndarray, draws: Any, spread: Any, rng: np.random.Generator
    ) -> np.ndarray:
        """An observed value for each entry of f."""

    @abstractmethod
    def distribution(
        self, f: Any, variables: Any, spread: Any, location: float, unit: float
    ) -> Any:
        """As a PyMC `.dist`, where the linked target is location + unit * f."""

    def describe(self) -> list[str]:
        return [*(f"{name} ~ {prior}" for name, prior in self.priors.items()), self.statement()]
