"""Circuits written for one sample and for a batch."""

import pennylane as qml
import pytest
import torch

STYLES = {
    "index": lambda x: [x[i] for i in range(3)],
    "length": lambda x: [x[i] for i in range(len(x))],
    "iteration": list,
    "slice": lambda x: x[:3].unbind(-1),
    "column": lambda x: [x[:, i] for i in range(3)],
    "ellipsis": lambda x: [x[..., i] for i in range(x.shape[-1])],
    "transpose": lambda x: list(x.t()),
    "batch of one": lambda x: [x[0, i] for i in range(3)],
    "reshape": lambda x: x.reshape(-1, 3).unbind(1),
    "either": lambda x: [x[:, i] if x.ndim == 2 else x[i] for i in range(3)],
}


def encoder(angles):
    def circuit(inputs, weights):
        for wire, angle in enumerate(angles(inputs)):
            qml.RY(angle, wire)
            qml.RY(weights[wire], wire)
        return [qml.expval(qml.Z(wire)) for wire in range(3)]

    return circuit


@pytest.mark.parametrize("device", ["default.qubit", "default.mixed"])
@pytest.mark.parametrize("style", STYLES)
def test_each_row_is_a_sample_even_when_the_batch_is_square(style, device, make_layer):
    layer = make_layer(encoder(STYLES[style]), device=device)
    for shape in [(3, 3), (3,), (1, 3), (2, 1, 3)]:
        x = torch.randn(shape).double().requires_grad_()
        y = layer(x)
        torch.testing.assert_close(y, torch.cos(x + layer.weights))
        torch.testing.assert_close(torch.autograd.grad(y.sum(), x)[0], -torch.sin(x + layer.weights))
    assert layer.path == ("fast" if device == "default.qubit" else "pennylane")


def test_a_one_sample_circuit_reduces_over_its_own_row(make_layer):
    layer, x = make_layer(encoder(lambda x: list(x / x.norm()))), torch.randn(3, 3).double()
    torch.testing.assert_close(layer(x), torch.cos(x / x.norm(dim=1, keepdim=True) + layer.weights))


@pytest.mark.parametrize(
    "mix", [lambda x: x - x.mean(0), lambda x: x / x.max().clamp(min=1), lambda x: x / len(x)]
)
def test_a_batch_circuit_that_mixes_rows_sees_the_whole_batch(mix, make_layer):
    layer, x = make_layer(encoder(lambda x: [mix(x)[:, i] for i in range(3)])), 3 * torch.randn(5, 3).double()
    torch.testing.assert_close(layer(x), torch.cos(mix(x) + layer.weights))
    assert "rest of the batch" in layer.reason


def test_a_circuit_with_two_readings_is_refused_even_on_zeros(make_layer):
    layer = make_layer(encoder(lambda x: (x / x.norm()).unbind(-1)))
    with pytest.raises(ValueError, match="alone and in a batch"):
        layer(torch.zeros(2, 3))


def test_a_single_feature_as_an_angle(make_layer):
    def circuit(inputs, weights):
        qml.RY(inputs, 0)
        return qml.expval(qml.Z(0))

    x = torch.randn(4, 1)
    torch.testing.assert_close(make_layer(circuit)(x), x[:, 0].cos())


@pytest.mark.parametrize("device", ["default.qubit", "default.mixed"])
@pytest.mark.parametrize("counted", ["embedding", "readout"])
def test_wires_counted_by_the_length_of_a_sample(counted, device, make_layer):
    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs, range(len(inputs) if counted == "embedding" else 3))
        return [qml.expval(qml.Z(wire)) for wire in range(len(inputs) if counted == "readout" else 3)]

    x = torch.randn(2, 3)
    torch.testing.assert_close(make_layer(circuit, device=device)(x), x.cos())
