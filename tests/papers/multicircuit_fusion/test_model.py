import numpy as np
import pennylane as qml
import pytest
import torch

from qfusion.papers.multicircuit_fusion.circuits import WEIGHT_SHAPE, amplitude_circuit, angle_circuit
from qfusion.papers.multicircuit_fusion.model import ARMS, MultiCircuitNet

IMAGES = torch.rand(4, 1, 28, 28, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(("arm", "weights"), [("hybrid", 2_891_030), ("twin", 2_891_096)])
def test_sizes_equal_the_authors(arm, weights):
    assert sum(weight.numel() for weight in MultiCircuitNet(arm, seed=0).parameters()) == weights


@pytest.mark.parametrize(
    ("circuit", "inputs", "gates"),
    [
        (amplitude_circuit, 16, {"AmplitudeEmbedding": 1, "RY": 8, "RZ": 8, "CNOT": 6}),
        (angle_circuit, 4, {"RY": 12, "RX": 8, "CNOT": 8}),
    ],
)
def test_circuits_have_the_papers_gates(circuit, inputs, gates):
    tape = qml.tape.make_qscript(circuit.func)(np.ones(inputs), np.zeros(WEIGHT_SHAPE))
    names = [gate.name for gate in tape.operations]
    assert {name: names.count(name) for name in names} == gates


@pytest.mark.parametrize(
    ("name", "circuit", "inputs"), [("amplitude", amplitude_circuit, 16), ("angle", angle_circuit, 4)]
)
def test_layers_equal_pennylane_in_values_and_gradients(name, circuit, inputs):
    layer = MultiCircuitNet("hybrid", seed=0).circuits[name]
    x = torch.randn(4, inputs, generator=torch.Generator().manual_seed(1)).requires_grad_()
    ours, theirs = layer(x), torch.stack(circuit(x, layer.weights), dim=1).float()
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=0)
    gradients = [torch.autograd.grad(output.sin().sum(), [x, layer.weights]) for output in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=0)


@pytest.mark.parametrize("arm", [arm for arm in ARMS if arm != "hybrid"])
def test_arms_of_a_seed_share_initial_weights_and_dropout_masks(arm):
    hybrid, other = MultiCircuitNet("hybrid", seed=3), MultiCircuitNet(arm, seed=3)
    theirs = hybrid.state_dict()
    for name, weight in other.state_dict().items():
        if name == "classifier.0.weight":
            assert torch.equal(weight[:, -2048:], theirs[name][:, -2048:])
        elif name == "fusion.0.weight":
            kept = {"amplitude_only": slice(4), "angle_only": slice(4, None)}.get(arm, slice(None))
            assert torch.equal(weight, theirs[name][:, kept])
        elif not (arm.endswith("twin") and name.startswith("circuits")):
            assert torch.equal(weight, theirs[name]), name
    for net in (hybrid, other):
        net(IMAGES)
    assert torch.equal(hybrid.backbone(IMAGES), other.backbone(IMAGES))


def test_seeds_differ_and_the_global_generator_is_left_alone():
    before = torch.get_rng_state()
    first, second = (MultiCircuitNet("hybrid", seed=seed).circuits["angle"].weights for seed in (0, 1))
    assert torch.equal(before, torch.get_rng_state())
    assert not torch.equal(first, second)
    assert first.abs().max() <= np.pi / 6


@pytest.mark.parametrize("arm", ARMS)
def test_every_weight_learns_except_frozen_angles(arm):
    net = MultiCircuitNet(arm, seed=0, channels=3, classes=5)
    logits = net(IMAGES.expand(-1, 3, -1, -1))
    assert logits.shape == (4, 5)
    logits.square().sum().backward()
    idle = {name for name, weight in net.named_parameters() if weight.grad is None or not weight.grad.any()}
    assert idle == ({"circuits.amplitude.weights", "circuits.angle.weights"} if arm == "frozen" else set())


def test_the_scaled_twin_reads_what_the_first_gates_read():
    scaled, twin = (MultiCircuitNet(arm, seed=0).circuits for arm in ("scaled_twin", "twin"))
    x = torch.linspace(-1, 0.5, 16)[None]
    torch.testing.assert_close(scaled["amplitude"](x), twin["amplitude"][0](x / x.norm()).tanh())
    torch.testing.assert_close(scaled["angle"](x[:, :4]), twin["angle"][0](torch.pi * x[:, :4]).tanh())
