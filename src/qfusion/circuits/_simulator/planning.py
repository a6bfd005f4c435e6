"""Decides whether one trace of a circuit can serve every call. If not, each call records the circuit anew."""

import collections
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import pennylane as qml
import torch
from torch import Tensor

from qfusion.circuits._simulator.batching import (
    Convention,
    find_convention,
    random_streams,
    random_streams_restored,
)
from qfusion.circuits._simulator.compiler import Compiled
from qfusion.circuits._simulator.edits import Edits
from qfusion.circuits._simulator.lowering import lower
from qfusion.circuits._simulator.output_shape import OutputShape
from qfusion.circuits._simulator.outside_state import NotPlainError, OutsideState
from qfusion.circuits._simulator.pennylane_path import qnode_obstacle, run_on_pennylane
from qfusion.circuits._simulator.recorded_path import check_for_kernel, record_rows
from qfusion.circuits._simulator.tapes import (
    UnsupportedError,
    Weights,
    exclusive_pennylane,
    is_unseeded,
    record,
)
from qfusion.circuits._simulator.traced_path import TracedCircuit
from qfusion.circuits._simulator.tracing import Tracer

# A trace costs about as much as this many recordings, so one that serves fewer calls was a loss.
_CALLS_TO_REPAY = 20
_MOST_LOSSES_IN_A_ROW = 4
_CALLS_BEFORE_RETRY = 200


@dataclass
class Plan:
    """How a circuit runs for one shape and precision of its arguments."""

    convention: Convention
    settings: tuple[Any, ...]
    outside: OutsideState | None  # None if what the circuit reaches is not watched
    reason: str = "the circuit was traced and compiled"
    traced: TracedCircuit | None = None
    pennylane_only: bool = False
    losses_in_a_row: int = 0
    calls: int = 0

    def holds_for(self, qnode: qml.QNode) -> bool:
        if _settings(qnode) != self.settings:
            return False
        if self.losses_in_a_row >= _MOST_LOSSES_IN_A_ROW:
            return self.calls < _CALLS_BEFORE_RETRY
        return self.outside is None or not self.outside.changed()


# A trace lasts while a layer uses it. The latest last longer, unless they would keep a model in memory.
_traces: weakref.WeakValueDictionary[Any, Plan] = weakref.WeakValueDictionary()
_recent_traces: collections.deque[Plan] = collections.deque(maxlen=32)


def _settings(qnode: qml.QNode) -> tuple[Any, ...]:
    device = qnode.device
    return qnode.func, type(device), device.wires, qnode.shots, qnode.diff_method, len(qnode.compile_pipeline)


def in_func_transform() -> bool:
    """Torch has no public way to ask. If its private one goes, the answer that is always safe is yes."""
    try:
        return torch._C._are_functorch_transforms_active()
    except AttributeError:
        return True


def arguments_key(rows: Tensor, weights: Weights) -> tuple[Any, ...]:
    return rows.shape[1], rows.dtype, rows.device, *weights, *[each.shape for each in weights.values()]


def find_plan(qnode: qml.QNode, edits: Edits, rows: Tensor, weights: Weights, stale: Plan | None) -> Plan:
    """A trace that another layer made of the same function, or else a new plan."""
    key = id(qnode.func), _settings(qnode)[1:], edits, arguments_key(rows, weights)
    plan = _traces.get(key)
    if plan is None or not plan.holds_for(qnode):
        losses = stale.losses_in_a_row + 1 if stale and stale.calls < _CALLS_TO_REPAY else 0
        plan = _plan_outside_modes(qnode, edits, rows, weights, losses)
        if plan.traced is not None and plan.outside is not None:
            _traces[key] = plan
            if not plan.outside.holds_a_model:
                _recent_traces.append(plan)
    return plan


def _plan_outside_modes(qnode: qml.QNode, edits: Edits, rows: Tensor, weights: Weights, losses: int) -> Plan:
    """The plan outlives this call, so none of the caller's modes may leave a mark on it."""

    def work() -> Plan:
        with (
            exclusive_pennylane(),
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast("cpu", enabled=False),
            random_streams_restored(),
        ):
            examples = {name: _example(weight) for name, weight in weights.items()}
            return _make_plan(qnode, edits, _example(rows), examples, losses)

    # Inside another circuit this thread holds PennyLane's lock, for which a second one would wait for ever.
    if not in_func_transform() or qml.QueuingManager.recording():
        return work()
    with ThreadPoolExecutor(1) as other_thread:  # a `torch.func` transform holds in its own thread only
        return other_thread.submit(work).result()


def _example(tensor: Tensor) -> Tensor:
    """A copy that belongs to no autograd graph and no transform. Under `vmap`, any of its entries will do."""
    entries = torch.func.debug_unwrap(tensor).detach().flatten()
    return entries[: tensor.numel()].reshape(tensor.shape).clone()


def _make_plan(qnode: qml.QNode, edits: Edits, rows: Tensor, weights: Weights, losses: int) -> Plan:
    # The snapshot comes before any trial run, so that it shows what running the circuit changes.
    outside, obstacle = None, None
    try:
        outside = OutsideState(qnode.func)
    except NotPlainError as error:
        obstacle = f"the circuit uses {error}, which may differ from call to call"
    if losses >= _MOST_LOSSES_IN_A_ROW:
        obstacle = "the circuit reads outside values that keep changing"
    plan = Plan(find_convention(qnode, rows, weights), _settings(qnode), outside, losses_in_a_row=losses)

    try:
        plan.traced = _trace(qnode, edits, plan, obstacle or qnode_obstacle(qnode))
    except UnsupportedError as error:
        plan.reason = str(error)
    except Exception as error:  # such as a gate with no decomposition, or a change in torch or PennyLane
        plan.reason = f"the circuit could not be traced ({error})"
    if outside is not None and outside.changed():
        plan.traced, plan.outside, plan.reason = None, None, "the circuit changes values outside itself"
    if obstacle := qnode_obstacle(qnode):
        plan.pennylane_only, plan.reason = True, obstacle
    return plan


def _trace(qnode: qml.QNode, edits: Edits, plan: Plan, obstacle: str | None) -> TracedCircuit:
    """Even with a known obstacle the tracer runs once, to see whether the circuit branches on its inputs."""
    shape, _, rows, weights = plan.convention
    if shape is None:
        raise UnsupportedError("a sample's gates depend on the rest of the batch")
    if obstacle is None:
        rows, weights = rows.cpu(), {name: weight.cpu() for name, weight in weights.items()}
    streams, tracer = random_streams(), Tracer()
    sample = tracer.watch(rows[0].reshape(shape), per_row=True)
    leaves = {name: tracer.watch(weight, per_row=False) for name, weight in weights.items()}
    with tracer.recording():
        recording = record(qnode, sample.example, {name: leaf.example for name, leaf in leaves.items()})
    if tracer.read_inputs and len(shape) == 1:  # one branch for the whole batch would be wrong for some rows
        plan.convention = plan.convention._replace(takes_batch=False)

    if random_streams() != streams or any(map(is_unseeded, recording.tape.operations)):
        raise UnsupportedError("the circuit draws random numbers")
    if obstacle := tracer.obstacle or obstacle:
        raise UnsupportedError(obstacle)
    noisy = edits.depolarising > 0
    with tracer.recording():
        recording = edits.apply(recording, qnode.device)
        check_for_kernel(recording, qnode, edits)
        lowered = lower(recording.tape, tracer, noisy=noisy)
    if tracer.obstacle:
        raise UnsupportedError(tracer.obstacle)
    traced = TracedCircuit(Compiled(lowered), OutputShape.in_kernel(recording), sample, leaves)

    # A last line of defence, on a sample that the trace has not seen. Density matrices would cost too much.
    if not noisy:
        twin = qml.QNode(qnode.func, qml.device("default.qubit", wires=qnode.device.wires, seed=0))
        trial = rows[-1:]
        recordings = record_rows(twin, edits, plan.convention, trial, weights)
        theirs, ours = run_on_pennylane(twin, edits, recordings, trial)[0], traced(trial, weights)
        if ours.shape != theirs.shape or not torch.allclose(ours, theirs, 1e-4, 1e-4, equal_nan=True):
            plan.pennylane_only = True
            raise UnsupportedError("the compiled circuit disagreed with PennyLane on a trial sample")
    return traced
