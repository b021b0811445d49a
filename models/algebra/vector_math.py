"""exp and tanh in a form that the compiler turns into vector instructions.

Numba's own call the C library one number at a time, and would take most of a gradient's time.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from .compiling import compiler

# No reassociation here: it would undo the split of log 2 into a large and a small part.
_inlined = compiler("contract")
_LOG2_HIGH, _LOG2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_TAYLOR = tuple(1 / np.prod(np.arange(1.0, power + 1)) for power in range(12, -1, -1))


@intrinsic
def _float_with_bits(typing_context: Any, bits: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.float64))

    return types.float64(types.int64), build


@_inlined
def _exp(x: float) -> float:
    """2^k exp(r), with |r| <= log(2) / 2. Arguments beyond +-300 are held there."""
    x = -300.0 if x < -300.0 else (300.0 if x > 300.0 else x)
    doublings = np.floor(x * (1 / np.log(2.0)) + 0.5)
    rest = x - doublings * _LOG2_HIGH - doublings * _LOG2_LOW
    total = 0.0
    for coefficient in _TAYLOR:
        total = total * rest + coefficient
    return total * _float_with_bits((np.int64(np.int32(doublings)) + 1023) << 52)  # type: ignore[call-arg]


@_inlined
def exp_in_place(array: np.ndarray) -> None:
    flat = array.reshape(-1)
    for i in range(len(flat)):
        flat[i] = _exp(flat[i])


@_inlined
def tanh_in_place(array: np.ndarray) -> None:
    flat = array.reshape(-1)
    for i in range(len(flat)):
        flat[i] = 1 - 2 / (_exp(2 * flat[i]) + 1)
