"""Narrowing a sweep to a few terms by integrating other weights out, and widening it again."""

from typing import NamedTuple

import numpy as np

from ...models.algebra.compiling import compiled
from ...models.algebra.evidence import Reduced, integrate_out, normals_of, removed_score, weights_at
from .state import Setting


class Columns(NamedTuple):
    """The likelihood of some columns' weights given the rest, and those weights' present state."""

    gram: np.ndarray
    projection: np.ndarray
    weight: np.ndarray
    variance: np.ndarray
    strong: np.ndarray
    spans: np.ndarray  # the runs of columns in which a weight can differ from zero
    origin: np.ndarray  # where each of the terms here has its first column


class Focus(NamedTuple):
    """A few terms' own columns, and the way back to the columns that they were taken from."""

    own: Columns
    kept: np.ndarray
    removed: np.ndarray
    reduced: Reduced
    normals: np.ndarray  # that will place the removed weights


@compiled
def focus_on(
    outer: Columns, chosen: np.ndarray, setting: Setting, rng: np.random.Generator
) -> Focus:
    """On the `chosen` terms, with the other strong weights integrated out."""
    starts = setting.terms.starts
    return focus_on_first(outer, chosen, starts[chosen + 1] - starts[chosen], setting, rng)


@compiled
def focus_on_first(
    outer: Columns,
    chosen: np.ndarray,
    counts: np.ndarray,
    setting: Setting,
    rng: np.random.Generator,
) -> Focus:
    """On only so many columns of each."""
    weight, spans, starts = outer.weight, outer.spans, setting.terms.starts
    free, origin = np.empty(len(weight), dtype=np.int64), np.empty(len(starts), dtype=np.int64)
    skip = np.zeros(len(weight), dtype=np.bool_)
    size = 0
    for index, term in enumerate(chosen):
        origin[term] = size
        for place in range(counts[index]):
            free[size] = outer.origin[term] + place
            skip[free[size]] = True
            size += 1
    count = size
    for span in range(len(spans)):
        for column in range(spans[span, 0], spans[span, 1]):
            if outer.strong[column] and not skip[column]:
                free[count] = column
                count += 1
    kept, removed = free[:size], free[size:count]
    present = weight[kept], outer.variance[kept], outer.strong[kept]
    others = weight[removed]
    for i in range(count):
        weight[free[i]] = 0.0
    unexplained = left_by(outer.gram, outer.projection, weight, spans, free[:count])
    reduced = integrate_out(outer.gram, unexplained, kept, removed, outer.variance)
    whole = np.zeros((1, 2), dtype=np.int64)
    whole[0, 1] = size
    own = Columns(reduced.gram, reduced.projection, *present, whole, origin)
    if setting.effort.persistent:
        normals = normals_of(
            reduced.factor, removed_score(reduced, own.weight), reduced.scale, others, rng
        )
    else:
        normals = rng.standard_normal(len(removed))
    return Focus(own, kept, removed, reduced, normals)


@compiled
def release(focus: Focus, outer: Columns, setting: Setting) -> None:
    """Put the terms' new state back, and with it the weights that were integrated out."""
    own, reduced = focus.own, focus.reduced
    for i, column in enumerate(focus.kept):
        outer.weight[column], outer.variance[column] = own.weight[i], own.variance[i]
        outer.strong[column] = own.variance[i] * setting.rows > setting.effort.strong
    drawn = weights_at(
        reduced.factor, removed_score(reduced, own.weight), reduced.scale, focus.normals
    )
    for i, column in enumerate(focus.removed):
        outer.weight[column] = drawn[i]


@compiled
def left_by(
    gram: np.ndarray,
    projection: np.ndarray,
    weight: np.ndarray,
    spans: np.ndarray,
    columns: np.ndarray,
) -> np.ndarray:
    """(projection - gram @ weight)[columns], at the cost of the weights that are not zero."""
    # Unsigned indices need no check for wrapping.
    live, values, count = np.empty(len(weight), dtype=np.uint64), np.empty(len(weight)), 0
    for span in range(len(spans)):
        for column in range(np.uint64(spans[span, 0]), np.uint64(spans[span, 1])):
            live[count], values[count] = column, weight[column]
            count += weight[column] != 0
    left, last = np.empty(len(columns)), len(columns) - 1
    for first in range(0, len(columns), 4):  # four rows share each load, and the last may repeat
        i, j, k = min(first + 1, last), min(first + 2, last), min(first + 3, last)
        p, q, r, s = columns[first], columns[i], columns[j], columns[k]
        a, b, c, d = projection[p], projection[q], projection[r], projection[s]
        for place in range(count):
            column, value = live[place], values[place]
            a -= gram[p, column] * value
            b -= gram[q, column] * value
            c -= gram[r, column] * value
            d -= gram[s, column] * value
        left[first], left[i], left[j], left[k] = a, b, c, d
    return left
