"""Ways to walk through the subsets of a dictionary. The subset of highest evidence on the walk wins."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...models.algebra.active_set import INDEPENDENT, ActiveSet, SharedPrecision
from ...models.basis_search import Strategy
from ...tables.errors import InputError, check_count

_LONGEST_PURSUIT = 500
MAX_FRAME = 1_500


def search(strategy: Strategy, subset: SharedPrecision) -> list[tuple[int, float]]:
    """Leave `subset` at the best one visited, and return each step's size and evidence.

    The walk ends when it has grown past the best subset by 15 functions, or by 30% if that is more.
    """
    path, best = [], (-np.inf, list(subset.members), subset.shared_penalty)
    for _ in strategy.walk(subset):
        subset.re_estimate()
        path.append((len(subset.members), subset.subset_evidence))
        if path[-1][1] > best[0]:
            best = (path[-1][1], list(subset.members), subset.shared_penalty)
        if len(subset.members) > len(best[1]) + max(15, 0.3 * len(best[1])):
            break
    _, members, subset.shared_penalty = best
    subset.reset(members, np.full(len(members), subset.shared_penalty))
    subset.re_estimate()
    return path


@dataclass(frozen=True)
class PlusTakeAway:
    """Add the best `l` functions one by one, take away the worst `r`, and repeat.

    PlusTakeAway(1, 0) is forward selection.
    """

    l: int = 2  # noqa: E741
    r: int = 1

    def __post_init__(self) -> None:
        check_count("r", self.r, least=0)
        check_count("l", self.l, least=self.r + 1)

    def walk(self, subset: SharedPrecision) -> Iterator[None]:
        yield
        while True:
            for _ in range(self.l):
                if not subset.add_best():
                    return
                yield
            for _ in range(self.r):
                subset.remove_worst()
                yield


@dataclass(frozen=True)
class FloatingSearch:
    """SFFS: after each addition, take functions away while that beats the best subset of that size."""

    def walk(self, subset: SharedPrecision) -> Iterator[None]:
        yield
        best = {0: subset.subset_evidence}

        def record() -> None:
            size = len(subset.members)
            best[size] = max(best.get(size, -np.inf), subset.subset_evidence)

        while subset.add_best():
            yield
            record()
            while len(subset.members) > 1:
                gains = subset.gains_from_removing()
                just_added = gains.argmax() == len(gains) - 1 and len(gains) == max(best)
                promised = subset.subset_evidence + gains.max()
                if just_added or promised <= best[len(gains) - 1] + 0.01:
                    break
                best[len(gains) - 1] = promised
                subset.remove_worst()
                yield
                record()


@dataclass(frozen=True)
class Oscillating:
    """From forward selection's subset, swing up to `c` functions below and above its size."""

    c: int = 5

    def __post_init__(self) -> None:
        check_count("c", self.c)

    def walk(self, subset: SharedPrecision) -> Iterator[None]:
        search(PlusTakeAway(1, 0), subset)
        yield
        depth = 1
        while depth <= self.c and subset.members:
            if self._swing(subset, depth, down=True) or self._swing(subset, depth, down=False):
                yield
                depth = 1
            else:
                depth += 1

    @staticmethod
    def _swing(subset: SharedPrecision, depth: int, down: bool) -> bool:
        before, evidence = list(subset.members), subset.log_evidence
        for size in (max(len(before) - depth, 0) if down else len(before) + depth, len(before)):
            while len(subset.members) < size and subset.add_best():
                pass
            while len(subset.members) > size:
                subset.remove_worst()
        if set(subset.members) != set(before) and subset.log_evidence > evidence + 0.01:
            return True
        subset.become(before)
        return False


@dataclass(frozen=True)
class OrthogonalLeastSquares:
    """Add the function that most lowers the squared error, once all the weights are refitted."""

    def walk(self, subset: SharedPrecision) -> Iterator[None]:
        plain, penalty = ActiveSet(subset.functions, subset.target), INDEPENDENT * subset.rows
        yield
        while (free := plain.addable()).any():
            drop = np.where(free, plain.quality**2 / (np.abs(plain.sparsity) + penalty), -1)
            plain.add(int(drop.argmax()), penalty, drop)
            subset.become(plain.members)
            yield


@dataclass(frozen=True)
class MatchingPursuit:
    """Take the function nearest the residual out of that residual, and never refit."""

    def walk(self, subset: SharedPrecision) -> Iterator[None]:
        residual = subset.target.copy()
        yield
        for _ in range(4 * _LONGEST_PURSUIT):
            overlap = subset.functions @ residual
            index = int(np.abs(overlap).argmax())
            residual -= overlap[index] / subset.rows * subset.functions[index]
            if index not in subset.members:
                subset.become([*subset.members, index])
                yield


@dataclass(frozen=True)
class OrthogonalMatchingPursuit:
    """Add the function nearest the residual, and refit all the weights."""

    def walk(self, subset: SharedPrecision) -> Iterator[None]:
        from sklearn.linear_model import orthogonal_mp

        most = min(_LONGEST_PURSUIT, *subset.functions.shape)
        # It warns when the dictionary's span runs out, which only ends the path.
        with warnings.catch_warnings(action="ignore"):
            unit = subset.functions.T / np.sqrt(subset.rows)
            path = orthogonal_mp(unit, subset.target, n_nonzero_coefs=most, return_path=True)
        yield from _along(path.reshape(len(subset.functions), -1), subset)


@dataclass(frozen=True)
class BasisPursuit:
    """Basis pursuit denoising: the supports of the lasso, as its penalty falls."""

    def walk(self, subset: SharedPrecision) -> Iterator[None]:
        yield from _along(lasso_path(subset.functions.T, subset.target), subset)


@dataclass(frozen=True)
class MethodOfFrames:
    """No selection: every function, under one quadratic penalty."""

    def walk(self, subset: SharedPrecision) -> Iterator[None]:
        if (count := len(subset.functions)) > MAX_FRAME:
            raise InputError(
                f"The method of frames takes at most {MAX_FRAME:,} functions, not {count:,}. Set centres."
            )
        subset.reset(list(range(count)), np.full(count, subset.shared_penalty))
        yield


def lasso_path(design: np.ndarray, target: np.ndarray, positive: bool = False) -> np.ndarray:
    """The weights at each knot, as functions x knots."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import lars_path

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return lars_path(
            design, target, method="lasso", positive=positive, max_iter=_LONGEST_PURSUIT
        )[2]


def _along(path: np.ndarray, subset: SharedPrecision) -> Iterator[None]:
    yield
    for weights in path.T:
        subset.become(np.flatnonzero(weights).tolist())
        yield
