"""Compiled functions as PyTensor operations."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from .compiling import SOURCE_DIGEST


class AnalyticOp(Op):
    """`function` takes `parameters` arrays and then data. It returns a value, and its gradient
    in each parameter."""

    __props__ = ("function", "parameters")
    default_output = 0

    def __init__(self, function: Any, parameters: int) -> None:
        self.function = function
        self.parameters = parameters

    def __str__(self) -> str:
        return str(self.function.__name__)

    def make_node(self, *arguments: Any) -> Apply:
        inputs = [pt.as_tensor(argument) for argument in arguments]
        gradients = [parameter.type() for parameter in inputs[: self.parameters]]
        return Apply(self, inputs, [pt.dscalar(), *gradients])

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: Any) -> None:
        results = self.function(*(np.asarray(array, order="C") for array in inputs))
        for cell, result in zip(output_storage, results, strict=True):
            cell[0] = result

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        data = [disconnected_type() for _ in inputs[self.parameters :]]
        return [cotangents[0] * gradient for gradient in outputs[1:]] + data

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[i < self.parameters] + [False] * self.parameters for i in range(len(node.inputs))]


def analytic(function: Any, parameters: Sequence[Any], data: Sequence[np.ndarray]) -> Any:
    """The value of `function` in a graph. The data are shared, so none is compiled in."""
    shared = [pytensor.shared(array, borrow=True) for array in data]
    return AnalyticOp(function, len(parameters))(*parameters, *shared)


class VectorOp(Op):
    """`function` takes arrays and returns a vector. It has no gradient."""

    __props__ = ("function",)

    def __init__(self, function: Any) -> None:
        self.function = function

    def make_node(self, *arguments: Any) -> Apply:
        return Apply(self, [pt.as_tensor(argument) for argument in arguments], [pt.dvector()])

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: Any) -> None:
        output_storage[0][0] = self.function(*(np.asarray(array, order="C") for array in inputs))


@register_funcify_and_cache_key(VectorOp)
@register_funcify_and_cache_key(AnalyticOp)
def _in_numba(op: AnalyticOp | VectorOp, node: Apply, **keywords: Any) -> tuple[Any, str]:
    function = op.function

    @numba_njit
    def call(*arguments: Any) -> Any:
        return function(*arguments)

    # PyTensor keeps compiled graphs on disk, and must not reuse one after the code in it has changed.
    key = f"{SOURCE_DIGEST} {function.__module__}.{function.__name__}"
    return call, sha256(key.encode()).hexdigest()
