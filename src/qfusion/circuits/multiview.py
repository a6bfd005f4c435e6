"""The nine-qubit circuit of Alavi et al., arXiv:2610.21395, Figure 3."""

import pennylane as qml
from torch import Tensor

QUBITS = 9
READOUTS = 2 * QUBITS
WEIGHT_SHAPE = (3, QUBITS, 3)  # layers, qubits, rotations
_RING = [(wire, (wire + 1) % QUBITS) for wire in range(QUBITS)]


@qml.qnode(qml.device("default.qubit", wires=QUBITS))
def view_circuit(inputs: Tensor, weights: Tensor) -> list:
    """Nine angles in; Z on each qubit, then ZZ on each pair of neighbours, out."""
    qml.AngleEmbedding(inputs, wires=range(QUBITS), rotation="Y")
    for layer in weights:
        for wire, angles in enumerate(layer):
            qml.Rot(*angles, wires=wire)
        for pair in _RING:
            qml.CNOT(wires=pair)
    singles = [qml.expval(qml.Z(wire)) for wire in range(QUBITS)]
    return singles + [qml.expval(qml.Z(first) @ qml.Z(second)) for first, second in _RING]
