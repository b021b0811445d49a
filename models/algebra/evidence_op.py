"""The Gaussian evidence as a PyTensor operation, with its analytic gradient."""

from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt

from .analytic_op import AnalyticOp
from .evidence import Moments, log_evidence
from .lapack import compiled


@compiled
def _value_and_gradients(
    log_variance: np.ndarray,
    log_noise_variance: np.ndarray,
    gram: np.ndarray,
    projection: np.ndarray,
    totals: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    moments = Moments(gram, projection, totals[0], int(totals[1]))
    value, gradient, noise_gradient = log_evidence(
        moments, np.exp(log_variance), np.exp(log_noise_variance.item())
    )
    return np.array(value), gradient, np.array(noise_gradient)


def evidence(moments: Moments, log_variance: Any, noise_variance: Any) -> Any:
    """log p(y) with the weights integrated out. The data are shared, not compiled in."""
    totals = np.array([moments.sum_squares, moments.rows], dtype=float)
    data = [
        pytensor.shared(array, borrow=True) for array in (moments.gram, moments.projection, totals)
    ]
    return AnalyticOp(_value_and_gradients, 2)(log_variance, pt.log(noise_variance), *data)
