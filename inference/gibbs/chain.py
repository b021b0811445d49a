"""One chain of the Gibbs sampler, under normal noise."""

from typing import Any, NamedTuple

import numpy as np

from ...models.algebra.chunks import Draws
from ...models.algebra.evidence import NEGLIGIBLE, NOISE_FLOOR, draw_standard_weights
from ...models.core.problem import Problem
from ...models.core.term_prior import TermPrior
from .collinear import alike_pairs
from .hyperparameters import draw_collapsed_noise
from .normal_sweep import sweep
from .state import Effort, Hyperpriors, Setting, State, Terms, term_shapes

_TUNING_WINDOW = 25
_FEW_ROWS = 40


class Attention(NamedTuple):
    """How much of a sweep goes to terms that are in doubt, which is what makes their `prob` mix."""

    rounds: int  # of a term that is as often on as off
    visits: float  # to an inactive term, for each sweep in which it matters


THOROUGH, HASTY = Attention(4, 4.0), Attention(1, 2.0)
# By the count of strong weights: the more there are, the costlier it is to integrate them out.
_EFFORTS = {
    0: Effort(4.0, 1, halvings=0),
    80: Effort(8.0, 2, halvings=0),
    250: Effort(8.0, 2, halvings=1),
    600: Effort(8.0, 2, halvings=2),
    1200: Effort(8.0, 2, halvings=3),
}
_CHEAP_EXCHANGES = 150  # strong weights, past which a factorisation for one pair costs too much
_FIRST_TERMS = 100  # at most about so many start active


class Chain:
    """One chain's state, and how often it looks at each inactive term."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        block: Any = problem.block
        self.prior: TermPrior = block.term_prior
        self.log_variance = block.log_variance
        prior, basis, self.rng = self.prior, self.prior.basis, rng
        owners, members = np.array(
            sorted((i, t) for t, own in enumerate(basis.terms) for i in own.inputs)
        ).T
        by_input = members.copy(), np.searchsorted(owners, np.arange(len(basis.names) + 1))
        self.terms = Terms(
            basis.starts,
            basis.order,
            basis.log_frequency,
            basis.candidates,
            basis.inputs,
            *by_input,
        )
        self.see(problem)
        self.pairs = self._alike = alike_pairs(self.moments.gram, self.terms)

        # Chains start apart. Main effects start large, so that inputs which cancel find each other.
        count, orders = len(basis.order), basis.order.max() + 1
        large = (basis.order == 0) & (rng.random(count) * basis.candidates[0] < _FIRST_TERMS)
        self.state = State(
            log_term_variance=np.where(large, rng.uniform(-5, 0, count), -100.0),
            decay=rng.gamma(prior.decay.shape, 1 / prior.decay.rate, count),
            term_shape=rng.uniform(0.2, 2, orders),
            term_rate=rng.uniform(0.2, 2, orders),
            input_activity=np.ones(len(basis.names)),
            noise_variance=rng.uniform(0.1, 1, 1),
            weight=np.zeros(basis.starts[-1]),
        )
        self.visit, self.rounds = np.ones(count), np.ones(count, dtype=np.int64)
        self._least_visit = np.minimum(1, 10 / np.bincount(basis.order))[basis.order].clip(0.05)
        self._mattered, self._sweeps = np.zeros(count), 0
        self.effort, self.strong, self.attention = _EFFORTS[0], 0, THOROUGH

    def see(self, problem: Problem) -> None:
        """Carry on under this normal problem, which has the same function."""
        self.moments, prior = problem.moments, self.prior
        gammas = (
            prior.term_shape,
            prior.term_rate,
            prior.input_activity,
            prior.decay,
            problem.normal.prior,
        )
        self.priors = Hyperpriors(*(x for gamma in gammas for x in gamma))

    def step(self, tuning: bool, free_noise: bool = True) -> None:
        setting = self.setting(self.state.noise_variance[0])
        self.strong = sweep(self.moments, setting, self.pairs, free_noise, self.rng)
        if free_noise and self.moments.rows <= _FEW_ROWS:
            self._free_the_noise()
        self.note(tuning)

    def setting(self, noise_variance: float) -> Setting:
        """A term is inactive where neither noise of this variance nor its own prior can tell it from 0."""
        rows, usual = self.moments.rows, self.priors.rate_rate / self.priors.rate_shape
        floor = float(np.log(NEGLIGIBLE * min(noise_variance / rows, usual / 100)))
        shapes = term_shapes(self.terms, self.state)
        return Setting(
            self.terms,
            self.state,
            self.priors,
            shapes,
            self.visit,
            self.rounds,
            floor,
            rows,
            self.effort,
        )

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

    def note(self, tuning: bool) -> None:
        """Count the terms that matter to the data. While tuning, also adapt the sweep to them."""
        sampling_variance = self.state.noise_variance[0] / self.moments.rows
        self._mattered += self.state.log_term_variance > np.log(sampling_variance)
        self._sweeps += 1
        if tuning:
            self.effort = _EFFORTS[max(least for least in _EFFORTS if least <= self.strong)]
            self.pairs = self._alike if self.strong <= _CHEAP_EXCHANGES else self._alike[:0]
            if self._sweeps % _TUNING_WINDOW == 0:
                self.attend(self.often)

    @property
    def often(self) -> np.ndarray:
        """The part of the sweeps in which each term has mattered."""
        return self._mattered / max(self._sweeps, 1)

    def attend(self, often: np.ndarray) -> None:
        """Look oftener at terms that matter, or are like one that does, and longest at those in doubt."""
        doubt = 2 * np.sqrt(often * (1 - often))
        self.rounds = np.round(self.attention.rounds * doubt).clip(1).astype(np.int64)
        alike = often.copy()
        np.maximum.at(alike, self._alike, often[self._alike[:, ::-1]] / 16)
        self.visit = np.clip(self.attention.visits * alike, self._least_visit, 1)

    def move_to(self, point: Draws) -> None:
        """Take up a position given as the joint model's free variables."""
        weight = np.exp(self.log_variance(point) / 2) * point["standard_weight"]
        position = {
            **point,
            "weight": weight[: len(self.state.weight)],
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
        # Inactive weights are zero in the sweep, and follow their prior in the model.
        log_variance = self.log_variance(draws)
        active = (weight != 0) & (log_variance > -100)
        standard = self.rng.standard_normal(weight.shape)
        standard[active] = weight[active] * np.exp(-log_variance[active] / 2)
        return {**draws, "standard_weight": standard}
