"""One call of a circuit by a user's model, in a form that hides how the model was written.

Whether it went to a QNode, a layer or another library's module, a call has `inputs`, which are what its gates
get. Its results are handled as `columns`, with a row for each sample, and `finish` gives them the form that
the caller expects.
"""

import copy
import functools
import math
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import pennylane as qml
import torch
from torch import Tensor, nn

from qfusion.auditing.gates import Gates, Label
from qfusion.auditing.reading import GateReader, closed_over, source_of
from qfusion.circuits import CircuitLayer
from qfusion.circuits._simulator.batching import Convention, find_convention, random_streams_restored
from qfusion.circuits._simulator.edits import Edits, split_entanglers
from qfusion.circuits._simulator.nesting import leaves, refilled, replaced
from qfusion.circuits._simulator.pennylane_path import is_ideal, qnode_obstacle, simulated_on_cpu
from qfusion.circuits._simulator.program import NO_STATE, NoStateError
from qfusion.circuits._simulator.recorded_path import needs_shift_rule
from qfusion.circuits._simulator.tapes import record_call, with_explicit_wires
from qfusion.circuits.noise import Hardware

MAX_QUBITS = 20

_example_results: dict[Hashable, Any] = {}  # of bare QNodes
_conventions: dict[Hashable, Convention] = {}  # of layers' functions


class Caller(GateReader):
    """What calls need to know about the model that makes them."""

    joins_tuples = False  # a layer's tuple of measurements is joined like a list
    lifts_dead_rows = False  # so that a trial run survives an amplitude embedding after a ReLU
    names: Mapping[int, str] = {}  # of the model's modules and weights, by id


class PennyLaneCall:
    """A call whose gates can be read. The subclasses know how its arguments and results are arranged."""

    name: str  # for the report
    weights: list[Tensor]  # the model's parameters that the circuit is given, or views of them
    finish: Callable[..., Any]
    on_own_device: Callable[[qml.QNode], Any]  # the result as the user's code would get it, with no shortcut

    def __init__(self, caller: Caller, qnode: qml.QNode) -> None:
        self.caller, self.qnode = caller, qnode
        self._parts: list[Gates] = []

    def _read(self) -> list[Gates]:
        raise NotImplementedError

    @property
    def parts(self) -> list[Gates]:
        """Several, if the samples had to be read one by one."""
        self._parts = self._parts or self._read()
        if (qubits := len(self._parts[0].form.wires)) > MAX_QUBITS:
            raise ValueError(f"A circuit has {qubits} qubits, more than the limit of {MAX_QUBITS}.")
        return self._parts

    @property
    def key(self) -> Hashable:
        """Shared by the calls of one circuit with one set of weights, in every build of the model."""
        names, function = self.caller.names, self.qnode.func
        owners = [names.get(id(each)) for each in closed_over(function) if isinstance(each, nn.Module)]
        views = [(names.get(id(stored(w))), w.storage_offset(), w.stride()) for w in self.weights]
        return source_of(function), self.parts[0].form.measured, *owners, *views

    @property
    def labels(self) -> list[Label]:
        """Of all that could be among `inputs`."""
        layouts = dict.fromkeys(gates.form.layout for gates in self.parts)
        return [label for layout in layouts for label in (*layout.labels, *layout.gates)]

    @property
    def samples(self) -> int:
        return sum(gates.table.shape[0] for gates in self.parts)

    def inputs(self, labels: tuple[Label, ...]) -> Tensor:
        """(samples, labels)."""
        return _joined([gates.columns(labels) for gates in self.parts])

    @property
    def slow_because(self) -> str | None:
        """Why our simulator can't run it."""
        if not self.caller.fast:
            return qnode_obstacle(self.qnode) or "a quicker way did not repeat its results"
        return qnode_obstacle(self.qnode) or next(filter(None, map(Gates.obstacle, self.parts)), None)

    def run(self, *, entanglers: bool = True) -> Any:
        """The real circuit's result."""
        if self.slow_because is None:
            pairs = [(gates.form.layout.circuits[entanglers], self._living(gates)) for gates in self.parts]
            return self.finish(_joined([circuit.run(table, {})[0] for circuit, table in pairs]))
        if entanglers:
            return self.on_own_device(self.qnode)
        twin = copy.copy(self.qnode)
        twin.func = functools.partial(_without_entanglers, self.qnode)
        return self.on_own_device(twin)

    def run_on(self, hardware: Hardware) -> Any:
        if self.qnode.shots or not is_ideal(self.qnode.device) or len(self.qnode.compile_pipeline):
            raise ValueError("Shots and noise are added to an ideal circuit, and this QNode has its own.")
        pairs = [(gates.form.layout.circuits[True], self._living(gates)) for gates in self.parts]
        return self.finish(_joined([hardware.run(circuit, table, {})[0] for circuit, table in pairs]))

    def _living(self, gates: Gates) -> Tensor:
        """The table, unless a row's amplitudes were all zero."""
        if not gates.form.layout.amplitudes or not gates.table.isnan().any():
            return gates.table
        if not self.caller.lifts_dead_rows:
            raise NoStateError(NO_STATE)
        return gates.lifted()


class QNodeCall(PennyLaneCall):
    def __init__(self, caller: Caller, qnode: qml.QNode, args: tuple, kwargs: dict[str, Any]) -> None:
        super().__init__(caller, qnode)
        self.name, self.args, self.kwargs = getattr(qnode, "__name__", "circuit"), args, kwargs
        self._leaves = leaves([*args, *kwargs.values(), *closed_over(qnode.func)])
        self.weights = [x for x in self._leaves if isinstance(x, Tensor) and type(stored(x)) is nn.Parameter]

    def _read(self) -> list[Gates]:
        return [self.caller.read(self.qnode, self.args, self.kwargs)]

    def on_own_device(self, qnode: qml.QNode) -> Any:
        return _wherever_the_angles_are(qnode)(*self.args, **self.kwargs)

    def columns(self, result: Any) -> Tensor:
        return _side_by_side(result, self.samples)

    def finish(self, columns: Tensor, like: object = None) -> Any:
        form, (example, first) = self.parts[0].form, self._example_result()
        columns = columns.to(first.dtype if isinstance(first, Tensor) else torch.float64)
        leading = columns.shape[:1] if form.is_batch else ()
        results: Any
        if any(form.result_shapes):
            blocks = columns.split([math.prod(each) for each in form.result_shapes], dim=1)
            results = [b.reshape(leading + each) for b, each in zip(blocks, form.result_shapes, strict=True)]
        else:
            results = columns.unbind(1) if leading else columns.flatten().unbind()
        if not isinstance(first, Tensor):
            results = [result.numpy(force=True)[()] for result in results]
        return refilled(example, iter(results))

    def _example_result(self) -> tuple[Any, Any]:
        """A result and its first leaf. PennyLane shows its containers and precision only by running."""
        qnode, [(form, table)] = self.qnode, self.parts
        settings = type(qnode.device), qnode.interface, qnode.diff_method, len(qnode.compile_pipeline)
        call = form.measured, type(form.returned), form.is_batch, table.dtype, *map(type, self._leaves)
        key: Any = source_of(qnode.func), settings, call, bool(form.layout.amplitudes)
        if key not in _example_results:
            with random_streams_restored():
                example = replaced(Tensor, Tensor.detach, self.on_own_device(qnode))
            leading = (len(table),) * form.is_batch
            if list(map(np.shape, leaves(example))) != [leading + each for each in form.result_shapes]:
                raise ValueError(
                    f"The transforms of {self.name} reshape its results. Name its module with quantum=."
                )
            _example_results[key] = example, leaves(example)[0]
        return _example_results[key]


class LayerCall(PennyLaneCall):
    """A call of a `TorchLayer` or a `CircuitLayer`, whose function may be written for a sample or a batch."""

    def __init__(self, caller: Caller, forward: Callable[..., Tensor], layer: Any, inputs: Tensor) -> None:
        super().__init__(caller, layer.qnode)
        self.name = caller.names.get(id(layer)) or getattr(self.qnode, "__name__", "circuit")
        self.forward, self.layer, self.given, own = forward, layer, inputs, layer.qnode_weights
        rows = inputs if inputs.ndim == 2 else inputs.reshape(-1, inputs.shape[-1] if inputs.ndim else 1)
        self.rows = rows if rows.is_floating_point() else rows.float()
        self.weights, self.arguments = list(own.values()), {name: w.to(self.rows) for name, w in own.items()}

    @property
    def slow_because(self) -> str | None:
        layer = self.layer
        if isinstance(layer, CircuitLayer) and (layer.hardware or layer.circuit.edits != Edits()):
            return "the layer has a control or noise of its own"
        return super().slow_because

    def run(self, *, entanglers: bool = True) -> Any:
        needs_nothing = entanglers and not (self.caller.lifts_dead_rows or self.caller.joins_tuples)
        if needs_nothing and isinstance(self.layer, CircuitLayer):  # which is fast as it is
            return self.forward(self.layer, self.given)
        return super().run(entanglers=entanglers)

    def _samples(self, *, prefers_batch: bool = True) -> Tensor | None:
        """The samples in the shape that the function takes one in. None if it takes them all at once."""
        function = self.qnode.func
        key = getattr(function, "__code__", function), self.rows.shape[1], *[w.shape for w in self.weights]
        if key not in _conventions:
            _conventions[key] = find_convention(self.qnode, self.rows, self.arguments)
        shape, takes_batch, *_ = _conventions[key]
        is_whole = shape is None or (takes_batch and prefers_batch and self.given.ndim > 1)
        return None if is_whole else self.rows.reshape(-1, *shape or ())

    def _read(self) -> list[Gates]:
        samples = self._samples()
        if samples is not None and len(samples) > 1:
            return self.caller.read_each(self.qnode, samples, self.arguments)
        inputs = self.rows if samples is None else samples[0]
        return [self.caller.read(self.qnode, (), {"inputs": inputs, **self.arguments})]

    def on_own_device(self, qnode: qml.QNode) -> Any:
        samples = self._samples(prefers_batch=not needs_shift_rule(qnode, self.rows))
        needs_no_help = isinstance(self.layer, CircuitLayer) or (samples is None and self.rows.is_cpu)
        if qnode is self.qnode and needs_no_help and not self.caller.joins_tuples:
            return self.forward(self.layer, self.given)
        qnode, batches = _wherever_the_angles_are(qnode), [self.rows] if samples is None else list(samples)
        results = [qnode(inputs=batch, **self.arguments) for batch in batches]
        return self.finish(_joined([_side_by_side(each, len(self.rows) // len(batches)) for each in results]))

    def columns(self, result: Tensor) -> Tensor:
        is_stacked = self.parts[0].form.output(self.caller.joins_tuples).stacked
        return (result.movedim(0, -2) if is_stacked else result).reshape(len(self.rows), -1)

    def finish(self, columns: Tensor, like: object = None) -> Tensor:
        columns = columns if columns.is_complex() else columns.to(self.rows.dtype)
        return self.parts[0].form.output(self.caller.joins_tuples).arrange(columns, self.given.shape[:-1])


class ModuleCall:
    """A call of a module whose gates can't be seen, such as Qiskit's. Its own inputs stand for the gates'."""

    def __init__(self, name: str, forward: Callable[..., Any], module: nn.Module, given: Tensor) -> None:
        self.name, self.key, self.forward, self.module, self.given = name, name, forward, module, given
        self.weights: list[Tensor] = list(module.parameters())
        self.leading = given.shape[:1] if given.ndim > 1 else ()
        self.samples = math.prod(self.leading)
        self.labels = [("input", (), 0, entry) for entry in range(given.numel() // self.samples)]

    def inputs(self, labels: tuple[Label, ...]) -> Tensor:
        return self.given.reshape(self.samples, -1)

    def run(self, *, entanglers: bool = True) -> Tensor:
        self.result = self.forward(self.module, self.given)
        if not isinstance(self.result, Tensor):
            raise not_one_tensor(self.module)
        return self.result

    def columns(self, result: Tensor) -> Tensor:
        return result.reshape(self.samples, -1)

    def finish(self, columns: Tensor, like: Any) -> Tensor:
        """Only a call that was run, `like`, shows the shape of the results."""
        return columns.reshape(self.leading + like.result.shape[len(like.leading) :]).to(like.result.dtype)


Call = QNodeCall | LayerCall | ModuleCall


def not_one_tensor(module: nn.Module) -> ValueError:
    return ValueError(
        f"The quantum part {type(module).__name__} must take one tensor and give one. Name a module around "
        "it that does, with quantum=."
    )


def stored(tensor: Tensor) -> Tensor:
    """The tensor that this one is a view of, or itself."""
    return tensor if tensor._base is None else tensor._base


def _joined(blocks: list[Tensor]) -> Tensor:
    return blocks[0] if len(blocks) == 1 else torch.cat(blocks)


def _side_by_side(results: Any, samples: int) -> Tensor:
    return torch.cat([torch.as_tensor(leaf).reshape(samples, -1) for leaf in leaves(results)], dim=1)


def _wherever_the_angles_are(qnode: qml.QNode) -> qml.QNode:
    return simulated_on_cpu(qnode) if torch.cuda.is_initialized() else qnode


def _without_entanglers(qnode: qml.QNode, /, *args: Any, **kwargs: Any) -> Any:
    tape, returned = record_call(qnode, args, kwargs)
    tape = with_explicit_wires(tape, qnode.device)
    for gate in split_entanglers(tape.operations)[0]:
        qml.apply(gate)
    return refilled(returned, map(qml.apply, tape.measurements))
