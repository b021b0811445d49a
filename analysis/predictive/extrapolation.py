"""f at rows that lie past an input's range, or that combine inputs in a new way."""

import numpy as np

from ...models.algebra.chunks import Draws, select
from ...models.core.block import Block
from ...models.likelihoods.likelihood import steadied

# At d ranges past the end, the sd is _TURN d times that of the input's effect (the trend may stop),
# and _BEND d^2 times that of its departure from a line (the bending may go on).
_TURN, _BEND = 1.5, 8.0
_NODES, _DRAWS = 7, 8
_FITTED_ROWS, _FITTED_DRAWS = 1000, 40
_NEAR = 0.25  # ranges, of an input or of the fitted values
_USUAL = 0.25  # of the variance of f over the rows: doubt that a new row may add without being wild
_MOST_LOG_SD = 1.25


def _variance(block: Block, draws: Draws, values: np.ndarray) -> np.ndarray:
    """For each row. The effect is taken at the row's other inputs, so interactions count."""
    table, variance = block.table, np.zeros(len(values))
    few = select(draws, np.linspace(0, len(draws["noise_sd"]) - 1, _DRAWS).astype(int))
    lowest, highest = table.limits
    inside = np.clip(values, lowest, highest)
    distance = np.nan_to_num(np.abs(values - inside)) / np.where(
        highest > lowest, highest - lowest, np.inf
    )
    line = np.linalg.qr(np.vander(np.linspace(-1, 1, _NODES), 2))[0]
    for index in np.flatnonzero(distance.any(axis=0)):
        rows = np.flatnonzero(distance[:, index])
        probes = np.repeat(inside[rows], _NODES, axis=0)
        probes[:, index] = np.tile(np.linspace(lowest[index], highest[index], _NODES), len(rows))
        effect = block.evaluate(few, probes).mean(axis=1).reshape(-1, _NODES)
        bends, far = effect - effect @ line @ line.T, distance[rows, index]
        variance[rows] += (_TURN * far) ** 2 * effect.var(axis=1) + (
            _BEND * far**2
        ) ** 2 * bends.var(axis=1)
    return variance


def _wild_part(block: Block, draws: Draws, f: np.ndarray) -> np.ndarray:
    """What to take off f, where it is well past its fitted values and far less sure than at any fitted row.

    An excursion e with extra variance v loses the part v / (e^2 + v): next to nothing of a sure trend, and
    most of a wild guess.
    """
    few = select(draws, np.linspace(0, len(draws["noise_sd"]) - 1, _FITTED_DRAWS).astype(int))
    fitted = block.at_rows(few, block.table.sample_rows(_FITTED_ROWS))
    centre, usual = f.mean(axis=1), fitted.mean(axis=1)
    scale, margin = block.table.scale, _NEAR * np.ptp(usual)
    highest = usual.max() + margin
    if scale.is_exponential or scale.link == "power":  # the margin is in the target's units
        highest = min(highest, scale.standard((1 + _NEAR) * scale.restored(usual.max()) + 1e-300))
    excursion = centre - centre.clip(usual.min() - margin, highest)
    if not (rows := excursion != 0).any():
        return excursion
    extra = (f[rows].var(axis=1) - fitted.var(axis=1).max() - _USUAL * usual.var()).clip(0)
    excursion[rows] *= extra / (excursion[rows] ** 2 + extra + 1e-300)
    return excursion


def beyond_the_data(
    block: Block, draws: Draws, values: np.ndarray, f: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """f at these rows, as rows x draws, and the variance to add to each.

    Under a log link, a trend would grow exponentially, and so would the doubt about it. So far from the
    data the mean follows its tangent, and the doubt has a limit.
    """
    variance, (lowest, highest) = _variance(block, draws, values), block.table.limits
    near = np.clip(
        values, lowest - _NEAR * (highest - lowest), highest + _NEAR * (highest - lowest)
    )
    rows, unit = np.flatnonzero((np.abs(values - near) > 0).any(axis=1)), block.table.scale.unit
    if block.table.scale.is_exponential and len(rows):
        growth = unit * np.median(f[rows] - block.evaluate(draws, near[rows]), axis=1).clip(0)
        variance[rows] = np.minimum(variance[rows], (_MOST_LOG_SD / unit) ** 2)
        f[rows] = steadied(f[rows], unit) + (np.log1p(growth) - growth)[:, None] / unit
    wild = _wild_part(block, draws, f)
    return f - wild[:, None], variance + wild**2
