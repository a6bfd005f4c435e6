"""The six-qubit circuit with which Priyadharshni and Ravi (2025) score a pair of features, as we read it."""

import numpy as np
import pennylane as qml

from qfusion.circuits.entanglement import concurrence, entanglement_entropy

QUBITS = 6
WEIGHT_SHAPE = (3, QUBITS, 2)  # layers, qubits, rotations
# Which of the two features each wire takes.
LAYOUTS = {"alternating": (0, 1, 0, 1, 0, 1), "halves": (0, 0, 0, 1, 1, 1)}


@qml.qnode(qml.device("default.qubit", wires=QUBITS))
def reuploading_circuit(
    pair: np.ndarray, weights: np.ndarray, layout: str = "alternating"
) -> qml.measurements.StateMP:
    """Two features in [0, 1] in, encoded anew in each layer, and the state out."""
    for layer in weights:
        for wire, (y, z) in enumerate(layer):
            qml.RY(y, wires=wire)
            qml.RZ(z, wires=wire)
            qml.RY(np.pi * pair[..., LAYOUTS[layout][wire]], wires=wire)
        for wire in range(QUBITS - 1):
            qml.CNOT(wires=(wire, wire + 1))
    return qml.state()


def entanglement(pairs: np.ndarray, weights: np.ndarray, *, measure: str, layout: str) -> np.ndarray:
    """For each row of `pairs`, the entropy of the first wire or the concurrence of the first two."""
    states = reuploading_circuit(pairs, weights, layout)
    return entanglement_entropy(states, 0) if measure == "entropy" else concurrence(states, (0, 1))
