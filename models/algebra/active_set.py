"""The evidence of a changing subset of a dictionary, by rank-one updates.

For every function phi in the dictionary it tracks Tipping and Faul's sparsity phi' C^-1 phi and
quality phi' C^-1 y, where C = I + sum over the subset of phi phi' / penalty. A penalty is a weight's
precision times the noise variance. Functions have unit variance, and they and y have mean zero.
"""

import numpy as np
from scipy.linalg import solve_triangular

from .evidence import NOISE_FLOOR

# A function is in the subset's span, as far as rounding can tell, below this part of its length.
INDEPENDENT = 1e-11
_PREFETCH = 24


class ActiveSet:
    def __init__(self, functions: np.ndarray, target: np.ndarray) -> None:
        """`functions` is dictionary x rows."""
        self.functions, self.target, self.rows = functions, target, len(target)
        self.lengths = np.einsum("ij,ij->i", functions, functions)
        self.projection = functions @ target
        self.sum_squares = target @ target + NOISE_FLOOR * self.rows
        self.noise_variance = 0.1 * self.sum_squares / self.rows
        self._products: dict[int, np.ndarray] = {}
        self._cross = np.empty((16, len(functions)))
        self.reset([], np.empty(0))

    @property
    def cross(self) -> np.ndarray:
        """Subset x dictionary inner products."""
        return self._cross[: len(self.members)]

    @property
    def log_evidence(self) -> float:
        misfit = (self.sum_squares - self.explained) / self.noise_variance
        return -0.5 * float(
            self.rows * np.log(2 * np.pi * self.noise_variance) + self.log_determinant + misfit
        )

    def reset(self, members: list[int], penalty: np.ndarray) -> None:
        """Compute everything afresh for this subset."""
        self.members, self.penalty = list(members), np.array(penalty, dtype=float)
        self.fetch(members)
        for place, index in enumerate(members):
            self._store(place, index)
        factor = np.linalg.cholesky(self.cross[:, members] + np.diag(self.penalty))
        root = solve_triangular(factor, np.eye(len(members)), lower=True, check_finite=False)
        whitened, score = root @ self.cross, root @ self.projection[members]
        self.covariance, self.mean = root.T @ root, score @ root
        self.sparsity = self.lengths - np.einsum("ij,ij->j", whitened, whitened)
        self.quality = self.projection - score @ whitened
        self.log_determinant = 2 * np.log(np.diag(factor)).sum() - np.log(self.penalty).sum()
        self.explained = score @ score

    def addable(self) -> np.ndarray:
        free = self.sparsity > INDEPENDENT * self.rows
        free[self.members] = False
        return free

    def gains_from_adding(self, penalty: np.ndarray | float) -> np.ndarray:
        sparsity = np.maximum(self.sparsity, 0)
        gain = self.quality**2 / (self.noise_variance * (penalty + sparsity)) - np.log1p(
            sparsity / penalty
        )
        return np.where(self.addable(), gain / 2, -np.inf)

    def gains_from_removing(self) -> np.ndarray:
        """Of each member, in the order of `members`."""
        spread = np.diag(self.covariance)
        return -(self.mean**2 / (self.noise_variance * spread) + np.log(self.penalty * spread)) / 2

    def add(self, index: int, penalty: float, gains: np.ndarray | None = None) -> None:
        """`gains` says which other functions may be wanted soon, to fetch them in the same pass."""
        if index not in self._products:
            likely = [] if gains is None else np.argsort(gains)[-_PREFETCH:].tolist()
            self.fetch([index, *likely])
        overlap = self.covariance @ self.cross[:, index]
        news = self._products[index] - overlap @ self.cross
        sparsity = max(self.sparsity[index], 0)
        spread = 1 / (penalty + sparsity)
        weight = spread * self.quality[index]
        self.log_determinant += np.log1p(sparsity / penalty)
        self.explained += weight * self.quality[index]
        self.sparsity -= spread * news**2
        self.quality -= weight * news
        direction = np.append(-overlap, 1)
        grown = np.outer(spread * direction, direction)
        grown[:-1, :-1] += self.covariance
        self.covariance, self.mean = grown, np.append(self.mean, 0) + weight * direction
        self._store(len(self.members), index)
        self.members.append(index)
        self.penalty = np.append(self.penalty, penalty)

    def remove(self, place: int) -> None:
        """Take out `members[place]`. The last member takes its place."""
        column, weight = self.covariance[place].copy(), self.mean[place]
        news = column @ self.cross
        self.log_determinant += np.log(self.penalty[place] * column[place])
        self.explained -= weight**2 / column[place]
        self.sparsity += news**2 / column[place]
        self.quality += weight * news / column[place]
        order = np.arange(len(column) - 1)
        order[place : place + 1] = len(order)
        self.covariance = (self.covariance - np.outer(column, column / column[place]))[
            np.ix_(order, order)
        ]
        self.mean = (self.mean - column * weight / column[place])[order]
        self._cross[place] = self._cross[len(order)]
        self.members, self.penalty = [self.members[i] for i in order], self.penalty[order]

    def fetch(self, indices: list[int]) -> None:
        """Inner products with the whole dictionary. Several cost little more than one."""
        if wanted := [index for index in dict.fromkeys(indices) if index not in self._products]:
            self._products.update(
                zip(wanted, self.functions[wanted] @ self.functions.T, strict=True)
            )

    def _store(self, place: int, index: int) -> None:
        if place == len(self._cross):
            self._cross = np.vstack([self._cross, np.empty_like(self._cross)])
        self._cross[place] = self._products[index]


class SharedPrecision(ActiveSet):
    """One penalty for all the weights, and MacKay's three levels of inference.

    The first is the weights' posterior. The second re-estimates their precision and the noise. The
    third integrates those two out, to compare subsets.
    """

    shared_penalty = 1.0
    _STALE = 0.05

    def add_best(self) -> bool:
        gains = self.gains_from_adding(self.shared_penalty)
        if found := bool(np.isfinite(gains.max())):
            self.add(int(gains.argmax()), self.shared_penalty, gains)
        return found

    def remove_worst(self) -> None:
        self.remove(int(self.gains_from_removing().argmax()))

    def become(self, members: list[int]) -> None:
        for index in set(self.members) - set(members):
            self.remove(self.members.index(index))
        for index in sorted(set(members) - set(self.members)):
            self.add(index, self.shared_penalty)

    @property
    def well_determined(self) -> float:
        return float(len(self.members) - self.shared_penalty * np.trace(self.covariance))

    def re_estimate(self) -> None:
        """precision = gamma / |w|^2, and 1 / noise = (rows - gamma) / misfit, until they converge."""
        for _ in range(30):
            self.noise_variance = (
                max(self.sum_squares - self.explained, NOISE_FLOOR * self.rows) / self.rows
            )
            if not self.members:
                return
            penalty = self.noise_variance * self.well_determined / (self.mean @ self.mean + 1e-300)
            penalty = float(np.clip(penalty, 100 * INDEPENDENT * self.rows, 100 * self.rows))
            if abs(np.log(penalty / self.shared_penalty)) < self._STALE:
                return
            self.shared_penalty = penalty
            self.reset(self.members, np.full(len(self.members), penalty))

    @property
    def subset_evidence(self) -> float:
        """The log evidence with the two hyperparameters' error bars, up to their prior's constant."""
        gamma = self.well_determined
        widths = 2 / max(gamma, 1) * 2 / max(self.rows - gamma, 1)
        return self.log_evidence + float(np.log(2 * np.pi * np.sqrt(widths)))
