"""The variance of f split over terms and inputs, for a model that is a sum of explicit terms."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..models.block import Draws, chunks
from ..models.term_block import TermBlock

# Rows are repeated or thinned to this many when inputs are shuffled.
_SHUFFLED_ROWS = 4000


class ExplicitTerms:
    """Every result has the draws on its first axis, and is taken over the rows of `values`."""

    def __init__(
        self, block: TermBlock, draws: Draws, values: np.ndarray, gram: np.ndarray | None = None
    ) -> None:
        """`gram` is the centred design's at `values`, if it is at hand."""
        self.block, self.basis, self.values, self._gram = block, block.basis, values, gram
        self.weight = block.centred_weights(draws["weight"])
        self.terms = [term.inputs for term in self.basis.terms]

    @cached_property
    def _covariance(self) -> np.ndarray:
        """Of the basis functions. The constant column carries their means."""
        gram = self._gram
        if gram is None:
            gram = np.zeros((self.basis.size, self.basis.size))
            for part in chunks(len(self.values), self.basis.size):
                design = self.basis.design(self.values[part])
                gram += design.T @ design
        return (gram - np.outer(gram[0], gram[0] / gram[0, 0])) / gram[0, 0]

    @cached_property
    def _deviations(self) -> np.ndarray | None:
        """On a short table, D with D'D that covariance, which is then cheaper to go through."""
        if 2 * len(self.values) > self.basis.size:
            return None
        design = self.basis.design(self.values)
        return (design - design.mean(axis=0)) / np.sqrt(len(design))

    @cached_property
    def term_covariance(self) -> np.ndarray:
        """cov(f_term, f)."""
        result = np.empty((len(self.weight), len(self.terms)))
        deviations = self._deviations
        for part in chunks(len(self.weight), self.basis.size):
            weight = self.weight[part]
            pull = (
                weight @ self._covariance
                if deviations is None
                else weight @ deviations.T @ deviations
            )
            result[part] = np.add.reduceat(weight * pull, self.basis.starts[:-1], axis=1)
        return result

    @property
    def input_covariance(self) -> np.ndarray:
        """cov(an input's Shapley attribution, f). These add up to var f."""
        return self.term_covariance @ self.block.attribution

    @property
    def variance(self) -> np.ndarray:
        return self.term_covariance.sum(axis=1)

    @cached_property
    def term_variance(self) -> np.ndarray:
        """var(f_term)."""
        deviations, variances = self._deviations, []
        for own in (term.columns for term in self.basis.terms):
            if deviations is None:
                covariance = self._covariance[own, own]
            else:
                covariance = deviations[:, own].T @ deviations[:, own]
            variances.append(_quadratic(self.weight[:, own], covariance))
        return np.column_stack(variances)

    def total_effect(self, inputs: Sequence[int]) -> np.ndarray:
        """Half the mean squared change in f when these inputs are shuffled together."""
        terms = [term for term in self.basis.terms if not set(inputs).isdisjoint(term.inputs)]
        if not terms:
            return np.zeros(len(self.weight))
        columns = np.concatenate([np.arange(t.columns.start, t.columns.stop) for t in terms])
        rng = np.random.default_rng(0)
        rows = np.resize(rng.permutation(len(self.values)), _SHUFFLED_ROWS)
        before, after = self.values[rows], self.values[rows]
        after[:, inputs] = before[rng.permutation(len(rows))][:, inputs]
        change = self.basis.columns_of(terms, after) - self.basis.columns_of(terms, before)
        return _quadratic(self.weight[:, columns], change.T @ change / (2 * len(rows)))

    def effect(self, inputs: tuple[int, ...], points: np.ndarray) -> np.ndarray:
        """One centred term at encoded points, as points x draws."""
        term = self.basis.terms[self.terms.index(inputs)]
        return self.basis.columns_of([term], points) @ self.weight[:, term.columns].T


def _quadratic(vectors: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors @ matrix, vectors)
