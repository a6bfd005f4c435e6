"""Parallel multi-circuit fusion (Yurtseven, arXiv:2512.02066), its classical twin and our controls.

The paper gives the backbone and the layer widths. The rest follows the author's script for another data set
(GitHub eceyurtseven/hybrid-qcnn-yhp), which agrees with every number in the paper.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from qfusion.circuits import CircuitLayer, frozen, without_entanglers
from qfusion.models.planting import SHARES, planted_name
from qfusion.models.streams import Dropout, seeded
from qfusion.models.teacher import teacher_names
from qfusion.papers.multicircuit_fusion.circuits import WEIGHT_SHAPE, amplitude_circuit, angle_circuit

IMAGE_FEATURES = 128 * 4 * 4
FUSED_FEATURES = 128


@dataclass(frozen=True)
class CircuitSpec:
    """The way from the image's features, through one circuit, to its readouts."""

    circuit: Callable
    hidden: int
    inputs: int
    readouts: int
    encode: Callable[[Tensor], Tensor]  # what the circuit does to its inputs before its first gate


BRANCHES = {
    "amplitude": CircuitSpec(
        amplitude_circuit, hidden=512, inputs=16, readouts=4, encode=nn.functional.normalize
    ),
    "angle": CircuitSpec(angle_circuit, hidden=128, inputs=4, readouts=6, encode=partial(torch.mul, math.pi)),
}
PLANTED_SHARES = sorted([*SHARES, 20])  # Telling 20% of the labels plants a gain of about the published size.
POSITIVE_CONTROLS = (*(planted_name("hybrid", share) for share in PLANTED_SHARES), *teacher_names("hybrid"))
# Training shrinks the readouts' spread. These are its means over the first plan's 20 hybrids, by `augment`.
TRAINED_SPREADS = {
    True: {"circuits.amplitude": 0.03, "circuits.angle": 0.06},
    False: {"circuits.amplitude": 0.015, "circuits.angle": 0.05},
}


def _circuit(branch: CircuitSpec) -> CircuitLayer:
    small_angles = partial(nn.init.uniform_, a=-math.pi / 6, b=math.pi / 6)
    return CircuitLayer(branch.circuit, {"weights": WEIGHT_SHAPE}, init_method=small_angles)


def _classical(branch: CircuitSpec) -> nn.Module:
    return nn.Sequential(nn.Linear(branch.inputs, branch.readouts), nn.ReLU())


class _ScaledStandIn(nn.Module):
    """Unlike the paper's twin, it gets its inputs at the circuit's scale, and has the readouts' range."""

    def __init__(self, branch: CircuitSpec) -> None:
        super().__init__()
        self.encode, self.linear = branch.encode, nn.Linear(branch.inputs, branch.readouts)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.linear(self.encode(inputs)).tanh()


# What each arm puts in the circuit's place, for each branch that it keeps.
ARMS: dict[str, dict[str, Callable[[CircuitSpec], nn.Module]]] = {
    "hybrid": dict.fromkeys(BRANCHES, _circuit),
    "twin": dict.fromkeys(BRANCHES, _classical),
    "scaled_twin": dict.fromkeys(BRANCHES, _ScaledStandIn),
    "no_circuit": {},
    "no_entanglers": dict.fromkeys(BRANCHES, lambda branch: without_entanglers(_circuit(branch))),
    "frozen": dict.fromkeys(BRANCHES, lambda branch: frozen(_circuit(branch))),
    "amplitude_only": {"amplitude": _circuit},
    "angle_only": {"angle": _circuit},
}


class MultiCircuitNet(nn.Module):
    """A CNN whose features reach the classifier twice: directly, and through the branches' readouts.

    In the parts they share, all arms of one seed start from the same weights and draw the same dropout masks.

    Parameters
    ----------
    arm : str
        A key of `ARMS`, which says what stands in each circuit's place.
    seed : int
        Draws the first weights and the dropout masks.
    channels, classes : int
        The network maps images of shape (cases, channels, 28, 28) to logits of shape (cases, classes).
    """

    def __init__(self, arm: str, *, seed: int, channels: int = 1, classes: int = 2) -> None:
        super().__init__()
        if arm not in ARMS:
            raise ValueError(f"There is no arm {arm!r}. Choose from: {', '.join(ARMS)}")
        with seeded(seed, "backbone"):
            self.backbone = nn.Sequential(
                _block(channels, 32, nn.MaxPool2d(2)),
                _block(32, 64, nn.MaxPool2d(2)),
                _block(64, 128, nn.AdaptiveAvgPool2d(4)),
                nn.Flatten(),
            )
        self.encoders, self.circuits = nn.ModuleDict(), nn.ModuleDict()
        for name, make_circuit in ARMS[arm].items():
            with seeded(seed, f"{name} branch"):
                self.encoders[name] = _encoder(BRANCHES[name])
                self.circuits[name] = make_circuit(BRANCHES[name])
        with seeded(seed, "fusion"):
            self.fusion = _fusion(ARMS[arm]) if ARMS[arm] else None
        with seeded(seed, "classifier"):
            self.classifier = _classifier(classes, fused=self.fusion is not None)
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        features = self.backbone(images)
        if self.fusion is None:
            return self.classifier(features)
        readouts = [circuit(self.encoders[name](features)) for name, circuit in self.circuits.items()]
        fused = self.fusion(torch.cat(readouts, dim=1))
        return self.classifier(torch.cat([fused, features], dim=1))


def _block(inputs: int, outputs: int, pool: nn.Module) -> nn.Sequential:
    layers: list[nn.Module] = []
    for channels in (inputs, outputs):
        layers += [nn.Conv2d(channels, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, pool, Dropout(0.3))


def _dense(linear: nn.Linear, dropout: float) -> list[nn.Module]:
    return [linear, nn.LayerNorm(linear.out_features), nn.ReLU(), Dropout(dropout)]


def _encoder(branch: CircuitSpec) -> nn.Sequential:
    # Scaling to unit length belongs to the amplitude circuit, so the twin has none, as in the script.
    hidden = _dense(nn.Linear(IMAGE_FEATURES, branch.hidden), 0.3)
    return nn.Sequential(*hidden, nn.Linear(branch.hidden, branch.inputs), nn.Tanh())


def _fusion(branches: Collection[str]) -> nn.Sequential:
    kept = [name in branches for name, branch in BRANCHES.items() for _ in range(branch.readouts)]
    return nn.Sequential(*_dense(_cut_linear(kept, FUSED_FEATURES), 0.3))


def _classifier(classes: int, *, fused: bool) -> nn.Sequential:
    kept = [fused] * FUSED_FEATURES + [True] * IMAGE_FEATURES
    return nn.Sequential(
        *_dense(_cut_linear(kept, 512), 0.4),
        *_dense(nn.Linear(512, 256), 0.3),
        nn.Linear(256, 128),
        nn.ReLU(),
        Dropout(0.2),
        nn.Linear(128, classes),
    )


def _cut_linear(kept: list[bool], outputs: int) -> nn.Linear:
    """The hybrid's layer less the inputs that an arm lacks, so that the weights on the others still match."""
    layer = nn.Linear(len(kept), outputs)
    layer.weight = nn.Parameter(layer.weight.detach()[:, torch.tensor(kept)].contiguous())
    layer.in_features = sum(kept)
    return layer
