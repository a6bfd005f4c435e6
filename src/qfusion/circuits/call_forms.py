"""Learns which arguments of a directly called QNode are data, by running the code on two sets of cases.

Its arguments may not settle its gates. If it also reads `self.weights`, those count as arguments. If it reads
anything else that changes, such as the batch, the gates that it records at each call are its arguments.
"""

import functools
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
import torch
from pennylane.measurements import MeasurementProcess
from torch import Tensor, nn

from qfusion.circuits._simulator.batching import find_convention
from qfusion.circuits._simulator.pennylane_path import simulated_on_cpu
from qfusion.circuits._simulator.tapes import all_wires, exclusive_pennylane, record
from qfusion.circuits.layer import CircuitLayer
from qfusion.circuits.listening import Listener, listening
from qfusion.circuits.surgery import copy_model

MAX_QUBITS = 20
_MOST_SIMULATED = 100  # calls of one form in one run; later ones get the last result again
_MOST_REPLAYED = 12

Outline = Any  # None for a leaf, and else (kind, details, outlines of the children)


def take_apart(value: Any, leaves: list[Any], *, opens_gates: bool = False) -> Outline:
    """Add the leaves of nested containers to `leaves`, and give a hashable outline of the nesting."""
    kind: Any
    if isinstance(value, list | tuple):
        kind, details, children = "list" if isinstance(value, list) else "tuple", None, value
    elif isinstance(value, dict):
        kind, details, children = "dict", tuple(value), list(value.values())
    elif opens_gates and isinstance(value, qml.operation.Operator | MeasurementProcess):
        kind, (children, details) = type(value), value._flatten()
    else:
        leaves.append(value)
        return None
    return kind, details, tuple([take_apart(child, leaves, opens_gates=opens_gates) for child in children])


def put_together(outline: Outline, leaves: list[Any]) -> Any:
    """The reverse of `take_apart`. It empties `leaves`. Gates join the open tape as they are made."""
    if outline is None:
        return leaves.pop(0)
    kind, details, outlines = outline
    children = [put_together(child, leaves) for child in outlines]
    if kind == "dict":
        return dict(zip(details, children, strict=True))
    if kind in ("list", "tuple"):
        return children if kind == "list" else tuple(children)
    return kind._unflatten(children, details)


def content(value: Any) -> Any:
    """Equal for equal values."""
    if isinstance(value, Tensor):
        value = value.numpy(force=True)
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    return value if isinstance(value, Number | str | range | qml.wires.Wires | None) else type(value)


# For each function whose arguments do not settle its gates: the paths of the weights that it reads from the
# modules around it, or None if its gates have to be recorded.
Readings = dict[Hashable, tuple[str, ...] | None]


class Call(NamedTuple):
    """One call, as `settled()(*args, **kwargs)` with the arguments taken apart."""

    function: Callable[..., Any]
    paths: tuple[str, ...]
    outline: Outline
    leaves: list[Any]
    signature: Hashable  # the same for calls that are made in the same way

    def settled(self) -> Callable[..., Any]:
        """The function or, if it reads weights, a twin that is lent them by its caller."""
        if not self.paths:
            return self.function
        holder: Any = _owners(self.function)
        holder.function = self.function
        twin = copy_model(holder).requires_grad_(False)
        steps = [path.rpartition(".") for path in self.paths]
        places = tuple((twin.get_submodule(module)._parameters, name) for module, _, name in steps)
        return functools.partial(_with_lent_weights, twin.function, places)


def _owners(function: Any) -> nn.ModuleList:
    """The modules that a function is a method of, or closes over."""
    cells = getattr(function, "__closure__", None) or ()
    around = [getattr(function, "__self__", None), *(cell.cell_contents for cell in cells)]
    return nn.ModuleList([value for value in around if isinstance(value, nn.Module)])


def _with_lent_weights(function: Any, places: tuple, args: tuple, kwargs: dict, weights: list[Tensor]) -> Any:
    own = [parameters[name] for parameters, name in places]
    try:
        for (parameters, name), weight in zip(places, weights, strict=True):
            parameters[name] = weight
        return function(*args, **kwargs)
    finally:
        for (parameters, name), weight in zip(places, own, strict=True):
            parameters[name] = weight


def read_call(qnode: qml.QNode, args: tuple, kwargs: dict, readings: Readings) -> Call:
    function, source = qnode.func, source_of(qnode)
    paths = readings.get(source, ())
    if paths is None:
        tape, returned = _recorded(function, args, kwargs)
        function, args, kwargs = _measurements, (tape.operations, returned), {}
    elif paths:
        owners = _owners(function)
        args, kwargs = (args, kwargs, [owners.get_parameter(path) for path in paths]), {}
    leaves: list[Any] = []
    outline = take_apart((args, kwargs), leaves, opens_gates=paths is None)
    signature = source, outline, *[getattr(leaf, "ndim", 0) for leaf in leaves]
    return Call(function, paths or (), outline, leaves, signature)


def source_of(qnode: qml.QNode) -> Hashable:
    """The same for a function that is defined anew at each call, or sent to another process."""
    code = getattr(qnode.func, "__code__", None)
    return (code.co_qualname, code.co_firstlineno, code.co_code) if code else type(qnode.func).__name__


def _measurements(gates: list[Any], measurements: Any) -> Any:
    return measurements


def _recorded(function: Callable[..., Any], args: Any, kwargs: dict) -> tuple[qml.tape.QuantumScript, Any]:
    with exclusive_pennylane(), qml.queuing.AnnotatedQueue() as queue:
        returned = function(*args, **kwargs)
    return qml.tape.QuantumScript.from_queue(queue), returned


class Form(NamedTuple):
    """How the calls of one signature pass their data and get their results."""

    data: dict[int, int | None]  # for each leaf that changes with the cases: its batch axis, if it has one
    dtype: torch.dtype | None  # of the results; None for NumPy's
    results: Outline


class Survey(NamedTuple):
    """The circuits that some code runs, other than by calling one of its own layers on a batch."""

    forms: dict[Hashable, Form]
    readings: Readings
    has_stray_layers: bool
    row_by_row: frozenset[str]  # the names of its own layers that it calls on single samples

    @property
    def is_empty(self) -> bool:
        return not (self.forms or self.has_stray_layers or self.row_by_row)


def survey(runs: tuple[Callable[[], Any], Callable[[], Any]], layers: dict[str, Any], advice: str) -> Survey:
    """The two runs must do the same with other cases, and another number of them."""
    readings: Readings = {}
    while True:
        first, second = (_Surveyor(set(layers.values()), advice, readings).hear(run) for run in runs)
        if not (unsettled := dict(_unsettled(first.examples + second.examples))):
            break
        readings = readings | unsettled
    forms = {
        signature: _form(heard, second.heard[signature])
        for signature, heard in first.heard.items()
        if signature in second.heard
    }
    if forms.keys() != first.heard.keys() or forms.keys() != second.heard.keys():
        raise ValueError(f"The model's gates change from case to case, and not only their angles. {advice}")
    row_by_row = frozenset(name for name, layer in layers.items() if layer in first.on_single_rows)
    return Survey(forms, readings, first.has_stray_layers, row_by_row)


class _Heard:
    """What the calls of one signature had in common in one run."""

    def __init__(self, leaves: int) -> None:
        self.count = 0
        self.shapes: list[tuple[int, ...]] = []  # of the last call that was simulated
        self.result: Any = None
        self.contents: list[Counter[int]] = [Counter() for _ in range(leaves)]
        self.batch_axes: list[set[int]] = [set(range(8)) for _ in range(leaves)]

    def shares(self, place: int) -> dict[int, float]:
        """How often one leaf had each value. Only data has other shares in another run."""
        return {value: count / self.count for value, count in self.contents[place].items()}


class _Example(NamedTuple):
    source: Hashable
    call: Call  # with copies of the arguments that need no gradient
    gates: Hashable


class _Surveyor(Listener):
    def __init__(self, layers: set[CircuitLayer], advice: str, readings: Readings) -> None:
        super().__init__(layers, advice)
        self.readings, self.has_stray_layers = readings, False
        self.heard: dict[Hashable, _Heard] = {}
        self.examples: list[_Example] = []
        self.on_single_rows: set[CircuitLayer] = set()
        self.checked: set[CircuitLayer] = set()

    def hear(self, run: Callable[[], Any]) -> "_Surveyor":
        with torch.enable_grad(), listening(self):
            run()
        return self

    def on_layer(self, layer: CircuitLayer, inputs: Tensor) -> Tensor:
        if layer not in self.checked:
            self.checked.add(layer)
            self._check_size(sample_tape(layer, inputs)[0])
        self.has_stray_layers |= layer not in self.layers
        if inputs.ndim and inputs.numel() == inputs.shape[-1]:
            self.on_single_rows.add(layer)
        return CircuitLayer.forward(layer, inputs)

    def on_qnode(self, qnode: qml.QNode, /, *args: Any, **kwargs: Any) -> Any:
        call = read_call(qnode, args, kwargs, self.readings)
        heard = self.heard.setdefault(call.signature, _Heard(len(call.leaves)))
        heard.count += 1
        for contents, leaf in zip(heard.contents, call.leaves, strict=True):
            contents[hash(content(leaf))] += 1
        shapes = [getattr(leaf, "shape", ()) for leaf in call.leaves]
        if heard.count > _MOST_SIMULATED and shapes == heard.shapes:
            return heard.result
        tape, _ = _recorded(qnode.func, args, kwargs)
        self._check_size(tape)
        for axes, shape in zip(heard.batch_axes, shapes, strict=True):
            axes &= {axis for axis, length in enumerate(shape) if length == tape.batch_size}
        if call.function is qnode.func:
            leaves = [leaf.detach().clone() if isinstance(leaf, Tensor) else leaf for leaf in call.leaves]
            self.examples.append(_Example(source_of(qnode), call._replace(leaves=leaves), _gates(tape)[0]))
        with exclusive_pennylane():
            heard.shapes, heard.result = shapes, simulated_on_cpu(qnode)(*args, **kwargs)
        return heard.result

    def _check_size(self, tape: qml.tape.QuantumScript) -> None:
        if len(tape.wires) > MAX_QUBITS:
            self.refuse(f"A circuit has {len(tape.wires)} qubits, more than the limit of {MAX_QUBITS}.")


def sample_tape(layer: CircuitLayer, inputs: Tensor) -> tuple[qml.tape.QuantumScript, qml.wires.Wires]:
    """The gates for one sample and all the wires, found without simulating anything."""
    shape, _, rows, weights = find_convention(layer.qnode, *layer.arguments(inputs.detach()))
    with exclusive_pennylane():
        tape, _ = record(layer.qnode, rows if shape is None else rows[0].reshape(shape), weights)
    return tape, all_wires(tape, layer.qnode.device)


def _gates(tape: qml.tape.QuantumScript) -> tuple[Hashable, set[Tensor]]:
    """All that a tape holds, and the trainable weights behind it."""
    leaves: list[Any] = []
    outline = take_apart(tape.circuit, leaves, opens_gates=True)
    behind = {weight for leaf in leaves if isinstance(leaf, Tensor) for weight in trainable_leaves(leaf)}
    return (outline, *map(content, leaves)), behind


def _unsettled(examples: list[_Example]) -> Iterator[tuple[Hashable, tuple[str, ...] | None]]:
    """The functions that do not repeat a call's gates from its arguments, and how to read each next."""
    for signature in {example.call.signature for example in examples}:
        alike = [example for example in examples if example.call.signature == signature]
        first, function = alike[0].call, alike[0].call.settled()
        for example in [*alike[:_MOST_REPLAYED], *alike[-_MOST_REPLAYED:]]:
            args, kwargs = put_together(example.call.outline, list(example.call.leaves))
            with torch.enable_grad():
                gates, behind = _gates(_recorded(function, args, kwargs)[0])
            if behind or gates != example.gates:
                around = _owners(first.function).named_parameters()
                paths = tuple(path for path, weight in around if weight in behind)
                yield example.source, paths if paths and not first.paths else None
                break


def trainable_leaves(tensor: Tensor) -> Iterator[Tensor]:
    """The weights that a gradient of this tensor would reach."""
    if tensor.is_leaf and tensor.requires_grad:
        yield tensor
    seen, waiting = set(), [tensor.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
            if hasattr(node, "variable"):
                yield node.variable


def _form(first: _Heard, second: _Heard) -> Form:
    data = {
        place: min(first.batch_axes[place] & second.batch_axes[place], default=None)
        for place in range(len(first.contents))
        if first.shares(place) != second.shares(place)
    }
    results: list[Any] = []
    outline = take_apart(first.result, results)
    return Form(data, results[0].dtype if isinstance(results[0], Tensor) else None, outline)
