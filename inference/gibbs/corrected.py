"""One chain of the Gibbs sampler under any likelihood: sweeps propose, and Metropolis corrects.

A sweep under the surrogate is reversible. So accepting it with the ratio of the real likelihood to the
surrogate leaves the real posterior unchanged. The surrogate's slope is taken afresh from the real
likelihood in each sweep, at a fixed f near the posterior mean. Random effects' variances and a
spread may be much in doubt, and then its Gram matrix follows them too.

Where too few sweeps are accepted, the weights persist through them and move by a Hamiltonian step. If
that is not enough, the terms are proposed in several stages.
"""

from typing import Any

import numpy as np

from ...models.algebra.chunks import Draws
from ...models.algebra.compiling import compiled
from ...models.algebra.evidence import Moments, combine, project
from ...models.core.problem import Problem
from ..surrogate.matching import Matched
from ..surrogate.noise_chain import NoiseChain
from .chain import Chain
from .collinear import exchange_next, planned_pairs
from .faint import FAINT_ROUNDS, redraw_faint
from .given_noise import GivenNoise
from .hamiltonian import Hamiltonian
from .hyperparameters import draw_families
from .judge import Gaussian, Judge
from .lone_rows import find_lone_rows, jump
from .rescaling import rescale
from .state import Setting
from .sweep import Plan, plan_sweep, update_terms, weight_variances

_SURROGATE_SWEEPS = 30  # which bring a chain from its start to where proposals are good
_WINDOW = 15  # sweeps between changes of caution
_LOW, _HIGH = 0.55, 0.85  # rates of acceptance
_MOST_CAUTION = 5
_CHEAP_GRAM = (3e7, 3e8)  # rows x columns^2, where acceptance is middling and where it is low
# One sweep in so many is cautious in any case: where the real likelihood has longer tails than the
# surrogate, a chain that is out in them refuses every bold proposal.
_SELDOM = 3
_SWEEPS_A_JUMP = 8  # at most, for each term that could fit a far row alone


@compiled
def _place(part: np.ndarray, columns: np.ndarray, gram: np.ndarray) -> None:
    """gram[np.ix_(columns, columns)] = part, which in NumPy takes as long as the product."""
    for i, row in enumerate(columns):
        for j, column in enumerate(columns):
            gram[row, np.uint64(column)] = part[i, j]


class CorrectedChain(Chain):
    def __init__(
        self, problem: Problem, guide: Matched, posed: Problem, rng: np.random.Generator
    ) -> None:
        """`posed` is the problem under the guide's surrogate."""
        super().__init__(posed, rng)
        block: Any = problem.block
        self.functions, self.hamiltonian = block.functions, Hamiltonian(block.functions, rng)
        self.state.noise_variance[0] = guide.surrogate.level
        for _ in range(_SURROGATE_SWEEPS):
            super().step(tuning=True, free_noise=False)
        self.f, self.noise = (
            combine(self.functions, self.state.weight),
            NoiseChain(guide.surrogate, rng),
        )
        self.noise.warm_up(self.f)
        self.follow(guide, posed)
        self._own_gram: np.ndarray | None = None

    def follow(self, guide: Matched, posed: Problem) -> None:
        """Propose from this guide's surrogate, and tune afresh."""
        self.see(posed)
        self.surrogate = self.noise.guide = guide.surrogate
        self.noise.forget()
        covariance = self.surrogate.covariance
        self._fixed = Gaussian(covariance, covariance.solve(self.surrogate.target))
        # The mean of f, and the variance that f brings to each row's predictor. Tuning refines both.
        samples, given = guide.draws["weight"] @ self.functions, GivenNoise(self.noise, self.f)
        self.centre = samples.mean(axis=0)
        self.scatter = np.var([given.predictor(own) for own in samples], axis=0) + 1e-12
        # At 0 a sweep redraws the weights. From 1 they persist, and it has 2^(caution - 1) stages.
        self.caution, self._least_caution, self._steps = 2, 0, 0
        self._chances: list[float] = []
        self._lone = (
            find_lone_rows(self.setting(self.surrogate.level), self.functions, self.noise)
            if self.noise.noise.likelihood.downweights
            else []
        )

    @np.errstate(all="ignore")  # proposals probe extremes, and what is not finite is rejected
    def step(self, tuning: bool, free_noise: bool = False) -> None:
        self._steps += 1
        caution = max(self.caution, 2 * (self._steps % _SELDOM == 0))
        self.state.weight[0] += self.noise.step(self.f, tuning, self.state.weight[0])
        self.effort = self.effort._replace(persistent=caution > 0)
        setting = self.setting(self.surrogate.level)
        for index in self.rng.permutation(len(self._lone))[::_SWEEPS_A_JUMP]:
            jump(self._lone[index], setting, self.functions, self.noise, self.rng)
        given, width = GivenNoise(self.noise, self.noise.f), np.sqrt(3 * self.scatter)
        self.state.noise_variance[0] = self.surrogate.level_under(self.noise.variables)
        plan = plan_sweep(setting, self.rng)
        gaussian, moments = self._proposal(plan, given.slope(self.centre, width))

        judge = Judge(self.state, self.functions, given, gaussian, self.rng)
        chance = self._propose(moments, setting, plan, judge, 2 ** max(caution - 1, 0))
        self.f = judge.f
        if caution:
            variance = weight_variances(setting)
            self.f = self.hamiltonian.step(
                self.state, self.f, variance, moments, given, width / 3, tuning
            )
            self.f = rescale(
                setting, self.functions, self.f, self.surrogate.precision, given, self.rng
            )

        # Any term may be faint, and only the fixed surrogate has moments for them all.
        judge.turn_to(self._fixed, self.f)
        for _ in range(FAINT_ROUNDS):
            draw_families(setting, self.rng)
            judge.keep()
            redraw_faint(self.moments, setting, self.rng)
            judge.decide()
        self.f = judge.f
        self.noise.move_to(self.f)
        self.note(tuning)
        if tuning:
            self.noise.learn()
            self._adapt(given, chance, plan)

    def _proposal(self, plan: Plan, slope: np.ndarray) -> tuple[Gaussian, Moments]:
        """The Gaussian with this slope at the centre, and its moments for the plan's columns."""
        columns = np.concatenate([np.arange(*span) for span in plan.spans])
        covariance, level = self.surrogate.covariance, self.state.noise_variance[0]
        if (gram := self._own_gram) is None:
            gram = self.moments.gram
        else:
            covariance = self.noise.local.whole_covariance.over(level)
            white = covariance.whiten(self.functions[columns])
            _place(white @ white.T, columns, gram)
        target = covariance.solve(self.centre) + level * slope
        projection = project(self.functions, columns, target)
        return Gaussian(covariance, target), self.moments._replace(gram=gram, projection=projection)

    def _propose(
        self, moments: Moments, setting: Setting, plan: Plan, judge: Judge, stages: int
    ) -> float:
        """Update the plan's terms, stage by stage. Returns the stages' mean chance of acceptance."""
        count, chances = len(plan.order), []
        stages = min(stages, max(count, 1))
        for stage in range(stages):
            own = slice(stage * count // stages, (stage + 1) * count // stages)
            self.strong = update_terms(
                moments, setting, Plan(plan.order[own], plan.lot[own], plan.spans), self.rng
            )
            chances.append(judge.decide())
        pairs = planned_pairs(self.pairs, plan, len(self.visit), self.rng)
        while len(pairs):
            pairs = exchange_next(pairs, moments, setting, plan, self.rng)
            judge.decide()
        return float(np.mean(chances))

    def _adapt(self, given: GivenNoise, chance: float, plan: Plan) -> None:
        rate = 1 / (_WINDOW + self._steps / 2)
        change = given.predictor(self.f) - given.predictor(self.centre)
        self.centre = self.centre + rate * (self.f - self.centre)
        self.scatter = self.scatter + rate * (change**2 - self.scatter)
        self._chances.append(chance)
        if len(self._chances) < _WINDOW:
            return
        accepted, self._chances = np.mean(self._chances), []
        is_cheap = len(self.f) * np.diff(plan.spans).sum() ** 2 < _CHEAP_GRAM[int(accepted < _LOW)]
        can_follow = given.effects or given.noise.spread
        if accepted < _HIGH and can_follow and is_cheap and self._own_gram is None:
            self._own_gram = np.zeros(self.moments.gram.shape)
            self._least_visit /= 3  # a visit now costs its part of that matrix
        elif accepted < _LOW:
            self.caution, self._least_caution = min(self.caution + 1, _MOST_CAUTION), 1
        elif accepted > _HIGH:
            self.caution = max(self.caution - 1, self._least_caution)

    def record(self) -> Draws:
        terms = {name: x for name, x in super().record().items() if name != "noise_variance"}
        return terms | self.noise.record()
