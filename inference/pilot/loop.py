"""The pilot's one loop. Proposers offer changes, each is tried, and one rule takes it or not.

A change is taken if its trial's held-out score beats the current one by more than its price. So the
pilot always ends on a model that it has tried.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...models.sparse_anova import SparseAnova
from ...tables.table import Table
from .trial import Trial

_MOST_TRIALS = 20
_NEVER = 1e18


class Change(NamedTuple):
    model: SparseAnova
    price: float  # in log density. It is negative for a change that only has to do no harm.
    is_sound: Callable[[Trial], bool] = lambda trial: True  # or its trial has no score
    surcharge: Callable[[Trial], float] = lambda trial: (
        0.0
    )  # the part of the price that its trial sets


type Proposer = Callable[[Trial], list[Change]]


def improve(
    start: Trial,
    table: Table,
    proposers: Mapping[str, Proposer],
    each: Callable[..., Iterable[Trial]],
) -> tuple[list[Trial], pd.DataFrame]:
    """The last trial that was taken under each set of options, and a row for each change that was tried.

    `each` maps, side by side.
    """
    current, tried = start, [start.model]
    path = [current]
    history: list[tuple[Any, ...]] = []
    # Options that lost, and a step that failed, are tried again only once the score has gained more than
    # they fell short by.
    retry_above: dict[frozenset, float] = {}

    def is_open(change: Change) -> bool:
        step = (options := _options(change.model)) - _options(current.model)
        bar = max(retry_above.get(own, -np.inf) for own in (options, step))
        return (not step or current.score > bar) and change.model not in tried

    unchanged = 0
    for topic, propose in cycle(proposers.items()):
        if unchanged == len(proposers) or len(tried) >= _MOST_TRIALS:
            break
        changes = list(filter(is_open, propose(current)))
        tried += [change.model for change in changes]
        trials = [current, *each(lambda change: Trial(change.model, table), changes)]
        pairs = list(zip(changes, trials[1:], strict=True))
        prices = [0.0, *(change.price + change.surcharge(own) for change, own in pairs)]
        sound = [True, *(change.is_sound(own) for change, own in pairs)]
        scores = np.where(sound, [trial.score for trial in trials], -np.inf)
        net = np.nan_to_num(scores - prices, nan=-_NEVER, neginf=-_NEVER)
        best = trials[int(net.argmax())]
        for trial, score, price, own in zip(trials, scores, prices, net, strict=True):
            if trial is not best:
                step = (options := _options(trial.model)) - _options(current.model)
                for key in (options, step) if best is current else (options,):
                    retry_above[key] = best.score + net.max() - own
            if trial is not current:
                history.append(
                    (
                        topic,
                        _summary(trial.model),
                        score - current.score,
                        price,
                        trial is best,
                    )
                )
        unchanged, current = (unchanged + 1) * (best is current), best
        if _options(path[-1].model) == _options(best.model):
            path.pop()  # trials are large
        path.append(best)
    return path, pd.DataFrame(history, columns=["topic", "model", "gain", "price", "taken"])


def _options(model: SparseAnova) -> frozenset[tuple[str, Any]]:
    """All but the terms."""
    own = vars(replace(model, order=None, interactions=None, finer=None))
    return frozenset((own | {"slopes": frozenset((model.slopes or {}).items())}).items())


def _summary(model: SparseAnova) -> str:
    parts = [
        f"{model.likelihood}{' of the logarithm' * bool(model.log_target)}",
        f"power {model.power:g}" * bool(model.power),
        "remainder" * bool(model.remainder),
        "bounded" * bool(model.bounds),
        "heteroscedastic" * bool(model.spread),
        "group effects" * bool(model.group_effects),
        f"{len(model.slopes or ())} random slopes" * bool(model.slopes),
        "clusters" * bool(model.clusters),
        "autocorrelation" * bool(model.autocorrelation),
        "long tails compressed" * bool(model.compress),
        f"{len(model.interactions or ())} listed interactions" * bool(model.interactions),
        f"{len(model.finer or ())} finer terms" * bool(model.finer),
    ]
    return ", ".join(filter(None, parts))
