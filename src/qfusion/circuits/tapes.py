"""Records a circuit as a PennyLane tape, and edits tapes."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pennylane as qml
from pennylane.operation import Operator, StatePrepBase
from pennylane.ops.op_math import CompositeOp, SymbolicOp
from pennylane.tape import QuantumScript
from torch import Tensor

from qfusion.circuits.tracing import UnsupportedError

NO_EFFECT = (qml.Identity, qml.Barrier, qml.WireCut, qml.Snapshot)


class Recording(NamedTuple):
    tape: QuantumScript
    returned: Any  # the measurements, nested as the circuit returned them


def record(qnode: qml.QNode, inputs: Tensor, weights: dict[str, Tensor]) -> Recording:
    """Run the quantum function. Unlike `QNode.construct`, leave no tensor behind to break `deepcopy`."""
    with qml.queuing.AnnotatedQueue() as queue:
        returned = qnode.func(inputs=inputs, **weights)
    tape = QuantumScript.from_queue(queue, qnode.shots)
    if not tape.measurements or list(map(id, flatten(returned))) != list(map(id, tape.measurements)):
        raise ValueError("The circuit must return all its measurements, in the order in which it makes them.")
    return Recording(tape, returned)


def flatten(returned: Any) -> list[Any]:
    if isinstance(returned, Iterable) and not isinstance(returned, Tensor | str):
        return [leaf for item in returned for leaf in flatten(item)]
    return [returned]


def all_wires(tape: QuantumScript, device: qml.devices.Device) -> qml.wires.Wires:
    """The wires in the order that PennyLane uses for a state, or for `probs()` with no wires."""
    if device.wires is not None:
        return device.wires
    count = len(tape.wires)
    return qml.wires.Wires(range(count)) if set(tape.wires) == set(range(count)) else tape.wires


def prepares_state(op: Operator) -> bool:
    if isinstance(op, SymbolicOp):
        return prepares_state(op.base)
    in_templates = type(op).__module__.startswith("pennylane.templates.state_preparations")
    return in_templates or isinstance(op, StatePrepBase)


def _is_gate(op: Operator) -> bool:
    if isinstance(op, SymbolicOp):
        return _is_gate(op.base)
    return type(op).__module__.startswith("pennylane.ops") and not isinstance(op, CompositeOp)


def decompose(op: Operator) -> list[Operator]:
    with qml.QueuingManager.stop_recording():
        return op.decomposition()


def gates(operations: Iterable[Operator], *, keep: tuple[type, ...] = ()) -> Iterator[Operator]:
    """Open templates down to named gates. State preparations and the types in `keep` stay whole."""
    for op in operations:
        if _is_gate(op) or prepares_state(op) or isinstance(op, keep) or not op.has_decomposition:
            yield op
        else:
            yield from gates(decompose(op), keep=keep)


def _entangles(op: Operator) -> bool:
    if prepares_state(op) or isinstance(op, (*NO_EFFECT, qml.GlobalPhase, qml.SWAP, qml.IQPEmbedding)):
        return False
    if isinstance(op, qml.PauliRot):
        return len(op.hyperparameters["pauli_word"].replace("I", "")) > 1
    return len(op.wires) > 1 and not isinstance(op, qml.operation.Channel)


def split_entanglers(operations: Iterable[Operator]) -> tuple[list[Operator], list[Operator]]:
    """The gates that stay, and the entangling gates. IQPEmbedding has no weights: it prepares a state."""
    opened = list(gates(operations, keep=(qml.IQPEmbedding,)))
    return [op for op in opened if not _entangles(op)], [op for op in opened if _entangles(op)]


def depolarised(operations: Iterable[Operator], probability: float) -> Iterator[Operator]:
    for op in gates(operations):
        yield op
        if not isinstance(op, (*NO_EFFECT, qml.GlobalPhase, qml.operation.Channel)):
            yield from (qml.DepolarizingChannel(probability, wires=wire) for wire in op.wires)


def pauli_words(observable: Operator) -> list[tuple[dict[Any, str], float]]:
    """An observable as a sum of Pauli words, each {wire: letter} with its coefficient."""
    sentence = observable.pauli_rep
    if sentence is None:
        if not observable.has_matrix or len(observable.wires) > 4:
            raise UnsupportedError(f"the observable {observable.name} is not a short sum of Pauli words")
        matrix = qml.math.toarray(qml.matrix(observable))
        sentence = qml.pauli_decompose(matrix, wire_order=observable.wires, pauli=True)
    return [(dict(word), complex(coefficient).real) for word, coefficient in sentence.items()]
