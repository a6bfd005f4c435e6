import numpy as np
import pytest
import torch
from torch import nn

from qfusion.models.pretrained import in_batches
from qfusion.papers.graph_selection.extractor import BACKBONES, make_extractor

IMAGES = np.random.default_rng(0).integers(256, size=(9, 80, 80), dtype=np.uint8)


@pytest.mark.parametrize("backbone", BACKBONES)
def test_the_two_parts_together_are_the_backbone(random_backbones, backbone):
    frozen, extractor = make_extractor(backbone, classes=4, seed=0)
    net = random_backbones(BACKBONES[backbone].weights).eval()
    mean, deviation = (torch.tensor(net.pretrained_cfg[name])[:, None, None] for name in ("mean", "std"))
    expected = in_batches(lambda x: net.forward_features((x[:, None] / 255 - mean) / deviation), IMAGES)
    maps = in_batches(frozen, IMAGES)
    scale = np.abs(expected).max()
    np.testing.assert_allclose(in_batches(extractor.layers, maps) / scale, expected / scale, atol=1e-4)
    if backbone.startswith("mobilenet"):
        assert sum(isinstance(layer, nn.Conv2d) for layer in extractor.modules()) == 10


def test_each_images_features_are_divided_by_their_largest(random_backbones):
    _, extractor = make_extractor("mobilenet_v2", classes=4, seed=0)
    features = in_batches(extractor.features, np.random.default_rng(0).random((3, 160, 2, 2), np.float32))
    assert features.shape == (3, 784) and features.min() == 0
    np.testing.assert_array_equal(features.max(axis=1), 1)
