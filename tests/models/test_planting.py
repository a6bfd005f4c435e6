from dataclasses import replace

import numpy as np
import pennylane as qml
import pytest
import torch
from torch import nn

from qfusion.circuits import CircuitLayer
from qfusion.data.cases import Cases
from qfusion.data.splits import Fold
from qfusion.models.augmentation import Augmentation
from qfusion.models.planting import code_book, planted_setups, told_labels
from qfusion.models.readouts import circuit_readouts
from qfusion.models.setups import Setup
from qfusion.models.streams import seeded
from qfusion.models.teacher import teacher_setups
from qfusion.models.training import Protocol, fingerprint

PROTOCOL = Protocol(epochs=12, patience=12, batch_size=50, learning_rate=0.1, weight_decay=0)


@qml.qnode(qml.device("default.qubit", wires=2))
def circuit(inputs, weights):
    qml.AngleEmbedding(inputs, wires=range(2), rotation="Y")
    qml.BasicEntanglerLayers(weights, wires=range(2), rotation=qml.RY)
    return [qml.expval(qml.Z(wire)) for wire in range(2)]


class Mute(nn.Module):
    def forward(self, readouts):
        return 0 * readouts


def hybrid(*, after=nn.Identity, middle=None, shape=(4,), classes=3):
    """A network on labels that its inputs say nothing about."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (900, *shape)).astype(np.float32)
    cases = Cases(x, rng.integers(classes, size=900), np.arange(900))
    with seeded(0, "test"):
        encoder, head = nn.Linear(x[0].size, 2), nn.Linear(2, classes)
        middle = middle or CircuitLayer(circuit, {"weights": (1, 2)})
    network = nn.Sequential(nn.Flatten(), encoder, middle, after(), head)
    return Setup("hybrid", network, Fold(*map(cases.take, np.split(np.arange(900), [300, 400]))), PROTOCOL)


def accuracy(setup):
    return np.mean(setup.tested(seed=0).argmax(axis=1) == setup.split.test.y)


def test_a_network_that_hears_gains_the_told_share_of_its_errors():
    for share, setup in zip((0, 0.5, 1), planted_setups(hybrid(), seed=0, shares=(0, 50, 100)), strict=True):
        assert accuracy(setup) == pytest.approx(1 / 3 + share * 2 / 3, abs=0.07)


def test_a_deaf_network_gains_nothing():
    [setup] = planted_setups(hybrid(after=Mute), seed=0, shares=[100])
    assert accuracy(setup) == pytest.approx(1 / 3, abs=0.07)


def test_augmentation_changes_the_images_and_not_the_told_labels():
    moves = Augmentation(degrees=90, shift=0.5, brightness=0.9)
    real = hybrid(shape=(1, 4, 4))._replace(protocol=replace(PROTOCOL, augment=moves))
    [setup] = planted_setups(real, seed=0, shares=[100])
    images = torch.from_numpy(setup.split.training.x)
    changed = setup.protocol.augment(images, np.random.default_rng(0))
    assert torch.equal(changed[:, :1], moves(images[:, :1], np.random.default_rng(0)))
    assert accuracy(setup) == 1


def test_the_branch_has_the_mean_and_spread_of_the_real_readouts():
    real = hybrid(classes=2)
    [setup] = planted_setups(real, seed=0, shares=[100])
    layer = real.network[2]
    inputs = real.network[:2](torch.from_numpy(real.split.training.x))
    readouts = torch.stack(circuit(inputs, layer.weights), dim=1).detach().numpy()
    codes = setup.network[2].codes.numpy()
    np.testing.assert_allclose(codes[-1], readouts.mean(axis=0), atol=1e-5)
    np.testing.assert_allclose(codes[:-1].std(axis=0), readouts.std(axis=0), atol=1e-5)


def test_on_top_of_a_replacement_the_share_zero_is_that_replacement():
    replacement = hybrid(middle=nn.Tanh())
    [setup] = planted_setups(hybrid(), seed=0, shares=[0], on_top_of=replacement.network)
    steps = [
        fingerprint(s.network, s.split.training.examples, PROTOCOL, seed=0) for s in (setup, replacement)
    ]
    assert steps[0] == steps[1]


def test_a_case_is_told_whatever_its_fold_and_at_every_larger_share():
    cases = Cases(np.zeros(2000), np.arange(2000) % 2, np.arange(2000) * 7)
    few, many = (told_labels(cases, share, seed=1) for share in (10, 30))
    assert np.mean(many >= 0) == pytest.approx(0.3, abs=0.03)
    np.testing.assert_array_equal(many[few >= 0], cases.y[few >= 0])
    np.testing.assert_array_equal(told_labels(cases.take(np.arange(500, 600)), 30, seed=1), many[500:600])


def test_an_untold_case_gets_no_pattern():
    assert not code_book(np.ones((5, 2)), 4, np.random.default_rng(0))[-1].any()


def test_the_teachers_last_readout_gets_every_label_right():
    real = hybrid(classes=2)
    own, new, replacement = teacher_setups(real, hybrid(middle=nn.Tanh()).network, seed=0)

    def last_readout(setup, cases):
        return circuit_readouts(setup.network, cases.x)["2"][:, -1]

    median = np.median(last_readout(own, own.split.training))
    np.testing.assert_array_equal(last_readout(own, own.split.test) > median, own.split.test.y)
    assert not np.allclose(last_readout(own, own.split.test), last_readout(new, own.split.test))
    assert torch.equal(own.network[1].weight, new.network[1].weight)
    assert replacement.split is own.split
