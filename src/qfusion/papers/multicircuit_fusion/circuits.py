"""The two four-qubit circuits of Yurtseven, arXiv:2512.02066, Figures 3 and 4."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pennylane as qml

if TYPE_CHECKING:  # Drawing a circuit needs no torch, which is slow to load.
    from torch import Tensor

WIRES = range(4)
WEIGHT_SHAPE = (2, len(WIRES), 2)  # layers, qubits, rotations


@qml.qnode(qml.device("default.qubit", wires=WIRES))
def amplitude_circuit(inputs: Tensor, weights: Tensor) -> list:
    """Sixteen numbers become the state's amplitudes; four readouts."""
    qml.AmplitudeEmbedding(inputs, wires=WIRES, normalize=True)
    for layer in weights:
        for wire in WIRES:
            qml.RY(layer[wire, 0], wires=wire)
            qml.RZ(layer[wire, 1], wires=wire)
        for wire in WIRES[:-1]:
            qml.CNOT(wires=[wire, wire + 1])
    return [qml.expval(qml.Z(wire)) for wire in WIRES]


@qml.qnode(qml.device("default.qubit", wires=WIRES))
def angle_circuit(inputs: Tensor, weights: Tensor) -> list:
    """Four numbers in [−1, 1] become rotation angles; six readouts."""
    for wire in WIRES:
        qml.RY(np.pi * inputs[..., wire], wires=wire)
    for layer in weights:
        for wire in WIRES:
            qml.RX(layer[wire, 0], wires=wire)
            qml.RY(layer[wire, 1], wires=wire)
        for wire in WIRES:
            qml.CNOT(wires=[wire, (wire + 1) % len(WIRES)])
    return [qml.expval(qml.Z(wire)) for wire in WIRES] + [qml.expval(qml.X(wire)) for wire in (0, 1)]
