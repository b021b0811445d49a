"""Narrowing a sweep to a few terms by integrating other weights out, and widening it again."""

from typing import NamedTuple

import numpy as np

from ...models.algebra.compiling import compiled
from ...models.algebra.evidence import normals_of, weights_at
from ...models.algebra.integrated import (
    Integrated,
    integrate_out,
    joined,
    reduced,
    score_given,
    without,
)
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
    rest: Integrated  # with the terms' own weights at zero
    coupling: np.ndarray
    normals: np.ndarray  # that will place the rest


@compiled
def _columns(outer: Columns, strong: bool) -> np.ndarray:
    """The strong ones, or else the weak ones whose weights are not zero."""
    found, count = np.empty(len(outer.weight), dtype=np.int64), 0
    for span in range(len(outer.spans)):
        # Unsigned indices need no check for wrapping.
        for column in range(np.uint64(outer.spans[span, 0]), np.uint64(outer.spans[span, 1])):
            found[np.uint64(count)] = column
            count += (outer.strong[column] == strong) & (strong | (outer.weight[column] != 0))
    return found[:count]


@compiled
def _left_by_weak(outer: Columns, columns: np.ndarray) -> np.ndarray:
    return left_by(outer.gram, outer.projection, outer.weight, _columns(outer, False), columns)


@compiled
def strong_weights(outer: Columns) -> Integrated:
    """Integrated out, given the weak ones."""
    columns = _columns(outer, True)
    return integrate_out(outer.gram, _left_by_weak(outer, columns), columns, outer.variance)


@compiled
def _places(outer: Columns, chosen: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, ...]:
    """The first so many columns of each chosen term, and where among those each term begins."""
    kept, origin = np.empty(counts.sum(), dtype=np.int64), np.empty_like(outer.origin)
    size = 0
    for index, term in enumerate(chosen):
        origin[term] = size
        for place in range(counts[index]):
            kept[size + place] = outer.origin[term] + place
        size += counts[index]
    return kept, origin


@compiled
def focus_on_block(
    outer: Columns, chosen: np.ndarray, setting: Setting, rng: np.random.Generator
) -> Focus:
    """On many terms. Their strong weights are so many that the others are factorised afresh."""
    starts = setting.terms.starts
    kept, origin = _places(outer, chosen, starts[chosen + 1] - starts[chosen])
    is_kept = np.zeros(len(outer.weight), dtype=np.bool_)
    is_kept[kept] = True
    columns = _columns(outer, True)
    columns = columns[~is_kept[columns]]
    rest = integrate_out(outer.gram, _left_by_weak(outer, columns), columns, outer.variance)
    return _focus(outer, kept, origin, rest, setting, rng)


@compiled
def focus_on(
    outer: Columns,
    strong: Integrated,
    chosen: np.ndarray,
    counts: np.ndarray,
    setting: Setting,
    rng: np.random.Generator,
) -> Focus:
    """On the first so many columns of a term or two."""
    kept, origin = _places(outer, chosen, counts)
    leaves = np.zeros(len(strong.columns), dtype=np.bool_)
    for index, term in enumerate(chosen):
        for place, column in enumerate(strong.columns):
            leaves[place] |= 0 <= column - outer.origin[term] < counts[index]
    return _focus(outer, kept, origin, without(strong, leaves), setting, rng)


@compiled
def _focus(
    outer: Columns,
    kept: np.ndarray,
    origin: np.ndarray,
    rest: Integrated,
    setting: Setting,
    rng: np.random.Generator,
) -> Focus:
    """The `rest` are given every weak weight, so the kept ones among those are added back."""
    gram, projection, coupling = reduced(outer.gram, _left_by_weak(outer, kept), kept, rest)
    weight, strong = outer.weight[kept], outer.strong[kept]
    less = np.empty(len(kept))
    for i in range(len(kept)):
        less[i] = 0.0 if strong[i] else -weight[i]
    columns, scale, factor, score = rest
    score = score_given(score, coupling, less)
    whole = np.zeros((1, 2), dtype=np.int64)
    whole[0, 1] = len(kept)
    projection = score_given(projection, gram, less)
    own = Columns(gram, projection, weight, outer.variance[kept], strong, whole, origin)
    if setting.effort.persistent:
        given = score_given(score, coupling, weight)
        normals = normals_of(factor, given, scale, outer.weight[columns], rng)
    else:
        normals = rng.standard_normal(len(columns))
    return Focus(own, kept, Integrated(columns, scale, factor, score), coupling, normals)


@compiled
def release(focus: Focus, outer: Columns, setting: Setting) -> None:
    """Put the terms' new state back, and with it the weights that were integrated out."""
    own, (columns, scale, factor, score) = focus.own, focus.rest
    for i, column in enumerate(focus.kept):
        own.strong[i] = own.variance[i] * setting.rows > setting.effort.strong
        outer.weight[column], outer.variance[column] = own.weight[i], own.variance[i]
        outer.strong[column] = own.strong[i]
    drawn = weights_at(factor, score_given(score, focus.coupling, own.weight), scale, focus.normals)
    for i, column in enumerate(columns):
        outer.weight[column] = drawn[i]


@compiled
def strong_after(focus: Focus) -> Integrated:
    """What `strong_weights` would give, once the focus has been released."""
    own, (columns, scale, factor, score) = focus.own, focus.rest
    score = score_given(score, focus.coupling, own.weight * ~own.strong)
    rest = Integrated(columns, scale, factor, score)
    return (
        joined(rest, focus.kept, focus.coupling, strong_weights(own)) if own.strong.any() else rest
    )


@compiled
def left_by(
    gram: np.ndarray,
    projection: np.ndarray,
    weight: np.ndarray,
    live: np.ndarray,
    columns: np.ndarray,
) -> np.ndarray:
    """(projection - gram[:, live] @ weight[live])[columns]"""
    left, whole = projection[columns], len(live) - len(live) % 4
    for first in range(0, whole, 4):  # four rows share each load and store
        p, q = np.uint64(live[first]), np.uint64(live[first + 1])
        r, s = np.uint64(live[first + 2]), np.uint64(live[first + 3])
        a, b, c, d = weight[p], weight[q], weight[r], weight[s]
        for i in range(len(columns)):
            j = np.uint64(columns[i])
            left[i] -= a * gram[p, j] + b * gram[q, j] + c * gram[r, j] + d * gram[s, j]
    for row in live[whole:]:
        for i in range(len(columns)):
            left[i] -= weight[row] * gram[np.uint64(row), np.uint64(columns[i])]
    return left
