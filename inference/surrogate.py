"""A Gaussian surrogate for the noise: a target, a precision for each row, and the groups' offsets.

It matches the log likelihood's slope and curvature, averaged over posterior draws of f. Under it the
noise is plain again, so every method can infer any model with any likelihood.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..models.algebra.row_noise import pattern_of
from ..models.likelihoods import Additive, Discrete, Normal
from ..models.noise import Noise
from ..models.priors import Gamma
from ..models.problem import Problem
from ..tables.groups import runs_of_rows
from .noise_chain import NoiseChain

# The noise's few variables are learned from at most this many rows.
NOISE_ROWS = 4000
_FURTHEST = 30.0  # a first target is drawn in to this many of its robust sds
_FIRMNESS = 100  # the shape, for each row, of a prior that holds the noise's level still


@dataclass(frozen=True, eq=False)
class Surrogate:
    noise: Noise
    target: np.ndarray
    precision: np.ndarray
    offset_precision: np.ndarray  # of each group; infinite where there are no offsets
    loading: np.ndarray
    is_first_guess: bool = False

    @property
    def group(self) -> np.ndarray:
        groups = self.noise.table.groups
        return (
            groups.codes if groups and self.noise.offset_variance else np.arange(len(self.target))
        )

    def pattern(self) -> tuple[np.ndarray, float]:
        offsets = self.group, 1 / self.offset_precision, self.loading
        return pattern_of(self.precision, *offsets, self.noise.is_batched)

    def pose(self, problem: Problem) -> Problem:
        """The plain problem. Its noise's level is free unless the likelihood itself fixes that."""
        (pattern, level), law = self.pattern(), self.noise.law
        if isinstance(law, Additive) and (self.is_first_guess or self.noise.table.sides is None):
            return problem.as_plain(self.target, pattern, Normal(law.prior, law.on))
        firm = _FIRMNESS * len(self.target)
        prior = Gamma(0.5, 0.5) if self.is_first_guess else Gamma(firm, firm / level)
        return problem.as_plain(self.target, pattern, Normal(prior))

    def towards(self, other: "Surrogate", step: float) -> "Surrogate":
        """Part of the way, in the Gaussian's natural parameters."""
        old, new = (1 - step) * self.precision, step * other.precision
        return replace(
            other,
            target=(old * self.target + new * other.target) / (old + new),
            precision=old + new,
            offset_precision=self.offset_precision ** (1 - step) * other.offset_precision**step,
        )

    def distance(self, other: "Surrogate", f: np.ndarray) -> float:
        """The root mean square change in a row's pull on f, in sds, and in its relative precision."""
        precision = (self.precision + other.precision) / 2
        pulls = [own.precision * (own.target - f) / np.sqrt(precision) for own in (self, other)]
        moved = (self.precision - other.precision) ** 2 @ (1 / precision) / precision.sum()
        return float(np.sqrt(max(np.mean((pulls[0] - pulls[1]) ** 2), moved)))


def first_surrogate(noise: Noise) -> Surrogate:
    """Before any fit. All the variance between groups is put down to their offsets."""
    table, ones = noise.table, np.ones(noise.table.rows)
    target = table.standard_target
    if table.robust:
        target = target.clip(-_FURTHEST, _FURTHEST)
    precision = table.target + 0.5 if table.link == "count" else ones
    offset_precision = np.inf * ones
    if table.groups and noise.offset_variance:
        group, count = table.groups.codes, table.groups.count
        means = np.bincount(group, target) / np.bincount(group)
        within = np.sum((target - means[group]) ** 2) / max(table.rows - count, 1)
        offset_precision = np.full(count, np.clip(within / (means.var() + 1e-9), 1e-4, 10))
    if isinstance(noise.law, Discrete):
        precision = np.sqrt(precision) / np.sqrt(precision).mean()
    return Surrogate(noise, target, precision, offset_precision, ones, is_first_guess=True)


class Matcher:
    """Makes a surrogate from draws of f. Its draws of the noise carry on from call to call."""

    def __init__(self, noise: Noise, rng: np.random.Generator) -> None:
        table = noise.table
        self.noise, self.rows = noise, runs_of_rows(table.rows, table.groups, NOISE_ROWS)
        self.learner = NoiseChain(noise, rng, self.rows)
        self.whole = self.learner if len(self.rows) == table.rows else NoiseChain(noise, rng)
        self.records: list[dict[str, np.ndarray]] = []
        self.offset = np.zeros(table.rows)  # each row's mean offset, in the last call

    def __call__(self, f: np.ndarray) -> Surrogate:
        """From rows x draws."""
        noise, chain, count = self.noise, self.whole, f.shape[1]
        if not self.records:
            self.learner.warm_up(f[self.rows, 0])
        self.records = []
        totals, offset_precision = np.zeros((4, len(f))), 0.0
        for own in np.ascontiguousarray(f.T):
            self.learner.step(own[self.rows])
            self.records.append(self.learner.record())
            if chain is not self.learner:
                chain.follow(self.learner)
                chain.step(own, learn=False)
            mean = chain.mean(own)
            score = noise.law.score(
                chain.observed, mean, chain.variables, chain.spread, chain.sides
            )
            totals += (mean, *score, chain.loading)
            with np.errstate(divide="ignore"):
                offset_precision = offset_precision + 1 / chain.offset_variance
        mean, slope, precision, loading = totals / count
        self.offset = mean - f.mean(axis=1)
        is_exact = isinstance(noise.law, Normal) and chain.sides is None
        target = chain.observed if is_exact else mean + slope / precision
        return Surrogate(noise, target, precision, np.asarray(offset_precision) / count, loading)
