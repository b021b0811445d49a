"""The best inputs of each size, by a floating search over projections of the posterior."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ...inference.selection.strategies import FloatingSearch
from .. import display
from ..summaries import CI_PROB
from .performance import HeldOut, with_errors
from .projection import Projection

_MOST_CANDIDATES = 30
_ERRORS = ("rmse", "mae", "brier")  # the scores for which less is better
# A subset is enough if its held-out log density falls short of the whole model's by no more than a
# standard error, or than one of these: in all, and for each row.
_SLIGHT, _SLIGHT_A_ROW = 2.0, 0.0025


@dataclass(frozen=True, eq=False, repr=False)
class Subsets(display.Display):
    """What `fit.subsets` found.

    Attributes
    ----------
    path
        For each size: the best `inputs`, their held-out scores with standard errors, and the `loss` of log
        density for each row, against all the inputs.
    suggested
        The fewest inputs that predict about as well as all of them.
    dropped
        For each input: what each score loses without that one alone, with standard errors.
    whole
        The scores of all the inputs, as in `fit.performance`.
    """

    path: pd.DataFrame
    suggested: list[str]
    dropped: pd.DataFrame
    whole: pd.DataFrame

    @property
    def score(self) -> str:
        """The name of the leading score."""
        return str(self.whole.index[0])

    def page(self) -> display.Page:
        columns = [self.score, f"{self.score}_se", "loss", "loss_se"]
        path = display.rounded(self.path[columns]).assign(
            inputs=[display.printable(", ".join(own)) for own in self.path["inputs"]]
        )
        sections = [
            ("The best inputs of each size, with held-out scores", path),
            ("What is lost without each input", display.rounded(self.dropped[columns])),
        ]
        heading = f"Suggested inputs: {', '.join(self.suggested) or 'none'}."
        return display.Page(heading, str(self.whole.columns.name or ""), True, sections, [])


class _Search:
    """A set of inputs, as a search strategy sees one. Its evidence is that of the posterior mean."""

    def __init__(self, projection: Projection, candidates: Sequence[int], floor: float) -> None:
        self.members: list[int] = []
        self.candidates = candidates

        @cache
        def evidence(inputs: frozenset[int]) -> float:
            return -len(projection.f) / 2 * np.log(projection.misfit(list(inputs))[0] + floor)

        self.of = lambda inputs: evidence(frozenset(inputs))

    @property
    def subset_evidence(self) -> float:
        return self.of(self.members)

    def add_best(self) -> bool:
        """Ties, as among inputs that only matter together, go to the most relevant."""
        others = [index for index in self.candidates if index not in self.members]
        gains = np.array([self.of([*self.members, index]) for index in others])
        if others:
            self.members.append(others[int(np.argmax(gains > gains.max() - 1))])
        return bool(others)

    def gains_from_removing(self) -> np.ndarray:
        whole = set(self.members)
        return np.array([self.of(whole - {index}) for index in self.members]) - self.subset_evidence

    def remove_worst(self) -> None:
        del self.members[int(self.gains_from_removing().argmax())]


def _best_of_each_size(search: Any, candidates: list[int], most: int) -> list[list[int]]:
    """Of those that the search visits, and the leading inputs by share."""
    visited = [candidates[:size] for size in range(most + 1)]
    for _ in FloatingSearch().walk(search):
        visited.append(list(search.members))
        if len(search.members) > most:
            break
    return [
        max((own for own in visited if len(own) == size), key=search.of) for size in range(most + 1)
    ]


def subsets(held_out: HeldOut, share: np.ndarray, most: int) -> Subsets:
    """`share` has each input's mean share."""
    problem = held_out.problem
    names, spread = problem.table.names, problem.noise.spread
    candidates = np.argsort(-share, kind="stable")[: max(most, _MOST_CANDIDATES)].tolist()
    projection = Projection(held_out, candidates, share)

    def scores(inputs: Sequence[int]) -> dict[str, np.ndarray]:
        size = held_out.spread
        if spread and not set(problem.block.model.spread) <= {names[i] for i in inputs}:
            size = np.sqrt(np.mean(size**2, axis=0)) * np.ones((len(size), 1))
        return held_out.scores(CI_PROB, projection.draws(inputs), size)

    whole = held_out.scores(CI_PROB)
    noise = float(problem.noise.variance(held_out.draws).mean() + held_out.variance.mean())
    sets = _best_of_each_size(
        _Search(projection, candidates, noise), candidates, min(most, len(names))
    )
    path = pd.DataFrame([_row(own, own, whole) for own in map(scores, sets)]).rename_axis("size")
    path.insert(
        0, "inputs", pd.Series([[names[i] for i in candidates if i in own] for own in sets])
    )

    dropped = {}
    for index in candidates:
        own = scores([other for other in range(len(names)) if other != index])
        lost = {name: (whole[name] - own[name]) * (-1 if name in _ERRORS else 1) for name in own}
        dropped[names[index]] = _row(lost, own, whole)
    by_input = (
        pd.DataFrame.from_dict(dropped, "index").rename_axis("name").drop(columns="log_density")
    )

    slight = max(_SLIGHT / held_out.scorer.weight.sum(), _SLIGHT_A_ROW)
    enough = path["inputs"][path["loss"] <= path["loss_se"].clip(slight)]
    suggested = (
        enough.iloc[0] if len(enough) else [names[i] for i in np.argsort(-share, kind="stable")]
    )
    by_input = by_input.drop(columns="log_density_se").sort_values("loss", ascending=False)
    return Subsets(path, list(suggested), by_input, with_errors(whole))


def _row(shown: dict[str, Any], own: dict[str, Any], whole: dict[str, Any]) -> dict[str, float]:
    table = with_errors(shown | {"loss": whole["log_density"] - own["log_density"]})
    return {
        f"{name}{suffix}": value
        for name, row in table.drop(index="coverage", errors="ignore").iterrows()
        for suffix, value in zip(("", "_se"), row, strict=True)
    }
