"""A QNode with optional edits, and the choice between the kernel and PennyLane to run it."""

import copy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pennylane as qml
import torch
from pennylane.measurements import ProbabilityMP, StateMP
from pennylane.tape import QuantumScript
from torch import Tensor

from qfusion.circuits import tapes
from qfusion.circuits.batching import (
    Convention,
    Weights,
    find_convention,
    random_streams,
    random_streams_restored,
)
from qfusion.circuits.compiler import Compiled, lower
from qfusion.circuits.fast_path import FastPath
from qfusion.circuits.layout import Layout
from qfusion.circuits.outside_state import OutsideState
from qfusion.circuits.tracing import Tracer, UnsupportedError

_IDEAL_DEVICES = ("default.qubit", "lightning.qubit")
_EXACT_GRADIENTS = ("best", "backprop", "adjoint", "parameter-shift", "hadamard")
_MOST_TRACES_IN_A_ROW = 4
_TO_Z_BASIS = {"X": (qml.Hadamard,), "Y": (qml.S, qml.Z, qml.Hadamard), "Z": ()}


class Edits(NamedTuple):
    entanglers: bool = True
    depolarising: float = 0.0
    # Either of these replaces the circuit's own measurements.
    state: bool = False
    basis: tuple[tuple[Any, str], ...] = ()  # (wire, Pauli letter): the probabilities in that basis


@dataclass
class Plan:
    """How a circuit runs for one width and precision of input."""

    convention: Convention
    layout: Layout | None = None
    fast: FastPath | None = None
    reason: str = "the circuit was traced and compiled"
    outside: OutsideState | None = None
    traces_in_a_row: int = 0


@dataclass
class Circuit:
    qnode: qml.QNode
    edits: Edits = Edits()
    path: str | None = field(default=None, init=False)
    reason: str = field(default="the circuit is traced at its first call", init=False)
    _plans: dict[Any, Plan] = field(default_factory=dict, init=False)
    _variants: dict[Edits, "Circuit"] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy traces afresh: a plan watches the objects around this QNode, not their copies.
        return Circuit, (self.qnode, self.edits)

    def edited(self, **changes: Any) -> "Circuit":
        edits = self.edits._replace(**changes)
        if edits not in self._variants:
            self._variants[edits] = Circuit(self.qnode, edits)
        return self._variants[edits]

    def run(self, rows: Tensor, weights: Weights) -> tuple[Tensor, Layout]:
        """The results as (samples, columns), and the shape to give them."""
        plan = self.plan(rows, weights)
        if plan.fast is None or plan.layout is None:
            self.path, self.reason = "pennylane", plan.reason
        elif torch._C._are_functorch_transforms_active():
            self.path, self.reason = "pennylane", "a torch.func transform is active"
        else:
            self.path, self.reason = "fast", plan.reason
            return plan.fast(rows, weights), plan.layout
        return self._on_pennylane(plan.convention, rows, weights)

    def plan(self, rows: Tensor, weights: Weights) -> Plan:
        key = rows.shape[1], rows.dtype, rows.device
        plan = self._plans.get(key)
        if plan is not None and not (plan.outside and plan.outside.changed()):
            plan.traces_in_a_row = 0
            return plan
        traces = plan.traces_in_a_row + 1 if plan else 1
        with (
            torch._C._DisableFuncTorch(),
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast("cpu", enabled=False),
            random_streams_restored(),
        ):
            plain = {name: _plain(weight) for name, weight in weights.items()}
            plan = Plan(find_convention(self.qnode, _plain(rows), plain), traces_in_a_row=traces)
            try:
                self._compile(plan)
            except UnsupportedError as obstacle:
                plan = replace(plan, fast=None, outside=None, reason=str(obstacle))
        self._plans[key] = plan
        return plan

    def sample_tape(self, rows: Tensor, weights: Weights) -> QuantumScript:
        """The unedited circuit on some sample, to learn its gates and measurements."""
        convention = self.plan(rows, weights).convention
        shape = convention.sample_shape
        inputs = convention.rows if shape is None else convention.rows[0].reshape(shape)
        with random_streams_restored():
            tape = tapes.record(self.qnode, inputs.clone(), _cloned(weights)).tape
        return self._with_explicit_wires(tape)

    def _compile(self, plan: Plan) -> None:
        shape, _, rows, weights = plan.convention
        if shape is None:
            raise UnsupportedError("a sample's gates depend on the rest of the batch")
        outside, streams, tracer = OutsideState(self.qnode.func), random_streams(), Tracer()
        sample = tracer.watch(rows[0].reshape(shape), per_row=True)
        leaves = {name: tracer.watch(weight, per_row=False) for name, weight in weights.items()}
        with tracer.recording():
            recording = tapes.record(
                self.qnode, sample.example, {name: v.example for name, v in leaves.items()}
            )
        if tracer.read_inputs:  # a branch taken for the whole batch would be wrong for some samples
            plan.convention = plan.convention._replace(takes_batch=False)
        self._require_ideal_run(rows)
        if random_streams() != streams:
            raise UnsupportedError("the circuit draws random numbers")
        if obstacle := tracer.obstacle or outside.obstacle:
            raise UnsupportedError(obstacle)
        if outside.changed() or plan.traces_in_a_row > _MOST_TRACES_IN_A_ROW:
            raise UnsupportedError("the circuit reads outside values that change at every call")
        if not self.edits.state and any(isinstance(m, StateMP) for m in recording.tape.measurements):
            raise UnsupportedError("the circuit returns a state")

        noisy = self.edits.depolarising > 0
        try:
            with tracer.recording():
                tape, returned = self._edit(recording)
                lowered = lower(tape, tracer, noisy=noisy)
            if tracer.obstacle:
                raise UnsupportedError(tracer.obstacle)
            compiled = Compiled(lowered)
        except UnsupportedError:
            raise
        except Exception as error:  # PennyLane may still run a gate that it can't decompose
            raise UnsupportedError(f"the circuit could not be decomposed ({error})") from error

        def reference(rows: Tensor, weights: Weights) -> Tensor:
            if outside.changed():
                raise RuntimeError(
                    "An outside value that the circuit reads changed before the backward pass."
                )
            return self._on_pennylane(plan.convention, rows, weights, backprop=True)[0]

        shapes = [
            (1 << len(m.wires),) if isinstance(m, ProbabilityMP | StateMP) else () for m in tape.measurements
        ]
        plan.layout, plan.outside = Layout.of(returned, shapes), outside
        plan.fast = FastPath(compiled, sample, leaves, reference, noisy=noisy)
        # A last line of defence, on a sample that the trace has not seen. Density matrices cost too much.
        if not noisy:
            ours, theirs = plan.fast(rows[-1:], weights), reference(rows[-1:], weights)
            if ours.shape != theirs.shape or not torch.allclose(ours, theirs, 1e-4, 1e-4, equal_nan=True):
                raise UnsupportedError("the compiled circuit disagreed with PennyLane on a trial sample")

    def _require_ideal_run(self, rows: Tensor) -> None:
        qnode = self.qnode
        if rows.device.type != "cpu":
            raise UnsupportedError(f"the tensors are on {rows.device.type}")
        if not self.has_ideal_device():
            raise UnsupportedError(f"the device is {qnode.device.name}")
        if qnode.shots:
            raise UnsupportedError("the QNode has finite shots")
        if len(qnode.compile_pipeline):
            raise UnsupportedError("the QNode has transforms")
        if qnode.diff_method not in _EXACT_GRADIENTS:
            raise UnsupportedError(f"the QNode asks for diff_method={qnode.diff_method!r}")

    def has_ideal_device(self) -> bool:
        device = self.qnode.device
        return device.name in _IDEAL_DEVICES and type(device).__module__.startswith("pennylane")

    def _with_explicit_wires(self, tape: QuantumScript) -> QuantumScript:
        wires = tapes.all_wires(tape, self.qnode.device)
        with qml.QueuingManager.stop_recording():
            explicit = [
                qml.probs(wires=wires) if isinstance(m, ProbabilityMP) and not m.wires and m.mv is None else m
                for m in tape.measurements
            ]
        return tape.copy(measurements=explicit)

    def _edit(self, recording: tapes.Recording) -> tapes.Recording:
        tape, returned = self._with_explicit_wires(recording.tape), recording.returned
        operations, measurements = tape.operations, tape.measurements
        with qml.QueuingManager.stop_recording():
            if not self.edits.entanglers:
                operations = tapes.split_entanglers(operations)[0]
            if self.edits.depolarising:
                operations = list(tapes.depolarised(operations, self.edits.depolarising))
            if self.edits.state:
                returned = StateMP(wires=tapes.all_wires(tape, self.qnode.device))
            elif self.edits.basis:
                turns = [gate(wire) for wire, letter in self.edits.basis for gate in _TO_Z_BASIS[letter]]
                operations, returned = operations + turns, qml.probs(wires=[w for w, _ in self.edits.basis])
        if returned is not recording.returned:
            measurements = [returned]
        return tapes.Recording(tape.copy(operations=operations, measurements=measurements), returned)

    def _on_pennylane(
        self, convention: Convention, rows: Tensor, weights: Weights, *, backprop: bool = False
    ) -> tuple[Tensor, Layout]:
        if not len(rows):
            columns, layout = self._on_pennylane(convention, convention.rows, weights, backprop=backprop)
            return columns[:0], layout
        # PennyLane mishandles a broadcast dimension of one in places, so a lone sample goes in as such.
        if convention.sample_shape is None or (convention.takes_batch and len(rows) > 1):
            batches = [rows]
        else:
            batches = [row.reshape(convention.sample_shape) for row in rows]
        # Copies, because a circuit may edit its arguments in place.
        recordings = [
            self._edit(tapes.record(self.qnode, batch.clone(), _cloned(weights))) for batch in batches
        ]
        results = self._execute([recording.tape for recording in recordings], backprop)

        blocks, count = [], len(rows) // len(batches)
        for (tape, _), result in zip(recordings, results, strict=True):
            if (tape.batch_size or 1) != count:
                raise ValueError(f"The circuit made {tape.batch_size or 1} results out of {count} samples.")
            parts = [torch.as_tensor(part) for part in (result if len(tape.measurements) > 1 else [result])]
            shapes = [tuple(part.shape[1:] if tape.batch_size else part.shape) for part in parts]
            blocks.append(torch.cat([part.reshape(count, -1) for part in parts], dim=1))
        columns = torch.cat(blocks)
        dtype = rows.dtype.to_complex() if columns.is_complex() else rows.dtype
        return columns.to(rows.device, dtype), Layout.of(recordings[0].returned, shapes)

    def _execute(self, batch: list[QuantumScript], backprop: bool) -> Any:
        qnode = self.qnode
        for tape in batch:
            if tape.shots.has_partitioned_shots:
                raise ValueError("A shot vector gives several results for each sample. Use one shot count.")
            for op in tape.operations:
                if (
                    isinstance(op, qml.StatePrep)
                    and isinstance(op.data[0], Tensor)
                    and op.data[0].isnan().any()
                ):
                    raise ValueError(
                        "Amplitude embedding got an all-zero or NaN row, which describes no state."
                    )
            tape.trainable_params = qml.math.get_trainable_indices(tape.get_parameters(trainable_only=False))

        device, options = qnode.device, {"diff_method": qnode.diff_method, **qnode.execute_kwargs}
        if self.edits.state:
            if not self.has_ideal_device():
                raise ValueError(f"A circuit on {device.name} has no state vector to return.")
            device, options = qml.device("default.qubit", wires=batch[0].measurements[0].wires, seed=0), {}
            batch = [tape.copy(measurements=[StateMP()], shots=None) for tape in batch]
        elif self.edits.depolarising or backprop:
            name = "default.mixed" if self.edits.depolarising else "default.qubit"
            device, options = qml.device(name, wires=device.wires, seed=0), {"diff_method": "best"}
        return qml.execute(
            batch,
            device,
            interface="torch",
            transform_program=copy.copy(qnode.compile_pipeline),
            gradient_kwargs=qnode.gradient_kwargs,
            **options,
        )


def _cloned(weights: Weights) -> Weights:
    return {name: weight.clone() for name, weight in weights.items()}


def _plain(tensor: Tensor) -> Tensor:
    """A copy that belongs to no autograd graph and no `torch.func.grad`."""
    while torch._C._functorch.is_gradtrackingtensor(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    return tensor.detach().clone()
