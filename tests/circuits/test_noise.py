"""Noise against default.mixed, and shots against binomial theory."""

import pennylane as qml
import pytest
import torch

from qfusion.circuits import with_noise, with_shots, without_entanglers


def operations(inputs, weights):
    return [
        qml.AmplitudeEmbedding(inputs, [0, 1], normalize=True),
        qml.RY(inputs[0], 2),
        qml.Rot(*weights, 0),
        qml.CNOT([0, 2]),
        qml.H(1),
        qml.CRX(weights[1], [2, 1]),
        qml.CZ([1, 0]),
        qml.RX(weights[2], 2),
    ]


def readouts():
    mixed = 0.5 * qml.X(0) @ qml.Y(1) + 2 * qml.Z(2) + qml.I(0)
    return [qml.expval(qml.Z(0)), qml.expval(qml.Y(2) @ qml.X(0)), qml.probs([2, 0]), qml.expval(mixed)]


def circuit(inputs, weights):
    operations(inputs, weights)
    return readouts()


def depolarised(inputs, weights):
    with qml.QueuingManager.stop_recording():
        gates = operations(inputs, weights)
    for gate in gates:
        qml.apply(gate)
        for wire in gate.wires:
            qml.DepolarizingChannel(0.05, wire)
    return readouts()


@pytest.mark.parametrize(("diff_method", "path"), [("best", "fast"), ("finite-diff", "pennylane")])
def test_depolarising_noise(diff_method, path, make_layer, check_against_pennylane):
    layer = with_noise(make_layer(circuit, diff_method=diff_method), depolarising=0.05)
    check_against_pennylane(layer, torch.randn(2, 4), function=depolarised, device="default.mixed", path=path)


def test_readout_noise(make_layer):
    layer, x = make_layer(circuit), torch.randn(4).double()

    @qml.qnode(qml.device("default.mixed", wires=3))
    def misread():
        operations(x, layer.weights)
        for wire in range(3):
            # Flips the outcome of X, Y or Z alike with probability 0.1.
            qml.DepolarizingChannel(0.15, wire)
        return readouts()

    torch.testing.assert_close(with_noise(layer, readout=0.1)(x), torch.hstack(misread()))


def test_noise_reaches_each_gate_of_a_template_and_no_removed_gate(make_layer):
    def template(inputs, weights):
        qml.AngleEmbedding(inputs, range(3))
        qml.BasicEntanglerLayers(weights, range(3))
        return [qml.expval(qml.Z(wire)) for wire in range(3)]

    layer, x = make_layer(template, (1, 3)), torch.randn(20, 3).double()
    noisy = with_noise(without_entanglers(layer), depolarising=0.03, readout=0.1)
    torch.testing.assert_close(noisy(x), (1 - 4 * 0.03 / 3) ** 2 * 0.8 * torch.cos(x + layer.weights))


def test_shots_have_binomial_mean_and_spread(make_layer):
    layer = with_noise(make_layer(circuit), depolarising=0.02)
    x = torch.randn(4).double()
    exact, sampled = layer(x).detach(), with_shots(layer, 100, seed=0)(x.expand(4000, 4)).detach()
    variance = torch.cat([1 - exact[:2] ** 2, exact[2:6] * (1 - exact[2:6])]) / 100
    torch.testing.assert_close(sampled.mean(0), exact, atol=0.015, rtol=0)
    torch.testing.assert_close(sampled.var(0)[:6], variance, atol=0, rtol=0.1)


def test_commuting_readouts_share_their_shots(make_layer):
    def bell(inputs, weights):
        qml.H(0)
        qml.CNOT([0, 1])
        return [qml.expval(qml.Z(0)), qml.expval(qml.Z(1))]

    first, second = with_shots(make_layer(bell), 1, seed=0)(torch.zeros(50, 1)).T
    assert torch.equal(first, second)
    assert set(first.tolist()) == {-1, 1}


def test_shots_follow_the_seed_and_differ_between_calls(make_layer):
    layer, x = make_layer(circuit), torch.randn(3, 4)
    sampled = with_shots(layer, 100, seed=1)
    first = sampled(x)
    assert torch.equal(with_shots(layer, 100, seed=1)(x), first)
    assert not torch.equal(sampled(x), first)
    assert not torch.equal(with_shots(layer, 100, seed=2)(x), first)


def test_mistakes_are_named(make_layer):
    layer, x = make_layer(circuit), torch.randn(2, 4)
    with pytest.raises(ValueError, match="whole number"):
        with_shots(layer, 0, seed=0)
    with pytest.raises(ValueError, match="readout is a probability"):
        with_noise(layer, readout=1.5)
    with pytest.raises(RuntimeError, match="no gradient"):
        with_shots(layer, 10, seed=0)(x).sum().backward()
    with pytest.raises(ValueError, match="no state vector"):
        with_noise(layer, depolarising=0.1).state(x)
    with pytest.raises(ValueError, match="has its own"):
        with_shots(make_layer(circuit, shots=10), 10, seed=0)(x)
    with pytest.raises(ValueError, match="Pauli expectations or probs"):
        with_shots(make_layer(lambda inputs, weights: qml.var(qml.Z(0))), 10, seed=0)(x)
