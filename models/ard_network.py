"""A Bayesian neural network with automatic relevance determination: chapter 3 of Kandola (2001).

    f(x) = output_bias + sum_h output_weight_h tanh(hidden_bias_h + sum_i input_weight_ih x_i)

The weights that leave one input share a precision. An input that does not matter gets a large one,
which holds all of its weights near zero. A bias is the weight on a constant, which comes first.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..tables.table import Table
from .bases.features import Features
from .blocks.network import STANDARDISED, NetworkBlock
from .core.model import Model
from .priors import Gamma


def ard_network(prior: ArdNetwork, block: NetworkBlock, x: np.ndarray) -> Any:
    import pymc as pm

    input_precision = pm.Gamma("input_precision", *prior.input_precision, dims="input")
    hidden_bias_precision = pm.Gamma("hidden_bias_precision", *prior.hidden_bias_precision)
    output_precision = pm.Gamma("output_precision", *prior.output_precision)
    output_bias_precision = pm.Gamma("output_bias_precision", *prior.output_bias_precision)

    # hidden_weight ~ Normal(0, sd), in a partly non-centred form that NUTS moves through easily.
    sd = (
        pm.math.concatenate([hidden_bias_precision[None], input_precision])[block.owner, None]
        ** -0.5
    )
    dims = ("feature", "unit")
    scaled = pm.Normal("scaled_hidden_weight", 0, sd ** (1 - STANDARDISED), dims=dims)
    hidden_weight = pm.Deterministic("hidden_weight", scaled * sd**STANDARDISED, dims=dims)
    units = pm.math.tanh(block.inputs_at(x).T @ hidden_weight)

    output_sd = pm.math.stack([output_bias_precision, output_precision])[block.output_owner] ** -0.5
    output_weight = output_sd * pm.Normal("standard_weight", dims="function")
    return pm.math.concatenate([np.ones((len(x), 1)), units], axis=1) @ output_weight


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
    function = ard_network

    def describe(self) -> list[str]:
        return [
            f"input_precision[input] ~ {self.input_precision}",
            *(
                f"{name} ~ {getattr(self, name)}"
                for name in NetworkBlock.precisions
                if name != "input_precision"
            ),
            "each weight ~ Normal(0, 1 / the precision of its group)",
            "f = output_bias + tanh(hidden_bias + x @ input_weight) @ output_weight",
        ]

    def bind(self, table: Table, basis: Any = None) -> NetworkBlock:
        return NetworkBlock(self, table, basis or Features.of(table))
