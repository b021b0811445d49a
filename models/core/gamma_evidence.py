"""An evidence whose only free variables are positive hyperparameters with Gamma priors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..priors import Gamma


@dataclass(frozen=True, eq=False)
class GammaEvidence:
    """`function(logs, log_noise_variance, *data)` gives log p(y) and its two gradients.

    `logs` holds the logarithms of the hyperparameters, in the order of `priors`. That is enough to
    write the posterior in NumPy, with nothing to compile.
    """

    priors: dict[str, Gamma]
    function: Any
    data: list[Any]
    starts: list[np.ndarray]  # values of `logs` to optimise from
