"""The thesis's study of stability: refit on random partitions, and see what stays the same."""

import inspect
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from ...inference.settings import resolve_seed
from ...tables.errors import InputError, check_count, check_fraction, unknown
from ...tables.frames import Data, as_frame, with_target
from ...tables.preparation import MIN_ROWS, prepare
from ...tables.table import Table
from ..display import Display, Page
from ..pipeline import fit, fit_quietly

_KEPT = 0.5  # the prob above which a term counts as kept


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Display):
    """`ranks` and `shares` are inputs x partitions. `kept` is the part of the partitions in which each
    term had a prob above one half. `errors` scores each partition's held-out rows. `failures` has the
    message of each partition that failed, which the rest leave out."""

    ranks: pd.DataFrame
    shares: pd.DataFrame
    kept: pd.Series
    errors: pd.DataFrame
    failures: dict[int, str]

    def page(self) -> Page:
        done, unconverged = len(self.errors), int((~self.errors["ok"]).sum())
        scores = self.errors.drop(columns="ok").agg(["mean", "std"]).T
        sections = [
            ("Rank in each partition", self.ranks.map("{:.0f}".format).replace("nan", "")),
            (
                "How often each term was kept",
                self.kept[self.kept > 0].map("{:.0%}".format).to_frame(),
            ),
            ("Held-out scores", scores.map("{:.4g}".format)),
        ]
        verdict = f"{len(self.failures)} failed, and {unconverged} did not converge."
        notes = [f"Partition {index} failed: {message}" for index, message in self.failures.items()]
        heading = f"Stability over {done + len(self.failures)} partitions"
        return Page(heading, verdict, not (self.failures or unconverged), sections, notes)


class _Outcome(NamedTuple):
    shares: pd.Series
    kept: pd.Series
    errors: dict[str, Any]


def stability(
    data: Data,
    target: Hashable | Data = None,
    *,
    partitions: int = 10,
    held_out: float = 0.1,
    executor: Executor | None = None,
    random_seed: int | np.random.Generator | None = None,
    progressbar: bool = True,
    **options: Any,
) -> Stability:
    """Fit again on each of several random partitions. Groups and blocks of time stay together.

    Parameters
    ----------
    held_out
        The part of the rows, or of the groups, that each fit is scored on.
    executor
        Any `concurrent.futures` executor. Unset, the fits run one after another.
    **options
        Those of `pmr.fit`. Whatever is unset is selected afresh in each partition.
    """
    check_count("partitions", partitions, least=2)
    check_fraction("held_out", held_out)
    for name in options.keys() - (known := inspect.signature(fit).parameters):
        raise unknown("option", name, known)
    rng = np.random.default_rng(resolve_seed(random_seed))
    data, target = (as_frame(data), None) if target is None else with_target(data, target)
    data = data.reset_index(drop=True)
    roles = options.keys() & inspect.signature(prepare).parameters
    table = prepare(data, target, **{name: options[name] for name in roles})
    if executor is not None:
        options.setdefault("cores", 1)  # the executor has the cores
    jobs = [
        partial(
            _fit_and_score,
            data.loc[train],
            data.loc[test],
            target,
            int(rng.integers(2**31)),
            options,
        )
        for train, test in (_split(table, held_out, rng) for _ in range(partitions))
    ]

    outcomes: dict[int, _Outcome] = {}
    errors: dict[int, Exception] = {}
    finished = tqdm(_run(jobs, executor), "Partitions", partitions, False, disable=not progressbar)
    for index, result in finished:
        try:
            outcomes[index] = result()
        except Exception as error:
            errors[index] = error
    if not outcomes:
        raise errors[0]
    return _summary(dict(sorted(outcomes.items())), errors)


def _split(table: Table, held_out: float, rng: np.random.Generator) -> tuple[pd.Index, pd.Index]:
    group = table.group_codes
    count = group.max() + 1
    is_held = rng.permutation(count)[group] < max(round(held_out * count), 1)
    if table.rows - is_held.sum() < MIN_ROWS:
        raise InputError(f"A partition would have under {MIN_ROWS} rows to fit. Hold fewer out.")
    return table.index[~is_held], table.index[is_held]


def _run(
    jobs: list[Any], executor: Executor | None
) -> Iterator[tuple[int, Callable[[], _Outcome]]]:
    if executor is None:
        yield from enumerate(jobs)
        return
    futures = {executor.submit(job): index for index, job in enumerate(jobs)}
    try:
        yield from ((futures[future], future.result) for future in as_completed(futures))
    finally:
        for future in futures:
            future.cancel()


def _fit_and_score(
    train: pd.DataFrame, test: pd.DataFrame, target: Hashable, seed: int, options: dict[str, Any]
) -> _Outcome:
    fitted = fit_quietly(train, target, random_seed=seed, progressbar=False, **options)
    if "interrupted" in fitted.idata.attrs:
        raise KeyboardInterrupt
    predicted, (observed, censored) = fitted.predict(test), fitted.table.target_of(test)
    # A target at one of its own bounds was measured.
    measured = np.broadcast_to(
        censored is None or censored == fitted.table.scale.sides(observed), len(test)
    )
    weight = fitted.table.amounts_of(fitted.table.weights, test)

    def mean(scores: pd.Series, rows: np.ndarray = measured) -> float:
        return (
            np.average(scores[rows], weights=None if weight is None else weight[rows])
            if rows.any()
            else np.nan
        )

    errors = {
        "mse": mean((predicted["mean"] - observed) ** 2),
        "log_density": mean(fitted.log_density(test), np.ones(len(test), dtype=bool)),
    }
    if fitted.table.link != "logit":
        errors["coverage"] = mean(
            (predicted["lower"] <= observed) & (observed <= predicted["upper"])
        )
    kept = fitted.relevance(by="term")["prob"] > _KEPT
    return _Outcome(fitted.relevance()["mean"], kept, errors | {"ok": fitted.diagnostics().ok})


def _summary(outcomes: dict[int, _Outcome], errors: dict[int, Exception]) -> Stability:
    shares = pd.concat({i: own.shares for i, own in outcomes.items()}, axis=1, names=["partition"])
    shares = shares.loc[shares.mean(axis=1).sort_values(ascending=False, kind="stable").index]
    kept = pd.concat([own.kept * 1.0 for own in outcomes.values()], axis=1).fillna(0).mean(axis=1)
    return Stability(
        shares.rank(ascending=False, method="min"),
        shares,
        kept.sort_values(ascending=False, kind="stable").rename("kept"),
        pd.DataFrame(
            [own.errors for own in outcomes.values()], pd.Index(outcomes, name="partition")
        ),
        {index: f"{type(error).__name__}: {error}" for index, error in sorted(errors.items())},
    )
