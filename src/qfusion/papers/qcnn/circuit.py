"""The quantum convolutional network, with the authors' most general block, SU4."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pennylane as qml

if TYPE_CHECKING:  # Drawing a circuit needs no torch, which is slow to load.
    from torch import Tensor

QUBITS = 8
READOUT_QUBIT = 4
BLOCK_WEIGHTS = 15
# For each of the three rounds, the pairs that its block acts on, in order.
CONVOLVED = (
    ((0, 7), (0, 1), (2, 3), (4, 5), (6, 7), (1, 2), (3, 4), (5, 6)),
    ((0, 6), (0, 2), (4, 6), (2, 4)),
    ((0, 4),),
)
# The first qubit of each pair is not used again.
POOLED = (((1, 0), (3, 2), (5, 4), (7, 6)), ((2, 0), (6, 4)), ((0, 4),))


def weight_shapes(repeats: int = 1) -> dict[str, tuple[int, ...]]:
    """The circuit's weights, when each round convolves `repeats` times with a new block."""
    return {"blocks": (len(CONVOLVED), repeats, BLOCK_WEIGHTS), "poolings": (len(POOLED), 2)}


def su4_block(angles: Tensor, first: int, second: int) -> None:
    """Fifteen angles and three CNOTs, which between them can make any gate on two qubits."""
    qml.U3(*angles[0:3], wires=first)
    qml.U3(*angles[3:6], wires=second)
    qml.CNOT([first, second])
    qml.RY(angles[6], first)
    qml.RZ(angles[7], second)
    qml.CNOT([second, first])
    qml.RY(angles[8], first)
    qml.CNOT([first, second])
    qml.U3(*angles[9:12], wires=first)
    qml.U3(*angles[12:15], wires=second)


def pooling(angles: Tensor, dropped: int, kept: int) -> None:
    """Turn the kept qubit about Z if the dropped one is 1, and about X if it is 0."""
    qml.CRZ(angles[0], [dropped, kept])
    qml.X(dropped)
    qml.CRX(angles[1], [dropped, kept])


def block_and_pooling(block: Tensor, pooled: Tensor) -> None:
    """The two parts on one pair of qubits, for a drawing. The whole circuit is too long to read."""
    su4_block(block, 0, 1)
    pooling(pooled, 1, 0)


@qml.qnode(qml.device("default.qubit", wires=QUBITS))
def qcnn_circuit(inputs: Tensor, blocks: Tensor, poolings: Tensor) -> qml.measurements.ProbabilityMP:
    """From eight angles to the chances of classes 0 and 1, which the last remaining qubit gives."""
    qml.AngleEmbedding(inputs, range(QUBITS), rotation="Y")
    for number, (convolved, pooled) in enumerate(zip(CONVOLVED, POOLED, strict=True)):
        for angles in blocks[number]:
            for pair in convolved:
                su4_block(angles, *pair)
        for pair in pooled:
            pooling(poolings[number], *pair)
    qml.X(READOUT_QUBIT)  # The authors take the reading 1 for class 0.
    return qml.probs(READOUT_QUBIT)
