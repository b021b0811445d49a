"""One chain of the Gibbs sampler under any likelihood: sweeps propose, and Metropolis corrects.

A sweep under the surrogate is reversible. So accepting it with the ratio of the real likelihood to the
surrogate leaves the real posterior unchanged, and the surrogate's Gram matrix is never rebuilt. Its slope
is taken afresh from the real likelihood in each sweep, at a fixed f near the posterior mean.

Where too few sweeps are accepted, the weights persist through them and move by a Hamiltonian step. If
that is not enough, the terms are proposed in several stages.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...models.algebra.chunks import Draws
from ...models.algebra.evidence import Moments, combine, project
from ...models.core.problem import Problem
from ..surrogate.matching import Matched
from ..surrogate.noise_chain import NoiseChain
from .chain import Chain
from .collinear import exchange_pair, worth_trying
from .given_noise import GivenNoise
from .hamiltonian import Hamiltonian, acceptance
from .hyperparameters import draw_families
from .rescaling import rescale
from .state import Setting, State
from .sweep import Plan, plan_sweep, update_terms, weight_variances

_SURROGATE_SWEEPS = 30  # which bring a chain from its start to where proposals are good
_WINDOW = 15  # sweeps between changes of caution
_LOW, _HIGH = 0.65, 0.88  # rates of acceptance
_MOST_CAUTION = 5
_SELDOM = 4  # sweeps to a Hamiltonian step, where they redraw the weights themselves


class CorrectedChain(Chain):
    def __init__(
        self, problem: Problem, guide: Matched, posed: Problem, rng: np.random.Generator
    ) -> None:
        """`posed` is the problem under the guide's surrogate."""
        super().__init__(posed, rng)
        block: Any = problem.block
        self.surrogate, self.functions = guide.surrogate, block.functions
        self.state.noise_variance[0] = self.surrogate.level
        for _ in range(_SURROGATE_SWEEPS):
            super().step(tuning=True, free_noise=False)
        self.f = combine(self.functions, self.state.weight)
        self.noise, self.hamiltonian = (
            NoiseChain(self.surrogate, rng),
            Hamiltonian(self.functions, rng),
        )
        self.noise.warm_up(self.f)

        # The mean of f, and the variance that f brings to each row's predictor. Tuning refines both.
        samples, given = guide.draws["weight"] @ self.functions, GivenNoise(self.noise, self.f)
        self.centre = samples.mean(axis=0)
        self.scatter = np.var([given.predictor(own) for own in samples], axis=0) + 1e-12
        # At 0 a sweep redraws the weights. From 1 they persist, and it has 2^(caution - 1) stages.
        self.caution, self._least_caution = 2, 0
        self._sweeps = 0
        self._chances: list[float] = []

    @np.errstate(all="ignore")  # proposals probe extremes, and what is not finite is rejected
    def step(self, tuning: bool, free_noise: bool = False) -> None:
        self.noise.step(self.f, tuning)
        given, width = GivenNoise(self.noise, self.f), np.sqrt(3 * self.scatter)
        level = self.state.noise_variance[0] = self.surrogate.level_under(self.noise.variables)
        self.effort = self.effort._replace(persistent=self.caution > 0)
        setting = self.setting(self.surrogate.level)
        plan, covariance = plan_sweep(setting, self.rng), self.surrogate.covariance

        slope = given.slope(self.centre, width)
        columns = np.concatenate([np.arange(*span) for span in plan.spans])
        projection = project(self.functions, columns, covariance.solve(self.centre) + level * slope)
        moments = self.moments._replace(projection=projection)

        def log_ratio(f: np.ndarray) -> float:
            white = covariance.whiten(f - self.centre)
            return given.log_density(f) - slope @ (f - self.centre) + white @ white / (2 * level)

        chance = self._propose(moments, setting, plan, log_ratio)
        self._sweeps += 1
        if self.caution or self._sweeps % _SELDOM == 0:
            variance = weight_variances(setting)
            self.f = self.hamiltonian.step(
                self.state, self.f, variance, moments, given, width / 3, tuning
            )
            self.f = rescale(
                setting, self.functions, self.f, self.surrogate.precision, given, self.rng
            )
        self.noise.move_to(self.f)
        draw_families(setting, self.rng)
        if tuning:
            self.tune()
            self._adapt(given, chance)

    def _propose(
        self,
        moments: Moments,
        setting: Setting,
        plan: Plan,
        log_ratio: Callable[[np.ndarray], float],
    ) -> float:
        """Update the plan's terms, stage by stage. Returns the stages' mean chance of acceptance."""
        state, count, current = self.state, len(plan.order), log_ratio(self.f)
        before = State(*(array.copy() for array in state))

        def correct() -> float:
            nonlocal current
            f = self.f + combine(self.functions, state.weight - before.weight)
            chance = acceptance((proposed := log_ratio(f)) - current)
            if is_accepted := self.rng.random() < chance:
                self.f, current = f, proposed
            for new, old in zip(state, before, strict=True):
                np.copyto(*((old, new) if is_accepted else (new, old)))
            return chance

        stages, chances = int(np.clip(2 ** (self.caution - 1), 1, max(count, 1))), []
        for stage in range(stages):
            own = slice(stage * count // stages, (stage + 1) * count // stages)
            self.strong = update_terms(
                moments, setting, Plan(plan.order[own], plan.lot[own], plan.spans), self.rng
            )
            chances.append(correct())
        for pair in worth_trying(self.pairs, setting, plan, self.rng):
            if exchange_pair(pair, moments, setting, plan, self.rng):
                correct()
        return float(np.mean(chances))

    def _adapt(self, given: GivenNoise, chance: float) -> None:
        rate, change = (
            1 / (_WINDOW + self._sweeps / 2),
            given.predictor(self.f) - given.predictor(self.centre),
        )
        self.centre = self.centre + rate * (self.f - self.centre)
        self.scatter = self.scatter + rate * (change**2 - self.scatter)
        self._chances.append(chance)
        if len(self._chances) == _WINDOW:
            accepted, self._chances = np.mean(self._chances), []
            if accepted < _LOW:
                self.caution = min(self.caution + 1, _MOST_CAUTION)
                self._least_caution = 1
            elif accepted > _HIGH:
                self.caution = max(self.caution - 1, self._least_caution)

    def record(self) -> Draws:
        terms = {name: x for name, x in super().record().items() if name != "noise_variance"}
        return terms | self.noise.record()
