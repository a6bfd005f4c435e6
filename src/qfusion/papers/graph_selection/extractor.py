"""The feature extractor of Priyadharshni and Ravi (2025): a pretrained backbone whose end is fine-tuned.

Its details come from what appears to be the first author's code for a companion paper, GitHub
priyadharshni-code/HQ-CNNSA.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from timm.models.densenet import DenseBlock
from torch import Tensor, nn

from qfusion.models.pretrained import pretrained
from qfusion.models.streams import Dropout, seeded

FEATURES = 784


class Backbone(NamedTuple):
    weights: str
    first_trained: str  # This layer and all after it learn.


# The MobileNets train their last ten convolutions, as the paper's last 30 Keras layers do. The others train
# their last blocks, as many as cost about the same.
BACKBONES = {
    "mobilenet_v1": Backbone("mobilenetv1_100.ra4_e3600_r224_in1k", "blocks.3.3"),
    "mobilenet_v2": Backbone("mobilenetv2_100.ra_in1k", "blocks.5.1"),
    "resnet50": Backbone("resnet50.a1_in1k", "layer4.2"),
    "densenet121": Backbone("densenet121.ra_in1k", "features.denseblock4.denselayer13"),
    "inception_v3": Backbone("inception_v3.tv_in1k", "Mixed_7c"),
}


class Frozen(nn.Module):
    """Grey images as bytes in, and the input of the first trained layer out."""

    def __init__(
        self, layers: list[nn.Module], mean: tuple[float, ...], deviation: tuple[float, ...]
    ) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)
        self.mean, self.deviation = mean, deviation

    def forward(self, images: Tensor) -> Tensor:
        colours = [
            (images / 255 - mean) / spread for mean, spread in zip(self.mean, self.deviation, strict=True)
        ]
        return self.layers(torch.stack(colours, dim=-1).permute(0, 3, 1, 2))


class Extractor(nn.Module):
    """The trained end of a backbone, the layer of 784 features, and a head to train them through."""

    def __init__(self, layers: list[nn.Module], width: int, classes: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)
        self.wide = _dense(width, FEATURES)
        self.head = nn.Sequential(_dense(FEATURES, 512), nn.ReLU(), Dropout(0.5), _dense(512, classes))

    def forward(self, maps: Tensor) -> Tensor:
        return self.head(self._activations(maps))

    def features(self, maps: Tensor) -> Tensor:
        """In [0, 1], since each image's are divided by their largest."""
        return nn.functional.normalize(self._activations(maps), p=torch.inf)

    def _activations(self, maps: Tensor) -> Tensor:
        maps = self.layers(maps.contiguous(memory_format=torch.channels_last))
        return self.wide(maps.mean(dim=(2, 3))).relu()


def make_extractor(
    backbone: str, *, classes: int, seed: int, device: str = "cpu"
) -> tuple[Frozen, Extractor]:
    """Cut a pretrained backbone into the part that stays frozen and the part that learns.

    Parameters
    ----------
    backbone : str
        A key of `BACKBONES`.
    classes : int
        The outputs of the head through which the features are trained.
    seed : int
        Draws the new layers' first weights.
    device : str
        Where both parts are put.

    Returns
    -------
    frozen : Frozen
        Maps grey images of shape (cases, 224, 224) to feature maps.
    extractor : Extractor
        Maps those to logits, or with `features` to an array of shape (cases, 784).
    """
    net: Any = pretrained(BACKBONES[backbone].weights)
    net.to(memory_format=torch.channels_last)
    named = dict(_layers(net))
    layers, cut = list(named.values()), list(named).index(BACKBONES[backbone].first_trained)
    with seeded(seed, "extractor"):
        extractor = Extractor(layers[cut:], net.num_features, classes)
    frozen = Frozen(layers[:cut], net.pretrained_cfg["mean"], net.pretrained_cfg["std"])
    return frozen.eval().to(device), extractor.eval().to(device)


class _Appending(nn.Module):
    """One layer of a dense block, which passes its input on beside its output."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, self.layer(x)], dim=1)


def _layers(net: nn.Module, prefix: str = "") -> Iterator[tuple[str, nn.Module]]:
    """A backbone up to its pooling, as one chain that can be cut anywhere."""
    for name, part in net.named_children():
        if name == "global_pool":
            return
        if isinstance(part, nn.Sequential | DenseBlock):
            yield from _layers(part, f"{prefix}{name}.")
        else:
            yield prefix + name, _Appending(part) if isinstance(net, DenseBlock) else part


def _dense(inputs: int, outputs: int) -> nn.Linear:
    """With the first weights that Keras gives it."""
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
