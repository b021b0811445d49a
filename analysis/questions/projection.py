"""The posterior of f projected onto some of the inputs.

The terms that use only those inputs are kept as they are. The rest of f is regressed on functions of those
inputs, which is how a correlated input takes the place of one that is left out.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ...models.bases.anova import AnovaBasis
from ...models.bases.long_tails import long_tailed
from ...models.blocks.remainder import RemainderBlock
from ...models.blocks.terms import TermBlock
from .performance import HeldOut

_FUNCTIONS, _PAIR_FUNCTIONS, _PAIRED_INPUTS = 10, 5, 6
_RIDGES = (0.03, 1.0, 30.0)  # times the fourth power of a function's frequency
_FAINT = 0.002  # a share


class Projection:
    """`candidates` are the inputs that may stand in for others, the most relevant first."""

    def __init__(self, held_out: HeldOut, candidates: Sequence[int], share: np.ndarray) -> None:
        block, draws, rows = held_out.problem.block, held_out.draws, held_out.rows
        table, self.f, self.fold = block.table, held_out.f, held_out.fold
        self.root, values = np.sqrt(table.row_weight[rows])[:, None], table.values[rows]

        own = sorted(candidates)
        narrow = replace(
            table, inputs=tuple(table.inputs[i] for i in own), values=table.values[:, own]
        )
        pairs = set(combinations(sorted(map(own.index, candidates[:_PAIRED_INPUTS])), 2))
        compressed = [narrow.names.index(name) for name in long_tailed(narrow)]
        order = min(2, len(own))
        basis = AnovaBasis.of(narrow, order, _FUNCTIONS, _PAIR_FUNCTIONS, pairs, None, compressed)
        basis = replace(basis, imputations=())  # they would read the inputs that are left out
        self.design, self.penalty = basis.design(values[:, own]), np.exp(4 * basis.log_frequency)
        self.penalty[0] = 1e-6
        uses = _uses([[own[i] for i in term.inputs] for term in basis.terms], len(table.inputs))
        self.uses = uses[basis.owner + 1]
        self.gram = (weighted := self.design * self.root).T @ weighted

        # f is functions @ weights, and a last part with no terms. Each part has the inputs that it uses.
        if isinstance(block, TermBlock):
            named = block.basis
            self.functions, owner = named.design(values), named.owner + 1
            self.weights = block.centred_weights(draws["weight"][:, : named.size]).T
            parts = [term.inputs for term in named.terms]
            parts.append(block.kernel.inputs if isinstance(block, RemainderBlock) else ())
        else:
            self.functions, owner = self.design, basis.owner + 1
            self.weights = np.linalg.solve(
                self.gram + np.diag(_RIDGES[1] * self.penalty), weighted.T @ (self.f * self.root)
            )
            parts = [tuple(own[i] for i in term.inputs) for term in basis.terms]
            parts.append(tuple(np.flatnonzero(share > _FAINT)))
        self.owner, self.part_uses = owner, _uses(parts, len(table.inputs))
        self.rest = self.f - self.functions @ self.weights
        means = np.zeros((len(self.part_uses), len(rows)))
        np.add.at(means, owner, (self.functions * self.weights.mean(axis=1)).T)
        means[-1] = self.rest.mean(axis=1)
        self.means = means * self.root.T
        self.cross = self.means @ weighted

    def _within(self, inputs: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """The columns of the regression that use only these inputs, and which parts of f do not."""
        is_out = ~np.isin(np.arange(self.uses.shape[1]), inputs)
        return np.flatnonzero(~self.uses[:, is_out].any(axis=1)), self.part_uses[:, is_out].any(
            axis=1
        )

    def misfit(self, inputs: Sequence[int]) -> tuple[float, float]:
        """The mean square of what is lost of the posterior mean, by generalised cross-validation; and the
        ridge that loses least."""
        columns, is_left = self._within(inputs)
        left, projection = is_left @ self.means, is_left @ self.cross[:, columns]
        scale, rows = self.penalty[columns] ** -0.5, float(np.sum(self.root**2))
        scale[0] = 30.0  # the intercept is all but free
        eigenvalue, vectors = np.linalg.eigh(
            self.gram[np.ix_(columns, columns)] * np.outer(scale, scale)
        )
        squares, eigenvalue = ((projection * scale) @ vectors) ** 2, eigenvalue.clip(0)
        ridges = np.array([*_RIDGES, rows])
        inverse = 1 / (eigenvalue + ridges[:, None])
        residual = left @ left - inverse * (2 - eigenvalue * inverse) @ squares
        losses = residual.clip(0) / rows / (1 - inverse @ eigenvalue / rows).clip(0.01) ** 2
        return float(losses.min()), float(ridges[losses.argmin()])

    def draws(self, inputs: Sequence[int]) -> np.ndarray:
        """Rows x draws. The regression at each row is fitted without that row's fold."""
        columns, is_left = self._within(inputs)
        own = is_left[self.owner]
        left = self.functions[:, own] @ self.weights[own] + is_left[-1] * self.rest
        design, projected = self.design[:, columns], self.f - left
        weighted, left = design * self.root, left * self.root
        gram = self.gram[np.ix_(columns, columns)] + np.diag(
            self.misfit(inputs)[1] * self.penalty[columns]
        )
        projection = weighted.T @ left
        for rows in (self.fold == fold for fold in np.unique(self.fold)):
            factor = cho_factor(gram - weighted[rows].T @ weighted[rows], check_finite=False)
            projected[rows] += design[rows] @ cho_solve(
                factor, projection - weighted[rows].T @ left[rows]
            )
        return projected


def _uses(parts: Sequence[Sequence[int]], width: int) -> np.ndarray:
    """Parts x inputs, after a first row for the constant."""
    uses = np.zeros((1 + len(parts), width), dtype=bool)
    for row, inputs in zip(uses[1:], parts, strict=True):
        row[list(inputs)] = True
    return uses
