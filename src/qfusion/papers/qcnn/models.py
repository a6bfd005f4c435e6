"""The authors' two networks, and our controls. Each maps angles to the logits of classes 0 and 1."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from qfusion.circuits import CircuitLayer
from qfusion.models.streams import seeded
from qfusion.papers.qcnn.circuit import QUBITS, qcnn_circuit, weight_shapes

_SMALLEST_CHANCE = 1e-12  # keeps a logarithm finite
_HIDDEN_UNITS = 5  # These give the replacement the circuit's 51 weights.


def make_circuit(repeats: int = 1) -> CircuitLayer:
    return CircuitLayer(qcnn_circuit, weight_shapes(repeats), nn.init.normal_)


class Classifier(nn.Module):
    """Nothing but a circuit, or a control in its place, whose readouts are the two classes' chances."""

    def __init__(self, circuit: nn.Module) -> None:
        super().__init__()
        self.circuit = circuit

    def forward(self, angles: Tensor) -> Tensor:
        return self.circuit(angles).clamp(min=_SMALLEST_CHANCE).log()


class SquaredErrorClassifier(Classifier):
    """The authors' other way to train: ⟨Z⟩ is drawn to +1, the reading 0, for class 0, and else to −1."""

    def forward(self, angles: Tensor) -> Tensor:
        return super().forward(angles).flip(1)

    def objective(self, angles: Tensor, labels: Tensor, epoch: int) -> tuple[Tensor, Tensor]:
        logits = self(angles)
        chances = logits.exp()
        return nn.functional.mse_loss(chances[:, 0] - chances[:, 1], 1.0 - 2 * labels), logits


class RescaledCircuit(nn.Module):
    """The circuit with a trained scale and offset on its readout, which the classical networks all have."""

    def __init__(self) -> None:
        super().__init__()
        self.circuit = make_circuit()
        # Near even chances, it starts out as the plain circuit.
        self.scale, self.offset = nn.Parameter(torch.tensor(2.0)), nn.Parameter(torch.tensor(0.0))

    def forward(self, angles: Tensor) -> Tensor:
        return self.scale * self.circuit(angles) + self.offset * angles.new_tensor([0, 1])


class FullyScaledCircuit(RescaledCircuit):
    """`RescaledCircuit` with a trained scale on each input too, which a classical first layer has."""

    def __init__(self) -> None:
        super().__init__()
        self.input_scales = nn.Parameter(torch.ones(QUBITS))

    def forward(self, angles: Tensor) -> Tensor:
        middle = math.pi / 2
        return super().forward(middle + self.input_scales * (angles - middle))


def small_cnn(channels: int) -> nn.Module:
    """The authors' classical network, which reads the angles as a row of pixels."""
    layers: list[nn.Module] = [nn.Unflatten(1, (1, QUBITS))]
    for channels_in in (1, channels):
        layers += [nn.Conv1d(channels_in, channels, 2, padding=1), nn.ReLU(), nn.MaxPool1d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels * QUBITS // 4, 2))


class StandIn(nn.Module):
    """Layers with one output, the log odds of class 1. They see the angles less π/2, their mid-range."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, angles: Tensor) -> Tensor:
        log_odds = self.layers(angles - math.pi / 2)
        return torch.cat([-log_odds, log_odds], dim=1).sigmoid()


NETWORKS: dict[str, Callable[[], nn.Module]] = {
    "qcnn": lambda: Classifier(make_circuit()),
    "double": lambda: SquaredErrorClassifier(make_circuit(repeats=2)),
    "rescaled": RescaledCircuit,
    "cnn2": lambda: small_cnn(channels=2),
    "cnn3": lambda: small_cnn(channels=3),
    "replacement": lambda: Classifier(
        StandIn(nn.Linear(QUBITS, _HIDDEN_UNITS), nn.Tanh(), nn.Linear(_HIDDEN_UNITS, 1))
    ),
    "no_circuit": lambda: Classifier(StandIn(nn.Linear(QUBITS, 1))),
}


def make_network(name: str, *, seed: int, attempt: int = 0) -> nn.Module:
    """An untrained network.

    Parameters
    ----------
    name : str
        A key of `NETWORKS`.
    seed, attempt : int
        Together they draw its first weights.
    """
    kin = "qcnn" if name == "rescaled" else name  # Those two start from the same angles.
    with seeded(seed, f"{kin}, attempt {attempt}"):
        return NETWORKS[name]()


def make_fully_scaled(*, seed: int) -> nn.Module:
    """An untrained `FullyScaledCircuit`, with the first angles of this seed's `qcnn`."""
    with seeded(seed, "qcnn, attempt 0"):
        return FullyScaledCircuit()
