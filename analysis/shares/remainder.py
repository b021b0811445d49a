"""The variance of f split over terms and inputs, when a remainder stands beside the terms.

In each draw, the remainder's own main effects and interactions are moved into the named terms. What is left
is a term too, and its part goes to its inputs by the Shapley values of their total effects in it.

A rough kernel can pass through every row. So the detail that no other row could predict counts as noise.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
from scipy.stats import qmc

from ...models.algebra import attribution
from ...models.algebra.chunks import Draws
from ...models.blocks.remainder import RemainderBlock
from .explicit_terms import ExplicitTerms

_PROJECTED_ROWS, _PROJECTED_COLUMNS = 8192, 600
_SAMPLED_ROWS, _SHUFFLED_ROWS = 3000, 1024


class Leftover:
    """The remainder less what the named terms can explain. It has a weight for each centre."""

    def __init__(self, block: RemainderBlock) -> None:
        self.basis, self.kernel = basis, kernel = block.basis, block.kernel
        self.terms = [term for term in basis.terms if set(term.inputs) <= set(kernel.inputs)]
        spans = (np.arange(term.columns.start, term.columns.stop) for term in self.terms)
        every = np.concatenate([[0], *spans])
        self._smooth = np.argsort(basis.log_frequency[every], kind="stable")[:_PROJECTED_COLUMNS]
        self.columns = every[self._smooth]

        # Terms are centred with the inputs taken as independent, and so is this regression on them.
        table = block.table
        places = qmc.Sobol(len(table.inputs), rng=0).random(_PROJECTED_ROWS) * len(table.population)
        rows = np.take_along_axis(np.sort(table.population, axis=0), places.astype(int), axis=0)
        design = self._named(rows)
        gram = design.T @ design + np.eye(len(self.columns))
        self.overlap = np.linalg.solve(gram, design.T @ kernel.correlation(rows))

        # As parts of the remainder's variance: the detail, and what is left of the rest.
        rows = table.values[table.sample_rows(_SAMPLED_ROWS)]
        named = self._named(rows) @ self.overlap @ kernel.root
        whole, smooth = (
            (own - named).var(axis=0).sum()
            for own in (kernel.design(rows), kernel.correlation(rows) @ kernel.root)
        )
        self.detail = float(min(kernel.innovation(rows).mean(), whole))
        self.shrinkage = float(np.sqrt(min((whole - self.detail) / smooth, 1)))

    def _named(self, values: np.ndarray) -> np.ndarray:
        factors = self.basis.factors_at(self.terms, values, impute=False)
        return self.basis.products_of(self.terms, factors, len(values), True)[:, self._smooth]

    def design(self, values: np.ndarray) -> np.ndarray:
        return self.shrinkage * (
            self.kernel.correlation(values) - self._named(values) @ self.overlap
        )


_leftover_of = lru_cache(maxsize=1)(Leftover)  # a fit asks again each time that its chains grow


class TermsAndRemainder(ExplicitTerms):
    def __init__(self, block: RemainderBlock, draws: Draws, values: np.ndarray | None) -> None:
        self.leftover, size = _leftover_of(block), block.basis.size
        self.centre_weight = draws["weight"][:, size:] @ block.kernel.root.T
        weight = block.centred_weights(draws["weight"][:, :size]).copy()
        weight[:, self.leftover.columns] += self.centre_weight @ self.leftover.overlap.T
        super().__init__(block, draws, values, weight=weight)
        self.detail = self.leftover.detail * draws["remainder_variance"]

    def _sample(self, most: int) -> np.ndarray:
        order = np.random.default_rng(0).permutation(len(self.values))
        return self.values[order[:most]]

    def _leftover_at(self, values: np.ndarray) -> np.ndarray:
        """Draws x rows. Single precision is ample, and twice as fast."""
        design = self.leftover.design(values)
        return self.centre_weight.astype(np.float32) @ design.T.astype(np.float32)

    @cached_property
    def _covariances(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the remainder with each basis function, as draws x functions, and with itself."""
        rows = self._sample(_SAMPLED_ROWS)
        own = self._leftover_at(rows).astype(float)
        own -= own.mean(axis=1, keepdims=True)
        return own @ self._design(rows) / len(rows), own.var(axis=1)

    @property
    def remainder_variance(self) -> np.ndarray:
        return self._covariances[1]

    @cached_property
    def _parts(self) -> np.ndarray:
        """In each draw the remainder is one more function, with a weight of 1."""
        covariance, parts = np.pad(self._covariance, (0, 1)), []
        starts, waits = np.append(self.basis.starts, len(covariance)), attribution.waiting_times()
        for weight, between, variance in zip(self.weight, *self._covariances, strict=True):
            covariance[-1] = covariance[:, -1] = np.append(between, variance)
            parts.append(attribution.term_parts(np.append(weight, 1.0), covariance, starts, waits))
        return np.array(parts)

    @cached_property
    def term_parts(self) -> np.ndarray:
        return self._parts[:, :-1]

    @property
    def remainder_part(self) -> np.ndarray:
        return self._parts[:, -1]

    @property
    def variance(self) -> np.ndarray:
        return self._parts.sum(axis=1)

    @cached_property
    def input_parts(self) -> np.ndarray:
        """Each row's inputs are switched to another row's, one at a time and in a random order."""
        inputs, rng = np.array(self.leftover.kernel.inputs), np.random.default_rng(0)
        rows = np.resize(self._sample(_SHUFFLED_ROWS), (_SHUFFLED_ROWS, self.values.shape[1]))
        donors, start = rng.permutation(rows), self._leftover_at(rows)
        order = rng.permuted(np.tile(inputs, (len(rows), 1)), axis=1)
        added, before = np.zeros((len(start), rows.shape[1])), 0.0
        for switched in order.T:
            is_switched = switched[:, None] == np.arange(rows.shape[1])
            rows = np.where(is_switched, donors, rows)
            after = (self._leftover_at(rows) - start) ** 2
            added += (after - before) @ is_switched.astype(np.float32)
            before = after
        added = added.clip(0)
        each = self.remainder_part / (added.sum(axis=1) + 1e-300)
        return self.term_parts @ self.block.attribution + added * each[:, None]

    def total_effect(self, inputs: Sequence[int]) -> np.ndarray:
        if set(inputs).isdisjoint(self.leftover.kernel.inputs):
            return super().total_effect(inputs)
        before = np.resize(self._sample(_SHUFFLED_ROWS), (_SHUFFLED_ROWS, self.values.shape[1]))
        after = before.copy()
        after[:, inputs] = np.random.default_rng(1).permutation(before[:, inputs])
        named, rough = (own(after) - own(before) for own in (self.basis.design, self._leftover_at))
        return ((self._fitted_weight @ named.T + rough) ** 2).mean(axis=1) / 2
