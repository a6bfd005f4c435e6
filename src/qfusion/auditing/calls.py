"""One call of a circuit by a user's model, in a form that hides how the model was written.

Whether it went to a QNode, a layer or another library's module, a call has `inputs`, which are what its gates
get. Its results are handled as `columns`, with a row for each sample, and `finish` gives them the form that
the caller expects.
"""

import copy
import functools
import math
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
import torch
from torch import Tensor, nn

from qfusion.auditing.reading import GateReader, Outline, closed_over, put_together, source_of, take_apart
from qfusion.circuits import CircuitLayer
from qfusion.circuits._simulator.batching import Convention, find_convention, random_streams_restored
from qfusion.circuits._simulator.edits import Edits, split_entanglers
from qfusion.circuits._simulator.output_shape import OutputShape
from qfusion.circuits._simulator.pennylane_path import is_ideal, qnode_obstacle, simulated_on_cpu
from qfusion.circuits._simulator.program import NO_STATE, NoStateError
from qfusion.circuits._simulator.recorded_path import needs_shift_rule
from qfusion.circuits._simulator.tapes import with_explicit_wires
from qfusion.circuits.gates import Gates, Label, record_call
from qfusion.circuits.noise import Hardware

MAX_QUBITS = 20


class Caller(GateReader):
    """What calls need to know about the model that makes them."""

    def __init__(self, *, fast: bool, joins_tuples: bool) -> None:
        super().__init__(fast=fast)
        self.joins_tuples = joins_tuples  # a layer's tuple of measurements is joined like a list
        self.lifts_dead_rows = False  # so that a trial run survives an amplitude embedding after a ReLU
        self.names: Mapping[int, str] = {}  # of the model's modules and weights, by id


class Call:
    """The subclasses below say what each method does for their kind of circuit."""

    name: str  # for the report
    key: Hashable  # shared by the calls of one circuit with one set of weights, in every build of the model
    weights: list[Tensor]  # the model's parameters that the circuit is given, or views of them
    labels: list[Label]  # of all that could be among `inputs`
    samples: int

    def inputs(self, labels: tuple[Label, ...]) -> Tensor:
        """(samples, labels)."""
        raise NotImplementedError

    def run(self, *, entanglers: bool = True) -> Any:
        """The real circuit's result."""
        raise NotImplementedError

    def columns(self, result: Any) -> Tensor:
        raise NotImplementedError

    def finish(self, columns: Tensor) -> Any:
        raise NotImplementedError


class PennyLaneCall(Call):
    caller: Caller
    qnode: qml.QNode
    parts: list[Gates]  # several if the samples had to be read one by one

    def on_own_device(self, qnode: qml.QNode) -> Any:
        """The result as the user's own code would get it, with no shortcut of ours."""
        raise NotImplementedError

    def run(self, *, entanglers: bool = True) -> Any:
        if self.slow_because is None:
            return self.finish(self._simulated(lambda circuit, table: circuit.run(table, {}), entanglers))
        if entanglers:
            return self.on_own_device(self.qnode)
        twin = copy.copy(self.qnode)
        twin.func = functools.partial(_without_entanglers, self.qnode.func, self.qnode.device)
        return self.on_own_device(twin)

    def run_on(self, hardware: Hardware) -> Any:
        if self.qnode.shots or not is_ideal(self.qnode.device) or len(self.qnode.compile_pipeline):
            raise ValueError("Shots and noise are added to an ideal circuit, and this QNode has its own.")
        return self.finish(self._simulated(lambda circuit, table: hardware.run(circuit, table, {}), True))

    @property
    def slow_because(self) -> str | None:
        if obstacle := qnode_obstacle(self.qnode):
            return obstacle
        if not self.caller.fast:
            return "a quicker way did not repeat its results"
        for gates in self.parts:
            if not gates.table.shape[1]:
                return "its gates get no numbers"
            if (plan := gates.shape.layout.circuit.plan(self._living(gates), {})).traced is None:
                return plan.reason
        return None

    def _simulated(self, run: Callable[..., tuple[Tensor, OutputShape]], entanglers: bool) -> Tensor:
        blocks = []
        for gates in self.parts:
            circuit = gates.shape.layout.circuit
            circuit = circuit if entanglers else circuit.edited(entanglers=False)
            blocks.append(run(circuit, self._living(gates))[0])
        return blocks[0] if len(blocks) == 1 else torch.cat(blocks)

    def _living(self, gates: Gates) -> Tensor:
        """The table, unless a row's amplitudes were all zero."""
        table, amplitudes = gates.table, gates.shape.layout.amplitudes
        if not amplitudes or not table[:, amplitudes[0]].isnan().any():
            return table
        if not self.caller.lifts_dead_rows:
            raise NoStateError(NO_STATE)
        return table.nan_to_num((amplitudes[0].stop - amplitudes[0].start) ** -0.5)

    def _within_limit(self, parts: list[Gates]) -> list[Gates]:
        if (qubits := len(parts[0].shape.wires)) > MAX_QUBITS:
            raise ValueError(f"A circuit has {qubits} qubits, more than the limit of {MAX_QUBITS}.")
        return parts

    def inputs(self, labels: tuple[Label, ...]) -> Tensor:
        blocks = [gates.columns(labels) for gates in self.parts]
        return blocks[0] if len(blocks) == 1 else torch.cat(blocks)

    @property
    def labels(self) -> list[Label]:  # type: ignore[override]
        layouts = dict.fromkeys(gates.shape.layout for gates in self.parts)
        return [label for layout in layouts for label in (*layout.labels, *layout.gates)]

    @property
    def samples(self) -> int:  # type: ignore[override]
        return sum(len(gates.table) for gates in self.parts)

    @property
    def key(self) -> Hashable:  # type: ignore[override]
        names, function = self.caller.names, self.qnode.func
        owners = [names.get(id(each)) for each in closed_over(function) if isinstance(each, nn.Module)]
        views = [(names.get(id(stored(w))), w.storage_offset(), w.stride()) for w in self.weights]
        return source_of(function), self.parts[0].shape.measured, *owners, *views


class QNodeCall(PennyLaneCall):
    def __init__(self, caller: Caller, qnode: qml.QNode, args: tuple, kwargs: dict[str, Any]) -> None:
        self.caller, self.qnode, self.args, self.kwargs = caller, qnode, args, kwargs
        self.name = getattr(qnode, "__name__", "circuit")

    @cached_property
    def parts(self) -> list[Gates]:  # type: ignore[override]
        return self._within_limit([self.caller.read(self.qnode, self.args, self.kwargs)])

    @property
    def weights(self) -> list[Tensor]:  # type: ignore[override]
        leaves: list[Any] = []
        take_apart((self.args, self.kwargs, closed_over(self.qnode.func)), leaves)
        return [
            leaf for leaf in leaves if isinstance(leaf, Tensor) and isinstance(stored(leaf), nn.Parameter)
        ]

    def on_own_device(self, qnode: qml.QNode) -> Any:
        return _wherever_the_angles_are(qnode)(*self.args, **self.kwargs)

    def columns(self, result: Any) -> Tensor:
        return _side_by_side(result, self.samples)

    def finish(self, columns: Tensor) -> Any:
        shape, form = self.parts[0].shape, self._form()
        columns = columns.to(form.dtype or torch.float64)
        leading = columns.shape[:1] if shape.is_batch else ()
        results: Any
        if any(shape.result_shapes):
            blocks = columns.split([math.prod(each) for each in shape.result_shapes], dim=1)
            results = [b.reshape(leading + each) for b, each in zip(blocks, shape.result_shapes, strict=True)]
        else:
            results = list(columns.unbind(1) if leading else columns.flatten().unbind())
        if form.dtype is None:
            results = [result.numpy(force=True)[()] for result in results]
        return put_together(form.outline, results)

    def _form(self) -> "_Form":
        """PennyLane's choice of containers and precision is learnt by letting it run once."""
        qnode, [(shape, table)] = self.qnode, self.parts
        leaves: list[Any] = []
        take_apart((self.args, self.kwargs), leaves)
        settings = qnode.device.name, qnode.interface, qnode.diff_method, len(qnode.compile_pipeline)
        call = shape.measured, type(shape.returned), shape.is_batch, table.dtype, *map(type, leaves)
        key = source_of(qnode.func), settings, call, bool(shape.layout.amplitudes)
        if key not in _forms:
            results: list[Any] = []
            with random_streams_restored():
                outline = take_apart(self.on_own_device(qnode), results)
            leading = (len(table),) * shape.is_batch
            if [np.shape(each) for each in results] != [leading + each for each in shape.result_shapes]:
                raise ValueError(
                    f"The transforms of {self.name} reshape its results. Name its module with quantum=."
                )
            _forms[key] = _Form(outline, results[0].dtype if isinstance(results[0], Tensor) else None)
        return _forms[key]


class _Form(NamedTuple):
    outline: Outline
    dtype: torch.dtype | None  # None for NumPy's results


_forms: dict[Hashable, _Form] = {}
_conventions: dict[Hashable, Convention] = {}


class LayerCall(PennyLaneCall):
    """A call of a `TorchLayer` or a `CircuitLayer`, whose function may be written for a sample or a batch."""

    def __init__(self, caller: Caller, forward: Callable[..., Tensor], layer: Any, inputs: Tensor) -> None:
        self.caller, self.forward, self.layer, self.given = caller, forward, layer, inputs
        self.qnode, self.weights = layer.qnode, list(layer.qnode_weights.values())
        self.rows = inputs if inputs.ndim == 2 else inputs.reshape(-1, inputs.shape[-1] if inputs.ndim else 1)
        self.rows = self.rows if inputs.is_floating_point() else self.rows.float()

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.caller.names.get(id(self.layer)) or getattr(self.qnode, "__name__", "circuit")

    @property
    def slow_because(self) -> str | None:
        layer = self.layer
        if isinstance(layer, CircuitLayer) and (layer.hardware or layer.circuit.edits != Edits()):
            return "the layer has a control or noise of its own"
        return super().slow_because

    def _arguments(self, *, prefers_batch: bool = True) -> tuple[Tensor | None, dict[str, Tensor]]:
        """The samples in the shape that the function takes one in, unless it takes them all, and the weights."""
        weights = {name: weight.to(self.rows) for name, weight in self.layer.qnode_weights.items()}
        key = source_of(self.qnode.func), getattr(self.qnode.func, "__code__", id(self.qnode.func))
        key += self.rows.shape[1], *[weight.shape for weight in weights.values()]
        if key not in _conventions:
            _conventions[key] = find_convention(self.qnode, self.rows, weights)
        shape, takes_batch, *_ = _conventions[key]
        if shape is None or (takes_batch and prefers_batch and self.given.ndim > 1):
            return None, weights
        return self.rows.reshape(-1, *shape), weights

    @cached_property
    def parts(self) -> list[Gates]:  # type: ignore[override]
        reader, (samples, weights) = self.caller, self._arguments()
        if samples is not None and len(samples) > 1:
            return self._within_limit(reader.read_each(self.qnode, samples, weights))
        inputs = self.rows if samples is None else samples[0]
        return self._within_limit([reader.read(self.qnode, (), {"inputs": inputs, **weights})])

    def on_own_device(self, qnode: qml.QNode) -> Any:
        samples, weights = self._arguments(prefers_batch=not needs_shift_rule(qnode, self.rows))
        needs_no_help = isinstance(self.layer, CircuitLayer) or (samples is None and self.rows.is_cpu)
        if qnode is self.qnode and needs_no_help and not self.caller.joins_tuples:
            return self.forward(self.layer, self.given)
        qnode = _wherever_the_angles_are(qnode)
        if samples is None:
            return self.finish(_side_by_side(qnode(inputs=self.rows, **weights), len(self.rows)))
        return self.finish(torch.cat([_side_by_side(qnode(inputs=each, **weights), 1) for each in samples]))

    @cached_property
    def _output(self) -> OutputShape:
        shape = self.parts[0].shape
        if self.caller.joins_tuples and isinstance(shape.returned, tuple):
            shape = shape._replace(returned=list(shape.returned))
        return shape.as_layer_output()

    def columns(self, result: Tensor) -> Tensor:
        return (result.movedim(0, -2) if self._output.stacked else result).reshape(len(self.rows), -1)

    def finish(self, columns: Tensor) -> Tensor:
        columns = columns if columns.is_complex() else columns.to(self.rows.dtype)
        return self._output.arrange(columns, self.given.shape[:-1])


class ModuleCall(Call):
    """A call of a module whose gates can't be seen, such as Qiskit's. Its own inputs stand for the gates'."""

    def __init__(
        self, name: str, forward: Callable[..., Any], module: nn.Module, *args: Any, **more: Any
    ) -> None:
        if more or len(args) != 1 or not isinstance(args[0], Tensor):
            raise _not_one_tensor(module)
        self.name, self.key, self.forward, self.module, self.given = name, name, forward, module, args[0]
        self.weights = list(module.parameters())
        self.leading = self.given.shape[:1] if self.given.ndim > 1 else ()
        self.samples = math.prod(self.leading)
        self.labels = [("input", (), 0, entry) for entry in range(self.given.numel() // self.samples)]
        self.output: tuple[tuple[int, ...], torch.dtype] = (
            (),
            self.given.dtype,
        )  # a sample's shape, once known

    def shortened(self, samples: int) -> "ModuleCall":
        given = self.given[:samples] if self.leading else self.given
        return ModuleCall(self.name, self.forward, self.module, given)

    def inputs(self, labels: tuple[Label, ...]) -> Tensor:
        return self.given.reshape(self.samples, -1)[:, [entry for *_, entry in labels]]

    def run(self, *, entanglers: bool = True) -> Tensor:
        result = self.forward(self.module, self.given)
        if not isinstance(result, Tensor):
            raise _not_one_tensor(self.module)
        self.output = result.shape[len(self.leading) :], result.dtype
        return result

    def columns(self, result: Tensor) -> Tensor:
        return result.reshape(self.samples, -1)

    def finish(self, columns: Tensor) -> Tensor:
        return columns.reshape(self.leading + self.output[0]).to(self.output[1])


def _not_one_tensor(module: nn.Module) -> ValueError:
    return ValueError(
        f"The quantum part {type(module).__name__} must take one tensor and give one. Name a module around "
        "it that does, with quantum=."
    )


def stored(tensor: Tensor) -> Tensor:
    """The tensor that this one is a view of, or itself."""
    return tensor if tensor._base is None else tensor._base


def _side_by_side(results: Any, samples: int) -> Tensor:
    leaves: list[Any] = []
    take_apart(results, leaves)
    return torch.cat([torch.as_tensor(leaf).reshape(samples, -1) for leaf in leaves], dim=1)


def _wherever_the_angles_are(qnode: qml.QNode) -> qml.QNode:
    return simulated_on_cpu(qnode) if torch.cuda.is_initialized() else qnode


def _without_entanglers(function: Callable[..., Any], device: Any, /, *args: Any, **kwargs: Any) -> Any:
    tape, returned = record_call(function, args, kwargs)
    tape = with_explicit_wires(tape, device)
    for gate in split_entanglers(tape.operations)[0]:
        qml.apply(gate)
    return put_together(take_apart(returned, []), [qml.apply(each) for each in tape.measurements])
