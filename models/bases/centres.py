"""Which rows to centre kernels on."""

import numpy as np


def spread_centres(features: np.ndarray, count: int) -> np.ndarray:
    """Where at most `count` distinct rows of features x rows are, by k-means++ seeding with a fixed seed.

    That follows the rows' density and still reaches their edges. It does not depend on their order.
    """
    distinct, positions = np.unique(features, axis=1, return_index=True)
    if distinct.shape[1] <= count:
        return positions
    rng = np.random.default_rng(0)
    chosen = [int(rng.integers(distinct.shape[1]))]
    nearest = np.full(distinct.shape[1], np.inf)
    while len(chosen) < count:
        nearest = np.minimum(nearest, ((distinct - distinct[:, chosen[-1:]]) ** 2).sum(axis=0))
        chosen.append(int(rng.choice(len(nearest), p=nearest / nearest.sum())))
    return positions[chosen]
