"""The ANOVA kernel as a basis: for each term, the leading tensor products of its inputs' functions."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations, pairwise
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ...tables.formula import term_label
from ...tables.table import Table
from .imputation import Imputation, imputations
from .marginal import Marginal, marginal_of
from .remainder import RoughKernel

# A term of many-level categories may have this many times the columns of a numeric one.
_CATEGORY_ALLOWANCE = 8


@dataclass(frozen=True, eq=False)
class Term:
    inputs: tuple[int, ...]
    factors: np.ndarray  # columns x inputs: which function of each input a column multiplies
    columns: slice


@dataclass(frozen=True, eq=False)
class AnovaBasis:
    """A constant column, and then each term's columns, lowest order first."""

    names: tuple[str, ...]
    marginals: tuple[Marginal, ...]
    products: tuple[tuple[tuple[int, ...], np.ndarray], ...]  # each term's inputs and factors
    candidates: np.ndarray  # of each order: how many terms those that are here were chosen from
    imputations: tuple[Imputation, ...] = ()
    centres: tuple[np.ndarray, ...] = ()  # each input's functions' means, if the rows are weighted
    remainder: RoughKernel | None = None  # its columns come after all of these

    @classmethod
    def of(
        cls,
        table: Table,
        order: int,
        functions: int,
        interaction_functions: int,
        listed: Collection[tuple[int, ...]] | None = None,
        finer: Mapping[tuple[int, ...], int] | None = None,
        compressed: Collection[int] = (),
    ) -> AnovaBasis:
        """`listed` has the only terms of the highest order, and of any other that it mentions.
        `finer` has some terms' own counts."""
        finer = finer or {}
        marginals = [
            marginal_of(table, index, finer.get((index,), functions), index in compressed)
            for index in range(len(table.inputs))
        ]
        products = tuple(
            (
                own,
                leading_products(
                    [marginals[i] for i in own], finer.get(own, interaction_functions)
                ),
            )
            for own in _candidates(table, marginals, order, listed)
        )
        candidates = np.bincount([len(inputs) - 1 for inputs, _ in products])
        centres = tuple(
            np.average(own.functions(values), 0, table.row_weight)
            for own, values in zip(marginals, table.values.T, strict=True)
            if table.weights
        )
        imputed = imputations(table, marginals)
        return cls(tuple(table.names), tuple(marginals), products, candidates, imputed, centres)

    def keeping(self, kept: Sequence[int] | np.ndarray) -> AnovaBasis:
        """The basis of some of the terms."""
        return replace(self, products=tuple(self.products[index] for index in kept))

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each term's columns start, and where the last one's end."""
        return np.cumsum([1, *(len(factors) for _, factors in self.products)])

    @cached_property
    def terms(self) -> list[Term]:
        ends = pairwise(self.starts.tolist())
        return [
            Term(*own, slice(*columns)) for own, columns in zip(self.products, ends, strict=True)
        ]

    @property
    def size(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def labels(self) -> list[str]:
        return [term_label([self.names[i] for i in term.inputs], self.names) for term in self.terms]

    @cached_property
    def order(self) -> np.ndarray:
        """Of each term, counted from 0."""
        return np.array([len(term.inputs) - 1 for term in self.terms], dtype=int)

    @cached_property
    def inputs(self) -> np.ndarray:
        """Terms x the highest order. A lower one repeats its inputs."""
        return np.array([np.resize(term.inputs, self.order.max() + 1) for term in self.terms])

    def sum_over_inputs(self, by_input: Any) -> Any:
        """For each term, in NumPy or in a graph."""
        return (
            by_input[self.inputs] * (np.arange(self.inputs.shape[1]) <= self.order[:, None])
        ).sum(axis=1)

    @cached_property
    def owner(self) -> np.ndarray:
        """The term of each column, or -1 for the constant."""
        return np.searchsorted(self.starts, np.arange(self.size), side="right") - 1

    @cached_property
    def log_frequency(self) -> np.ndarray:
        """Of each column: the sum over its factors."""
        logs = np.zeros(self.size)
        for term in self.terms:
            for index, chosen in zip(term.inputs, term.factors.T, strict=True):
                logs[term.columns] += np.log(self.marginals[index].frequency[chosen])
        return logs

    def design(self, values: np.ndarray) -> np.ndarray:
        return self.columns_of(self.terms, values, constant=True)

    def columns_of(
        self, terms: Sequence[Term], values: np.ndarray, constant: bool = False
    ) -> np.ndarray:
        """The columns of some terms, side by side, at the rows of `values`."""
        return self.products_of(terms, self.factors_at(terms, values), len(values), constant)

    def factors_at(
        self, terms: Sequence[Term], values: np.ndarray, impute: bool = True
    ) -> dict[int, np.ndarray]:
        """For each of the terms' inputs, its functions x rows. Without `impute`, no other input is read."""
        needed = {index for term in terms for index in term.inputs}
        functions = {i: self.marginals[i].functions(values[:, i]) for i in needed}
        for own in self.imputations:
            if impute and own.input in needed:
                own.fill(functions[own.input], self.marginals, values)
        return {i: (own - self._centre(i)).T.copy() for i, own in functions.items()}

    def _centre(self, index: int) -> Any:
        return self.centres[index] if self.centres else 0.0

    def products_of(
        self,
        terms: Sequence[Term],
        functions: Mapping[int, np.ndarray],
        rows: int,
        constant: bool = False,
    ) -> np.ndarray:
        transposed = np.ones((constant + sum(len(term.factors) for term in terms), rows))
        start = int(constant)
        for term in terms:
            own = transposed[start : start + len(term.factors)]
            for index, chosen in zip(term.inputs, term.factors.T, strict=True):
                own *= functions[index][chosen]
            start += len(own)
        return transposed.T

    @cached_property
    def anchoring(self) -> sparse.csr_array:
        """A with design @ A the anchored basis, whose every factor is zero at its lowest value."""
        return self.shifted([own.at_origin for own in self.marginals])

    def shifted(self, by: Sequence[np.ndarray]) -> sparse.csr_array:
        """The triangular A with design @ A the basis whose factors are (phi - by[input]).

        Multiplying those out spreads a column over those of its own term and of the terms below it.
        """
        by = [own - self._centre(index) for index, own in enumerate(by)]
        keys = [
            tuple(zip(term.inputs, chosen.tolist(), strict=True))
            for term in self.terms
            for chosen in term.factors
        ]
        place = {key: column for column, key in enumerate([(), *keys])}
        matrix = sparse.dok_array((self.size, self.size))
        for key, column in place.items():
            for size in range(len(key) + 1):
                for part in filter(place.__contains__, combinations(key, size)):
                    rest = (factor for factor in key if factor not in part)
                    shift = prod(-by[i][k] for i, k in rest)
                    matrix[place[part], column] = shift
        return matrix.tocsr()


def _candidates(
    table: Table, marginals: list[Marginal], order: int, listed: Collection[tuple[int, ...]] | None
) -> Iterator[tuple[int, ...]]:
    """The sets of up to `order` inputs, less those that hold a pair which cannot interact."""

    @cache
    def levels(index: int) -> np.ndarray | None:
        """If the input has a function for each, so that its main effect can be anything at all."""
        codes = pd.factorize(table.values[:, index], use_na_sentinel=False)[0]
        return codes if codes.max() == len(marginals[index]) < table.rows / 2 else None

    @cache
    def tied(pair: tuple[int, int]) -> bool:
        first, second = map(levels, pair)
        return first is not None and second is not None and _no_cycle(first, second)

    for size in range(1, order + 1):
        own = sorted(term for term in listed or () if len(term) == size)
        is_listed = own or (listed is not None and size == order > 1)
        for inputs in own if is_listed else combinations(range(len(marginals)), size):
            if not any(map(tied, combinations(inputs, 2))):
                yield inputs


def _no_cycle(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether main effects fit every cell that occurs, as with exclusive dummies or nested levels.

    So it is when the graph that joins the levels which occur together is a forest.
    """
    nodes = first.max() + second.max() + 2
    edges = np.unique(first * nodes + second + first.max() + 1)
    graph = sparse.coo_array((np.ones(len(edges)), np.divmod(edges, nodes)), shape=(nodes, nodes))
    return bool(len(edges) == nodes - sparse.csgraph.connected_components(graph, directed=False)[0])


def leading_products(marginals: list[Marginal], count: int) -> np.ndarray:
    """The smoothest products of one function from each marginal.

    Those whose ranks multiply to no more than a bound are kept, so that no input is favoured. The
    bound is the highest that gives numeric inputs at most `count` products.
    """
    if len(marginals) == 1:
        return np.arange(len(marginals[0]))[:, None]
    bound = _rank_bound(len(marginals), count)
    factors = np.zeros((1, 0), dtype=int)
    rank, weight = np.ones(1), np.ones(1)
    for own in marginals:
        earlier, added = np.nonzero(np.outer(rank, own.rank) <= bound)
        rank, weight = rank[earlier] * own.rank[added], weight[earlier] * own.variance[added]
        best = np.argsort(-weight / rank**3, kind="stable")[: _CATEGORY_ALLOWANCE * count]
        factors = np.column_stack([factors[earlier], added])[best]
        rank, weight = rank[best], weight[best]
    return factors


def _products_up_to(order: int, bound: int) -> int:
    if order == 1:
        return bound
    return sum(_products_up_to(order - 1, bound // first) for first in range(1, bound + 1))


@cache
def _rank_bound(order: int, count: int) -> int:
    bound = 1
    while _products_up_to(order, bound + 1) <= count:
        bound += 1
    return bound
