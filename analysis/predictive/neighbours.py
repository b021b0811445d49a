"""Where new rows belong in the fitted rows' order, when that order is all the time that the table has.

Such an order often lists like with like, as the districts of one town. A new row has no place in it, but if
its inputs match one stretch far better than chance allows, it shares that stretch's autocorrelated noise.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ...models.algebra.chunks import chunks
from ...models.bases.features import Features
from ...tables.table import Table

_BY_CHANCE = (
    0.1  # the part of the rows from a stretch never seen that are given a place all the same
)
_STRETCH = 0.05  # of the rows, on either side
_PROBES, _CLOSEST = 300, 0.02


class Neighbours:
    def __init__(self, table: Table) -> None:
        assert table.time
        self.table, self.times = table, table.time.values
        self.features = Features.of_some(table, range(len(table.inputs)), compressed=True)
        points = self.features(table.values).T
        # A distance is then the log odds against being neighbours, if differences have Laplace tails.
        far, near = (
            np.abs(np.diff(own, axis=0)).mean(axis=0) + 1e-12
            for own in (np.random.default_rng(0).permutation(points), points)
        )
        self.weight = (1 / np.maximum(near, _CLOSEST * far) - 1 / far).clip(0)
        self.tree = KDTree(points := points * self.weight)
        probes, nearest = table.sample_rows(_PROBES), []
        for part in chunks(len(probes), table.rows):
            is_apart = np.abs(probes[part, None] - np.arange(table.rows)) > _STRETCH * table.rows
            distance = cdist(points[probes[part]], points, "cityblock")
            nearest.append(distance.min(axis=1, where=is_apart, initial=np.inf))
        self.reach = np.quantile(np.concatenate(nearest), _BY_CHANCE)

    @staticmethod
    def are_needed(table: Table) -> bool:
        time = table.time
        return bool(time and time.column is None and time.series(table.groupings) is None)

    def times_of(self, values: np.ndarray) -> np.ndarray:
        """Next to the most alike fitted row, on the side of the second most alike; or NaN."""
        times, is_known = np.full(len(values), np.nan), ~self.table.unknown(values).any(axis=1)
        if is_known.any():
            distance, rows = self.tree.query(
                self.features(values[is_known]).T * self.weight, 2, p=1
            )
            first, second = self.times[rows].T
            beside = first + np.sign(second - first) / 2
            times[is_known] = np.where(distance[:, 0] < self.reach, beside, np.nan)
        return times
