from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from qfusion.data.cases import Cases
from qfusion.data.splits import Fold
from qfusion.models.planting import planted_setups
from qfusion.models.pretrained import in_batches
from qfusion.models.setups import Setup
from qfusion.models.streams import stream
from qfusion.models.training import predict
from qfusion.papers.transfer_learning.backbone import Backbone, cached_features
from qfusion.papers.transfer_learning.heads import dressed_circuit, make_head
from qfusion.papers.transfer_learning.training import (
    authors_protocol,
    chosen_on_validation,
    predictions_by_epoch,
    trained_together,
)

PROTOCOL = authors_protocol(epochs=3, learning_rate=0.004)


@pytest.fixture
def split():
    x = np.random.default_rng(0).random((48, 512), dtype=np.float32) - 0.55
    cases = Cases(x + np.arange(48, dtype=np.float32)[:, None] % 2 / 10, np.arange(48) % 2, np.arange(48))
    return Fold(*map(cases.take, np.split(np.arange(48), [24, 36])))


def heads(*names):
    return {name: make_head(name, classes=2, seed=0) for name in names}


def test_the_dressed_head_is_pennylanes_circuit_between_the_layers_that_its_controls_share(split):
    dressed, replacement = heads("dressed", "replacement").values()
    features = torch.as_tensor(split.test.x)
    readouts = dressed_circuit(torch.pi / 2 * replacement.before(features).tanh(), dressed.middle.angles)
    torch.testing.assert_close(dressed(features), replacement.after(torch.stack(readouts, dim=1).float()))


def test_heads_side_by_side_end_as_each_would_alone(split):
    together = heads("dressed", "no_circuit", "linear")
    for name, choice in chosen_on_validation(together, split, [PROTOCOL], seed=0).items():
        alone = Setup(name, together[name], split, PROTOCOL).tested(seed=0)
        np.testing.assert_allclose(choice.probabilities, alone, atol=1e-6)


def test_planted_heads_keep_their_own_inputs_and_a_share_of_zero_is_the_replacement(split):
    dressed, replacement = heads("dressed", "replacement").values()
    setups = planted_setups(
        Setup("", dressed, split, PROTOCOL), seed=0, shares=(0, 100), on_top_of=replacement
    )
    untold, told = (each.probabilities for each in trained_together(setups, seed=0).values())
    np.testing.assert_allclose(untold, Setup("", replacement, split, PROTOCOL).tested(seed=0), atol=1e-6)
    np.testing.assert_allclose(told, setups[1].tested(seed=0), atol=1e-6)


def test_the_test_cases_choose_neither_rate_nor_epoch(split):
    protocols = [replace(PROTOCOL, learning_rate=rate) for rate in (1e-6, 0.004)]
    wrecked = split._replace(test=Cases(-split.test.x, 1 - split.test.y, split.test.ids))
    choices = [
        chosen_on_validation(heads("linear"), each, protocols, seed=0)["linear"] for each in (split, wrecked)
    ]
    assert choices[0].learning_rate == 0.004
    assert choices[0][1:] == choices[1][1:]


def test_live_batch_norm_equals_the_whole_network_trained_in_training_mode(random_backbones):
    images = np.random.default_rng(0).integers(256, size=(12, 40, 40, 3), dtype=np.uint8)
    labels, backbone, both = np.arange(8) % 2, Backbone(), heads("no_circuit", "linear")
    once = replace(PROTOCOL, epochs=1)
    [found] = predictions_by_epoch(both, (images[:8], labels), [images[8:]], once, seed=0, backbone=backbone)

    whole = nn.Sequential(deepcopy(backbone), both["linear"]).train()
    optimiser = torch.optim.Adam(both["linear"].parameters(), 0.004)
    for rows in stream(0, "batch order").permutation(8).reshape(2, 4):
        optimiser.zero_grad()
        nn.functional.cross_entropy(
            whole(torch.as_tensor(images[rows])), torch.as_tensor(labels[rows])
        ).backward()
        optimiser.step()
    np.testing.assert_allclose(found["linear"][0], predict(whole, images[8:]), atol=1e-4)
    assert not np.allclose(in_batches(whole[0].eval(), images), in_batches(backbone, images))


def test_the_cache_is_read_again_only_for_the_same_data_and_backbone(random_backbones, tmp_path, monkeypatch):
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / name)
    images, backbone = np.random.default_rng(0).integers(256, size=(3, 40, 40), dtype=np.uint8), Backbone()
    first = cached_features(backbone, images, "one")
    np.testing.assert_array_equal(first, in_batches(backbone, images))
    np.testing.assert_array_equal(cached_features(backbone, images[:1], "one"), first)
    assert len(cached_features(backbone, images[:1], "another")) == 1
    backbone.mean += 0.1
    np.testing.assert_array_equal(cached_features(backbone, images, "one"), in_batches(backbone, images))
