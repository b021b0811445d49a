"""A network of one tanh layer."""

from typing import Any

import numpy as np

from ...tables.errors import InputError
from ...tables.table import Table
from ..algebra import network as algebra
from ..algebra.chunks import Draws
from ..algebra.response import Response
from ..bases.features import Features
from ..core.block import Block
from ..core.problem import Problem
from ..core.weight_space import WeightSpace
from .network_weights import NetworkWeights

MAX_WEIGHTS = 5_000
# Hidden weights are sampled as weight * precision^(this / 2). At 1 they would be standard normals,
# which suits inputs that do not matter; at 0 they would be themselves, which suits those that do.
STANDARDISED = 0.7


class NetworkBlock(Block):
    """A bias is the weight on a constant, which comes first among the features and the units."""

    precisions = (
        "hidden_bias_precision",
        "input_precision",
        "output_bias_precision",
        "output_precision",
    )

    def __init__(self, model: Any, table: Table, basis: Features) -> None:
        super().__init__(model, table, basis)
        self.features = basis
        self.owner = np.r_[0, 1 + self.features.owner]  # each feature's precision, the bias's first
        if (weights := (len(self.owner) + 1) * model.hidden + 1) > MAX_WEIGHTS:
            raise InputError(
                f"This network would have {weights:,} weights, and the limit is {MAX_WEIGHTS:,}. "
                "Name fewer inputs, or ask for fewer hidden units."
            )
        self.output_owner = np.r_[0, np.ones(model.hidden, dtype=int)]
        self.rows = self.inputs_at(table.values)
        units = [f"unit {index}" for index in range(model.hidden)]
        self.coords = {
            "input": table.names,
            "feature": ["(bias)", *self.features.labels],
            "unit": units,
            "function": ["(bias)", *units],
        }
        self.dims = {
            "input_precision": ("input",),
            **dict.fromkeys(
                ["scaled_hidden_weight", "hidden_weight", "mode_hidden_weight"], ("feature", "unit")
            ),
            **dict.fromkeys(
                ["standard_weight", "output_weight", "mode_output_weight"], ("function",)
            ),
        }

    def declare_evidence(self, response: Response, weight_sd: Any, log_noise_variance: Any) -> Any:
        import pymc as pm

        from ..algebra.compiled_op import analytic

        hidden_weight = pm.modelcontext(None)["hidden_weight"]
        parameters = [hidden_weight, 2 * pm.math.log(weight_sd), log_noise_variance]
        data = [self.rows, response.observed, *response.covariance]
        return analytic(algebra.network_evidence, parameters, data)

    def inputs_at(self, values: np.ndarray) -> np.ndarray:
        return np.vstack([np.ones(len(values)), self.features(values)])

    def given(self, draw: Draws) -> tuple[np.ndarray, np.ndarray]:
        return algebra.activations(self._hidden_weight(draw), self.rows), self._output_variance(
            draw
        )

    def linear_form(self, draw: Draws) -> tuple[np.ndarray, np.ndarray, np.ndarray | float]:
        if "mode_hidden_weight" not in draw:
            return super().linear_form(draw)
        mode = draw["mode_hidden_weight"], draw["mode_output_weight"]
        f, jacobian = algebra.tangent(*mode, self.rows)
        hidden_variance = self.hidden_scale(draw) ** (2 / STANDARDISED) * np.ones(self.model.hidden)
        return (
            jacobian,
            algebra.joined(hidden_variance, self._output_variance(draw)),
            f - algebra.joined(*mode) @ jacobian,
        )

    def derived(self, draws: Draws) -> dict[str, np.ndarray]:
        output_weight = draws["standard_weight"] * np.sqrt(self._output_variance(draws))
        return {"hidden_weight": self._hidden_weight(draws), "output_weight": output_weight}

    def evaluate(self, draws: Draws, values: np.ndarray) -> np.ndarray:
        """A Gaussian around one mode holds only for the network linearised there, so its draws,
        which carry their mode, go through the linearised network."""
        features, weights = self.inputs_at(values), (draws["hidden_weight"], draws["output_weight"])
        if "mode_hidden_weight" not in draws:
            hidden, output = map(np.ascontiguousarray, weights)
            return algebra.outputs(hidden, output, features).T
        modes = draws["mode_hidden_weight"], draws["mode_output_weight"]
        offsets, result = (
            algebra.joined(*weights) - algebra.joined(*modes),
            np.empty((len(values), len(modes[1]))),
        )
        _, firsts, which = np.unique(modes[1][:, 0], return_index=True, return_inverse=True)
        for index, first in enumerate(firsts):
            f, jacobian = algebra.tangent(modes[0][first], modes[1][first], features)
            result[:, which == index] = f[:, None] + jacobian.T @ offsets[which == index].T
        return result

    def hyperparameter(self, draws: Draws) -> np.ndarray:
        return 1 / draws["input_precision"]

    def weight_space(self, problem: Problem) -> WeightSpace:
        return NetworkWeights(self, problem.response)

    def hidden_scale(self, draws: Draws) -> np.ndarray:
        precision = np.concatenate(
            [draws["hidden_bias_precision"][..., None], draws["input_precision"]], axis=-1
        )
        return precision[..., self.owner, None] ** (-STANDARDISED / 2)

    def _hidden_weight(self, draws: Draws) -> np.ndarray:
        return np.ascontiguousarray(draws["scaled_hidden_weight"] * self.hidden_scale(draws))

    def _output_variance(self, draws: Draws) -> np.ndarray:
        precision = np.stack([draws["output_bias_precision"], draws["output_precision"]], axis=-1)
        return 1 / precision[..., self.output_owner]
