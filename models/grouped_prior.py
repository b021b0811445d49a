"""Fixed basis functions whose weights come in groups, with a Gamma precision for each group."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .algebra.evidence import Moments
from .block import Draws, LinearBlock
from .priors import Gamma
from .weight_space import LinearWeights


@dataclass(frozen=True, eq=False)
class GroupedPrior:
    precision: Gamma
    owner: np.ndarray  # the group of each weight; -1 for the intercept
    relative: np.ndarray  # each weight's variance at a precision of 1
    dim: str  # what the groups are
    start: np.ndarray  # likely log variances of the groups, and then of the noise

    def declare(self) -> dict[str, Any]:
        if len(self.start) == 1:
            return {}
        return {"weight_precision": self.precision.declare("weight_precision", dims=self.dim)}

    def log_variance(self, hyperparameters: Mapping[str, Any], shape: tuple[int, ...] = ()) -> Any:
        """`shape` is that of the draws, which with no groups at all they cannot show."""
        if len(self.start) == 1:
            return np.zeros((*shape, 1))
        precision = hyperparameters["weight_precision"][..., self.owner]
        return np.log(self.relative) - (self.owner >= 0) * np.log(precision)


class GroupedBlock(LinearBlock):
    grouped_prior: GroupedPrior

    def declare_hyperparameters(self) -> dict[str, Any]:
        return self.grouped_prior.declare()

    def log_variance(self, hyperparameters: Mapping[str, Any]) -> Any:
        return self.grouped_prior.log_variance(
            hyperparameters, np.shape(hyperparameters.get("noise_variance", 0))
        )

    def weight_space(self) -> "GroupedWeights":
        return GroupedWeights(self.grouped_prior, self.moments)


class GroupedWeights(LinearWeights):
    def __init__(self, prior: GroupedPrior, moments: Moments) -> None:
        self.owner, self.relative, self.start, self.moments = (
            prior.owner,
            prior.relative,
            prior.start,
            moments,
        )
        self.priors = [(prior.precision, "precision")] * (len(prior.start) - 1)

    def as_draws(
        self,
        log_variances: np.ndarray,
        weights: np.ndarray,
        mode: np.ndarray,
        rng: np.random.Generator,
    ) -> Draws:
        standard_weight = weights / np.sqrt(self.variance(log_variances))
        return {"weight_precision": np.exp(-log_variances), "standard_weight": standard_weight}
