"""The terms that the evidence keeps, for methods that cannot average over switching them off.

One Gaussian over every term's log variance and over the sparsity itself is a poor fit. So a short
Gibbs run sets the shapes, rates and decays, and the Gaussian covers only the terms that earn a place.
"""

from typing import Any

import numpy as np

from ...models.algebra.chunks import Draws, select
from ...models.algebra.evidence import draw_standard_weights, log_evidence
from ...models.core.problem import Problem
from ...models.core.structures import HasTermPrior, HasWeightSpace
from ...models.core.weight_space import LinearWeights, WeightSpace
from ...models.priors import Gamma
from ..gibbs.remainder import normal_chain
from ..settings import Settings
from .gaussian import climb
from .weight_search import WeightSearch

_PILOT_SWEEPS = 300


def has_weight_space(problem: Problem) -> bool:
    return isinstance(problem.block, HasTermPrior | HasWeightSpace)


def weight_space(problem: Problem, settings: Settings) -> WeightSpace:
    if isinstance(problem.block, HasWeightSpace):
        return problem.block.weight_space(problem)
    chain = normal_chain(problem, np.random.default_rng(settings.seed))
    records = []
    for _ in range(_PILOT_SWEEPS):
        chain.step(tuning=True)
        records.append(chain.record())
    pilot = chain.complete(records[_PILOT_SWEEPS // 3 :])
    mattered = (
        pilot["log_term_variance"]
        > np.log(pilot["noise_variance"] / problem.table.rows + 1e-300)[:, None]
    )
    space = KeptTerms(problem, pilot, np.flatnonzero(mattered.mean(axis=0) > 0.1))
    while len(weakest := _not_worth_keeping(problem, space)):
        space = KeptTerms(problem, pilot, np.delete(space.kept, weakest))
    return space


def _not_worth_keeping(problem: Problem, space: KeptTerms) -> np.ndarray:
    """The term with the lowest odds of being on, if they are under even, and any that adds nothing."""
    search = WeightSearch(problem, space, np.zeros(len(space.columns)), space.start)
    mode = climb(search.log_posterior, search.log_variances, steps=30)[0]
    variance, noise = space.variance(mode[:-1]), np.exp(mode[-1])
    whole = log_evidence(search.moments, variance, noise)
    without = [
        log_evidence(search.moments, variance * (space.owner != t), noise)
        for t in range(len(space.kept))
    ]
    gain = whole - np.array(without)
    # Being on costs the prior mass of a peak about one unit of log variance wide. Off costs little.
    log_odds = gain + search.priors.log_density(mode)[: len(gain)] + np.log(2 * np.pi) / 2
    losing = log_odds < 0
    return np.flatnonzero(losing & ((gain < 0.1) | (log_odds == log_odds.min(initial=0))))


class KeptTerms(LinearWeights):
    """The intercept's weight, and those of the kept terms."""

    def __init__(self, problem: Problem, pilot: Draws, kept: np.ndarray) -> None:
        block: Any = problem.block
        prior = block.term_prior
        basis = prior.basis
        self.kept, self.pilot, self.whole = kept, pilot, problem.moments
        self.held = {
            name: np.median(pilot[name], axis=0)
            for name in ("term_shape", "term_rate", "input_activity")
        }
        # A term's decay and size, from the draws in which it was largest and so surely on.
        large = np.argsort(pilot["log_term_variance"], axis=0)[len(pilot["decay"]) // 2 :]
        self.held["decay"] = np.take_along_axis(pilot["decay"], large, axis=0).mean(axis=0)
        noise_variance = self.noise_variance = np.median(problem.normal.noise_variance(pilot))
        sizes = np.quantile(pilot["log_term_variance"][:, kept], 0.9, axis=0)
        self.block, self.groups = block, ["remainder_variance"] * bool(basis.remainder)
        medians = [*(np.median(pilot[name]) for name in self.groups), noise_variance]
        self.start = np.append(sizes, np.log(medians))

        # A remainder is one more group, which is always kept.
        owner = np.pad(basis.owner, (0, block.size - basis.size), constant_values=len(basis.order))
        self.columns = np.flatnonzero(np.isin(owner, [-1, *kept, len(basis.order)]))
        terms = owner[self.columns]
        self.owner = np.where(terms < 0, -1, np.searchsorted(kept, terms))
        unit = {"log_term_variance": np.zeros(len(basis.order)), "remainder_variance": np.ones(())}
        self.relative = np.exp(block.log_variance(unit | self.held))[self.columns]
        shape, rate = prior.shapes(self.held), self.held["term_rate"][basis.order]
        self.priors = [(Gamma(shape[term], rate[term]), "variance") for term in kept]
        self.priors += [(getattr(block.model, name), "variance") for name in self.groups]
        whole = problem.moments
        self.moments = whole._replace(
            gram=whole.gram[np.ix_(self.columns, self.columns)],
            projection=whole.projection[self.columns],
        )
        self.notes = (
            f"The evidence kept {len(kept)} of {len(basis.order)} terms. The others have their "
            "variances from a short Gibbs run, and fit only what the kept terms leave.",
        )

    def as_draws(
        self,
        log_variances: np.ndarray,
        weights: np.ndarray,
        mode: np.ndarray,
        rng: np.random.Generator,
    ) -> Draws:
        count, gram = len(weights), self.whole.gram
        borrowed = select(self.pilot, rng.integers(len(self.pilot["decay"]), size=count))
        draws = {name: np.tile(values, (count, 1)) for name, values in self.held.items()}
        draws |= {name: borrowed[name] for name in ("decay", "log_term_variance")}
        draws["decay"][:, self.kept] = self.held["decay"][self.kept]
        draws["log_term_variance"][:, self.kept] = log_variances[:, : len(self.kept)]
        draws |= {name: np.exp(log_variances[:, -1]) for name in self.groups}
        variances = np.ascontiguousarray(np.exp(self.block.log_variance(draws)))
        variances[:, self.columns] = 0.0
        standard = rng.standard_normal((count, variances.shape[1]))
        left = self.whole.projection - weights @ gram[self.columns]
        for variance, projection, normals in zip(variances, left, standard, strict=True):
            moments = self.whole._replace(projection=projection)
            draw_standard_weights(moments, variance, self.noise_variance, normals)
        standard[:, self.columns] = weights / np.sqrt(self.variance(log_variances))
        return draws | {"standard_weight": standard}
