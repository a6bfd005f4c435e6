"""What one trace can't capture must be recorded at each call, with PennyLane's result."""

import math
import random

import numpy as np
import pennylane as qml
import pytest
import torch

from qfusion.circuits import CircuitLayer


class StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.round()

    @staticmethod
    def backward(ctx, upstream):
        return upstream


def scale_in_place(x, w):
    x *= 2
    qml.RX(x[0], 0)


def fill_a_buffer(x, w):
    angles = torch.zeros(2, dtype=x.dtype)
    angles[1] = x[0]
    qml.RX(angles[1], 0)


def edit_a_view(x, w):
    angles = w * 1
    first = angles[0]
    angles.mul_(x)
    qml.RX(first, 0)


def without_gradient(x, w):
    with torch.no_grad():
        angle = x[0] * w[0]
    qml.RX(angle, 0)


BODIES = {
    "branch on input": (lambda x, w: qml.X(0) if x[0] > 0 else None, "value of an input"),
    "branch on weight": (lambda x, w: qml.X(0) if w[0] > 3 else None, "value of a weight"),
    "item": (lambda x, w: qml.RX(x[0].item(), 0), "item"),
    "math": (lambda x, w: qml.RX(math.sin(x[0].detach()), 0), "value of an input"),
    "numpy": (lambda x, w: qml.RX(np.sin(x.detach().numpy())[0], 0), "numpy"),
    "list": (lambda x, w: qml.RX(max(x.tolist()), 0), "tolist"),
    "new tensor": (lambda x, w: qml.RX(torch.tensor([x[0].detach(), 1.0]).sum(), 0), "tensor"),
    "mask length": (lambda x, w: qml.RX(0.5 * len(x[x < -100 * x[0]]), 0), "depends on the data"),
    "slice": (lambda x, w: qml.RX(w[: (x > 0).sum()].sum(), 0), "depends on the data"),
    "empty loop": (lambda x, w: [qml.X(0) for _ in torch.nonzero(x < 0)], "depends on the data"),
    "in place": (scale_in_place, "in place"),
    "buffer": (fill_a_buffer, "in place"),
    "view": (edit_a_view, "in place"),
    "no_grad": (without_gradient, "gradients off"),
    "own gradient": (lambda x, w: qml.RX(StraightThrough.apply(x)[0], 0), "autograd function"),
    "matrix": (lambda x, w: qml.QubitUnitary(qml.IsingXX.compute_matrix(w[0]), [0, 1]), "QubitUnitary"),
    "mid-circuit": (lambda x, w: qml.cond(qml.measure(1), qml.RX)(w[0], 0), "no operation"),
}


@pytest.mark.parametrize("name", BODIES)
def test_untraceable_circuits(name, make_layer, check_against_pennylane):
    body, reason = BODIES[name]

    def circuit(inputs, weights):
        for wire in range(3):
            qml.RY(inputs[wire] + weights[wire], wire)
        body(inputs, weights)
        return qml.probs([0, 1])

    layer = make_layer(circuit, wires=4)
    x = torch.tensor([[1, 2, 0.3], [-1, 0.5, 2], [0.2, -3, 1]])
    check_against_pennylane(layer, x, path="pennylane" if name in ("mid-circuit", "matrix") else "recorded")
    assert reason in layer.reason


def test_a_circuit_that_edits_its_inputs_leaves_the_callers_alone(make_layer):
    def circuit(inputs, weights):
        scale_in_place(inputs, weights)
        return qml.expval(qml.Z(0))

    x = torch.ones(2, 1)
    torch.testing.assert_close(make_layer(circuit)(x), torch.cos(2 * x[:, 0]))
    assert x.eq(1).all()


def test_trainable_observables(make_layer, check_against_pennylane):
    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs, range(3))
        return qml.expval(qml.Hamiltonian(weights, [qml.Z(0), qml.Y(1), qml.Z(2)]))

    check_against_pennylane(make_layer(circuit), torch.randn(2, 3), path="pennylane")


def test_bits_as_inputs(make_layer):
    def circuit(inputs, weights):
        qml.BasisEmbedding(inputs, range(3))
        return [qml.expval(qml.Z(wire)) for wire in range(3)]

    x = torch.tensor([[1.0, 0, 1], [0, 0, 1]])
    torch.testing.assert_close(make_layer(circuit)(x), 1 - 2 * x)


def test_an_amplitude_embedding_after_other_gates(make_layer, check_against_pennylane):
    def circuit(inputs, weights):
        qml.RY(weights[0], 2)
        qml.AmplitudeEmbedding(inputs, [0, 1], normalize=True)
        qml.CNOT([0, 2])
        return qml.probs([1, 2])

    check_against_pennylane(make_layer(circuit), torch.rand(2, 4), path="pennylane")


GENERATOR = np.random.default_rng(0)
DRAWS = {
    "torch": lambda x: qml.RY(torch.rand(()), 0),
    "numpy": lambda x: qml.RY(np.random.rand(), 0),  # noqa: NPY002
    "python": lambda x: qml.RY(random.random(), 0),
    "generator": lambda x: qml.RY(GENERATOR.random(), 0),
    "fresh generator": lambda x: qml.RY(np.random.default_rng().random(), 0),
    "noise like the inputs": lambda x: qml.RY(torch.randn_like(x)[..., 0], 0),
    "unseeded template": lambda x: qml.RandomLayers(np.linspace(1, 2, 30)[None], range(3), seed=None),
}


@pytest.mark.parametrize("name", DRAWS)
def test_random_gates_stay_random(name, make_layer):
    draw = DRAWS[name]

    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs, range(3))
        draw(inputs)
        return qml.probs()

    layer, x = make_layer(circuit), torch.randn(2, 3).double()
    assert not torch.equal(layer(x), layer(x))
    assert layer.path == "fast"


def test_random_gates_are_those_of_torchlayer_for_a_seed():
    def circuit(inputs, weights):
        qml.AngleEmbedding(torch.nn.functional.dropout(inputs) + weights * torch.rand(3), range(3))
        return qml.probs()

    results = []
    for kind in (CircuitLayer, qml.qnn.TorchLayer):
        torch.manual_seed(1)
        layer = kind(qml.QNode(circuit, qml.device("default.qubit", wires=3, seed=0)), {"weights": 3})
        results.append([layer(torch.ones(4, 3)) for _ in range(2)])
    torch.testing.assert_close(*results)


def embedding(inputs, weights):
    qml.AngleEmbedding(inputs, range(3))
    qml.BasicEntanglerLayers(weights, range(3))
    return [qml.expval(qml.Z(0)), qml.expval(qml.Z(2))]


def qnode(device="default.qubit", **options):
    return qml.QNode(embedding, qml.device(device, wires=3, seed=0), **options)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: qnode(shots=50), "finite shots"),
        (lambda: qml.noise.insert(qnode("default.mixed"), qml.BitFlip, 0.1), "default.mixed"),
        (lambda: qml.noise.insert(qnode(), qml.RX, 0.3), "transforms"),
        (lambda: qnode(diff_method="finite-diff", gradient_kwargs={"h": 0.1}), "finite-diff"),
    ],
)
def test_qnode_settings_are_honoured(make, reason):
    ours, theirs = (kind(make(), {"weights": (1, 3)}) for kind in (CircuitLayer, qml.qnn.TorchLayer))
    theirs.load_state_dict(ours.state_dict())
    x = torch.randn(4, 3)
    results = [layer(x) for layer in (ours, theirs)]
    torch.testing.assert_close(*results)
    for y in results:
        y.sum().backward()
    torch.testing.assert_close(ours.weights.grad, theirs.weights.grad)
    assert reason in ours.reason


def test_input_gradients_with_shots():
    layer = CircuitLayer(qnode(shots=20_000), {"weights": (1, 3)})
    exact = CircuitLayer(qnode(), {"weights": (1, 3)}, dict(layer.qnode_weights))
    x = torch.randn(2, 3, requires_grad=True)
    slopes = [torch.autograd.grad(each(x).sum(), x) for each in (layer, exact)]
    torch.testing.assert_close(*slopes, atol=0.05, rtol=0)
