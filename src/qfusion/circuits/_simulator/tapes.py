"""Records a circuit as a PennyLane tape, and reads tapes."""

import contextlib
import threading
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pennylane as qml
from pennylane.measurements import ProbabilityMP
from pennylane.operation import Operator
from pennylane.tape import QuantumScript
from torch import Tensor

NO_EFFECT = (qml.Identity, qml.Barrier, qml.WireCut, qml.Snapshot)

Weights = dict[str, Tensor]
PauliWord = tuple[tuple[Any, str], ...]  # (wire, letter)
PauliWords = tuple[tuple[PauliWord, float], ...]  # each with its coefficient


# `with QuantumTape()` holds this lock and not the queue's. If it goes, one of our own takes its place.
_tape_lock = getattr(qml.tape.QuantumTape, "_lock", None) or threading.RLock()


class UnsupportedError(Exception):
    """A quick way of running a circuit can't be shown to handle this one. The message says why."""


@contextlib.contextmanager
def exclusive_pennylane() -> Iterator[None]:
    """Keep other threads out of PennyLane, whose stack of open tapes is shared by the whole process.

    An open queue holds PennyLane's own lock, so this also waits for the tapes of code that is not ours.
    """
    with _tape_lock, qml.queuing.AnnotatedQueue(), qml.QueuingManager.stop_recording():
        yield


class Recording(NamedTuple):
    tape: QuantumScript
    returned: Any  # the measurements, nested as the circuit returned them


def record(qnode: qml.QNode, inputs: Tensor, weights: Weights) -> Recording:
    """Run a layer's quantum function on copies of the arguments, since it may edit them in place."""
    copies = {name: weight.clone() for name, weight in weights.items()}
    return record_call(qnode, (), {"inputs": inputs.clone(), **copies})


def record_call(qnode: qml.QNode, args: tuple, kwargs: dict[str, Any]) -> Recording:
    """`QNode.construct` would leave tensors on the QNode that break `deepcopy`."""
    with _tape_lock, qml.queuing.AnnotatedQueue() as queue:
        returned = qnode.func(*args, **kwargs)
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


def with_explicit_wires(tape: QuantumScript, device: qml.devices.Device) -> QuantumScript:
    """Name the wires of `probs()`, so that removing gates can't change which they are."""
    unnamed = [isinstance(m, ProbabilityMP) and not m.wires for m in tape.measurements]
    if not any(unnamed):
        return tape
    with exclusive_pennylane():
        everything = qml.probs(wires=all_wires(tape, device) or None)
    pairs = zip(unnamed, tape.measurements, strict=True)
    return tape.copy(measurements=[everything if replace else m for replace, m in pairs])


def decompose(op: Operator) -> list[Operator]:
    with exclusive_pennylane():
        return op.decomposition()


def is_unseeded(op: Operator) -> bool:
    """Whether this is a template like `RandomLayers(seed=None)`, whose gates change at each call."""
    inner = op.hyperparameters.get("base")
    return op.hyperparameters.get("seed", 0) is None or (inner is not None and is_unseeded(inner))


def pauli_words(observable: Operator) -> PauliWords:
    sentence = observable.pauli_rep
    if sentence is None:
        if not observable.has_matrix or len(observable.wires) > 4:
            raise UnsupportedError(f"the observable {observable.name} is not a short sum of Pauli words")
        matrix = qml.math.toarray(qml.matrix(observable))
        sentence = qml.pauli_decompose(matrix, wire_order=observable.wires, pauli=True)
    return tuple((tuple(word.items()), complex(coefficient).real) for word, coefficient in sentence.items())
