"""A model seen as weights in groups, each group with one variance: the view that the evidence
framework and the variational updates take."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..algebra.chunks import Draws
from ..algebra.evidence import Moments
from ..priors import Gamma

# Weights, and the log variances of the groups and then of the noise.
type Start = tuple[np.ndarray, np.ndarray]


class VariancePriors(NamedTuple):
    """Densities of log v: exp(power log v - rate v - inverse_rate / v - log_normaliser).

    The form holds a Gamma on the variance v, and a Gamma on the precision 1 / v.
    """

    power: np.ndarray
    rate: np.ndarray
    inverse_rate: np.ndarray
    log_normaliser: np.ndarray

    @classmethod
    def of(cls, priors: Sequence[tuple[Gamma, str]]) -> VariancePriors:
        """From each Gamma, and whether it is on the "variance" or the "precision"."""
        rows = [
            (g.shape, g.rate, 0, g.log_normaliser)
            if on == "variance"
            else (-g.shape, 0, g.rate, g.log_normaliser)
            for g, on in priors
        ]
        return cls(*np.array(rows, dtype=float).T)

    def log_density(self, log_variance: np.ndarray) -> np.ndarray:
        variance = np.exp(log_variance)
        kernel = self.power * log_variance - self.rate * variance - self.inverse_rate / variance
        return kernel - self.log_normaliser

    def gradient(self, log_variance: np.ndarray) -> np.ndarray:
        variance = np.exp(log_variance)
        return self.power - self.rate * variance + self.inverse_rate / variance

    def mode(self, count: np.ndarray, sum_squares: np.ndarray) -> np.ndarray:
        """The most probable log variance, given `count` numbers with this sum of squares."""
        slope, score = count / 2 - self.power, sum_squares / 2 + self.inverse_rate
        root = np.sqrt(slope**2 + 4 * self.rate * score)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(
                np.where(slope > 0, 2 * score / (slope + root), (root - slope) / (2 * self.rate))
            )


class WeightSpace(ABC):
    """Weight j has the prior variance `relative[j]` times that of its group, `owner[j]`.

    An owner of -1 is no group, and leaves the variance at `relative[j]`.
    """

    owner: np.ndarray
    relative: np.ndarray
    priors: list[tuple[Gamma, str]]  # of each group
    is_linear: bool
    notes: tuple[str, ...] = ()

    @abstractmethod
    def starts(self, rng: np.random.Generator) -> list[Start]:
        """Where to start optimising from."""

    @abstractmethod
    def linearise(self, weights: np.ndarray) -> Moments:
        """The linear regression that agrees with the model to first order at `weights`."""

    @abstractmethod
    def misfit(self, weights: np.ndarray) -> float:
        """The sum of the squared residuals."""

    @abstractmethod
    def as_draws(
        self,
        log_variances: np.ndarray,
        weights: np.ndarray,
        mode: np.ndarray,
        rng: np.random.Generator,
    ) -> Draws:
        """Draws of the groups' log variances and of the weights, as the block's own variables."""

    def bending(self, weights: np.ndarray) -> np.ndarray | float:
        """What the linearised model leaves out of the Hessian: the residuals times f's own."""
        return 0.0

    def variance(self, log_variances: np.ndarray) -> np.ndarray:
        """Each weight's prior variance."""
        padded = np.concatenate([log_variances, np.zeros((*log_variances.shape[:-1], 1))], axis=-1)
        return self.relative * np.exp(padded[..., self.owner])

    def by_group(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.owner + 1, values, minlength=len(self.priors) + 1)[1:]


class LinearWeights(WeightSpace):
    """Of fixed basis functions, where there is one optimum and nothing to linearise."""

    is_linear = True
    moments: Moments
    start: np.ndarray

    def starts(self, rng: np.random.Generator) -> list[Start]:
        return [(np.zeros(len(self.owner)), self.start.copy())]

    def linearise(self, weights: np.ndarray) -> Moments:
        return self.moments

    def misfit(self, weights: np.ndarray) -> float:
        gram, projection, sum_squares, _ = self.moments
        return float(sum_squares + weights @ (gram @ weights - 2 * projection))
