"""An evidence whose only free variables are positive hyperparameters with Gamma priors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .block import Block
from .priors import Gamma


@dataclass(frozen=True, eq=False)
class GammaEvidence:
    """`function(logs, log_noise_variance, *data)` gives log p(y) and its two gradients.

    `logs` holds the logarithms of the hyperparameters, in the order of `priors`. That is enough to
    write the posterior both as a PyMC graph and, with nothing to compile, in NumPy.
    """

    priors: dict[str, Gamma]
    function: Any
    data: list[np.ndarray]
    starts: list[np.ndarray]  # values of `logs` to optimise from

    def declare(self, block: Block) -> list[Any]:
        return [
            prior.declare(name, dims=block.dims.get(name)) for name, prior in self.priors.items()
        ]

    def in_graph(self, block: Block, log_noise_variance: Any) -> Any:
        import pytensor.tensor as pt

        from .algebra.analytic_op import analytic

        logs = pt.concatenate([pt.log(variable).ravel() for variable in self.declare(block)])
        return analytic(self.function, [logs, log_noise_variance], self.data)
