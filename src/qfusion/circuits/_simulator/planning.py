"""Decides how a circuit will run: compiled, if every check here passes, and otherwise on PennyLane."""

from dataclasses import dataclass

import pennylane as qml
import torch
from pennylane.measurements import ExpectationMP, StateMP
from torch import Tensor
from torch._functorch.pyfunctorch import temporarily_clear_interpreter_stack

from qfusion.circuits._simulator.batching import (
    Convention,
    find_convention,
    random_streams,
    random_streams_restored,
)
from qfusion.circuits._simulator.compiler import Compiled
from qfusion.circuits._simulator.edits import Edits
from qfusion.circuits._simulator.fast_path import FastPath
from qfusion.circuits._simulator.lowering import lower
from qfusion.circuits._simulator.output_shape import OutputShape
from qfusion.circuits._simulator.outside_state import OutsideState
from qfusion.circuits._simulator.pennylane_path import is_ideal, run_on_pennylane
from qfusion.circuits._simulator.tapes import Weights, is_unseeded, record
from qfusion.circuits._simulator.tracing import Tracer, UnsupportedError

_EXACT_GRADIENTS = ("best", "backprop", "adjoint", "parameter-shift", "hadamard")
_MOST_TRACES_IN_A_ROW = 4  # a trace costs more than a call on PennyLane


@dataclass
class Plan:
    """How a circuit runs for one width and precision of input."""

    convention: Convention
    traces_in_a_row: int
    reason: str = "the circuit was traced and compiled"
    fast: tuple[FastPath, OutputShape] | None = None
    outside: OutsideState | None = None


def make_plan(qnode: qml.QNode, edits: Edits, rows: Tensor, weights: Weights, traces_in_a_row: int) -> Plan:
    # The plan outlives this call, so none of the caller's modes may leave a mark on it.
    with (
        temporarily_clear_interpreter_stack(),
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast("cpu", enabled=False),
        random_streams_restored(),
    ):
        plain = {name: _plain(weight) for name, weight in weights.items()}
        plan = Plan(find_convention(qnode, _plain(rows), plain), traces_in_a_row)
        try:
            _compile(qnode, edits, plan)
        except UnsupportedError as obstacle:
            plan.reason = str(obstacle)
    return plan


def _plain(tensor: Tensor) -> Tensor:
    """A copy that belongs to no autograd graph and no `torch.func` transform."""
    functorch = torch._C._functorch
    while functorch.is_functorch_wrapped_tensor(tensor):
        axis = functorch.maybe_get_bdim(tensor)
        tensor = functorch.get_unwrapped(tensor)
        tensor = tensor.select(axis, 0) if axis >= 0 else tensor
    return tensor.detach().clone()


def _compile(qnode: qml.QNode, edits: Edits, plan: Plan) -> None:
    shape, _, rows, weights = plan.convention
    if shape is None:
        raise UnsupportedError("a sample's gates depend on the rest of the batch")
    outside, streams, tracer = OutsideState(qnode.func), random_streams(), Tracer()
    sample = tracer.watch(rows[0].reshape(shape), per_row=True)
    leaves = {name: tracer.watch(weight, per_row=False) for name, weight in weights.items()}
    with tracer.recording():
        recording = record(qnode, sample.example, {name: leaf.example for name, leaf in leaves.items()})
    if tracer.read_inputs and len(shape) == 1:  # one branch for the whole batch would be wrong for some rows
        plan.convention = plan.convention._replace(takes_batch=False)

    _require_ideal_run(qnode, rows)
    if random_streams() != streams or any(map(is_unseeded, recording.tape.operations)):
        raise UnsupportedError("the circuit draws random numbers")
    if obstacle := tracer.obstacle or outside.obstacle:
        raise UnsupportedError(obstacle)
    if outside.changed() or plan.traces_in_a_row > _MOST_TRACES_IN_A_ROW:
        raise UnsupportedError("the circuit reads outside values that change at every call")
    if not edits.state and any(isinstance(m, StateMP) for m in recording.tape.measurements):
        raise UnsupportedError("the circuit returns a state")

    twin = qml.QNode(qnode.func, qml.device("default.qubit", wires=qnode.device.wires, seed=0))

    def reference(rows: Tensor, weights: Weights) -> Tensor:
        if outside.changed():
            raise RuntimeError("An outside value that the circuit reads changed before the backward pass.")
        return run_on_pennylane(twin, edits, plan.convention, rows, weights)[0]

    noisy = edits.depolarising > 0
    try:
        with tracer.recording():
            tape, returned = edits.apply(recording, qnode.device)
            lowered = lower(tape, tracer, noisy=noisy)
        if tracer.obstacle:
            raise UnsupportedError(tracer.obstacle)
        fast = FastPath(Compiled(lowered), sample, leaves, reference, noisy=noisy)
    except UnsupportedError:
        raise
    except Exception as error:  # PennyLane may still run a gate that it can't decompose
        raise UnsupportedError(f"the circuit could not be decomposed ({error})") from error

    # A last line of defence, on a sample that the trace has not seen. Density matrices would cost too much.
    if not noisy:
        theirs, ours = reference(rows[-1:], weights), fast(rows[-1:], weights)
        if ours.shape != theirs.shape or not torch.allclose(ours, theirs, 1e-4, 1e-4, equal_nan=True):
            raise UnsupportedError("the compiled circuit disagreed with PennyLane on a trial sample")
    shapes = [() if isinstance(m, ExpectationMP) else (1 << len(m.wires),) for m in tape.measurements]
    plan.fast, plan.outside = (fast, OutputShape.of(returned, shapes)), outside


def _require_ideal_run(qnode: qml.QNode, rows: Tensor) -> None:
    if rows.device.type != "cpu":
        raise UnsupportedError(f"the tensors are on {rows.device.type}")
    if not is_ideal(qnode.device):
        raise UnsupportedError(f"the device is {qnode.device.name}")
    if qnode.shots:
        raise UnsupportedError("the QNode has finite shots")
    if len(qnode.compile_pipeline):
        raise UnsupportedError("the QNode has transforms")
    if qnode.diff_method not in _EXACT_GRADIENTS:
        raise UnsupportedError(f"the QNode asks for diff_method={qnode.diff_method!r}")
