"""A Gaussian process with unknown length scales, through its values at some centres."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...tables.table import Table
from ..algebra import gaussian_process as algebra
from ..algebra.chunks import Draws, select
from ..algebra.lapack import solve_transposed
from ..algebra.response import Response
from ..bases.expansions import InducingPoints
from ..core.block import Block
from ..core.gamma_evidence import GammaEvidence

VARIANCES = ("bias_variance", "linear_variance", "signal_variance")
_DRAWS_FOR_UNRESOLVED = 32


class ProcessBlock(Block):
    def __init__(
        self, model: Any, table: Table, basis: InducingPoints, one_scale: bool = False
    ) -> None:
        """`model` has `centres`, and the priors that `ArdGaussianProcess` has."""
        super().__init__(model, table, basis)
        self.features, self.centres, self.owner = basis.features, basis.centres, basis.owner
        self.rows = self.features(table.values)
        self.first_centre = 1 + len(self.rows)
        centres = [f"centre {index}" for index in range(self.centres.shape[1])]
        self.coords = {
            "scale": ["all"],
            "input": table.names,
            "function": ["intercept", *self.features.labels, *centres],
        }
        self.dims = {
            "length_scale": ("scale" if one_scale else "input",),
            **dict.fromkeys(["standard_weight", "weight"], ("function",)),
        }

    def gamma_evidence(self, response: Response) -> GammaEvidence:
        data: list[Any] = [self.rows, self.owner, response.observed]
        function: Any = algebra.nystrom_evidence
        if self.model.centres == self.table.rows:
            function, noise = algebra.exact_evidence, response.covariance
            data += [noise.dense(self.table.rows), noise.log_determinant]
        else:
            data += [response.covariance, self.centres]
        # The evidence often has one peak with short length scales and another with long ones.
        width = len(self.table.inputs)
        starts = [
            np.log([*[scale * np.sqrt(width)] * (self.owner.max() + 1), 1, 0.1, 1])
            for scale in (1, 0.3, 3)
        ]
        priors = {name: getattr(self.model, name) for name in ("length_scale", *VARIANCES)}
        return GammaEvidence(priors, function, data, starts)

    def given(self, draw: Draws) -> tuple[np.ndarray, np.ndarray]:
        functions = algebra.nystrom_basis(self.rows, self.centres, self._length_scale(draw))[0]
        return functions, self._variance(draw)

    def derived(self, draws: Draws) -> dict[str, np.ndarray]:
        """The intercept, the slopes, and the height of the kernel at each centre."""
        weight = np.ascontiguousarray(np.sqrt(self._variance(draws)) * draws["standard_weight"])
        for length_scale, own in zip(self._length_scale(draws), weight, strict=True):
            solve_transposed(
                algebra.centre_factor(self.centres, length_scale), own[self.first_centre :]
            )
        return {"weight": weight}

    def evaluate(self, draws: Draws, values: np.ndarray) -> np.ndarray:
        features, weight = self.features(values), draws["weight"]
        heights = np.ascontiguousarray(weight[:, self.first_centre :])
        f = algebra.expansions(features, self.centres, self._length_scale(draws), heights)
        return (f + weight[:, :1] + weight[:, 1 : self.first_centre] @ features).T

    def partial_dependence(
        self, draws: Draws, inputs: Sequence[int], points: np.ndarray, background: np.ndarray
    ) -> np.ndarray:
        """The kernel is a product over the inputs, so the background only rescales each centre's height."""
        probe = np.tile(background[0], (len(points), 1))
        probe[:, inputs] = points
        features, others = self.features(probe), self.features(background)
        is_set = np.isin(self.features.owner, inputs)
        scales, weight = self._length_scale(draws), draws["weight"]
        heights = weight[:, self.first_centre :] * [
            algebra.correlation(others, self.centres, own).mean(axis=0)
            for own in np.where(is_set, np.inf, scales)
        ]
        f = algebra.expansions(features, self.centres, np.where(is_set, scales, np.inf), heights)
        features[~is_set] = others[~is_set].mean(axis=1, keepdims=True)
        return (f + weight[:, :1] + weight[:, 1 : self.first_centre] @ features).T

    def unresolved_variance(self, draws: Draws, values: np.ndarray) -> np.ndarray:
        """What the centres leave open, which is all of the signal's far from them."""
        features, total = self.features(values), np.zeros(len(values))
        for index in np.linspace(0, len(draws["weight"]) - 1, _DRAWS_FOR_UNRESOLVED).astype(int):
            draw = select(draws, index)
            functions = algebra.nystrom_basis(features, self.centres, self._length_scale(draw))[0]
            total += draw["signal_variance"] * (
                1 - (functions[self.first_centre :] ** 2).sum(axis=0)
            )
        return np.maximum(total / _DRAWS_FOR_UNRESOLVED, 0)

    def hyperparameter(self, draws: Draws) -> np.ndarray:
        if self.dims["length_scale"] != ("input",):
            return super().hyperparameter(draws)
        return draws["length_scale"] ** -2

    def _length_scale(self, draws: Draws) -> np.ndarray:
        return np.ascontiguousarray(draws["length_scale"][..., self.owner])

    def _variance(self, draws: Draws) -> np.ndarray:
        return np.stack([draws[name] for name in VARIANCES], axis=-1)[..., self.basis.part]
