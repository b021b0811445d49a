"""The logarithm of a Gamma variable, as a PyMC distribution.

A sparse prior has a shape far below 1. Most of its draws then underflow to zero, so the model works
with their logarithms, whose left tail is exponential with a scale of 1 / shape.
"""

from typing import Any, ClassVar

import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import Continuous, SymbolicRandomVariable
from pymc.distributions.shape_utils import implicit_size_from_params, rv_size_is_none
from pymc.logprob.transforms import Transform
from pymc.pytensorf import normalize_rng_param
from pytensor.tensor.random.basic import exponential, gamma
from pytensor.tensor.random.utils import normalize_size_param


class LogGammaRV(SymbolicRandomVariable):
    name = "log_gamma"
    extended_signature = "[rng],[size],(),()->[rng],()"
    _print_name: ClassVar = ("LogGamma", "\\operatorname{LogGamma}")

    @classmethod
    def rv_op(cls, shape: Any, rate: Any, *, size: Any = None, rng: Any = None) -> Any:
        shape, rate = pt.as_tensor(shape), pt.as_tensor(rate)
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        if rv_size_is_none(size):
            size = implicit_size_from_params(shape, rate, ndims_params=cls.ndims_params)
        # Gamma(a) is Gamma(a + 1) U^(1 / a), and the logarithm of that does not underflow.
        after, body = gamma(shape + 1, scale=1 / rate, size=size, rng=rng, return_next_rng=True)
        after, tail = exponential(size=size, rng=after, return_next_rng=True)
        inputs = [rng, size, shape, rate]
        return cls(inputs=inputs, outputs=[after, pt.log(body) - tail / shape])(*inputs)


class LogGamma(Continuous):
    """log c, where c ~ Gamma(alpha, rate=beta)."""

    rv_type = LogGammaRV
    rv_op = LogGammaRV.rv_op

    @classmethod
    def dist(cls, alpha: Any, beta: Any, **keywords: Any) -> Any:
        return super().dist([alpha, beta], **keywords)

    def support_point(rv: Any, size: Any, shape: Any, rate: Any) -> Any:
        mode = pt.log(shape / rate)
        return mode if rv_size_is_none(size) else pt.full(size, mode)

    def logp(value: Any, shape: Any, rate: Any) -> Any:
        scaled = value + pt.log(rate)
        density = shape * scaled - pt.exp(scaled) - pt.gammaln(shape)
        return check_parameters(density, shape > 0, rate > 0, msg="alpha > 0, beta > 0")


class StretchedTail(Transform):
    """log c = knee + logit(sigmoid(u)^(1 / shape)), for samplers that move in u.

    Below the knee, where the data cannot see c, u is logistic whatever the shape is, so there is no
    funnel. Above it, u is log c plus a constant, which is the scale that the data speak on.
    """

    name = "stretched"
    ndim_supp = 0

    def __init__(self, knee: float) -> None:
        self.knee = knee

    def backward(self, value: Any, *inputs: Any) -> Any:
        log_power = -pt.softplus(-value) / inputs[2]
        return self.knee + log_power - pt.log1mexp(log_power)

    def forward(self, value: Any, *inputs: Any) -> Any:
        log_root = -pt.softplus(self.knee - value) * inputs[2]
        return log_root - pt.log1mexp(log_root)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        log_power = -pt.softplus(-value) / inputs[2]
        return -pt.softplus(value) - pt.log(inputs[2]) - pt.log1mexp(log_power)
