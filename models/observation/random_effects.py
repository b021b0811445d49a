"""All that rows share beside f, as one vector of effects. It counts as noise, and as no input's share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..algebra import sparse
from ..likelihoods.additive import Additive
from ..likelihoods.likelihood import NUMPY
from ..priors import Gamma, Prior
from .group_effects import GroupEffects
from .serial import Serial


@dataclass(frozen=True, eq=False)
class RandomEffects:
    """A part has `names`, each of a vector of its `count` effects, from which its `codes` pick a row's.

    Under its `laws`, an effect is a multiple of its `parent`, plus an independent innovation.
    """

    parts: tuple[GroupEffects | Serial, ...]  # the coarsest first, which keeps their factor sparse
    distribution: Additive  # of the intercepts. The other innovations are normal.

    def declare_variables(self) -> dict[str, Any]:
        import pymc as pm

        return {
            name: pm.Gamma(name, *prior) if isinstance(prior, Gamma) else pm.Uniform(name, -1, 1)
            for name, prior in self.priors.items()
        }

    def declare(self, variables: dict[str, Any]) -> Any:
        """Add the effects to the current `pm.Model`, and return each row's sum of them."""
        import pymc as pm
        import pytensor.tensor as pt

        total = 0
        for part in self.parts:
            effects = part.declare(variables)
            for effect, loading in zip(effects, part.loadings(variables["spread"]), strict=True):
                total += loading * effect[part.codes]
            for name, value in part.realised(effects, pt).items():
                variables[name] = pm.Deterministic(name, value)
        return total

    @cached_property
    def priors(self) -> dict[str, Prior]:
        return {name: prior for part in self.parts for name, prior in part.priors.items()}

    @cached_property
    def grouped(self) -> list[GroupEffects]:
        return [part for part in self.parts if isinstance(part, GroupEffects)]

    @property
    def is_serial(self) -> bool:
        return isinstance(self.parts[-1], Serial)

    @property
    def repeats(self) -> GroupEffects | None:
        """The one part, if it is only of rows with identical inputs."""
        is_alone = len(self.parts) == len(self.grouped) == 1
        return self.grouped[0] if is_alone and self.grouped[0].groups.are_repeats else None

    @cached_property
    def spans(self) -> dict[str, slice]:
        counts = {name: part.count for part in self.parts for name in part.names}
        ends = np.cumsum(list(counts.values())).tolist()
        return {
            name: slice(end - counts[name], end) for name, end in zip(counts, ends, strict=True)
        }

    @property
    def count(self) -> int:
        return len(self.pattern.parent)

    @cached_property
    def pattern(self) -> sparse.Pattern:
        index = [self.spans[name].start + part.codes for part in self.parts for name in part.names]
        parent = [self.spans[part.names[0]].start + part.parent for part in self.parts]
        return sparse.pattern_of(np.column_stack(index).astype(np.int64), np.concatenate(parent))

    def loading(self, spread: np.ndarray) -> np.ndarray:
        """Rows x names."""
        columns = [own for part in self.parts for own in part.loadings(spread)]
        loading = np.empty(self.pattern.touched.shape)
        for place, own in enumerate(columns):
            loading[:, place] = own
        return loading

    def added(self, f: np.ndarray, effect: np.ndarray, loading: np.ndarray) -> np.ndarray:
        """f plus each row's effects."""
        sparse.add_at_rows(total := f.copy(), self.pattern.touched, loading, effect)
        return total

    def total(self, by_row: np.ndarray, loading: np.ndarray) -> np.ndarray:
        """Over each effect's rows."""
        sparse.add_totals(totals := np.zeros(self.count), self.pattern.touched, loading, by_row)
        return totals

    def law(self, draw: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each effect's coefficient on its parent, and the size of its innovation."""
        coefficient, size = np.empty((2, self.count))
        laws = (own for part in self.parts for own in part.laws(draw))
        for span, own in zip(self.spans.values(), laws, strict=True):
            coefficient[span], size[span] = own
        return coefficient, size

    def innovations(self, effect: np.ndarray, coefficient: np.ndarray) -> np.ndarray:
        return effect - coefficient * effect[self.pattern.parent]

    def log_pdf(self, innovation: np.ndarray, size: np.ndarray, draw: Any) -> np.ndarray:
        density = -((innovation / size) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * size)
        for own in (self.spans[part.names[0]] for part in self.grouped):
            density[own] = self.distribution.log_pdf(innovation[own], size[own.start], draw)
        return density

    def log_density(self, effect: np.ndarray, draw: Any) -> np.ndarray:
        """Of each effect, given its parent."""
        coefficient, size = self.law(draw)
        return self.log_pdf(self.innovations(effect, coefficient), size, draw)

    def record(self, effect: np.ndarray) -> dict[str, np.ndarray]:
        record = {name: effect[span] for name, span in self.spans.items()}
        for part in self.parts:
            record |= part.realised([record[name] for name in part.names])
        return record

    def joined(self, draw: Any) -> np.ndarray:
        return np.concatenate([draw[name] for name in self.spans])

    def average(self, draws: list[Any], weights: Any = None) -> dict[str, Any]:
        """Of their variables, on the scales that have no bounds."""
        return {
            name: prior.bounded(
                np.average([prior.unbounded(own[name]) for own in draws], 0, weights)
            )
            for name, prior in self.priors.items()
        }

    def variances(self, squared_spread: Any, draws: Any, math: Any = NUMPY) -> dict[str, Any]:
        parts = (part.variances(squared_spread, draws, math) for part in self.parts)
        return {label: variance for own in parts for label, variance in own.items()}

    def predicted(
        self, values: np.ndarray, spread: np.ndarray, draws: Any, places: np.ndarray | None
    ) -> tuple[Any, Any]:
        """Rows x draws of their sum: the part that the fit knows, and the variance of the rest.

        `places` are as `Table.places` gives them. Unset, every row is in a new group, at no known time.
        """
        if places is None:
            unknown = [-1] * (1 + max((part.place for part in self.grouped), default=0))
            places = np.tile([*unknown, np.nan], (len(values), 1))
        means, variances = zip(
            *(part.predicted(places, values, spread, draws) for part in self.parts), strict=True
        )
        return sum(means), sum(variances)

    def take(self, rows: np.ndarray) -> RandomEffects:
        return RandomEffects(tuple(part.take(rows) for part in self.parts), self.distribution)
