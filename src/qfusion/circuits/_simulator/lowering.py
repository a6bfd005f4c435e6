"""Reduces a tape to rotations about X, Y and Z, and CNOTs."""

import cmath
import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
import pennylane as qml
from pennylane.measurements import ExpectationMP, ProbabilityMP, StateMP
from pennylane.operation import Operator
from pennylane.tape import QuantumScript
from torch import Tensor

from qfusion.circuits._simulator.tapes import NO_EFFECT, PauliWords, UnsupportedError, decompose, pauli_words
from qfusion.circuits._simulator.tracing import Amplitudes, Value

MOST_QUBITS = 20  # `CircuitLayer.state` then holds sixteen states, 128 MiB in single precision


class Columns(NamedTuple):
    """Numbers that are handed to the kernel as they are, in a table with a row for each sample."""

    start: int
    stop: int


Parameter = Value | Columns | float


class ParameterSource(Protocol):
    """Says where the kernel will find the numbers of a tape's gates."""

    def angle(self, parameter: Any) -> Parameter: ...

    def first_state(self, op: qml.StatePrep) -> Amplitudes | tuple[complex, ...]: ...

    def check_decomposable(self, op: Operator) -> None: ...


class Step(NamedTuple):
    name: str  # RX, RY, RZ, CNOT, noise, or phase, which multiplies the state by exp(i * factor * parameter)
    wires: tuple[Any, ...]
    parameter: Parameter = 0.0
    factor: float = 1.0


class Readout(NamedTuple):
    kind: type  # ExpectationMP, ProbabilityMP or StateMP
    wires: tuple[Any, ...]
    words: PauliWords


class Lowered(NamedTuple):
    wires: tuple[Any, ...]
    first_wires: tuple[Any, ...]  # those that `first_state` is on
    first_state: Amplitudes | tuple[complex, ...]
    steps: tuple[Step, ...]
    readouts: tuple[Readout, ...]
    noisy: bool


def lower(tape: QuantumScript, source: ParameterSource, *, noisy: bool) -> Lowered:
    """If the source is a tracer it must be recording, since decompositions compute new angles."""
    most = MOST_QUBITS // 2 if noisy else MOST_QUBITS
    if not 0 < len(tape.wires) <= most:
        raise UnsupportedError(f"the circuit has {len(tape.wires)} qubits and the kernel takes 1 to {most}")
    readouts = tuple(map(_readout, tape.measurements))
    operations, first_wires = tape.operations, ()
    first_state: Amplitudes | tuple[complex, ...] = (1 + 0j,)
    if operations and isinstance(first := operations[0], qml.StatePrep) and not first.is_sparse:
        operations, first_wires, first_state = operations[1:], tuple(first.wires), source.first_state(first)
    steps = tuple(_steps(operations, source, noisy))
    return Lowered(tuple(tape.wires), first_wires, first_state, steps, readouts, noisy)


def _readout(measurement: Any) -> Readout:
    if isinstance(measurement, ExpectationMP) and measurement.obs is not None:
        if any(isinstance(data, Tensor) and data.requires_grad for data in measurement.obs.data):
            raise UnsupportedError("the circuit has a trainable observable")
        return Readout(ExpectationMP, (), pauli_words(measurement.obs))
    if type(measurement) in (ProbabilityMP, StateMP) and measurement.obs is None and measurement.mv is None:
        return Readout(type(measurement), tuple(measurement.wires), ())
    raise UnsupportedError(f"the kernel has no measurement {measurement}")


def _steps(operations: Iterable[Operator], source: ParameterSource, noisy: bool) -> Iterator[Step]:
    for op in operations:
        wires, kind = tuple(op.wires), type(op)
        if kind in (qml.RX, qml.RY, qml.RZ):
            yield Step(op.name, wires, source.angle(op.data[0]))
        elif kind is qml.CNOT:
            yield Step("CNOT", wires)
        elif kind is qml.CZ:
            yield Step("RY", wires[1:], math.pi / 2)
            yield Step("CNOT", wires)
            yield Step("RY", wires[1:], -math.pi / 2)
        elif kind is qml.GlobalPhase:
            yield Step("phase", (), source.angle(op.data[0]), -1.0)
        elif kind is qml.DepolarizingChannel and noisy:
            yield Step("noise", wires, factor=1 - 4 * _fixed(op.data[0]) / 3)
        elif isinstance(op, NO_EFFECT):
            continue
        elif len(wires) == 1 and op.has_matrix and not any(isinstance(data, Tensor) for data in op.data):
            for step in _euler_steps(np.reshape(op.matrix(), (2, 2)), wires):
                yield step._replace(parameter=source.angle(step.parameter)) if op.data else step
        elif kind is qml.Rot:  # its decomposition, without the cost of three new operators
            for name, angle in zip(("RZ", "RY", "RZ"), op.data, strict=True):
                yield Step(name, wires, source.angle(angle))
        elif op.has_decomposition:
            source.check_decomposable(op)
            yield from _steps(decompose(op), source, noisy)
        else:
            raise UnsupportedError(f"the kernel has no operation {op.name}")


def _fixed(probability: Any) -> float:
    if isinstance(probability, Tensor):
        raise UnsupportedError("the circuit computes the strength of its noise")
    return float(probability)


def _euler_steps(matrix: np.ndarray, wires: tuple[Any, ...]) -> Iterator[Step]:
    if not np.allclose(matrix.conj().T @ matrix, np.eye(2), atol=1e-6):
        raise UnsupportedError("the circuit applies a matrix that is not unitary")
    phase = cmath.phase(np.linalg.det(matrix)) / 2
    top, bottom = matrix[:, 0] * cmath.exp(-1j * phase)
    yield Step("RZ", wires, -cmath.phase(top) - cmath.phase(bottom))
    yield Step("RY", wires, 2 * math.atan2(abs(bottom), abs(top)))
    yield Step("RZ", wires, -cmath.phase(top) + cmath.phase(bottom))
    yield Step("phase", (), phase)
