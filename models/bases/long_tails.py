"""Functions of an input whose few far values would otherwise rule them.

Ordinary functions have unit variance over the rows, so here they are huge at the far rows, swing in
the spaces between them and leave the range steeply. Their products then predict wildly where two far
values first meet.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import PchipInterpolator

from ...tables.table import Table
from .spline import SplineFunctions, blended_ranks, centred_spline, spread_evenly

_NORMAL_REACHES = 1.25  # how much further than the furthest of as many normal values
_RANK_BLEND, _KNOTS = 0.4, 9  # few, so that what is smooth in the input stays smooth
_HIGHEST = 2.0  # about that of an evenly spread input's functions


def long_tailed(table: Table) -> tuple[str, ...]:
    pairs = zip(table.inputs, table.values.T, strict=True)
    return tuple(c.name for c, x in pairs if c.kind == "number" and _reaches_far(x[~np.isnan(x)]))


def _reaches_far(values: np.ndarray) -> bool:
    if np.ptp(values) == 0:
        return False
    distance = np.abs(values - values.mean()) / np.ptp(values)
    normal_reach = np.sqrt(2 * np.log(len(values)) * np.mean(distance**2))
    return bool(distance.max() > _NORMAL_REACHES * normal_reach)


@dataclass(frozen=True, eq=False)
class CompressedSpline:
    """Bounded spline functions of a scale that is partly the input's ranks.

    Past an end, each goes on along the line through its two ends, and levels off a range further
    on: a new value of such an input can be hundreds of ranges away.
    """

    lowest: float
    span: float
    knots: np.ndarray  # some positions in the range, and their places on the compressed scale
    curves: SplineFunctions
    sd: np.ndarray
    rise: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, count: int) -> CompressedSpline:
        lowest, span = values.min(), np.ptp(values)
        levels, _, blend = blended_ranks(values, _RANK_BLEND)
        knots = np.stack([levels, blend])[:, spread_evenly(blend, _KNOTS)]
        curves = centred_spline(PchipInterpolator(*knots)((values - lowest) / span), count)
        heights = curves(np.linspace(0, 1, 16 * count))
        sd = np.minimum(1, _HIGHEST / np.abs(heights).max(axis=0))
        return cls(lowest, span, knots, curves, sd, heights[-1] - heights[0])

    @property
    def frequency(self) -> np.ndarray:
        return self.curves.frequency

    @cached_property
    def compress(self) -> PchipInterpolator:
        return PchipInterpolator(*self.knots)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        position = (values - self.lowest) / self.span
        inside = np.clip(position, 0, 1)
        beyond = np.outer(np.tanh(position - inside), self.rise)
        return self.sd * (self.curves(self.compress(inside)) + beyond)
