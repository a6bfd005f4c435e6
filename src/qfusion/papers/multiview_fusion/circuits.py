"""The circuits of Alavi et al., arXiv:2610.21395: nine qubits (Figure 3), six (Table 5), and a pair."""

import numpy as np
import pennylane as qml
import torch
from torch import Tensor

from qfusion.circuits.layer import CircuitLayer

QUBITS = 9
READOUTS = 2 * QUBITS
WEIGHT_SHAPE = (3, QUBITS, 3)  # layers, qubits, rotations
NATIVE_QUBITS = 6


def _ring(qubits: int) -> list[tuple[int, int]]:
    return [(wire, (wire + 1) % qubits) for wire in range(qubits)]


def _ring_layers(inputs: Tensor, weights: Tensor, qubits: int) -> None:
    qml.AngleEmbedding(inputs, wires=range(qubits), rotation="Y")
    for layer in weights:
        for wire, angles in enumerate(layer):
            qml.Rot(*angles, wires=wire)
        for pair in _ring(qubits):
            qml.CNOT(wires=pair)


def _ring_readouts(qubits: int) -> list:
    singles = [qml.expval(qml.Z(wire)) for wire in range(qubits)]
    return singles + [qml.expval(qml.Z(first) @ qml.Z(second)) for first, second in _ring(qubits)]


@qml.qnode(qml.device("default.qubit", wires=QUBITS))
def view_circuit(inputs: Tensor, weights: Tensor) -> list:
    """Nine angles in; Z on each qubit, then ZZ on each pair of neighbours, out."""
    _ring_layers(inputs, weights, QUBITS)
    return _ring_readouts(QUBITS)


@qml.qnode(qml.device("default.qubit", wires=QUBITS))
def stage_circuit(inputs: Tensor, weights: Tensor) -> list:
    """Table 7's circuit. Its CNOTs reach one qubit further in each layer."""
    qml.AngleEmbedding(inputs, wires=range(QUBITS), rotation="Y")
    qml.StronglyEntanglingLayers(weights, wires=range(QUBITS))
    return _ring_readouts(QUBITS)


@qml.qnode(qml.device("default.qubit", wires=NATIVE_QUBITS))
def native_circuit(inputs: Tensor, weights: Tensor) -> list:
    """`view_circuit` on six qubits."""
    _ring_layers(inputs, weights, NATIVE_QUBITS)
    return _ring_readouts(NATIVE_QUBITS)


@qml.qnode(qml.device("default.qubit", wires=2))
def pair_circuit(inputs: Tensor, theta: Tensor) -> qml.measurements.ExpectationMP:
    """Prepare cos θ|00⟩ + sin θ|11⟩, rotate each qubit by its angle, and read ZZ."""
    qml.RY(2 * theta, wires=0)
    qml.CNOT(wires=(0, 1))
    qml.AngleEmbedding(inputs, wires=range(2), rotation="Y")
    return qml.expval(qml.Z(0) @ qml.Z(1))


def fixed_view(rng: np.random.Generator) -> CircuitLayer:
    """The nine-qubit circuit with angles drawn uniformly from [0, 2π]."""
    return _with_random_angles(view_circuit, WEIGHT_SHAPE, rng)


def fixed_native_view(rng: np.random.Generator) -> CircuitLayer:
    return _with_random_angles(native_circuit, (3, NATIVE_QUBITS, 3), rng)


def _with_random_angles(circuit: qml.QNode, shape: tuple[int, ...], rng: np.random.Generator) -> CircuitLayer:
    return CircuitLayer(
        circuit, {"weights": shape}, {"weights": torch.from_numpy(rng.uniform(0, 2 * np.pi, shape))}
    )


def fixed_pair(kappa: float) -> CircuitLayer:
    """The pair circuit whose first state has sin 2θ = κ: no entanglement at 0, and a Bell state at 1."""
    if not 0 <= kappa <= 1:
        raise ValueError(f"kappa is the concurrence of the pair, so it must lie in [0, 1], not {kappa}.")
    theta = torch.tensor(np.arcsin(kappa) / 2, dtype=torch.float64)
    return CircuitLayer(pair_circuit, {"theta": ()}, {"theta": theta})


@torch.no_grad()
def readouts(layer: CircuitLayer, angles: np.ndarray) -> np.ndarray:
    return layer(torch.tensor(angles)).numpy()


def pair_readouts(layer: CircuitLayer, angles: np.ndarray) -> np.ndarray:
    """A pair circuit's readout for each pair of columns i < j."""
    pairs = np.transpose(np.triu_indices(angles.shape[1], 1))
    return readouts(layer, angles[:, pairs])
