"""The changes that controls make to a circuit, applied to its tape on either path."""

from collections.abc import Iterable, Iterator
from inspect import getmembers, isclass
from typing import Any, NamedTuple

import pennylane as qml
from pennylane.measurements import StateMP
from pennylane.operation import Channel, Operator, StatePrepBase
from pennylane.ops.op_math import CompositeOp, SymbolicOp

from qfusion.circuits._simulator.tapes import (
    NO_EFFECT,
    Recording,
    all_wires,
    decompose,
    exclusive_pennylane,
    with_explicit_wires,
)

_GATES = {kind for _, kind in getmembers(qml.ops, isclass)}
_STATE_PREPARATIONS = {kind for _, kind in getmembers(qml.templates.state_preparations, isclass)}
_TO_Z_BASIS = {"X": (qml.Hadamard,), "Y": (qml.S, qml.Z, qml.Hadamard), "Z": ()}
_PREPARE_STATES = (qml.IQPEmbedding,)  # it has no weights, so it is no part of an ansatz


class Edits(NamedTuple):
    entanglers: bool = True
    kept_whole: tuple[type, ...] = _PREPARE_STATES  # templates that keep their entanglers
    depolarising: float = 0.0
    # Either of these replaces the circuit's own measurements.
    state: bool = False
    basis: tuple[tuple[Any, str], ...] = ()  # (wire, Pauli letter): the probabilities in that basis

    def apply(self, recording: Recording, device: qml.devices.Device) -> Recording:
        tape, returned = with_explicit_wires(recording.tape, device), recording.returned
        operations, measurements = tape.operations, tape.measurements
        with exclusive_pennylane():
            if not self.entanglers:
                operations, _ = split_entanglers(operations, self.kept_whole)
            if self.depolarising:
                operations = list(_depolarised(operations, self.depolarising))
            if self.state:
                returned = StateMP(wires=all_wires(tape, device))
                measurements = [returned]
            elif self.basis:
                turns = [gate(wire) for wire, letter in self.basis for gate in _TO_Z_BASIS[letter]]
                returned = qml.probs(wires=[wire for wire, _ in self.basis])
                operations, measurements = operations + turns, [returned]
        return Recording(tape.copy(operations=operations, measurements=measurements), returned)


def split_entanglers(
    operations: Iterable[Operator], kept_whole: tuple[type, ...] = _PREPARE_STATES
) -> tuple[list[Operator], list[Operator]]:
    """The gates that stay, and the entangling gates."""
    opened = list(opened_gates(operations, keep=kept_whole))
    return [op for op in opened if not _entangles(op)], [op for op in opened if _entangles(op)]


def _entangles(op: Operator) -> bool:
    if _prepares_state(op) or isinstance(op, (*NO_EFFECT, qml.GlobalPhase, qml.SWAP, qml.IQPEmbedding)):
        return False
    if isinstance(op, qml.PauliRot):
        return len(op.hyperparameters["pauli_word"].replace("I", "")) > 1
    return len(op.wires) > 1 and not isinstance(op, Channel)


def _depolarised(operations: Iterable[Operator], probability: float) -> Iterator[Operator]:
    for op in opened_gates(operations):
        yield op
        if not isinstance(op, (*NO_EFFECT, qml.GlobalPhase, Channel)):
            yield from (qml.DepolarizingChannel(probability, wires=wire) for wire in op.wires)


def opened_gates(operations: Iterable[Operator], *, keep: tuple[type, ...] = ()) -> Iterator[Operator]:
    """Open templates down to named gates. State preparations and the types in `keep` stay whole."""
    for op in operations:
        if _is_gate(op) or _prepares_state(op) or isinstance(op, keep) or not op.has_decomposition:
            yield op
        else:
            yield from opened_gates(decompose(op), keep=keep)


def _is_gate(op: Operator) -> bool:
    if isinstance(op, SymbolicOp):
        return _is_gate(op.base)
    return type(op) in _GATES and not isinstance(op, CompositeOp)


def _prepares_state(op: Operator) -> bool:
    if isinstance(op, SymbolicOp):
        return _prepares_state(op.base)
    return type(op) in _STATE_PREPARATIONS or isinstance(op, StatePrepBase)
