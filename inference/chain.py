"""One chain of the Gibbs sampler, under noise that is plain or is normal given more variables."""

from typing import Any

import numpy as np

from ..models.algebra.evidence import draw_standard_weights, moments_of
from ..models.algebra.row_noise import whitened
from ..models.block import Draws
from ..models.likelihoods.likelihood import NOISE_FLOOR
from ..models.problem import Problem
from ..models.term_prior import TermPrior
from .conditionals import Hyperpriors, draw_collapsed_noise
from .noise_chain import NoiseChain
from .surrogate import first_surrogate
from .sweep import sweep
from .sweep_state import Effort, State, Terms

_TUNING_WINDOW = 25
_FEW_ROWS = 40
# By the count of strong weights: the more there are, the dearer it is to integrate them out.
_EFFORTS = {0: Effort(4.0, 1, False), 80: Effort(8.0, 2, False), 250: Effort(8.0, 2, True)}
_FIRST_TERMS = 100  # at most about so many start awake
# Sweeps under the first surrogate, so that no row is called an outlier before f has tried to fit it.
_PLAIN_SWEEPS = 30
_SWEEPS_A_GRAM = 2  # a new Gram matrix costs several sweeps


class Chain:
    """One chain's state, and how often it looks at each sleeping term."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        block: Any = problem.block
        self.prior: TermPrior = block.term_prior
        prior, self.rng = self.prior, rng
        inputs = np.array(
            [np.resize(term.inputs, prior.order.max() + 1) for term in block.basis.terms]
        )
        self.terms = Terms(prior.starts, prior.order, prior.log_frequency, prior.candidates, inputs)
        self.see(problem)

        # Chains start apart. Main effects start large, so that inputs which cancel find each other.
        count, orders = len(prior.order), prior.order.max() + 1
        large = (prior.order == 0) & (rng.random(count) * prior.candidates[0] < _FIRST_TERMS)
        self.state = State(
            log_term_variance=np.where(large, rng.uniform(-5, 0, count), -100.0),
            decay=rng.gamma(prior.decay.shape, 1 / prior.decay.rate, count),
            term_shape=prior.term_shape.mean * rng.uniform(0.2, 2, orders),
            term_rate=rng.uniform(0.2, 2, orders),
            noise_variance=rng.uniform(0.1, 1, 1),
            weight=np.zeros(prior.starts[-1]),
        )
        self.visit = np.ones(count)
        self._least_visit = np.minimum(1, 10 / np.bincount(prior.order))[prior.order].clip(0.05)
        self._mattered = np.zeros(count)
        self._tuned, self.effort, self.strong = 0, _EFFORTS[0], 0

    def see(self, problem: Problem) -> None:
        """Carry on under this plain problem, which has the same function."""
        block: Any = problem.block
        self.moments, prior = block.moments, self.prior
        gammas = (prior.term_shape, prior.term_rate, prior.decay, problem.normal.prior)
        self.priors = Hyperpriors(*(float(x) for g in gammas for x in (g.shape, g.rate)))

    def step(self, tuning: bool, free_noise: bool = True) -> None:
        self.strong = sweep(
            self.moments,
            self.terms,
            self.priors,
            self.visit,
            self.state,
            free_noise,
            self.effort,
            self.rng,
        )
        if free_noise and self.moments.rows <= _FEW_ROWS:
            self._free_the_noise()
        if tuning:
            self.effort = _EFFORTS[max(least for least in _EFFORTS if least <= self.strong)]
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
        excess = np.maximum(self.state.noise_variance[0] - NOISE_FLOOR, 1e-300)
        arrays = {name: array.copy() for name, array in self.state._asdict().items()}
        return arrays | {"noise_variance": excess}

    def complete(self, records: list[Draws]) -> dict[str, np.ndarray]:
        """Recorded states as draws of the joint model's free variables."""
        draws = {name: np.stack([record[name] for record in records]) for name in records[0]}
        weight = draws.pop("weight")
        # A sleeping term's weights are zero in the sweep, and follow their prior in the model.
        log_variance = self.prior.log_variance(draws)
        awake = (weight != 0) & (log_variance > -100)
        standard = self.rng.standard_normal(weight.shape)
        standard[awake] = weight[awake] * np.exp(-log_variance[awake] / 2)
        return {**draws, "standard_weight": standard}


class AugmentedChain(Chain):
    """Given each row's variance and each censored row's value, the noise is normal again."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        super().__init__(first_surrogate(problem.noise).pose(problem), rng)
        self.functions = problem.block.functions  # type: ignore[attr-defined]
        for _ in range(_PLAIN_SWEEPS):
            super().step(tuning=False)
        self.noise = NoiseChain(problem.noise, rng)
        self.noise.warm_up(self.state.weight @ self.functions)
        self._sweeps = 0

    def step(self, tuning: bool, free_noise: bool = False) -> None:
        if self._sweeps % _SWEEPS_A_GRAM == 0:
            self.noise.step(self.state.weight @ self.functions)
            target, pattern, self.state.noise_variance[0] = self.noise.as_normal()
            white_target = whitened(target[None], pattern)[0]
            self.moments = moments_of(whitened(self.functions, pattern), white_target)
        self._sweeps += 1
        super().step(tuning, free_noise=False)

    def record(self) -> Draws:
        terms = {name: x for name, x in super().record().items() if name != "noise_variance"}
        return terms | self.noise.record()
