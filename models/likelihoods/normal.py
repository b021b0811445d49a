"""The quadratic loss: normal noise."""

from typing import Any

import numpy as np

from .likelihood import Likelihood


class Normal(Likelihood):
    label = "Normal"

    def loss(self, size: Any, epsilon: Any, math: Any) -> Any:
        return (size**2 + np.log(2 * np.pi)) / 2

    def unit_variance(self, epsilon: Any) -> Any:
        return 1.0

    def tail_quantile(self, tail: Any, epsilon: Any, math: Any) -> Any:
        return np.sqrt(2) * math.erfinv(1 - 2 * tail)

    def observe(
        self, mean: Any, noise_sd: Any, variables: dict[str, Any], target: np.ndarray
    ) -> Any:
        import pymc as pm

        return pm.Normal("y", mean, noise_sd, observed=target, dims="row")
