"""The changes that the pilot may try. Each proposer looks at the current trial for a reason to."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from ...models.bases.sizing import MAX_FUNCTIONS, USUAL_FUNCTIONS
from ...models.core.model import Model
from ...models.likelihoods.likelihood import LIKELIHOODS
from ...models.likelihoods.normal import Normal
from ...models.likelihoods.skewed import Skewed
from ...models.likelihoods.student_t import StudentT
from ...models.sparse_anova import SparseAnova
from .loop import Change
from .missing_terms import Scores
from .residuals import (
    are_predictable,
    gain_from_tails,
    gross_rows,
    is_skewed,
    predictors_of,
    robust_sd,
    spread_inputs,
)
from .trial import TIED, Trial

# The price of another scale, and of other tails than the normal's. Short trials score a model only to
# within about this, and a worse model gains this much by chance under one time in 100.
MARGIN = 5.0
# The gain for each row that heavy tails must promise. A t of 7 degrees of freedom gives it, and milder
# tails mislead no one.
_HEAVY = 0.02
_GROSS = 0.4  # the gain for each row that only gross errors bring
_DISCOUNTED = 3.0  # robust sds
_MOSTLY_TIED = 0.5
_WIDE_RATIO = 1.5  # over a narrower range the logarithm is all but straight
_ROOT_RATIO = 4.0  # and over one narrower than this, a root is all but the one or the other
_ROOT_PRICE = 2.0  # it is harder to read than either
_ERROR_PRICE = 0.125  # for each row and unit of log squared error: a quarter of a normal density's
# For each row. The score flatters raw inputs: a term that fits one far row has seen it, even held out.
_RAW_PRICE = 0.1
_MOST_REFINED = 30  # inputs of a wide table that get the usual functions


def _priced(trial: Trial, models: Iterable[SparseAnova]) -> list[Change]:
    def price(model: SparseAnova) -> float:
        kind = model.likelihood_for()
        is_transformed = bool(model.is_logarithmic or model.power or not kind.is_additive)
        return MARGIN * (is_transformed + kind.downweights) + _ROOT_PRICE * bool(model.power)

    return [Change(own, price(own) - price(trial.model)) for own in dict.fromkeys(models)]


def noise(trial: Trial, tails: bool, spread: bool) -> list[Change]:
    """Heavy tails, skew and heteroscedasticity, only where the held-out residuals show them."""
    model, table = trial.model, trial.table
    if not trial.noise.likelihood.is_additive:
        return []
    residual, is_degenerate = trial.residual, trial.tied > TIED or trial.is_noise_free
    # Only heavy tails let the posterior weigh whether such a row is an effect or an error.
    is_in_doubt = tails and not is_degenerate and trial.lone_rows.any()
    if spread:
        names = () if is_degenerate else spread_inputs(table, residual * trial.spread, trial.group)
        if not names or not set(names) <= set(
            model.spread if isinstance(model.spread, tuple) else ()
        ):
            model = replace(model, spread=names or False)
    if tails:
        heavy = is_in_doubt or gain_from_tails(residual) > max(MARGIN, _HEAVY * table.rows)
        if is_degenerate:
            far = gross_rows(residual) & (np.abs(residual * trial.sd) > 0.5)
            heavy = heavy and far.any() and trial.tied <= _MOSTLY_TIED
        # A symmetric distribution would take a skewed tail for outliers, and so miss the target's mean.
        kind = (
            Skewed if is_skewed(residual) and not is_degenerate else StudentT if heavy else Normal
        )
        model = replace(model, likelihood=kind.name)
    # Each can pass for the other, so they are offered one at a time.
    present = trial.model
    changes = _priced(
        trial,
        [replace(model, spread=present.spread), replace(model, likelihood=present.likelihood)],
    )
    if is_in_doubt and model.likelihood != present.likelihood:
        changes[0] = changes[0]._replace(price=-table.rows)  # the scores cannot judge this
    return [change._replace(is_sound=partial(_keeps_the_signal, trial)) for change in changes]


def _keeps_the_signal(before: Trial, after: Trial) -> bool:
    """A noise model can win on density by taking part of f for noise.

    Then its mean predicts worse, or the inputs can tell which rows it discounts. That last is borne only
    where gross errors leave no choice, and for lone rows, which their inputs single out by definition.
    """
    if after.error > before.most_error:
        return False
    is_forced = (
        after.score - before.score > _GROSS * after.table.rows and after.error <= before.error
    )
    if is_forced or not after.noise.likelihood.downweights or before.noise.likelihood.downweights:
        return True
    residual = after.residual - np.median(after.residual)
    discounted = np.abs(residual) > _DISCOUNTED * robust_sd(residual)
    return not are_predictable(after.table, discounted & ~before.lone_rows, after.group)


def scale(trial: Trial, asked: Model) -> list[Change]:
    """The target, its logarithm, or another link: each with the simplest noise, and with the present."""
    model, table, target = trial.model, trial.table, trial.table.encoded_target
    if trial.is_noise_free:
        return []
    simplest = replace(
        model,
        likelihood=Normal.name,
        log_target=False,
        power=False,
        spread=asked.spread if isinstance(asked.spread, tuple) else False,
    )
    likelihood = trial.noise.likelihood
    noises = [simplest, model][: 1 + (likelihood.is_additive and not likelihood.is_logarithmic)]
    if not likelihood.is_additive:  # a link may have won only by absorbing outliers
        noises.append(replace(simplest, likelihood=StudentT.name))
    is_wide = target.min() > 0 and target.max() > _WIDE_RATIO * target.min()
    logs = [
        log
        for log, link in ((False, "identity"), (True, "log"))
        if link != table.link and (is_wide or not log)
    ]
    models = [replace(own, log_target=log, power=False) for log in logs for own in noises]
    if asked.takes_any_outcome and likelihood.is_additive and not (asked.spread or asked.bounds):
        models += [
            replace(simplest, likelihood=kind.name, log_target=kind.is_logarithmic)
            for kind in LIKELIHOODS.values()
            if kind.is_worth_trying(table)
        ]
    return _rescaled(trial, models)


def power(trial: Trial) -> list[Change]:
    """The nearest root, between the target and its logarithm."""
    model, target, likelihood = trial.model, trial.table.encoded_target, trial.noise.likelihood
    is_exact = (
        trial.is_noise_free and not model.power
    )  # a root that has come close may not be the best
    if is_exact or not 0 < _ROOT_RATIO * target.min() < target.max():
        return []
    root = 0.25 if trial.table.scale.is_exponential or model.power == 0.5 else 0.5
    name = (
        likelihood.name if likelihood.is_additive and not likelihood.is_logarithmic else Normal.name
    )
    return _rescaled(trial, [replace(model, likelihood=name, log_target=False, power=root)])


def _rescaled(trial: Trial, models: Iterable[SparseAnova]) -> list[Change]:
    """A density hardly minds a mean that overshoots the largest targets, so their error is charged too."""

    def surcharge(after: Trial) -> float:
        if after.table.censored is not None or trial.table.censored is not None:
            return 0.0
        return _ERROR_PRICE * trial.table.rows * np.log(after.target_error / trial.target_error)

    return [
        change._replace(is_sound=_keeps_the_mean, surcharge=surcharge)
        for change in _priced(trial, models)
    ]


def _keeps_the_mean(trial: Trial) -> bool:
    residual = trial.noise.likelihood.unexplained(
        trial.noise.response, trial.cavity.mean, trial.last_draw
    )
    return not predictors_of(trial.table, residual, trial.group)


def raw_inputs(trial: Trial) -> list[Change]:
    return [Change(replace(trial.model, compress=False), _RAW_PRICE * trial.table.rows)]


def terms(
    trial: Trial, pairs: bool, triples: bool, functions: bool, surfaces: bool
) -> list[Change]:
    """More terms, and finer ones. The prior can switch them off again, so they need only do no harm."""
    model, names, scores = trial.model, trial.table.names, Scores(trial)

    def named(inputs: tuple[int, ...]) -> tuple[str, ...]:
        return tuple(names[index] for index in inputs)

    finer = scores.finer_main_effects() if functions else {}
    finer |= scores.finer_interactions() if surfaces else {}
    if pairs and functions and (model.functions or 0) < USUAL_FUNCTIONS:
        room = max(min(_MOST_REFINED, trial.table.rows // 15) - len(model.finer or {}), 0)
        coarse = [i for i in scores.leading_inputs if (names[i],) not in (model.finer or {})][:room]
        finer = {(int(index),): USUAL_FUNCTIONS for index in coarse} | finer
    known = {tuple(sorted(map(names.index, term))) for term in model.interactions or ()}
    added = scores.pairs({term for term in known if len(term) == 2}) if pairs else []
    if triples and not added:  # a missing pair can pass for a three-way term
        added = scores.triples({term for term in known if len(term) == 3})
    if triples and not added:
        added = scores.higher_terms(known)
    if trial.block.size + sum(finer.values()) + scores.size_of(added) > MAX_FUNCTIONS:
        return []
    if finer:
        model = replace(
            model, finer={**(model.finer or {}), **{named(t): n for t, n in finer.items()}}
        )
    if added:
        listed = [named(term) for term in sorted([*known, *added])]
        model = replace(model, order=max(map(len, listed)), interactions=listed)
    return [Change(model, -MARGIN)]


def related_likelihood(trial: Trial) -> list[Change]:
    """Its rival; or its special case, which need only do no harm."""
    likelihood = trial.noise.likelihood
    if likelihood.rival:
        return [Change(replace(trial.model, likelihood=likelihood.rival), 0.0)]
    if not likelihood.is_nearly_simpler(trial.draws, trial.noise.response):
        return []
    return [Change(replace(trial.model, likelihood=likelihood.simpler), -MARGIN)]
