"""The ranking: shares of the target's variance, by input, by term or by any grouping."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from ..tables.errors import InputError, unknown
from .explicit_terms import ExplicitTerms
from .summaries import convergence, summarise

type Grouping = str | Mapping[str, Iterable[str]]


@dataclass(frozen=True, eq=False)
class Shares:
    """A split of var f, set against the whole variance of the target in each draw."""

    split: ExplicitTerms
    noise_variance: np.ndarray
    names: list[str]

    @cached_property
    def total(self) -> np.ndarray:
        return self.split.input_covariance.sum(axis=1) + self.noise_variance

    @property
    def by_input(self) -> np.ndarray:
        return self.split.input_covariance / self.total[:, None]

    @property
    def by_term(self) -> np.ndarray:
        return self.split.term_covariance / self.total[:, None]

    def measured(self, by: Grouping) -> tuple[list[str], np.ndarray, np.ndarray]:
        """Labels, their shares, and the parts of the variance that `prob` is about."""
        if by == "term":
            labels = [":".join(self.names[i] for i in term) for term in self.split.terms]
            return labels, self.by_term, self.split.term_variance / self.total[:, None]
        groups = _groups(by, self.names)
        by_input = self.by_input
        shares = np.column_stack([by_input[:, members].sum(axis=1) for members in groups.values()])
        effects = np.column_stack([self.split.total_effect(members) for members in groups.values()])
        return list(groups), shares, effects / self.total[:, None]


def _groups(by: Grouping, names: list[str]) -> dict[str, list[int]]:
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
    labels: list[str], values: np.ndarray, prob: np.ndarray, chains: int, ci_prob: float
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
