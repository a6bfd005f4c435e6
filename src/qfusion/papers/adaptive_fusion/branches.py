"""The branches of Sobrinho et al., arXiv:2604.22903, and ours that take the circuit's place.

Each turns grey images of 28 × 28 pixels in [−1, 1] into a row of features.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from qfusion.circuits import CircuitLayer, frozen, without_entanglers
from qfusion.models.layers import SinesAndCosines
from qfusion.models.pretrained import pretrained
from qfusion.papers.adaptive_fusion.circuit import WEIGHT_SHAPE, patch_circuit

RESNET_WEIGHTS = "resnet18.tv_in1k"  # torchvision's, which the authors use
PIXELS = 28 * 28


class CornerConvolution(nn.Module):
    """A padded convolution on a map so small that its output is one pixel, as a linear layer.

    Most of the kernel then meets only padding, gets no gradient and changes nothing. Leaving it out of
    ResNet-18's last stage drops 7 of its 11 million weights, and more than halves a training step.
    """

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        start = convolution.kernel_size[0] // 2
        self.side = min(convolution.stride[0], convolution.kernel_size[0])
        used = slice(start, start + self.side)
        self.weight = nn.Parameter(convolution.weight.detach()[:, :, used, used].flatten(1).clone())

    def forward(self, x: Tensor) -> Tensor:
        corner = x[:, :, : self.side, : self.side].flatten(1)
        return nn.functional.linear(corner, self.weight)[:, :, None, None]


class OnPatches(nn.Module):
    """Applies a map of four numbers to every 2 × 2 patch, after multiplying its pixels by `scale`."""

    def __init__(self, layer: nn.Module, *, scale: float = 1.0, rectified: bool = True) -> None:
        super().__init__()
        self.layer, self.scale, self.rectified = layer, scale, rectified

    def forward(self, images: Tensor) -> Tensor:
        patches = nn.functional.pixel_unshuffle(images, 2).flatten(2).transpose(1, 2)
        features = self.layer(self.scale * patches).flatten(1)
        return features.relu() if self.rectified else features


class Zeros(nn.Module):
    """The branch of the arm with no circuit: it says nothing about the image."""

    def forward(self, images: Tensor) -> Tensor:
        return torch.zeros_like(images).flatten(1)


def _resnet() -> nn.Module:
    stem = nn.Conv2d(1, 64, 7, stride=2, padding=3, bias=False)
    net = pretrained(RESNET_WEIGHTS)
    net.conv1 = stem
    for name, layer in list(net.named_modules()):
        if name.startswith("layer4") and isinstance(layer, nn.Conv2d):
            net.set_submodule(name, CornerConvolution(layer))
    return net


def _shallow() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in ((1, 32), (32, 64), (64, 128)):
        pool = nn.AdaptiveAvgPool2d(1) if outputs == 128 else nn.MaxPool2d(2)
        layers += [
            nn.Conv2d(inputs, outputs, 3, stride=2, padding=1),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            pool,
        ]
    return nn.Sequential(*layers, nn.Flatten())


def _circuit() -> CircuitLayer:
    return CircuitLayer(patch_circuit, {"weights": WEIGHT_SHAPE})


def _convolution() -> nn.Module:
    """A 2 × 2 convolution with four channels, bounded as the readouts are."""
    return nn.Sequential(nn.Linear(4, 4), nn.Tanh())


CLASSICAL_FEATURES = {"resnet": 512, "shallow": 128}
# Every branch not named here gives a feature for each pixel.
FEATURES = CLASSICAL_FEATURES | {"fixed_waves": 2 * PIXELS, "trainable_waves": 2 * PIXELS}
BRANCHES: dict[str, Callable[[], nn.Module]] = {
    "resnet": _resnet,
    "shallow": _shallow,
    "fixed": lambda: OnPatches(frozen(_circuit()), scale=math.pi),
    "trainable": lambda: OnPatches(_circuit()),
    # A control is fixed, or trained, as the circuit that it replaces is.
    "fixed_conv": lambda: OnPatches(_convolution().requires_grad_(False), scale=math.pi),
    "trainable_conv": lambda: OnPatches(_convolution()),
    "fixed_no_cnot": lambda: OnPatches(without_entanglers(frozen(_circuit())), scale=math.pi),
    "trainable_no_cnot": lambda: OnPatches(without_entanglers(_circuit())),
    "fixed_waves": lambda: OnPatches(SinesAndCosines(), scale=math.pi, rectified=False),
    "trainable_waves": lambda: OnPatches(SinesAndCosines(), rectified=False),
    "frozen": lambda: OnPatches(frozen(_circuit())),
    "patches": lambda: OnPatches(nn.Identity(), rectified=False),
    "zero": Zeros,
}
