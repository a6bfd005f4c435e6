"""The arms of Tables 4 and 7 of Alavi et al. (arXiv:2610.21395), and our controls beside them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor, nn

from qfusion.circuits import CircuitLayer, frozen, without_entanglers
from qfusion.models.layers import SinesAndCosines, count_weights
from qfusion.models.streams import seeded
from qfusion.papers.multiview_fusion.circuits import (
    QUBITS,
    READOUTS,
    WEIGHT_SHAPE,
    stage_circuit,
    view_circuit,
)
from qfusion.papers.multiview_fusion.fusion_routes import AttentionNet, ConcatNet, GatedNet, ReaderNet
from qfusion.papers.multiview_fusion.table_views import Encoding

STAGE_WIDTH = 64


class _Scales(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.scales = nn.Parameter(torch.ones(QUBITS))

    def forward(self, angles: Tensor) -> Tensor:
        return angles * self.scales


class _Silent(nn.Module):
    def forward(self, angles: Tensor) -> Tensor:
        return angles.new_zeros(len(angles), READOUTS)


def _circuit() -> CircuitLayer:
    return CircuitLayer(view_circuit, {"weights": WEIGHT_SHAPE})


def _scaled_circuit() -> nn.Module:
    return nn.Sequential(_Scales(), CircuitLayer(stage_circuit, {"weights": WEIGHT_SHAPE}))


def _classical() -> nn.Module:
    return nn.Sequential(nn.Linear(QUBITS, READOUTS), nn.Tanh())


@dataclass(frozen=True)
class TableArm:
    """A route, what reads the angles, and the form in which it gets the two views."""

    route: Literal["mlp", "concat", "attention", "masked", "latent", "late", "alone"]
    reader: Callable[[], nn.Module] = nn.Identity
    compressed: bool = False
    encoding: Encoding = "scaled"


# In the circuit's place, a name that ends in _c has the layer tanh(Aφ + b), and one in _0 has nothing.
ARMS = {
    "matched": {
        "mlp": TableArm("mlp"),
        "concat_cq": TableArm("concat", _circuit),
        "concat_c": TableArm("concat", _classical),
        "att_cq": TableArm("attention", _circuit),
        "att_c": TableArm("attention", _classical),
        "q_mask": TableArm("masked", lambda: frozen(_circuit())),
        "att_no_entanglers": TableArm("attention", lambda: without_entanglers(_circuit())),
        "att_frozen": TableArm("attention", lambda: frozen(_circuit())),
        "att_sine_cosine": TableArm("attention", SinesAndCosines),
        "concat_cq_plain": TableArm("concat", _circuit, encoding="plain"),
        "concat_c_plain": TableArm("concat", _classical, encoding="plain"),
        "att_cq_plain": TableArm("attention", _circuit, encoding="plain"),
        "att_c_plain": TableArm("attention", _classical, encoding="plain"),
    },
    "stages": {
        "classical": TableArm("mlp"),
        "classical_pca": TableArm("mlp", compressed=True),
        "quantum": TableArm("alone", _scaled_circuit),
        "early": TableArm("concat", _scaled_circuit),
        "early_c": TableArm("concat", _classical),
        "latent": TableArm("latent", _scaled_circuit, compressed=True),
        "latent_c": TableArm("latent", _classical, compressed=True),
        "latent_0": TableArm("latent", _Silent, compressed=True),
        "attention": TableArm("attention", _scaled_circuit, compressed=True),
        "attention_c": TableArm("attention", _classical, compressed=True),
        "attention_0": TableArm("masked", _Silent, compressed=True),
        "late": TableArm("late", _scaled_circuit, compressed=True),
        "late_c": TableArm("late", _classical, compressed=True),
        "late_0": TableArm("late", _Silent, compressed=True),
    },
}
# Table 7 does not say which of the paper's two encodings it uses.
ARMS["stages_plain"] = {name: replace(arm, encoding="plain") for name, arm in ARMS["stages"].items()}

# Each hybrid, and the arm that has a classical layer in its circuit's place.
REPLACEMENTS = {
    "matched": {
        "att_cq": "att_c",
        "concat_cq": "concat_c",
        "att_cq_plain": "att_c_plain",
        "concat_cq_plain": "concat_c_plain",
    },
    "stages": {"early": "early_c", "latent": "latent_c", "attention": "attention_c", "late": "late_c"},
}
REPLACEMENTS["stages_plain"] = REPLACEMENTS["stages"]


def make_network(experiment: str, name: str, *, seed: int, features: int, classes: int) -> nn.Module:
    """An untrained arm. In `matched`, the MLP and concatenation have about as many weights as attention."""
    arm = ARMS[experiment][name]
    with seeded(seed, "reader"):
        reader = arm.reader()
    shape = {"seed": seed, "features": features, "classes": classes}
    if arm.route == "alone":
        return ReaderNet(reader, seed=seed, classes=classes)
    if arm.route in ("attention", "masked"):
        return AttentionNet(reader, **shape, masked=arm.route == "masked")
    if arm.route in ("latent", "late"):
        return GatedNet(reader, **shape, width=STAGE_WIDTH, late=arm.route == "late")
    wide = narrow = STAGE_WIDTH
    if experiment == "matched":
        budget = count_weights(make_network(experiment, "att_cq", **shape))
        wide, narrow = (round(budget / (inputs + 1 + classes)) for inputs in (features, features + READOUTS))
    if arm.route == "mlp":
        return ConcatNet(None, **shape, width=wide)
    return ConcatNet(reader, **shape, width=wide, keeps=narrow)
