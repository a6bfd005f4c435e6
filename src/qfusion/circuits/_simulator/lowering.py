"""Reduces a traced tape to rotations about X, Y and Z, and CNOTs."""

import cmath
import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from pennylane.measurements import ExpectationMP, MeasurementProcess, ProbabilityMP, StateMP
from pennylane.operation import Operator
from pennylane.tape import QuantumScript
from torch import Tensor

from qfusion.circuits._simulator.tapes import NO_EFFECT, PauliWords, decompose, pauli_words
from qfusion.circuits._simulator.tracing import Amplitudes, Tracer, UnsupportedError, Value

MOST_QUBITS = 20  # sixteen states and their adjoints then take 320 MiB in single precision


class Step(NamedTuple):
    name: str  # RX, RY, RZ, CNOT, noise, or phase, which multiplies the state by exp(i * factor * parameter)
    wires: tuple[Any, ...]
    parameter: Value | float = 0.0
    factor: float = 1.0


class Lowered(NamedTuple):
    wires: list[Any]
    first_wires: list[Any]  # those that `first_state` is on
    first_state: Amplitudes | np.ndarray
    steps: list[Step]
    readouts: list[tuple[MeasurementProcess, PauliWords]]


def lower(tape: QuantumScript, tracer: Tracer, *, noisy: bool) -> Lowered:
    """The tracer must be recording, since decompositions compute new angles."""
    most = MOST_QUBITS // 2 if noisy else MOST_QUBITS
    if not 0 < len(tape.wires) <= most:
        raise UnsupportedError(f"the circuit has {len(tape.wires)} qubits and the kernel takes 1 to {most}")
    operations, first_wires = tape.operations, []
    first_state: Amplitudes | np.ndarray = np.ones(1)
    if operations and isinstance(first := operations[0], qml.StatePrep) and not first.is_sparse:
        operations, first_wires = operations[1:], list(first.wires)
        deferred = tracer.amplitudes.get(id(first.data[0]))
        first_state = deferred[1] if deferred else np.ravel(qml.math.toarray(first.data[0]))
    steps = list(_steps(operations, tracer, noisy))
    return Lowered(list(tape.wires), first_wires, first_state, steps, list(map(_readout, tape.measurements)))


def _readout(measurement: Any) -> tuple[MeasurementProcess, PauliWords]:
    if isinstance(measurement, ExpectationMP) and measurement.obs is not None:
        return measurement, pauli_words(measurement.obs)
    if type(measurement) in (ProbabilityMP, StateMP) and measurement.obs is None and measurement.mv is None:
        return measurement, []
    raise UnsupportedError(f"the kernel has no measurement {measurement}")


def _steps(operations: Iterable[Operator], tracer: Tracer, noisy: bool) -> Iterator[Step]:
    def scalar(parameter: Any) -> Value | float:
        return tracer.values.get(id(parameter)) or float(np.reshape(qml.math.toarray(parameter), ()))

    for op in operations:
        wires = tuple(op.wires)
        if tracer.obstacle:
            raise UnsupportedError(tracer.obstacle)
        if isinstance(op, NO_EFFECT):
            continue
        if type(op) in (qml.RX, qml.RY, qml.RZ):
            yield Step(op.name, wires, scalar(op.data[0]))
        elif type(op) is qml.CNOT:
            yield Step("CNOT", wires)
        elif type(op) is qml.CZ:
            yield Step("RY", wires[1:], math.pi / 2)
            yield Step("CNOT", wires)
            yield Step("RY", wires[1:], -math.pi / 2)
        elif type(op) is qml.GlobalPhase:
            yield Step("phase", (), scalar(op.data[0]), -1.0)
        elif type(op) is qml.DepolarizingChannel and noisy:
            yield Step("noise", wires, factor=1 - 4 * op.data[0] / 3)
        elif len(wires) == 1 and op.has_matrix and not any(isinstance(data, Tensor) for data in op.data):
            yield from _euler_steps(np.reshape(op.matrix(), (2, 2)), wires)
        elif op.has_decomposition:
            yield from _steps(decompose(op), tracer, noisy)
        else:
            raise UnsupportedError(f"the kernel has no operation {op.name}")


def _euler_steps(matrix: np.ndarray, wires: tuple[Any, ...]) -> Iterator[Step]:
    if not np.allclose(matrix.conj().T @ matrix, np.eye(2), atol=1e-6):
        raise UnsupportedError("the circuit applies a matrix that is not unitary")
    phase = cmath.phase(np.linalg.det(matrix)) / 2
    top, bottom = matrix[:, 0] * cmath.exp(-1j * phase)
    yield Step("RZ", wires, -cmath.phase(top) - cmath.phase(bottom))
    yield Step("RY", wires, 2 * math.atan2(abs(bottom), abs(top)))
    yield Step("RZ", wires, -cmath.phase(top) + cmath.phase(bottom))
    yield Step("phase", (), phase)
