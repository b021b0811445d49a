"""f at rows with a cell that the fit has learned nothing about: a first gap, or a new level."""

import numpy as np
from scipy.special import ndtri

from ...models.algebra.chunks import Draws, evenly, select
from ...models.bases.features import Features
from ...models.core.block import Block
from ...tables.columns import UNSEEN
from ...tables.table import Table

_FILLINGS, _DONORS = 20, 2000


def fillings(table: Table, values: np.ndarray) -> np.ndarray:
    """Fillings x rows x inputs. Gaps take the most alike rows' values, and new levels each old one."""
    from sklearn.metrics.pairwise import nan_euclidean_distances

    unknown, donors = table.unknown(values), table.values[table.sample_rows(_DONORS)]
    features = Features.of(table)
    at = features(np.where(unknown, donors[0], values)).T
    at[unknown[:, features.owner]] = np.nan
    distance = np.nan_to_num(nan_euclidean_distances(at, features(donors).T))
    # Ties, as when nothing is known, are broken by one fixed shuffle.
    shuffled = np.random.default_rng(0).permutation(len(donors))
    nearest = shuffled[np.argsort(distance[:, shuffled].round(6), axis=1, kind="stable")]
    filled = np.where(unknown, donors[nearest[:, np.arange(_FILLINGS) % len(donors)].T], values)
    for index, column in enumerate(table.inputs):
        if column.kind == "category":
            order = np.random.default_rng(index).permutation(len(column.levels))
            filled[:, values[:, index] == UNSEEN, index] = np.resize(order, _FILLINGS)[:, None]
    return filled


def mixed(block: Block, draws: Draws, values: np.ndarray, filled: np.ndarray) -> np.ndarray:
    """Rows x draws of f, each draw at one of the fillings.

    Levels are exchangeable, so a new one is a further draw from the spread of the old ones.
    """
    table, count = block.table, len(draws["noise_sd"])
    which = np.arange(count) % len(filled)
    f, centre = np.empty((2, len(values), count))
    for index in np.unique(which):
        own = f[:, which == index] = block.evaluate(select(draws, which == index), filled[index])
        centre[:, which == index] = own.mean(axis=1, keepdims=True)
    levels = np.array([len(column.levels) or np.nan for column in table.inputs])
    fewest = np.fmin.reduce(np.where(values == UNSEEN, levels, np.nan), axis=1, keepdims=True)
    sd = centre.std(axis=1, keepdims=True) * np.sqrt((fewest + 1) / np.maximum(fewest - 1, 1))
    new = f - centre + centre.mean(axis=1, keepdims=True) + sd * ndtri(evenly(count, 3))
    return np.where(np.isnan(fewest), f, new)


def with_one_filling(table: Table, values: np.ndarray) -> np.ndarray:
    rows, known = np.flatnonzero(table.unknown(values).any(axis=1)), values.copy()
    for part in np.array_split(rows, 1 + len(rows) // _DONORS) if len(rows) else []:
        known[part] = fillings(table, values[part])[part % _FILLINGS, np.arange(len(part))]
    return known
