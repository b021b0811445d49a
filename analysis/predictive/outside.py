"""Which rows lie outside the data: past an input's range, or at a new combination of inputs."""

from collections.abc import Sequence

import numpy as np

from ...models.algebra.chunks import chunks
from ...models.bases.features import Features
from ...tables.table import Table

_MARGIN = 1.25  # times the highest leverage of a fitted row
_MOST_ROWS, _RIDGE = 20_000, 1e-3


def is_past_the_range(table: Table, values: np.ndarray) -> np.ndarray:
    """Rows x inputs. A new level is, and so is an input's first missing value."""
    lowest, highest = table.limits
    return (values < lowest) | (values > highest) | table.unknown(values)


def is_new_combination(table: Table, values: np.ndarray, inputs: Sequence[int]) -> np.ndarray:
    """Whether, in a regression on these inputs, a row would have more leverage than any fitted one."""
    inputs, result = list(inputs), np.zeros(len(values), dtype=bool)
    if len(inputs) < 2:
        return result
    features = Features.of_some(table, inputs, compressed=False)
    fitted = features(table.values[table.sample_rows(_MOST_ROWS)][:, inputs])
    root = np.linalg.inv(np.linalg.cholesky(np.cov(fitted) + _RIDGE * np.eye(len(fitted))))

    def leverage(rows: np.ndarray) -> np.ndarray:
        return ((root @ features(rows[:, inputs])) ** 2).sum(axis=0)

    most = max(leverage(table.values[p]).max() for p in chunks(table.rows, len(root)))
    for part in chunks(len(values), len(root)):
        known = np.where(table.unknown(values[part]), table.values[0], values[part])
        result[part] = leverage(known) > _MARGIN * most
    return result
