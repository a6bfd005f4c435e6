import numpy as np
import pennylane as qml
import pytest
import torch
from torch import nn

from qfusion.circuits import CircuitLayer
from qfusion.models.training import Protocol, train
from qfusion.papers.adaptive_fusion.arms import Pairing
from qfusion.papers.adaptive_fusion.branches import BRANCHES, RESNET_WEIGHTS
from qfusion.papers.adaptive_fusion.circuit import patch_circuit
from qfusion.papers.adaptive_fusion.model import Alone, Fused

IMAGES = torch.from_numpy(np.random.default_rng(0).uniform(-1, 1, (8, 1, 28, 28))).float()


@pytest.mark.parametrize(("name", "scale"), [("fixed", np.pi), ("trainable", 1)])
def test_the_circuit_branch_matches_its_closed_form(name, scale):
    branch = Alone(name, classes=2, seed=3).branch
    assert isinstance(branch.layer, CircuitLayer)
    assert branch.layer.weights.requires_grad == (name == "trainable")
    a = [scale * IMAGES[:, 0, row::2, column::2].flatten(1) for row in (0, 1) for column in (0, 1)]
    w = branch.layer.weights.detach()
    second = (a[1] + w[0]).cos()
    third = a[2].cos() * w[1].cos() * w[3].cos()
    third += (a[2].sin() * w[2].sin() - a[2].cos() * w[1].sin() * w[2].cos()) * w[3].sin()
    expected = torch.stack([a[0].cos(), second, third, second * a[3].cos()], dim=-1).relu().flatten(1)
    torch.testing.assert_close(branch(IMAGES), expected, atol=1e-5, rtol=0)


def test_the_gates_are_those_of_random_layers():
    @qml.qnode(qml.device("default.qubit", wires=4))
    def drawn(inputs, weights):
        qml.AngleEmbedding(inputs, range(4), rotation="Y")
        qml.RandomLayers(weights[None], range(4))
        return [qml.expval(qml.Z(wire)) for wire in range(4)]

    inputs, weights = np.random.default_rng(0).uniform(0, 6, (2, 4))
    np.testing.assert_allclose(patch_circuit(inputs, weights), drawn(inputs, weights))


def test_the_shallow_network_has_the_authors_number_of_weights():
    assert sum(weight.numel() for weight in Alone("shallow", classes=2, seed=0).parameters()) == 93_378


def test_the_trimmed_resnet_has_the_outputs_and_gradients_of_the_whole(random_backbones):
    trimmed, whole = BRANCHES["resnet"](), random_backbones(RESNET_WEIGHTS)
    for net in (trimmed, whole):
        for layer in net.modules():
            if isinstance(layer, nn.BatchNorm2d):  # timm starts a block's last one at 0, which would hide it
                nn.init.ones_(layer.weight)
    whole.conv1 = trimmed.conv1
    outputs = [net.double()(IMAGES.double()) for net in (trimmed, whole)]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), whole.conv1.weight) for y in outputs))


@pytest.mark.parametrize(
    ("fusion", "learning"),
    [("shf", set()), ("dhf", {"classical", "second"}), ("tshf", {"classical", "second", "log_gamma"})],
)
def test_each_fusion_trains_what_it_should(fusion, learning):
    net = Fused(*(Alone(name, classes=2, seed=0) for name in ("shallow", "trainable")), fusion, seed=0)
    examples = (IMAGES.numpy(), np.arange(8) % 2)
    rates = dict.fromkeys(("classical", "second", "log_gamma"), 0.01)
    protocol = Protocol(
        epochs=1, batch_size=8, learning_rate=0.1, weight_decay=0, patience=1, part_rates=rates
    )
    fit = train(net, examples, examples, protocol, seed=0, progress=False)
    moves = {}
    for (name, before), after in zip(net.named_parameters(), fit.last.parameters(), strict=True):
        part = name.partition(".")[0]
        moves[part] = max(moves.get(part, 0), (after - before).abs().max().item())
    # Adam's first step moves a weight by its rate.
    expected = {part: 0.01 * (part in learning) if part in rates else 0.1 for part in moves}
    assert moves == pytest.approx(expected, rel=0.01)
    assert {name.removesuffix("_gradient") for name in fit.history.filter(like="gradient")} == learning


def test_controls_start_from_the_headlines_head_and_classical_projection():
    headline = Pairing("shallow", "trainable", "shf")
    nets = [
        Fused(*(Alone(name, classes=2, seed=1) for name in arm[:2]), arm.fusion, seed=1)
        for arm in (headline, *headline.controls)
    ]
    for net in nets[1:]:
        assert torch.equal(net.head.weight, nets[0].head.weight)
        assert torch.equal(net.classical_projection.weight, nets[0].classical_projection.weight)
        assert net(IMAGES).shape == (8, 2)
