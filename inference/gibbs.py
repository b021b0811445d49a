"""`method="gibbs"`: chains of collapsed Gibbs sweeps, for a sparse sum of terms with normal noise."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from ..models.algebra.evidence import draw_standard_weights
from ..models.block import Draws
from ..models.likelihoods.likelihood import NOISE_FLOOR
from ..models.problem import Problem
from ..models.term_prior import TermPrior
from .conditionals import Hyperpriors, draw_collapsed_noise
from .results import to_datatree
from .settings import Settings
from .sweep import State, Terms, sweep

_MOST_SWEEPS_A_DRAW = 8
# Chains pause after this many sweeps, to show progress and to let an interrupt through.
_LEG = 50
_TUNING_WINDOW = 25
_FEW_ROWS = 40


def supports(problem: Problem) -> bool:
    return problem.is_normal and hasattr(problem.block, "term_prior")


def run(problem: Problem, settings: Settings) -> Iterator[xr.DataTree]:
    """Yield the draws. Each time more are asked for, double every chain and keep every other draw."""
    chains = [Chain(problem, rng) for rng in settings.generators()]
    _advance(chains, settings, "Tuning", settings.tune, sweeps=1, tuning=True)
    draws = _advance(chains, settings, "Sampling", settings.draws, sweeps=1)
    yield to_datatree(problem, draws)

    sweeps = 2
    while sweeps <= _MOST_SWEEPS_A_DRAW:
        more = _advance(chains, settings, "Sampling further", (settings.draws + 1) // 2, sweeps)
        draws = [
            {name: np.concatenate([old[name][1::2], new[name]]) for name in old}
            for old, new in zip(draws, more, strict=True)
        ]
        yield to_datatree(problem, draws)
        sweeps *= 2


def _advance(
    chains: list["Chain"],
    settings: Settings,
    label: str,
    count: int,
    sweeps: int,
    tuning: bool = False,
) -> list[Draws]:
    """`count` more draws of each chain, `sweeps` apart."""
    kept: list[list[Draws]] = [[] for _ in chains]
    with settings.progress(label, count * len(chains)) as bar:
        for start in range(0, count, _LEG):
            steps = min(_LEG, count - start)

            def leg(index: int, steps: int = steps) -> None:
                for _ in range(steps):
                    for _ in range(sweeps):
                        chains[index].step(tuning)
                    if not tuning:
                        kept[index].append(chains[index].record())

            settings.map(leg, range(len(chains)))
            bar.update(steps * len(chains))
    return [chain.complete(records) for chain, records in zip(chains, kept, strict=True) if records]


class Chain:
    """One chain's state, and how often it looks at each sleeping term."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        block: Any = problem.block
        self.prior: TermPrior = block.term_prior
        prior, noise = self.prior, problem.likelihood.prior
        self.moments, self.rng = block.moments, rng
        self.terms = Terms(prior.starts, prior.order, prior.log_frequency)
        gammas = (prior.term_shape, prior.term_rate, prior.decay, noise)
        self.priors = Hyperpriors(*(float(x) for g in gammas for x in (g.shape, g.rate)))

        # Chains start apart. Main effects start large, so that inputs which cancel find each other.
        count, orders = len(prior.order), prior.order.max() + 1
        self.state = State(
            log_term_variance=np.where(prior.order == 0, rng.uniform(-5, 0, count), -100.0),
            decay=rng.gamma(prior.decay.shape, 1 / prior.decay.rate, count),
            term_shape=prior.term_shape.mean * rng.uniform(0.2, 2, orders),
            term_rate=rng.uniform(0.2, 2, orders),
            noise_variance=rng.uniform(0.1, 1, 1),
            weight=np.zeros(prior.starts[-1]),
        )
        self.visit = np.ones(count)
        self._least_visit = np.minimum(1, 10 / np.bincount(prior.order))[prior.order].clip(0.05)
        self._mattered = np.zeros(count)
        self._tuned = 0

    def step(self, tuning: bool) -> None:
        sweep(self.moments, self.terms, self.priors, self.visit, self.state, self.rng)
        if self.moments.rows <= _FEW_ROWS:
            self._free_the_noise()
        if tuning:
            self._tune()

    def _free_the_noise(self) -> None:
        """Weights that pass through every row pin the noise down, so move it without them."""
        state = self.state
        variance = np.exp(self.prior.log_variance(state._asdict()))
        noise = draw_collapsed_noise(
            state.noise_variance[0], self.moments, variance, self.priors, self.rng
        )
        if noise != state.noise_variance[0]:
            standard = self.rng.standard_normal(len(variance))
            draw_standard_weights(self.moments, variance, noise, standard)
            state.noise_variance[0], state.weight[:] = noise, np.sqrt(variance) * standard

    def _tune(self) -> None:
        """Look oftener at the terms that have mattered to the data."""
        sampling_variance = self.state.noise_variance[0] / self.moments.rows
        self._mattered += self.state.log_term_variance > np.log(sampling_variance)
        self._tuned += 1
        if self._tuned % _TUNING_WINDOW == 0:
            self.visit = np.clip(8 * self._mattered / self._tuned, self._least_visit, 1)

    def move_to(self, point: Draws) -> None:
        """Take up a position given as the joint model's free variables."""
        weight = np.exp(self.prior.log_variance(point) / 2) * point["standard_weight"]
        position = {
            **point,
            "weight": weight,
            "noise_variance": point["noise_variance"] + NOISE_FLOOR,
        }
        for name, array in self.state._asdict().items():
            array[:] = position[name]

    def record(self) -> Draws:
        return {name: array.copy() for name, array in self.state._asdict().items()}

    def complete(self, records: list[Draws]) -> dict[str, np.ndarray]:
        """Recorded states as draws of the joint model's free variables."""
        draws = {name: np.stack([record[name] for record in records]) for name in State._fields}
        draws["noise_variance"] = np.maximum(draws["noise_variance"][:, 0] - NOISE_FLOOR, 1e-300)
        weight = draws.pop("weight")
        # A sleeping term's weights are zero in the sweep, and follow their prior in the model.
        log_variance = self.prior.log_variance(draws)
        awake = (weight != 0) & (log_variance > -100)
        standard = self.rng.standard_normal(weight.shape)
        standard[awake] = weight[awake] * np.exp(-log_variance[awake] / 2)
        return {**draws, "standard_weight": standard}
