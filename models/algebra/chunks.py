"""Posterior draws by name, and the splitting of work on them into parts of bounded memory."""

from collections.abc import Iterator, Mapping

import numpy as np

# Chains and draws are flattened into each array's first axis.
type Draws = Mapping[str, np.ndarray]

_CHUNK_CELLS = 2**22


def chunks(length: int, width: int) -> Iterator[slice]:
    """Split `length` items, each of `width` numbers, into parts of bounded memory."""
    step = max(1, _CHUNK_CELLS // max(width, 1))
    return (slice(start, start + step) for start in range(0, length, step))


def select(draws: Draws, which: int | slice | np.ndarray) -> Draws:
    return {name: values[which] for name, values in draws.items()}


def some(draws: Draws, which: np.ndarray) -> dict[str, np.ndarray]:
    """As `select`. A variable with fewer draws than the noise keeps them all."""
    count = len(draws["noise_sd"])
    return {name: own[which] if len(own) == count else own for name, own in draws.items()}


def entries(draws: Draws, name: str, which: np.ndarray) -> np.ndarray:
    """Some of a vector's entries x draws. If it has fewer draws than the noise, they are used in turn."""
    return draws[name][:, which].T[:, np.arange(len(draws["noise_sd"])) % len(draws[name])]


def whole_groups(group: np.ndarray, width: int) -> list[np.ndarray]:
    """The rows in parts of bounded memory, unless a group is larger, with no group split."""
    order = np.argsort(group, kind="stable")
    ordered = group[order]
    starts = np.searchsorted(ordered, [ordered[part.start] for part in chunks(len(group), width)])
    return np.split(order, np.unique(starts)[1:])


def evenly(count: int, seed: int) -> np.ndarray:
    """Probabilities in place of random numbers, one for each draw. Every row gets the same ones, so
    that no prediction depends on the rest of its batch."""
    return (np.random.default_rng(seed).permutation(count) + 0.5) / count
