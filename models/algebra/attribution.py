"""The variance of a sum of correlated terms, split among them so that no part is negative.

The terms come in a random order, each next one chosen in proportion to its variance. Each gets what it adds
to the variance of the sum that the earlier ones explain, and its part is the mean over the orders. That is
the LMG decomposition with weighted orders: a weighted Shapley value.
"""

from functools import cache

import numpy as np
from scipy.stats import qmc

from .compiling import compiled

# The smallest terms, up to this part of the variance in all, are taken as uncorrelated with the rest.
_NEGLIGIBLE = 1e-3
# Up to this many others are split exactly, over their subsets. Past it, a fixed design of orders serves.
_MOST_EXACT, _MOST_ORDERED = 11, 64
_ORDERS, _WORK = (32, 256), 60_000  # the fewest and most; and orders times terms cubed, over 6
_COLLINEAR = 1e-10


@cache
def waiting_times() -> np.ndarray:
    """Orders x terms of standard exponential numbers, spread far more evenly than random ones."""
    return -np.log(qmc.Sobol(_MOST_ORDERED, rng=0).random(_ORDERS[1]))


@compiled
def attribute(covariance: np.ndarray, waits: np.ndarray) -> np.ndarray:
    """Each term's part of the sum of `covariance`."""
    parts, total = np.maximum(np.diag(covariance), 0.0), max(covariance.sum(), 0.0)
    order, count, left_out = np.argsort(-parts), len(parts), 0.0
    while count and (
        count > _MOST_ORDERED or left_out + parts[order[count - 1]] <= _NEGLIGIBLE * total
    ):
        count -= 1
        left_out += parts[order[count]]
    if count:
        own = np.empty((count, count))
        for i in range(count):
            for j in range(count):
                own[i, j] = covariance[order[i], order[j]]
        split = _over_subsets(own) if count <= _MOST_EXACT else _over_orders(own, waits)
        for i in range(count):
            parts[order[i]] = split[i]
    return parts * (total / max(parts.sum(), 1e-300))


@compiled
def _over_orders(covariance: np.ndarray, waits: np.ndarray) -> np.ndarray:
    """With L the Cholesky factor in one order, a term adds the square of the sum of its column."""
    count, variance, score = len(covariance), np.diag(covariance).copy(), covariance.sum(axis=1)
    orders = _ORDERS[1]
    while orders > _ORDERS[0] and orders * count**3 > 6 * _WORK:
        orders //= 2
    parts, factor, solved, inverse = (
        np.zeros(count),
        np.empty((count, count)),
        np.empty(count),
        np.empty(count),
    )
    for wait in waits[:orders]:
        order = np.argsort(wait[:count] / variance)
        for i in range(count):
            term = order[i]
            left, own = variance[term], score[term]
            for j in range(i):
                entry = covariance[term, order[j]]
                for k in range(j):
                    entry -= factor[i, k] * factor[j, k]
                factor[i, j] = entry = entry * inverse[j]
                left -= entry * entry
                own -= entry * solved[j]
            inverse[i] = 1 / np.sqrt(left) if left > _COLLINEAR * variance[term] else 0.0
            solved[i] = own * inverse[i]
            parts[term] += solved[i] ** 2 / orders
    return parts


@compiled
def _over_subsets(covariance: np.ndarray) -> np.ndarray:
    """Bit i of a subset's number says whether it has term i."""
    count, variance = len(covariance), np.diag(covariance).copy()
    explained, chance, parts = _explained(covariance), np.zeros(1 << count), np.zeros(count)
    chance[0] = 1.0  # that the first terms are just these
    for subset in range((1 << count) - 1):
        rest = 0.0
        for term in range(count):
            rest += variance[term] * (1 - (subset >> term & 1))
        for term in range(count):
            if not subset >> term & 1:
                larger, step = subset | 1 << term, chance[subset] * variance[term] / rest
                chance[larger] += step
                parts[term] += step * (explained[larger] - explained[subset])
    return np.maximum(parts, 0.0)


@compiled
def _explained(covariance: np.ndarray) -> np.ndarray:
    """The variance of the sum that each subset explains.

    Subsets come in order of their numbers. Each adds its lowest term to one before it, and keeps what is
    left of the covariances of the terms below that. The last column has those with the sum.
    """
    count = len(covariance)
    left, explained = np.empty((count + 1, count, count + 1)), np.zeros(1 << count)
    left[count, :, :count], left[count, :, count] = covariance, covariance.sum(axis=1)
    for subset in range(1, 1 << count):
        term, parent = 0, subset & (subset - 1)
        while not subset >> term & 1:
            term += 1
        above = term + 1
        while above < count and not parent >> above & 1:
            above += 1
        pivot = left[above, term, term]
        inverse = 1 / pivot if pivot > _COLLINEAR * covariance[term, term] else 0.0
        explained[subset] = explained[parent] + left[above, term, count] ** 2 * inverse
        for i in range(term):
            slope = left[above, term, i] * inverse
            for j in range(i + 1):
                left[term, i, j] = left[above, i, j] - slope * left[above, term, j]
            left[term, i, count] = left[above, i, count] - slope * left[above, term, count]
    return explained


@compiled
def term_parts(
    weight: np.ndarray, covariance: np.ndarray, starts: np.ndarray, waits: np.ndarray
) -> np.ndarray:
    """Each term's part of var f, from its weights and the covariance of the basis functions."""
    count, sizes = len(starts) - 1, np.empty(len(weight))
    for column in range(len(weight)):
        sizes[column] = weight[column] ** 2 * covariance[column, column]
    # Variances near underflow have no reciprocals.
    faint, parts = max(1e-7 * sizes[1:].sum(), 1e-200), np.zeros(count)
    columns, ends, terms = (
        np.empty(len(weight), np.int64),
        np.zeros(count + 1, np.int64),
        np.empty(count, np.int64),
    )
    live, used = 0, 0
    for term in range(count):
        for column in range(starts[term], starts[term + 1]):
            if sizes[column] > faint:
                columns[used] = column
                used += 1
        if used > ends[live]:
            terms[live], ends[live + 1] = term, used
            live += 1
    between, kept = np.zeros((live, live)), weight[columns[:used]]
    for first in range(live):
        for i in range(ends[first], ends[first + 1]):
            row = covariance[columns[i]]
            for second in range(first + 1):
                total = 0.0
                for j in range(ends[second], ends[second + 1]):
                    total += row[columns[j]] * kept[j]
                between[first, second] += kept[i] * total
        between[:first, first] = between[first, :first]
    parts[terms[:live]] = attribute(between, waits)
    return parts
