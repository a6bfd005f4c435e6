import os

import pytest

from qfusion.data.download import data_folder


@pytest.fixture(scope="session")
def need_data():
    """Call it with a file pattern to skip a test where the data folder lacks it. In CI that is a failure."""

    def need(pattern):
        if not any(data_folder().glob(pattern)):
            (pytest.fail if os.environ.get("QFUSION_REQUIRE_DATA") else pytest.skip)(
                f"{pattern} is not in the data folder"
            )

    return need


@pytest.fixture
def random_backbones(monkeypatch):
    """timm's architectures with random weights, so that no test downloads any."""
    import timm
    import torch

    from qfusion.models import pretrained
    from qfusion.models.streams import seeded
    from qfusion.papers.adaptive_fusion import branches
    from qfusion.papers.graph_selection import extractor
    from qfusion.papers.transfer_learning import backbone

    def make(name):
        with seeded(0, "backbone"):
            net = timm.create_model(name, num_classes=0)
            # Batch norm needs statistics, or an untrained network's output is all but constant.
            for layer in net.modules():
                if isinstance(layer, torch.nn.BatchNorm2d):
                    layer.momentum = None
            with torch.no_grad():
                net(4 * torch.rand(4, 3, 96, 96) - 2)
            return net

    for module in (extractor, branches, backbone):
        monkeypatch.setattr(module, "pretrained", make)
    monkeypatch.setattr(pretrained, "weights_checksum", lambda _: "random weights")
    return make
