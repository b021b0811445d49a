"""Compiling a PyTensor graph once for every table: its data and sizes become arguments."""

from collections.abc import Callable, Hashable, Sequence
from threading import Lock
from typing import Any

import numpy as np

_COMPILED: dict[Hashable, Any] = {}
_LOCK = Lock()


def compiled_once(
    position: Any, outputs: Sequence[Any], with_gradient: bool = False
) -> Callable[[np.ndarray], tuple[np.ndarray, ...]]:
    """The outputs as a function of `position`, and then the first one's gradient. It releases the GIL."""
    form, arguments, outputs = _without_data(position, outputs)
    with _LOCK:
        if (function := _COMPILED.get(key := (form, with_gradient))) is None:
            function = _COMPILED[key] = _compile([position, *arguments], outputs, with_gradient)
    data = tuple(arguments.values())
    return lambda x: function(np.require(x, float, ("C", "W")), *data)


def _without_data(
    position: Any, outputs: Sequence[Any]
) -> tuple[Hashable, dict[Any, np.ndarray], list[Any]]:
    """The graph's form, which is equal only for equal graphs; its data; and the graph over those."""
    import pytensor.tensor as pt
    from pytensor.compile import SharedVariable
    from pytensor.graph.traversal import toposort
    from pytensor.tensor.shape import Reshape, SpecifyShape

    form: list[Hashable] = []
    place: dict[Any, Hashable] = {position: 0}
    rebuilt, arguments = {position: position}, {}

    def leaf(variable: Any, is_a_shape: bool) -> None:
        is_shared = isinstance(variable, SharedVariable)
        value = np.asarray(variable.get_value(borrow=True) if is_shared else variable.data)
        if is_shared or (not is_a_shape and _is_data(value)):
            shape = tuple(1 if size == 1 else None for size in getattr(variable.type, "shape", ()))
            argument = pt.tensor(dtype=variable.dtype, shape=shape)
            is_tensor = isinstance(variable.type, pt.TensorType)
            rebuilt[variable] = argument if is_tensor else pt.scalar_from_tensor(argument)
            arguments[argument] = np.require(value, variable.dtype, ("C", "W"))
            form.append((argument.type, is_tensor))
        else:
            rebuilt[variable] = variable
            form.append((variable.type, repr(value.tolist())))
        place[variable] = len(form)

    for node in toposort(outputs):
        asserts_a_size = isinstance(node.op, SpecifyShape) and 1 not in node.outputs[0].type.shape
        for index, variable in enumerate(node.inputs[:1] if asserts_a_size else node.inputs):
            if variable not in place:
                leaf(variable, is_a_shape=index == 1 and isinstance(node.op, Reshape))
        if asserts_a_size:
            rebuilt[node.outputs[0]], place[node.outputs[0]] = (
                rebuilt[node.inputs[0]],
                place[node.inputs[0]],
            )
            continue
        form.append((node.op, tuple(place[variable] for variable in node.inputs)))
        twin = node.op.make_node(*(rebuilt[variable] for variable in node.inputs))
        for index, (old, new) in enumerate(zip(node.outputs, twin.outputs, strict=True)):
            rebuilt[old], place[old] = new, (len(form), index)
    form.append(tuple(place[variable] for variable in outputs))
    return tuple(form), arguments, [rebuilt[variable] for variable in outputs]


def _is_data(value: np.ndarray) -> bool:
    """Arrays and sizes are. Round numbers, such as exponents, belong to the formula, and speed it up."""
    if value.size != 1 or value.dtype.kind not in "if":
        return value.size > 1
    return bool(
        value.item() > 2 if value.dtype.kind == "i" else value.item() != round(value.item(), 6)
    )


def _compile(inputs: list[Any], outputs: list[Any], with_gradient: bool) -> Any:
    import pytensor
    from numba import njit
    from pytensor.compile.mode import get_mode
    from pytensor.graph import rewrite_graph

    if with_gradient:
        value: Any = rewrite_graph(outputs[0], include=("canonicalize", "stabilize"))
        outputs = [value, pytensor.grad(value, inputs[0])]
    mode = get_mode("NUMBA").including("local_check_parameter_to_ninf_switch")
    function: Any = pytensor.function(inputs, outputs, mode=mode, on_unused_input="ignore")
    inner = function.vm.jit_fn
    return njit(nogil=True)(lambda *arguments: inner(*arguments))
