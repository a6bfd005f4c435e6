"""Reads the gates of a call: by running the user's function or, once a call repeats, from a trace of it."""

import functools
import types
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import numpy as np
import pennylane as qml
import torch
from torch import Tensor

from qfusion.auditing.gate_trace import GateTrace
from qfusion.auditing.gates import Gates, as_table, split_off_parameters
from qfusion.circuits._simulator.tapes import record_call

_MOST_REMEMBERED = 256
# Other arguments, such as an observable or a configuration object, could change unseen or hold tensors.
_UNCHANGING = (bool, int, float, str, range, type(None), type, qml.wires.Wires)


def source_of(function: Any) -> tuple[str, int]:
    """The name and line of a function, which are the same in every model that a factory makes."""
    while isinstance(function, functools.partial):
        function = function.func
    code = getattr(function, "__code__", None)
    return (code.co_qualname, code.co_firstlineno) if code else (type(function).__name__, 0)


def closed_over(function: Any) -> list[Any]:
    """What a function is bound to or closes over."""
    if isinstance(function, functools.partial):
        return [*closed_over(function.func), *function.args, *function.keywords.values()]
    values = [function.__self__] if isinstance(function, types.MethodType) else []
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # an empty cell
            values.append(cell.cell_contents)
    return values


class GateReader:
    """Lasts as long as one model, so the traces that refer to that model go with it."""

    _lasting: dict[Hashable, GateTrace] = {}  # noqa: RUF012  # those that refer to none serve every reader

    def __init__(self, *, fast: bool) -> None:
        self.fast = fast  # whether traces, and our simulator, may be used
        self._traces: dict[Hashable, GateTrace] = {}
        self._can_try: dict[Hashable, bool] = {}  # for each call that has been seen

    def read(self, qnode: qml.QNode, args: tuple, kwargs: dict[str, Any]) -> Gates:
        """The gates of `qnode(*args, **kwargs)`, with gradients to its arguments and weights."""
        tensors: list[Tensor] = []
        if trace := self._trace(qnode, (args, kwargs), tensors):
            return Gates(trace.form, trace(*tensors))
        form, parameters = split_off_parameters(record_call(qnode, args, kwargs), qnode)
        return Gates(form, as_table(parameters))

    def read_each(self, qnode: qml.QNode, samples: Tensor, weights: dict[str, Tensor]) -> list[Gates]:
        """For a layer whose function takes one sample at a time. One `Gates` for all, or one for each."""
        if trace := self._trace(qnode, ((), {"inputs": samples[0], **weights}), []):
            return [Gates(trace.form, torch.vmap(lambda row: trace(row, *weights.values())[0])(samples))]
        return [self.read(qnode, (), {"inputs": sample, **weights}) for sample in samples]

    def _trace(self, qnode: qml.QNode, arguments: Any, tensors: list[Tensor]) -> GateTrace | None:
        """A trace that holds for this call, if there can be one. What to give it is added to `tensors`."""
        if not self.fast:
            return None
        try:
            key = _identity(qnode.func), qnode.device.wires, qnode.shots, _signature(arguments, tensors)
        except TypeError:
            return None
        trace = self._traces.get(key) or self._lasting.get(key)
        if trace is not None and not trace.outside.changed():
            return trace
        if not self._can_try.get(key):  # a call that is made only once would not repay a trace
            _remember(self._can_try, key, key not in self._can_try)
            return None
        try:
            with torch.inference_mode(False), torch.enable_grad():
                trace = GateTrace(qnode, arguments, tensors)
        except Exception:  # whatever the cause, running the function itself is always right
            self._can_try[key] = False
            return None
        del self._can_try[key]
        _remember(self._traces if trace.outside.holds_a_model else self._lasting, key, trace)
        return trace


def _signature(value: Any, tensors: list[Tensor]) -> Hashable:
    """All about some arguments but the numbers in their tensors, which are added to `tensors`."""
    if isinstance(value, np.ndarray | np.floating) and value.dtype.kind == "f":
        value = torch.tensor(np.array(value))
    if isinstance(value, Tensor):
        tensors.append(value)
        return value.shape, value.dtype, value.device
    if isinstance(value, dict):
        return *value, *[_signature(item, tensors) for item in value.values()]
    if isinstance(value, tuple | list):
        return type(value), *[_signature(item, tensors) for item in value]
    if isinstance(value, _UNCHANGING):
        return type(value), value
    raise TypeError(f"A {type(value).__name__} could change unseen.")


def _identity(function: Any) -> Hashable:
    """The same for a function that is defined anew at each call around the very same objects."""
    if not hasattr(function, "__code__"):
        return id(function)
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    return id(function.__code__), id(function.__globals__), *map(id, [*closed_over(function), *defaults])


def _remember(memory: dict[Hashable, Any], key: Hashable, value: Any) -> None:
    if len(memory) >= _MOST_REMEMBERED:
        memory.clear()
    memory[key] = value
