"""Collinear inputs: each one's share is uncertain, and their sum is not."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from ...models.observation.spread import Spread
from ...tables.table import Table
from ..summaries import CI_PROB, interval

# Two inputs of unsure shares are linked if they are all but copies, or are alike and trade shares.
_COPIES, _ALIKE, _TRADING = 0.95, 0.6, -0.35
_MATTERS = 0.02
_UNSURE = 0.12  # a share's sd over its mean
_MOST_ROWS, _MOST_INPUTS = 2000, 200


def collinear_sets(table: Table, shares: np.ndarray) -> list[list[int]]:
    """Sets of inputs, the largest joint share first, from draws x inputs of their shares."""
    doubt = shares.mean(axis=0) + shares.std(axis=0)
    inputs = np.sort(np.argsort(-doubt, kind="stable")[:_MOST_INPUTS])
    likeness, own = _likeness(table, inputs), shares[:, inputs]
    deviation = (own - own.mean(axis=0)) / (own.std(axis=0) + 1e-300)
    trading = (deviation.T @ deviation / len(own) < _TRADING) & (likeness > _ALIKE)
    matters = doubt[inputs] > _MATTERS
    unsure = own.std(axis=0) > np.maximum(_MATTERS / 4, _UNSURE * own.mean(axis=0))
    linked = (trading | (likeness > _COPIES)) & unsure & unsure[:, None]
    linked &= matters | matters[:, None]
    count, label = connected_components(linked, directed=False)
    sets = [inputs[label == index].tolist() for index in range(count)]
    joint = {tuple(own): shares[:, own].sum(axis=1).mean() for own in sets if len(own) > 1}
    return [
        list(own) for own in sorted(joint, key=lambda own: -joint[own]) if joint[own] > _MATTERS
    ]


def collinearity_notes(table: Table, shares: np.ndarray, sets: list[list[str]]) -> list[str]:
    notes = []
    for names in sets:
        (*others, last), members = names, list(map(table.names.index, names))
        joint = shares[:, members].sum(axis=1)
        lower, upper = interval(joint[None], CI_PROB)[0]
        notes.append(
            f"{', '.join(others)} and {last} are collinear, so the data say little on how to "
            f"split their share. Their joint share is {joint.mean():z.2f} ({lower:z.2f} to {upper:z.2f}); "
            "relevance(by={...}) takes them together."
        )
    return notes


def _likeness(table: Table, inputs: np.ndarray) -> np.ndarray:
    """The largest correlation between two inputs' ranks, or their levels' indicators, beyond chance."""
    values = table.values[:: 1 + table.rows // _MOST_ROWS]
    ranks = Spread.of(table, [table.names[index] for index in inputs])
    design = ranks.design(values)
    design -= design.mean(axis=0)
    bases = []
    for index in inputs:
        own = design[:, (ranks.owner == index) & (ranks.prior_sd == 1)]
        basis, lengths, _ = np.linalg.svd(own, full_matrices=False)
        bases.append(basis[:, lengths > 1e-6])
    starts = np.cumsum([0] + [basis.shape[1] for basis in bases])
    products = np.hstack(bases).T @ np.hstack(bases)
    likeness = np.zeros((len(inputs),) * 2)
    for i, j in zip(*np.triu_indices(len(inputs), 1), strict=True):
        if (block := products[starts[i] : starts[i + 1], starts[j] : starts[j + 1]]).size:
            chance = min(np.sqrt(block.shape).sum() ** 2 / len(values), 0.99)
            largest = abs(block.item()) if block.size == 1 else np.linalg.norm(block, 2)
            likeness[i, j] = np.sqrt(max(largest**2 - chance, 0) / (1 - chance))
    return likeness + likeness.T
