"""The logarithm of a Gamma variable, as a PyMC distribution.

A sparse prior has a shape far below 1. Most of its draws then underflow to zero, so the model works
with their logarithms, whose left tail is exponential with a scale of 1 / shape.
"""

from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform


def LogGamma(name: str, alpha: Any, beta: Any, **keywords: Any) -> Any:
    """log c, where c ~ Gamma(alpha, rate=beta)."""
    functions = {"dist": _draw, "logp": _logp, "support_point": _mode}
    return pm.CustomDist(name, alpha, beta, **functions, class_name="LogGamma", **keywords)


def _draw(shape: Any, rate: Any, size: Any) -> Any:
    # Gamma(a) is Gamma(a + 1) U^(1 / a), and the logarithm of that does not underflow.
    body, tail = pm.Gamma.dist(shape + 1, rate, size=size), pm.Exponential.dist(shape, size=size)
    return pt.log(body) - tail


def _logp(value: Any, shape: Any, rate: Any) -> Any:
    scaled = value + pt.log(rate)
    return shape * scaled - pt.exp(scaled) - pt.gammaln(shape)


def _mode(variable: Any, size: Any, shape: Any, rate: Any) -> Any:
    return pt.log(shape / rate) * pt.ones_like(variable)


class StretchedTail(Transform):
    """log c = knee + logit(sigmoid(u)^(1 / shape)), for samplers that move in u.

    Below the knee, where the data cannot see c, u is logistic whatever the shape is, so there is no
    funnel. Above it, u is log c plus a constant, which is the scale that the data speak on.
    """

    # Each method's `inputs` are the variable's size, its shape and its rate.
    name = "stretched"
    ndim_supp = 0

    def __init__(self, knee: float) -> None:
        self.knee = knee

    def backward(self, value: Any, *inputs: Any) -> Any:
        log_power = -pt.softplus(-value) / inputs[1]
        return self.knee + log_power - pt.log1mexp(log_power)

    def forward(self, value: Any, *inputs: Any) -> Any:
        log_root = -pt.softplus(self.knee - value) * inputs[1]
        return log_root - pt.log1mexp(log_root)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        log_power = -pt.softplus(-value) / inputs[1]
        return -pt.softplus(value) - pt.log(inputs[1]) - pt.log1mexp(log_power)
