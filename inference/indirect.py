"""A method that cannot take a problem's noise runs on its surrogate. The noise is drawn afterwards."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from operator import call

import numpy as np
import xarray as xr

from ..models.algebra.chunks import Draws, chunks, select
from ..models.core.problem import Problem
from ..models.core.structures import HasTermPrior
from .convergence import convergence
from .gibbs.guide import from_anova
from .laplace import fit_normal
from .results import flatten, to_datatree
from .settings import MIN_ESS, Settings
from .surrogate.matching import Matched, SampledNoise, match_in_rounds, with_noise
from .surrogate.noise_chain import NoiseChain
from .surrogate.surrogate import Surrogate

_MOST_REFITS, _REFIT_DRAWS, _EVIDENCE_DRAWS = 12, 50, 50
_AMPLE_ESS = 2 * MIN_ESS  # which R-hat needs, to pass as well


def match_surrogate(problem: Problem, settings: Settings) -> Matched:
    rng = np.random.default_rng(settings.seed)
    start = from_anova(problem, rng)
    if isinstance(problem.block, HasTermPrior):
        return start
    quick = settings.interim(_REFIT_DRAWS)
    last: dict[str, np.ndarray] = {}

    def sample(current: Surrogate) -> Draws:
        draws = flatten(fit_normal(current.pose(problem), quick, last))
        last.update({name: np.median(values, axis=0) for name, values in draws.items()})
        return draws

    return match_in_rounds(problem, start.surrogate, sample, 1, _MOST_REFITS, rng)


def with_real_noise(
    run: Callable[[Problem, Settings], Iterable[xr.DataTree]],
    posed: Problem,
    problem: Problem,
    matched: Matched,
    settings: Settings,
) -> Iterator[xr.DataTree]:
    """`run` a method on the problem as it is `posed` under the surrogate, and add the real noise."""
    rng = np.random.default_rng(settings.seed + 1)
    noises: list[_NoiseGivenF] = []
    has_mixed = False
    for normal in run(posed, replace(settings, wants_pareto_k=False)):
        count, sweeps = normal["posterior"].sizes["chain"], normal.attrs.get("sweeps_a_draw")
        noises = noises or [
            _NoiseGivenF(problem, matched.surrogate, own) for own in rng.spawn(count)
        ]
        # A step for each sweep, or two for a spread, until the noise has mixed. It never holds f back.
        steps = 1 if has_mixed else (sweeps or 1) * (1 + bool(problem.spread))
        jobs = [
            partial(noises[i].draw, flatten(normal.isel(chain=[i])), sweeps, steps)
            for i in range(count)
        ]
        idata = to_datatree(problem, settings.map(call, jobs))
        if "sample_stats" in normal:
            idata["sample_stats"] = normal["sample_stats"].to_dataset()
        if "approximation" in normal:
            outcome = normal["approximation"].to_dataset()
            gap = _evidence_gap(problem, matched.surrogate, flatten(normal), rng)
            moved = outcome[["log_evidence", "objective", "final_objective"]] + gap
            idata["approximation"] = outcome.assign(moved.data_vars)
        idata.attrs = {
            **normal.attrs,
            "surrogate": "converged" if matched.converged else "unconverged",
        }
        yield idata
        noise_sd = flatten(idata)["noise_sd"][None]
        has_mixed = bool(sweeps) and convergence(noise_sd, count)["ess_bulk"].item() > _AMPLE_ESS


class _NoiseGivenF:
    """One chain's noise. A chain that has only grown longer keeps what was drawn for its old sweeps."""

    def __init__(self, problem: Problem, guide: Surrogate, rng: np.random.Generator) -> None:
        self.block, self.noise = problem.block, SampledNoise(problem, guide, rng)
        self.records: dict[int, dict[str, np.ndarray]] = {}

    def draw(self, draws: Draws, sweeps_a_draw: int | None, steps: int) -> dict[str, np.ndarray]:
        records, rows = self.records if sweeps_a_draw else {}, self.noise.rows
        sweeps = (sweeps_a_draw or 1) * np.arange(1, len(draws["noise_sd"]) + 1)
        new = np.flatnonzero(~np.isin(sweeps, list(records)))
        for part in chunks(len(new), len(rows)):
            functions = self.block.at_rows(select(draws, new[part]), rows).T.copy()
            if self.noise.chain.noise.spread and not records:
                self.noise.tune_at(functions[0])
            for sweep, f in zip(sweeps[new[part]], functions, strict=True):
                records[sweep] = [self.noise.draw(f) for _ in range(steps)][-1]
        return with_noise(draws, [records[sweep] for sweep in sweeps.tolist()])


def _evidence_gap(
    problem: Problem, surrogate: Surrogate, draws: Draws, rng: np.random.Generator
) -> float:
    """What the log evidence gains, on average, when the real likelihood replaces the surrogate."""
    noise, gaps = problem.noise, []
    few = select(draws, slice(None, None, max(len(draws["noise_sd"]) // _EVIDENCE_DRAWS, 1)))
    chain, functions = NoiseChain(surrogate, rng), problem.block.at_rows(few).T.copy()
    chain.warm_up(functions[0])
    for f, noise_sd in zip(functions, few["noise_sd"], strict=True):
        chain.step(f, tuning=False)
        if (
            noise.effects
        ):  # at the surrogate's own variances, or their scatter would pass for a gain
            place = chain.given_f.place_of(f, chain.effect)
            chain.variables = chain.variables | {
                name: surrogate.variables[name] for name in noise.effects.priors
            }
            chain.effect = chain.given_f.at(f, place)
        predictor = chain.predictor(f)
        relative = surrogate.level * (problem.table.scale.unit / noise_sd) ** 2
        gap = noise.log_likelihood(predictor, chain.variables, chain.spread).sum()
        gap -= _log_normal(surrogate.row_target - predictor, surrogate.precision * relative)
        if effects := noise.effects:
            gap += effects.log_density(chain.effect, chain.variables).sum()
            missed = surrogate.group_target - effects.innovations(chain.effect, surrogate.law[0])
            gap -= _log_normal(missed, surrogate.group_precision * relative)
        gaps.append(gap)
    return float(np.mean(gaps) - surrogate.covariance.log_determinant / 2)


def _log_normal(residual: np.ndarray, precision: np.ndarray) -> float:
    return np.sum(np.log(precision / (2 * np.pi)) - precision * residual**2) / 2
