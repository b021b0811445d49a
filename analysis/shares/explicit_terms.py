"""The variance of f split over terms and inputs, for a model that is a sum of explicit terms."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.sparse.linalg import spsolve_triangular
from scipy.special import ndtri

from ...models.algebra import attribution
from ...models.algebra.attribution import waiting_times
from ...models.algebra.chunks import Draws, chunks, evenly
from ...models.blocks.terms import TermBlock

# Rows are repeated or thinned to this many when inputs are shuffled.
_SHUFFLED_ROWS = 4000


class ExplicitTerms:
    """Every result has the draws on its first axis, and is taken over the rows of `values`."""

    def __init__(
        self,
        block: TermBlock,
        draws: Draws,
        values: np.ndarray | None = None,
        gram: np.ndarray | None = None,
        weight: np.ndarray | None = None,
    ) -> None:
        """Over rows other than the fitted ones, the terms are centred on those rows. `gram` is the centred
        basis's Gram matrix, if that is known, and `weight` its weights, if they are not the draws' own."""
        weight = block.centred_weights(draws["weight"]) if weight is None else weight
        self.block, self.basis, self.draws, self._gram = block, block.basis, draws, gram
        self.values = block.table.population if values is None else values
        self._rows = block.table.row_weight.sum() if values is None else len(values)
        self.terms = [term.inputs for term in self.basis.terms]
        self.weight = self._fitted_weight = weight
        self._recentring = None
        if values is not None:
            pairs = zip(self.basis.marginals, values.T, strict=True)
            self._recentring = self.basis.shifted(
                [own.functions(x).mean(axis=0) for own, x in pairs]
            )
            self.weight = spsolve_triangular(self._recentring, self.weight.T, lower=False).T

    def _design(self, values: np.ndarray) -> np.ndarray:
        design = self.basis.design(values)
        return design if self._recentring is None else design @ self._recentring

    @cached_property
    def _covariance(self) -> np.ndarray:
        """Of the basis functions. The constant column carries their means."""
        if (gram := self._gram) is None:
            gram = np.zeros((self.basis.size, self.basis.size))
            for part in chunks(len(self.values), self.basis.size):
                design = self._design(self.values[part])
                gram += design.T @ design
        return (gram - np.outer(gram[0], gram[0] / gram[0, 0])) / gram[0, 0]

    @cached_property
    def term_parts(self) -> np.ndarray:
        """Of var f."""
        data = self._covariance, self.basis.starts, waiting_times()
        return np.array(
            [attribution.term_parts(np.ascontiguousarray(own), *data) for own in self.weight]
        )

    @property
    def input_parts(self) -> np.ndarray:
        """An input has its main effect's part, and an equal part of each interaction's."""
        return self.term_parts @ self.block.attribution

    @property
    def variance(self) -> np.ndarray:
        return self.term_parts.sum(axis=1)

    @cached_property
    def term_variance(self) -> np.ndarray:
        """var(f_term)."""
        columns = (term.columns for term in self.basis.terms)
        return np.column_stack(
            [_quadratic(self.weight[:, own], self._covariance[own, own]) for own in columns]
        )

    @property
    def sure_term_variance(self) -> np.ndarray:
        """As that, less what centring on these rows, and not on their population, may have put there.

        An input's mean is off by about 1 / sqrt(rows) of its sd, and that part of each interaction
        shows in the term without that input.
        """
        place, borrowed = (
            {t: i for i, t in enumerate(self.terms)},
            np.zeros_like(self.term_variance),
        )
        for term, variance in zip(self.terms, self.term_variance.T, strict=True):
            for lower in filter(place.__contains__, combinations(term, len(term) - 1)):
                borrowed[:, place[lower]] += variance
        error = ndtri(evenly(len(borrowed), 0)).clip(0)[:, None] * np.sqrt(
            borrowed.clip(0) / self._rows
        )
        return (np.sqrt(self.term_variance.clip(0)) - error).clip(0) ** 2

    def total_effect(self, inputs: Sequence[int]) -> np.ndarray:
        """Half the mean squared change in f when these inputs are shuffled together."""
        terms = [term for term in self.basis.terms if not set(inputs).isdisjoint(term.inputs)]
        if not terms:
            return np.zeros(len(self.weight))
        columns = np.concatenate([np.arange(t.columns.start, t.columns.stop) for t in terms])
        rng = np.random.default_rng(0)
        count = min(len(self.values), _SHUFFLED_ROWS)
        factors = self.basis.factors_at(
            terms, self.values[rng.choice(len(self.values), count, False)]
        )
        rows = np.resize(np.arange(count), _SHUFFLED_ROWS)
        donors = rng.permutation(rows)
        before = {index: own[:, rows] for index, own in factors.items()}
        after = before | {
            index: factors[index][:, donors] for index in factors.keys() & set(inputs)
        }
        change = np.subtract(
            *(self.basis.products_of(terms, own, len(rows)) for own in (after, before))
        )
        return _quadratic(self._fitted_weight[:, columns], change.T @ change / (2 * len(rows)))

    def effect(self, inputs: tuple[int, ...], points: np.ndarray) -> np.ndarray:
        """One centred term at encoded points, as points x draws."""
        term = self.basis.terms[self.terms.index(inputs)]
        factors = self.basis.factors_at([term], points, impute=False)
        return (
            self.basis.products_of([term], factors, len(points))
            @ self._fitted_weight[:, term.columns].T
        )


def _quadratic(vectors: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors @ matrix, vectors)
