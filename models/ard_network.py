"""A Bayesian neural network with automatic relevance determination: chapter 3 of Kandola (2001).

    f(x) = output_bias + sum_h output_weight_h tanh(hidden_bias_h + sum_i input_weight_ih x_i)

The weights that leave one input share a precision. An input that does not matter gets a large one,
which holds all of its weights near zero.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..tables.errors import InputError
from ..tables.table import Table
from .algebra import network as algebra
from .block import Block, Draws
from .features import Features
from .model import Model
from .network_weights import NetworkWeights
from .priors import Gamma
from .weight_space import WeightSpace

MAX_WEIGHTS = 5_000
# Hidden weights are sampled as weight * precision^(this / 2). At 1 they would be standard normals,
# which suits inputs that do not matter; at 0 they would be themselves, which suits those that do.
_STANDARDISED = 0.7
_PRECISIONS = (
    "hidden_bias_precision",
    "input_precision",
    "output_bias_precision",
    "output_precision",
)


@dataclass(frozen=True, repr=False)
class ArdNetwork(Model):
    """One layer of `hidden` tanh units, with a precision for each input's weights.

    The other arguments are the Gamma priors on the precisions. They are for standardised inputs
    and a standardised target. The hidden biases and output weights are held near 1 in size:
    left loose, they trade off against the input weights, and blur what those say.
    """

    hidden: int = 16
    input_precision: Gamma = Gamma(2, 0.001)
    hidden_bias_precision: Gamma = Gamma(10, 10)
    output_precision: Gamma = Gamma(30, 30)
    output_bias_precision: Gamma = Gamma(2, 2)
    noise_precision: Gamma = Gamma(0.5, 0.0005)

    default_method: ClassVar[str] = "nuts"
    takes_any_outcome: ClassVar[bool] = True

    def describe(self) -> list[str]:
        return [
            f"input_precision[input] ~ {self.input_precision}",
            *(
                f"{name} ~ {getattr(self, name)}"
                for name in _PRECISIONS
                if name != "input_precision"
            ),
            "each weight ~ Normal(0, 1 / the precision of its group)",
            "f = output_bias + tanh(hidden_bias + x @ input_weight) @ output_weight",
        ]

    def bind(self, table: Table) -> "NetworkBlock":
        block = NetworkBlock(self, table)
        if (weights := (len(block.owner) + 1) * self.hidden + 1) > MAX_WEIGHTS:
            raise InputError(
                f"This network would have {weights:,} weights, and the limit is {MAX_WEIGHTS:,}. "
                "Name fewer inputs, or ask for fewer hidden units."
            )
        return block


class NetworkBlock(Block):
    """A bias is the weight on a constant, which comes first among the features and the units."""

    precisions = _PRECISIONS

    def __init__(self, model: ArdNetwork, table: Table) -> None:
        self.model, self.table, self.features = model, table, Features(table)
        self.owner = np.r_[0, 1 + self.features.owner]  # each feature's precision, the bias's first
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

    def declare_basis(self) -> tuple[Any, Any]:
        import pymc as pm

        hidden_weight, output_precision = self._declare_layers()
        units = pm.math.tanh(self.rows.T @ hidden_weight)
        return pm.math.concatenate([self.rows.T[:, :1], units], axis=1), output_precision**-0.5

    def _declare_layers(self) -> tuple[Any, Any]:
        """The hidden layer's weights, and the precision of each output weight."""
        import pymc as pm

        hidden_bias, inputs, output_bias, output = (
            getattr(self.model, name).declare(name, dims=self.dims.get(name))
            for name in _PRECISIONS
        )
        precision = pm.math.concatenate([hidden_bias[None], inputs])[self.owner, None]
        dims = ("feature", "unit")
        scaled = pm.Normal(
            "scaled_hidden_weight", 0, precision ** ((_STANDARDISED - 1) / 2), dims=dims
        )
        hidden_weight = pm.Deterministic(
            "hidden_weight", scaled * precision ** (-_STANDARDISED / 2), dims=dims
        )
        return hidden_weight, pm.math.stack([output_bias, output])[self.output_owner]

    def declare_evidence(self, log_noise_variance: Any) -> Any:
        import pymc as pm

        from .algebra.analytic_op import analytic

        hidden_weight, output_precision = self._declare_layers()
        parameters = [hidden_weight, -pm.math.log(output_precision), log_noise_variance]
        data = [self.rows, self.table.standard_target, self.pattern]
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
        hidden_variance = self.hidden_scale(draw) ** (2 / _STANDARDISED) * np.ones(
            self.model.hidden
        )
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

    def weight_space(self) -> WeightSpace:
        return NetworkWeights(self)

    def hidden_scale(self, draws: Draws) -> np.ndarray:
        precision = np.concatenate(
            [draws["hidden_bias_precision"][..., None], draws["input_precision"]], axis=-1
        )
        return precision[..., self.owner, None] ** (-_STANDARDISED / 2)

    def _hidden_weight(self, draws: Draws) -> np.ndarray:
        return np.ascontiguousarray(draws["scaled_hidden_weight"] * self.hidden_scale(draws))

    def _output_variance(self, draws: Draws) -> np.ndarray:
        precision = np.stack([draws["output_bias_precision"], draws["output_precision"]], axis=-1)
        return 1 / precision[..., self.output_owner]
