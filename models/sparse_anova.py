"""Sparse ANOVA spline-kernel regression: the BISKIT and McBISKIT models of Kandola (2001).

    f(x) = intercept + sum_i f_i(x_i) + sum_i<j f_ij(x_i, x_j) + ...

Each term is a Gaussian process whose kernel is a product of spline kernels, written out in its
leading eigenfunctions. A sparse Gamma prior on the kernels' weights switches most terms off.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from math import comb
from typing import Any, ClassVar, Literal, Self

import numpy as np

from ..tables.errors import InputError, check_count, unknown
from ..tables.table import Table
from .block import Draws
from .kernels.anova import AnovaBasis
from .model import Model
from .priors import Gamma
from .term_block import TermBlock
from .term_prior import TermPrior

MAX_FUNCTIONS = 12_000
# Functions for a main effect and for an interaction. Wide tables take the first pair that fits.
USUAL_FUNCTIONS = 32
_RESOLUTIONS = ((USUAL_FUNCTIONS, 16), (24, 10), (16, 8), (12, 5), (8, 3))
_COMFORTABLE_FUNCTIONS = 5_000
# A short table cannot tell a small effect from none, so its prior must not expect most inputs to matter.
_SHORT_ROWS, _SHORT_SHAPE, _USUAL_SHAPE = 150, Gamma(0.5, 2), Gamma(1, 0.5)
_PILOT_PAIRS = 40  # inputs
MAX_INPUTS, _ALL_PAIRS = 2_500, 20
_SEARCHED_MAIN_FUNCTIONS = 2_000  # over all the inputs; those that matter then get more


@dataclass(frozen=True, repr=False)
class SparseAnova(Model):
    """Main effects and interactions of up to `order` inputs, each a smooth function.

    Parameters
    ----------
    order
        The most inputs in one term. Unset, it is 2, or 3 if a fit finds three-way terms.
    kernel
        "centred" terms average zero over the data. "anchored" terms, as in the thesis, are zero
        wherever one of their inputs is at its lowest. Results are given in centred terms for both.
    functions, interaction_functions
        Basis functions for a numeric main effect and for an interaction. Unset, they are 32 and
        16, or fewer on a wide table.
    interactions
        The only interactions of each size that it lists, such as [("a", "b"), ("a", "b", "c")].
    search_pairs
        Whether a fit proposes pairs as it goes, in place of building them all. Unset, it does past 20
        inputs. The prior is still spread over every possible pair.
    finer
        More functions for particular terms, such as {("a",): 128}. With the counts above unset, a fit
        finds the terms that need them.
    compress
        The inputs whose far values are drawn in, so that they cannot rule a term. Unset, those with
        long tails, unless that clearly predicts held-out rows worse. False has none.
    term_shape, term_rate
        Priors on the Gamma that each order's term variances add up to. A larger shape means
        more terms, and a larger rate smaller ones. Unset, the shape's is Gamma(1, 0.5), or
        Gamma(0.5, 2) under 150 rows.
    decay
        Prior on how fast a term's variance falls with frequency. A cubic spline has 4.
    noise_variance
        Prior on the noise, as a part of the target's variance.
    """

    order: int | None = None
    kernel: Literal["centred", "anchored"] = "centred"
    functions: int | None = None
    interaction_functions: int | None = None
    interactions: Sequence[Sequence[str]] | None = field(default=None, kw_only=True)
    search_pairs: bool | None = field(default=None, kw_only=True)
    finer: Mapping[tuple[str, ...], int] | None = field(default=None, kw_only=True, hash=False)
    compress: Sequence[str] | Literal[False] | None = field(default=None, kw_only=True)
    term_shape: Gamma | None = None
    term_rate: Gamma = Gamma(1, 0.1)
    decay: Gamma = Gamma(4, 1)
    noise_variance: Gamma = Gamma(0.5, 0.5)

    default_method: ClassVar[str] = "gibbs"
    takes_any_outcome: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kernel not in ("centred", "anchored"):
            raise unknown("kernel", self.kernel, ["centred", "anchored"])
        if self.interactions is not None:
            terms = tuple(map(_term, self.interactions))
            order = self.order or max(map(len, terms), default=2)
            if order < 2 or any(not 2 <= len(term) <= order for term in terms):
                raise InputError(
                    "Each of the interactions must name two inputs or more, and no more than the order."
                )
            if any(len(term) == 2 for term in terms):  # centring a term needs those inside it
                pairs = {frozenset(pair): pair for term in terms for pair in combinations(term, 2)}
                terms = (*pairs.values(), *(term for term in terms if len(term) > 2))
            object.__setattr__(self, "interactions", terms)
            object.__setattr__(self, "order", order)
        if not isinstance(self.compress, Iterable | None) and self.compress is not False:
            raise InputError("compress takes the names of inputs. Unset, a fit chooses them.")
        if self.compress is not None and self.compress is not False:
            object.__setattr__(self, "compress", _term(self.compress) or False)
        if self.finer is not None:
            for count in self.finer.values():
                check_count("Each count in finer", count)
            object.__setattr__(self, "finer", {_term(t): n for t, n in self.finer.items()} or None)

    def describe(self) -> list[str]:
        return [
            f"term_shape[order] ~ {self.term_shape or _USUAL_SHAPE}",
            f"term_rate[order] ~ {self.term_rate}",
            "term_variance[term] ~ Gamma(term_shape / terms of its order, term_rate)",
            f"decay[term] ~ {self.decay}",
            "weight[function] ~ Normal(0, term_variance * frequency ** -decay)",
            "f = intercept + sum of weight * function, with intercept ~ Normal(0, 1)",
        ]

    def with_terms(self, interactions: Sequence[Sequence[str]]) -> tuple[Self, list[str]]:
        if self.interactions is not None or self.order is not None:
            raise InputError(
                "A formula sets the terms, so leave the model's order and interactions unset."
            )
        if not interactions:
            return replace(self, order=1), []
        inside = {
            frozenset(part): part
            for term in interactions
            for size in range(2, len(term) + 1)
            for part in combinations(term, size)
        }
        return replace(self, interactions=list(inside.values()), search_pairs=False), []

    def before_search(self, table: Table) -> Self:
        """With no pairs yet, if a fit is to propose them."""
        width = len(table.inputs)
        searches = width > _ALL_PAIRS if self.search_pairs is None else self.search_pairs
        if (
            not searches
            or self.order not in (None, 2)
            or self.interactions is not None
            or width < 2
        ):
            return self
        if width > MAX_INPUTS:
            raise InputError(
                f"The table has {width:,} inputs, and the limit is {MAX_INPUTS:,}. Name fewer in inputs, "
                "or screen them with SparseAnova(order=1, functions=1), which takes 12,000."
            )
        functions = int(np.clip(_SEARCHED_MAIN_FUNCTIONS // width, 3, USUAL_FUNCTIONS))
        return replace(
            self,
            search_pairs=True,
            interactions=(),
            functions=self.functions or functions,
            interaction_functions=self.interaction_functions or _RESOLUTIONS[0][1],
        )

    def sized_for(self, table: Table) -> tuple[Self, list[str]]:
        width = len(table.inputs)
        order = min(self.order or 2, width)
        counts = {size: comb(width, size) for size in range(2, order + 1)}
        if self.interactions is not None:
            counts |= {order: 0, **Counter(map(len, self.interactions))}
        interactions = sum(counts.values())
        for usual in _RESOLUTIONS:
            main, each = self.functions or usual[0], self.interaction_functions or usual[1]
            if (
                size := width * min(main, table.rows) + interactions * each
            ) <= _COMFORTABLE_FUNCTIONS:
                break
        _check_size(size, width, order)
        shape = self.term_shape or (_SHORT_SHAPE if table.rows < _SHORT_ROWS else _USUAL_SHAPE)
        sized = replace(
            self, order=order, functions=main, interaction_functions=each, term_shape=shape
        )
        if usual == _RESOLUTIONS[0] or (self.functions and self.interaction_functions):
            return sized, []
        return sized, [
            f"With {width} inputs, each main effect has {main} basis functions and each interaction "
            f"{each}, fewer than usual. Refit on the leading inputs to see finer shapes."
        ]

    def bind(self, table: Table) -> "AnovaBlock":
        if not (self.order and self.functions and self.interaction_functions and self.term_shape):
            return self.sized_for(table)[0].bind(table)
        chosen = (
            None if self.interactions is None else {_places(t, table) for t in self.interactions}
        )
        finer = {_places(term, table): count for term, count in (self.finer or {}).items()}
        compressed = _places(self.compress or (), table)
        for column in map(table.inputs.__getitem__, compressed):
            if column.kind == "category":
                raise InputError(f"{column.name!r} is a category, which has no tails to compress.")
        basis = AnovaBasis(
            table, self.order, self.functions, self.interaction_functions, chosen, finer, compressed
        )
        _check_size(basis.size - 1, len(table.inputs), self.order)
        order = np.array([len(term.inputs) - 1 for term in basis.terms])
        candidates = np.bincount(order)
        if self.search_pairs and self.interactions:
            candidates[1:2] = comb(len(table.inputs), 2)
        prior = TermPrior(
            self.term_shape,
            self.term_rate,
            self.decay,
            basis.starts,
            order,
            basis.log_frequency,
            table.rows,
            candidates,
        )
        return AnovaBlock(table, basis, prior, anchored=self.kernel == "anchored")


def pilot_anova(table: Table) -> SparseAnova:
    """What stands in for a model of another kind, while its noise is being settled."""
    width = len(table.inputs)
    if width <= _PILOT_PAIRS:
        return SparseAnova().sized_for(table)[0]
    return SparseAnova(1, functions=min(max(2000 // width, 1), 16), interaction_functions=1)


def _term(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(map(str, names)))


def _places(term: Sequence[str], table: Table) -> tuple[int, ...]:
    for name in term:
        if name not in table.names:
            raise unknown("input", name, table.names)
    return tuple(sorted(map(table.names.index, term)))


def _check_size(size: int, width: int, order: int) -> None:
    if size > MAX_FUNCTIONS:
        raise InputError(
            f"Terms up to order {order} on {width} inputs need {size:,} basis functions, and the "
            f"limit is {MAX_FUNCTIONS:,}. Name fewer inputs, or lower the order: "
            "SparseAnova(order=1) finds the inputs to keep."
        )


class AnovaBlock(TermBlock):
    """The ANOVA basis of one table, under the sparse prior."""

    def __init__(self, table: Table, basis: AnovaBasis, prior: TermPrior, anchored: bool) -> None:
        super().__init__(table, basis, anchored)
        self.term_prior = prior
        self.coords["order"] = list(range(1, prior.order.max() + 2))
        self.dims |= dict.fromkeys(["term_shape", "term_rate"], ("order",))
        self.dims |= dict.fromkeys(["log_term_variance", "term_variance", "decay"], ("term",))

    def declare_hyperparameters(self) -> dict[str, Any]:
        return self.term_prior.declare()

    def log_variance(self, hyperparameters: Mapping[str, Any]) -> Any:
        return self.term_prior.log_variance(hyperparameters)

    def term_variance(self, draws: Draws) -> np.ndarray:
        return np.exp(draws["log_term_variance"])

    def derived(self, draws: Draws) -> dict[str, np.ndarray]:
        return {**super().derived(draws), "term_variance": self.term_variance(draws)}
