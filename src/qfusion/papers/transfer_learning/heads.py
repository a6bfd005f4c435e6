"""The dressed circuit, and the heads that we set against it. Each maps 512 features to logits."""

import math
from functools import partial

import pennylane as qml
from torch import Tensor, nn

from qfusion.circuits import CircuitLayer, frozen
from qfusion.models.streams import seeded
from qfusion.papers.transfer_learning.backbone import FEATURES

QUBITS = 4
WEIGHT_SHAPE = (6, QUBITS)  # six layers
CNOTS = ((0, 1), (2, 3), (1, 2))


@qml.qnode(qml.device("default.qubit", wires=QUBITS))
def dressed_circuit(inputs: Tensor, angles: Tensor) -> list[qml.measurements.ExpectationMP]:
    """From four inputs in [−π/2, π/2] to four readouts in [−1, 1]."""
    for wire in range(QUBITS):
        qml.H(wire)
        qml.RY(inputs[..., wire], wire)
    for layer in angles:
        for pair in CNOTS:
            qml.CNOT(pair)
        for wire in range(QUBITS):
            qml.RY(layer[wire], wire)
    return [qml.expval(qml.Z(wire)) for wire in range(QUBITS)]


def make_circuit() -> CircuitLayer:
    return CircuitLayer(dressed_circuit, {"angles": WEIGHT_SHAPE}, partial(nn.init.normal_, std=0.01))


class NoCircuit(nn.Module):
    """Passes the angles on, brought to the readouts' range."""

    def forward(self, angles: Tensor) -> Tensor:
        return angles / (math.pi / 2)


# What stands in the circuit's place. The replacement has 20 weights, and the circuit 24.
MIDDLES = {
    "dressed": make_circuit,
    "replacement": lambda: nn.Sequential(nn.Linear(QUBITS, QUBITS), nn.Tanh()),
    "no_circuit": NoCircuit,
    "frozen": lambda: frozen(make_circuit()),
}
HEADS = (*MIDDLES, "linear")


class Dressed(nn.Module):
    """A circuit, or a control, between two linear layers: its "dress"."""

    def __init__(self, middle: str, *, classes: int, seed: int) -> None:
        super().__init__()
        with seeded(seed, "dress"):
            self.before, self.after = nn.Linear(FEATURES, QUBITS), nn.Linear(QUBITS, classes)
        with seeded(seed, "middle"):
            self.middle = MIDDLES[middle]()

    def angles(self, features: Tensor) -> Tensor:
        return math.pi / 2 * self.before(features).tanh()

    def forward(self, features: Tensor) -> Tensor:
        return self.after(self.middle(self.angles(features)))


def make_head(name: str, *, classes: int, seed: int) -> nn.Module:
    """An untrained head. `name` is one of `HEADS`, of which "linear" is the authors' classical one."""
    if name == "linear":
        with seeded(seed, "linear"):
            return nn.Linear(FEATURES, classes)
    return Dressed(name, classes=classes, seed=seed)
