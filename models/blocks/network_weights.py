"""The ARD network as grouped weights, for the evidence framework and the variational updates."""

from itertools import cycle
from typing import Any

import numpy as np

from ..algebra import network as algebra
from ..algebra.chunks import Draws
from ..algebra.evidence import Moments
from ..algebra.response import Response
from ..core.weight_space import Start, WeightSpace

_STARTS = 8


class NetworkWeights(WeightSpace):
    """All the weights as one vector: the hidden layer's, feature by feature, and then the output's."""

    is_linear = False
    notes = (
        "Predictions and shares come from the network linearised at its most probable weights.",
    )

    def __init__(self, block: Any, response: Response) -> None:
        self.response = response
        self.block, model, inputs = block, block.model, len(block.table.inputs)
        self.owner = np.r_[np.repeat(block.owner, model.hidden), 1 + inputs + block.output_owner]
        self.relative = np.ones(len(self.owner))
        names = np.repeat(block.precisions, [1, inputs, 1, 1])
        self.priors = [(getattr(model, name), "precision") for name in names]

    def _layers(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hidden, output = np.split(weights, [-len(self.block.output_owner)], axis=-1)
        return hidden.reshape(*weights.shape[:-1], len(self.block.owner), -1), output

    def starts(self, rng: np.random.Generator) -> list[Start]:
        """From nearly linear networks to very bent ones. Each kind has optima that trap the other."""
        inputs, starts = len(self.block.table.inputs), []
        for bend, noise in zip(np.geomspace(0.15, 3, _STARTS), cycle([0.1, 0.02]), strict=False):
            log_variances = np.log([1, *[bend / inputs] * inputs, 1, 1, noise])
            starts.append(
                (rng.normal(0, np.sqrt(self.variance(log_variances[:-1]))), log_variances)
            )
        return starts

    def linearise(self, weights: np.ndarray) -> Moments:
        rows = self.block.rows

        def at(part: slice) -> tuple[np.ndarray, np.ndarray]:
            f, jacobian = algebra.tangent(
                *self._layers(weights), np.ascontiguousarray(rows[:, part])
            )
            return jacobian, f - weights @ jacobian

        return self.response.moments(len(weights), at)

    def bending(self, weights: np.ndarray) -> np.ndarray:
        score = self.response.covariance.whiten(self._white_residual(weights), True)[0]
        return algebra.bending(*self._layers(weights), self.block.rows, score)

    def misfit(self, weights: np.ndarray) -> float:
        return float(np.sum(self._white_residual(weights) ** 2))

    def _white_residual(self, weights: np.ndarray) -> np.ndarray:
        f = algebra.outputs(*self._layers(weights[None]), self.block.rows)
        return self.response.covariance.whiten(self.response.observed - f)

    def as_draws(
        self,
        log_variances: np.ndarray,
        weights: np.ndarray,
        mode: np.ndarray,
        rng: np.random.Generator,
    ) -> Draws:
        precision = np.exp(-log_variances)
        groups = precision[:, 0], precision[:, 1:-2], precision[:, -2], precision[:, -1]
        draws = dict(zip(self.block.precisions, groups, strict=True))
        hidden, output = self._layers(weights)
        draws["scaled_hidden_weight"] = hidden / self.block.hidden_scale(draws)
        draws["standard_weight"] = output * np.sqrt(precision[:, -2:][:, self.block.output_owner])
        modes = self._layers(np.tile(mode, (len(weights), 1)))
        return {**draws, "mode_hidden_weight": modes[0], "mode_output_weight": modes[1]}
