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

from qfusion.circuits._simulator.gate_trace import GateTrace
from qfusion.circuits._simulator.tapes import Recording
from qfusion.circuits.gates import Gates, read_gates, record_call

Outline = Any  # None for a leaf, and else (kind, keys, outlines of the children)

_MOST_REMEMBERED = 256
# Other arguments, such as an observable or a configuration object, could change unseen or hold tensors.
_UNCHANGING = (bool, int, float, str, range, type(None), type, qml.wires.Wires)


def take_apart(value: Any, leaves: list[Any]) -> Outline:
    """Add the leaves of nested containers to `leaves`, and give a hashable outline of the nesting."""
    if isinstance(value, list | tuple):
        return type(value), None, tuple([take_apart(child, leaves) for child in value])
    if isinstance(value, dict):
        return dict, tuple(value), tuple([take_apart(child, leaves) for child in value.values()])
    leaves.append(value)
    return None


def put_together(outline: Outline, leaves: list[Any]) -> Any:
    """The reverse of `take_apart`. It empties `leaves`."""
    if outline is None:
        return leaves.pop(0)
    kind, keys, outlines = outline
    children = [put_together(child, leaves) for child in outlines]
    if kind is dict:
        return dict(zip(keys, children, strict=True))
    return kind(*children) if hasattr(kind, "_fields") else kind(children)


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
        trace, tensors = self._trace(qnode, args, kwargs)
        if trace is None:
            return read_gates(record_call(qnode.func, args, kwargs), qnode)
        return Gates(trace.shape, trace(*tensors))

    def read_each(self, qnode: qml.QNode, samples: Tensor, weights: dict[str, Tensor]) -> list[Gates]:
        """For a layer whose function takes one sample at a time."""
        trace, tensors = self._trace(qnode, (), {"inputs": samples[0], **weights})
        if trace is None:
            return [self.read(qnode, (), {"inputs": sample, **weights}) for sample in samples]
        return [Gates(trace.shape, torch.vmap(lambda sample: trace(sample, *tensors[1:])[0])(samples))]

    def _trace(self, qnode: qml.QNode, args: tuple, kwargs: dict) -> tuple[GateTrace | None, list[Tensor]]:
        """A trace that holds for this call, if there can be one, and the tensors to give it."""
        if not self.fast:
            return None, []
        leaves: list[Any] = []
        outline = take_apart((args, kwargs), leaves)
        tensors: dict[int, Tensor] = {}
        marks: list[Hashable] = []
        for place, leaf in enumerate(leaves):
            if isinstance(leaf, np.ndarray | np.floating) and leaf.dtype.kind == "f":
                leaf = torch.tensor(np.array(leaf))
            if isinstance(leaf, Tensor):
                tensors[place] = leaf
                marks.append((leaf.shape, leaf.dtype, leaf.device))
            elif isinstance(leaf, _UNCHANGING):
                marks.append((type(leaf), leaf))
            else:
                return None, []
        key = _identity(qnode.func), qnode.device.wires, qnode.shots.total_shots, outline, *marks
        trace = self._traces.get(key) or self._lasting.get(key)
        if trace is not None and not trace.outside.changed():
            return trace, list(tensors.values())
        if not self._can_try.get(key):  # a call that is made only once would not repay a trace
            _remember(self._can_try, key, key not in self._can_try)
            return None, []

        def record(examples: list[Tensor]) -> Recording:
            given = dict(zip(tensors, examples, strict=True))
            return record_call(qnode.func, *put_together(outline, [given.get(*e) for e in enumerate(leaves)]))

        try:
            with torch.inference_mode(False), torch.enable_grad():
                trace = GateTrace(qnode, record, list(tensors.values()))
        except Exception:  # whatever the cause, running the function itself is always right
            self._can_try[key] = False
            return None, []
        del self._can_try[key]
        _remember(self._traces if trace.outside.holds_a_model else self._lasting, key, trace)
        return trace, list(tensors.values())


def _identity(function: Any) -> Hashable:
    """The same for a function that is defined anew at each call around the very same objects."""
    if not isinstance(function, types.FunctionType | types.MethodType) or not hasattr(function, "__code__"):
        return id(function)
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    return id(function.__code__), id(function.__globals__), *map(id, [*closed_over(function), *defaults])


def _remember(memory: dict[Hashable, Any], key: Hashable, value: Any) -> None:
    if len(memory) >= _MOST_REMEMBERED:
        memory.clear()
    memory[key] = value
