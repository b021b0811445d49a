"""The ranking: shares of the target's variance, by input, by term or by any grouping."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from ...inference.convergence import convergence
from ...models.algebra.chunks import Draws
from ...models.algebra.covariance import Covariance
from ...models.algebra.response import Response
from ...models.blocks.remainder import RemainderBlock
from ...models.blocks.terms import TermBlock
from ...models.core.problem import Problem
from ...tables.errors import InputError, unknown
from ..summaries import summarise
from .explicit_terms import ExplicitTerms
from .remainder import TermsAndRemainder
from .shuffling import Shuffling

type Grouping = str | Mapping[str, Iterable[str]]


@dataclass(frozen=True, eq=False)
class Shares:
    """A split of var f, set against the whole variance of the target in each draw."""

    split: ExplicitTerms | Shuffling
    noise_variance: np.ndarray
    _total_effects: dict[tuple[int, ...], np.ndarray] = field(default_factory=dict, init=False)

    @cached_property
    def total(self) -> np.ndarray:
        return self.split.variance + self.noise_variance

    @property
    def by_input(self) -> np.ndarray:
        return self.split.input_parts / self.total[:, None]

    @property
    def by_term(self) -> np.ndarray:
        return self.split.term_parts / self.total[:, None]

    def term_prob(self, bar: np.ndarray) -> np.ndarray:
        """How often each term's variance passes the draw's `bar`."""
        split = self.split
        variance = (
            split.sure_term_variance if isinstance(split, ExplicitTerms) else split.term_variance
        )
        return (variance > bar[:, None]).mean(axis=0)

    def group_prob(self, inputs: list[int], bar: np.ndarray) -> float:
        if (key := tuple(inputs)) not in self._total_effects:
            self._total_effects[key] = self.split.total_effect(inputs)
        return float((self._total_effects[key] > bar).mean())


def shares_of(problem: Problem, draws: Draws, values: np.ndarray | None) -> Shares:
    """Over the rows of `values`, or the fitted ones."""
    block, table = problem.block, problem.table
    noise_variance = problem.noise.variance(
        draws, rows := table.population if values is None else values
    )
    if not isinstance(block, TermBlock):
        return Shares(Shuffling(block, draws, rows), noise_variance)
    if isinstance(block, RemainderBlock):
        split = TermsAndRemainder(block, draws, values)
        return Shares(split, noise_variance + split.detail)
    gram = None
    if values is None and not block.anchored:
        weighted = Response(np.zeros(table.rows), None, Covariance(np.sqrt(table.row_weight)))
        gram = (block.moments(weighted) if table.weights else problem.moments).gram
    return Shares(ExplicitTerms(block, draws, values, gram), noise_variance)


def groups_of(by: Grouping, names: list[str]) -> dict[str, list[int]]:
    """The user's groups, and then each input that is in none of them on its own."""
    if by == "input":
        by = {}
    if not isinstance(by, Mapping):
        raise InputError(f"by must be 'input', 'term' or a dictionary of groups, not {by!r}.")
    groups = {}
    for label, members in by.items():
        listed = [str(m) for m in (members if pd.api.types.is_list_like(members) else [members])]
        if not listed:
            raise InputError(f"The group {label!r} is empty. Name at least one input in it.")
        for member in listed:
            if member not in names:
                raise unknown("input", member, names)
        groups[str(label)] = sorted({names.index(member) for member in listed})
    grouped = {index for members in groups.values() for index in members}
    for index, name in enumerate(names):
        if index not in grouped and groups.setdefault(name, [index]) != [index]:
            raise InputError(f"The group {name!r} has the name of an input outside it. Rename it.")
    return groups


def ranking(
    labels: list[str], values: np.ndarray, prob: np.ndarray, chains: int | None, ci_prob: float
) -> pd.DataFrame:
    """The table of draws x items, most relevant first."""
    table = summarise(values.T, ci_prob)
    table["prob"] = prob
    # Items that tie, as those switched off do, share the whole range of their ranks.
    tail = (1 - ci_prob) / 2
    best, worst = (rankdata(-values, axis=1, method=ties) for ties in ("min", "max"))
    table["rank_lower"] = np.quantile(best, tail, axis=0, method="lower").astype(int)
    table["rank_upper"] = np.quantile(worst, 1 - tail, axis=0, method="higher").astype(int)
    table = table.join(convergence(values.T, chains)).set_axis(pd.Index(labels, name="name"))
    return table.sort_values("mean", ascending=False, kind="stable")
