"""Looks for the feature map behind a kernel function, to simulate it and to take its entanglers out."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pennylane as qml
from sklearn.base import clone

from qfusion.circuits import QuantumKernel

Kernel = Callable[[np.ndarray, np.ndarray], np.ndarray]

_GATES = {"rx": qml.RX, "ry": qml.RY, "rz": qml.RZ, "cx": qml.CNOT}


def simulated(kernel: Any, rows: np.ndarray, *, entanglers: bool) -> Kernel | None:
    """The kernel of the same feature map in our simulator, or None if the map can't be seen or run."""
    if isinstance(kernel, QuantumKernel):
        return kernel if entanglers else clone(kernel).set_params(entanglers=False)
    circuit: Any = getattr(getattr(kernel, "__self__", None), "feature_map", None)  # of Qiskit's `evaluate`
    if hasattr(circuit, "num_parameters"):
        with suppress(Exception):  # a circuit can resist translation in many ways, and Qiskit still runs it
            translated = _from_qiskit(circuit, entanglers)
            translated(rows, rows)
            return translated
    return None


def _from_qiskit(circuit: Any, entanglers: bool) -> Kernel:
    import sympy
    from qiskit import transpile

    plain = transpile(circuit, basis_gates=list(_GATES), optimization_level=0)
    steps = [step for step in plain.data if step.name != "barrier"]
    gates = [(_GATES[step.name], [plain.find_bit(qubit).index for qubit in step.qubits]) for step in steps]
    angles = [step.params[0] if step.params else 0.0 for step in steps]
    formulas = [angle.sympify() if hasattr(angle, "sympify") else angle for angle in angles]
    evaluate = sympy.lambdify([sympy.Symbol(each.name) for each in circuit.parameters], formulas, "numpy")

    def feature_map(row_of_angles: Any) -> None:
        for number, (gate, wires) in enumerate(gates):
            gate(wires) if len(wires) == 2 else gate(row_of_angles[number], wires)

    def table(rows: np.ndarray) -> np.ndarray:
        return np.column_stack([np.broadcast_to(column, len(rows)) for column in evaluate(*rows.T)])

    on_angles = QuantumKernel(feature_map, plain.num_qubits, entanglers=entanglers)
    return lambda x, y: on_angles(table(x), table(y))
