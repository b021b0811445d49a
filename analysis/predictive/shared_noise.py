"""What a fit says about its random effects: their parts of the variance, and their values."""

import numpy as np
import pandas as pd

from ...inference.surrogate.matching import matched_to
from ...inference.surrogate.noise_chain import NoiseChain
from ...models.algebra.chunks import Draws, select
from ...models.core.problem import Problem
from ..shares.relevance import Shares
from ..shares.remainder import TermsAndRemainder
from ..summaries import summarise

_REDRAWN, _WARM_UP = 100, 20


def variance_components(
    problem: Problem, draws: Draws, shares: Shares, ci_prob: float
) -> pd.DataFrame:
    noise = problem.noise
    squared_spread = noise.mean_squared_spread(draws)
    shared = noise.effects.variances(squared_spread, draws) if noise.effects else {}
    if isinstance(shares.split, TermsAndRemainder):
        shared["the remainder's finest detail"] = shares.split.detail
    parts = np.stack([*shared.values(), noise.likelihood.noise_variance(draws) * squared_spread])
    table = summarise(parts / shares.total, ci_prob).assign(
        variance=problem.table.scale.unit**2 * parts.mean(axis=1)
    )
    return table.set_axis(pd.Index([*shared, "independent noise"], name="name"))


def with_effects(problem: Problem, draws: Draws) -> Draws:
    """A long table's effects are not stored. There f is so well known that a few draws of them serve."""
    effects, count = problem.noise.effects, len(draws["noise_sd"])
    if effects is None or effects.spans.keys() <= draws.keys():
        return draws
    chain = NoiseChain(guide := matched_to(problem, draws), np.random.default_rng(0))
    records: list[np.ndarray] = []
    chain.variables, chain.spread = (
        {name: np.median(draws[name]) for name in chain.variables},
        guide.spread,
    )
    few = select(draws, np.linspace(0, count - 1, _WARM_UP + _REDRAWN).astype(int))
    for f in problem.block.at_rows(few).T.copy():
        if not records:
            chain.effect = chain.given_f.mean(f)
        chain.draw_effects(f, tuning=len(records) < _WARM_UP)
        records.append(chain.effect)
    stacked = np.stack(records[_WARM_UP:])
    return {**draws, **{name: stacked[:, span] for name, span in effects.spans.items()}}
