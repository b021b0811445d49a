"""Fixed basis functions whose weights come in groups, with a Gamma precision for each group."""

from dataclasses import dataclass

import numpy as np

from ..algebra.chunks import Draws
from ..algebra.evidence import Moments
from ..core.block import LinearBlock
from ..core.problem import Problem
from ..core.weight_space import LinearWeights
from ..priors import Gamma


@dataclass(frozen=True, eq=False)
class GroupedPrior:
    precision: Gamma
    owner: np.ndarray  # the group of each weight; -1 for the intercept
    relative: np.ndarray  # each weight's variance at a precision of 1
    start: np.ndarray  # likely log variances of the groups, and then of the noise


class GroupedBlock(LinearBlock):
    grouped_prior: GroupedPrior

    def log_variance(self, draws: Draws) -> np.ndarray:
        logs, prior = -np.log(draws["weight_precision"]), self.grouped_prior
        padded = np.concatenate([logs, np.zeros((*logs.shape[:-1], 1))], axis=-1)
        return np.log(prior.relative) + padded[..., prior.owner]

    def weight_space(self, problem: Problem) -> GroupedWeights:
        return GroupedWeights(self.grouped_prior, problem.moments)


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
