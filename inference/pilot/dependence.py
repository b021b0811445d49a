"""Proposers of what rows share: autocorrelated noise, clusters and random slopes.

Each has a variance that can fall to zero, and leaving it out finds effects that are not there. So where
the residuals show a reason, it need only do no harm.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri, fdtrc, ndtri

from ...models.observation.slopes import MOST_FUNCTIONS, Slopes
from ...tables.groups import Groups, possible_clusters
from ...tables.times import likeness
from .loop import Change
from .proposers import MARGIN
from .residuals import autocorrelation
from .trial import Trial

_FAINT_EFFECTS = 0.2  # of the error in a group's mean, the part that is its effect
_CLEARLY = 2.3  # standard errors
# The product of the residuals' and an input's autocorrelation. Twice it is about the part by which the
# variance of that input's effect is understated.
HARMFUL = 0.15
_FALSE_CLUSTERS, _FALSE_SLOPES = 0.01, 0.05  # the chance that a table without them is given a trial
_LEAST_DESIGN_EFFECT = 2.0  # by which clusters must raise the variance of their means
_PROBES, _SCREENED_INPUTS, _MOST_SLOPES = 4, 40, 6


def independent_repeats(trial: Trial) -> list[Change]:
    """No group effects, if they are small beside the error of their rows' mean."""
    effects = trial.noise.effects
    if not (effects and effects.repeats) or trial.matched.surrogate.part_between >= _FAINT_EFFECTS:
        return []
    return [Change(replace(trial.model, group_effects=False), -MARGIN)]


def serial(trial: Trial) -> list[Change]:
    table, time = trial.table, trial.time
    if time is None or trial.model.autocorrelation:
        return []
    pairs = time.neighbours(table.groupings)
    least, change = _CLEARLY / np.sqrt(len(pairs[0])), replace(trial.model, autocorrelation=True)
    if time.column is None:
        least = max(least, HARMFUL / max(likeness(table.values, pairs), HARMFUL))
    if autocorrelation(trial.standard_score, pairs) > least:
        return [Change(change, -MARGIN)]
    # With no time among the inputs, curves in those that drift can stand in for it and hide the sign.
    is_hidden = time.column is None and autocorrelation(_linear_residual(trial), pairs) > least
    return [Change(change, MARGIN)] if is_hidden else []


def _linear_residual(trial: Trial) -> np.ndarray:
    """From the first function of each main effect that matters."""
    basis, target = trial.block.basis, trial.matched.surrogate.row_target - trial.matched.row_effect
    design = trial.block.functions[
        [0, *basis.starts[trial.active[basis.order[trial.active] == 0]]]
    ].T
    return target - design @ np.linalg.lstsq(design, target)[0]


def clusters(trial: Trial) -> list[Change]:
    """The input whose sets of rows stray most surely from a smooth function of it."""
    table, chances = trial.table, {}
    for index, groups in possible_clusters(table.inputs, table.values).items():
        if not any(own.columns and own.hold_constant(groups.codes) for own in table.groupings):
            chances[table.names[index]] = _chance_of_roughness(trial, index, groups)
    if not chances or min(chances.values()) * len(chances) > _FALSE_CLUSTERS:
        return []
    names = (*(trial.model.clusters or ()), min(chances, key=lambda name: chances[name]))
    return [Change(replace(trial.model, clusters=names, group_effects=True), -MARGIN)]


def _chance_of_roughness(trial: Trial, index: int, groups: Groups) -> float:
    """That the groups' means lie so far from their neighbours' line by luck. A median ignores steps."""
    table, basis, surrogate = trial.table, trial.block.basis, trial.matched.surrogate
    between = {i for i, own in enumerate(table.values.T) if groups.hold_constant(own)}
    is_within = np.array([not between.issuperset(term.inputs) for term in basis.terms])[basis.owner]
    weight = trial.draws["weight"].mean(axis=0) * is_within
    rest = surrogate.row_target - trial.matched.row_effect - weight @ trial.block.functions

    # Repeats are one piece of evidence.
    rows = np.unique(trial.group, return_index=True)[1]
    rows = rows[~np.isnan(table.values[rows, index])]
    x, codes = np.unique(table.values[rows, index], return_inverse=True)
    total = np.bincount(codes, precision := surrogate.precision[rows])
    mean, freedom = np.bincount(codes, precision * rest[rows]) / total, len(rows) - len(x)
    if freedom < len(x) / 2:
        return 1.0
    variance = precision @ (rest[rows] - mean[codes]) ** 2 / freedom / total
    part = (x[1:-1] - x[:-2]) / (x[2:] - x[:-2])
    strays = (mean[1:-1] - (1 - part) * mean[:-2] - part * mean[2:]) ** 2
    strays /= variance[1:-1] + (1 - part) ** 2 * variance[:-2] + part**2 * variance[2:] + 1e-300
    if (
        design_effect := min(np.median(strays) / chdtri(1, 0.5), strays.mean())
    ) < _LEAST_DESIGN_EFFECT:
        return 1.0
    # The median of so many overlapping squares is about as steady as the mean of a third as many.
    return float(fdtrc(len(strays) / 3, freedom, design_effect))


def slopes(trial: Trial) -> list[Change]:
    """For each input whose effect the scores say differs between groups, the functions that do."""
    table, effects, known = trial.table, trial.noise.effects, dict(trial.model.slopes or {})
    leading = np.argsort(-trial.block.hyperparameter(trial.draws).mean(axis=0))[:_SCREENED_INPUTS]
    found = {
        (groups.name, table.names[index]): _scores(trial, groups, table.names[index])
        for groups in (part.groups for part in (effects.grouped if effects else ()))
        for index in leading
        if groups.are_named and not groups.hold_constant(table.values[:, index])
    }
    bar, counts = -ndtri(_FALSE_SLOPES / max(len(found), 1)), dict(known)
    for key in sorted(found, key=lambda key: -found[key].max(initial=0)):
        clear = np.flatnonzero(found[key] > bar + 0.5 * np.arange(len(found[key])))
        if len(clear) and (key in counts or len(counts) < _MOST_SLOPES):
            counts[key] = max(counts.get(key, 0), int(clear[-1]) + 1)
    return [Change(replace(trial.model, slopes=counts), -MARGIN)] * (counts != known)


def _scores(trial: Trial, groups: Groups, name: str) -> np.ndarray:
    """For each function: how much its groups' weights scatter, as a standard normal would under none."""
    rng, scores = np.random.default_rng(0), []
    size = np.abs(trial.last_cavity.score) / np.sqrt(trial.last_cavity.score_variance)
    # No outlier may pass for a slope.
    score = trial.last_cavity.score * np.minimum(1, 4 * np.median(size) / 0.6745 / (size + 1e-300))
    for function in Slopes.of(trial.table, name, MOST_FUNCTIONS).design(trial.table.values).T:
        probes = function * rng.choice([-1, 1], (_PROBES, groups.count))[:, groups.codes]
        variance = np.bincount(
            groups.codes, (probes * trial.inverse_covariance(probes)).mean(axis=0)
        )
        ratio = np.sum(np.bincount(groups.codes, function * score) ** 2) / (variance.sum() + 1e-300)
        spread = 2 / 9 * np.sum(variance**2) / (variance.sum() ** 2 + 1e-300)
        scores.append(
            (np.cbrt(ratio) - 1 + spread) / np.sqrt(spread + 1e-300)
        )  # Wilson and Hilferty's
    return np.array(scores)
