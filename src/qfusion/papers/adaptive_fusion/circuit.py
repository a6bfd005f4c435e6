"""The four-qubit circuit that Sobrinho et al., arXiv:2604.22903, slide over an image."""

import pennylane as qml
from torch import Tensor

WIRES = range(4)
WEIGHT_SHAPE = (4,)


@qml.qnode(qml.device("default.qubit", wires=WIRES))
def patch_circuit(inputs: Tensor, weights: Tensor) -> list:
    """Four angles in, and Z on each qubit out.

    The gates after the encoding are those that one layer of `qml.RandomLayers` draws from its default seed.
    """
    qml.AngleEmbedding(inputs, wires=WIRES, rotation="Y")
    qml.RY(weights[0], wires=1)
    qml.RX(weights[1], wires=2)
    qml.CNOT(wires=(1, 3))
    qml.RZ(weights[2], wires=2)
    qml.RX(weights[3], wires=2)
    return [qml.expval(qml.Z(wire)) for wire in WIRES]
