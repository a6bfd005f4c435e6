from functools import partial

import pennylane as qml
import pytest
import torch
from sklearn.datasets import make_moons

import qfusion


@pytest.fixture(scope="session")
def quantum_layer():
    """Makes the two-qubit layer of PennyLane's TorchLayer tutorial."""

    @qml.qnode(qml.device("default.qubit", wires=2))
    def qnode(inputs, weights):
        qml.AngleEmbedding(inputs, wires=range(2))
        qml.BasicEntanglerLayers(weights, wires=range(2))
        return [qml.expval(qml.PauliZ(wires=i)) for i in range(2)]

    return partial(qml.qnn.TorchLayer, qnode, {"weights": (1, 2)})


@pytest.fixture(scope="session")
def tutorial(quantum_layer):
    def make_model():
        layers = [torch.nn.Linear(2, 2), quantum_layer(), torch.nn.Linear(2, 2), torch.nn.Softmax(dim=1)]
        return torch.nn.Sequential(*layers)

    return make_model


@pytest.fixture(scope="session")
def parallel(quantum_layer):
    class Parallel(torch.nn.Module):
        def __init__(self, share=1.0):
            super().__init__()
            self.share = share
            self.classical = torch.nn.Linear(2, 2)
            self.quantum = quantum_layer()

        def forward(self, x):
            return self.classical(x) + self.share * self.quantum(x)

    return Parallel


@pytest.fixture(scope="session")
def moons():
    return make_moons(80, noise=0.1, random_state=0)


@pytest.fixture(scope="session")
def quick_audit():
    """The smallest audit that gives a verdict."""
    options = {"seeds": range(2), "folds": 2, "epochs": 6, "batch_size": 16, "learning_rates": [0.1]}
    return partial(qfusion.audit, **options, controls=(), progress=False)
