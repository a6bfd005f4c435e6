"""The models that are trained beside the hybrid. Each is a copy of it that differs only in its circuits."""

from typing import Any, Literal, NoReturn

import torch
from torch import Tensor, nn

from qfusion.auditing.factory import circuits, swapped
from qfusion.auditing.outputs import Classifier
from qfusion.auditing.watching import Inputs
from qfusion.circuits import CircuitLayer, classical_replacement, frozen, held_at_mean, without_entanglers
from qfusion.circuits._simulator.output_shape import OutputShape
from qfusion.circuits.stand_ins import ClassicalLayer
from qfusion.models.streams import seeded

HYBRID = "hybrid"
DECIDING = ("classical_replacement", "no_circuit")
ARMS = {
    "classical_replacement": "Classical replacement",
    "no_circuit": "No circuit",
    "no_entanglers": "No entanglers",
    "frozen": "Frozen angles",
    "sine_cosine": "Sine and cosine",
}
BASELINES = {"logistic": "Logistic regression", "svm": "RBF SVM", "nearest_neighbour": "Nearest neighbour"}

# What "no circuit" means: a constant if the data has another way to the output, and else a linear map.
Gap = Literal["constant", "linear", "squashed"]


def make_arm(arm: str, hybrid: Classifier, inputs: Inputs, *, gap: Gap, seed: int) -> Classifier:
    if arm == HYBRID:
        return hybrid
    with seeded(seed, "stand-ins"):
        replacements = {
            layer: _control(arm, layer, inputs[layer], gap) if layer in inputs else _NotCalled(name)
            for name, layer in circuits(hybrid).items()
        }
    return swapped(hybrid, replacements)


def _control(arm: str, layer: CircuitLayer, rows: Tensor, gap: Gap) -> nn.Module:
    if arm == "classical_replacement":
        return classical_replacement(layer, rows)
    if arm == "no_entanglers":
        return without_entanglers(layer)
    if arm == "frozen":
        return frozen(layer)
    if arm == "no_circuit" and gap == "constant":
        return held_at_mean(layer, rows)
    with torch.no_grad():
        _, layout = layer.columns(rows[:2])
    if arm == "sine_cosine":
        return _SineCosine(2 * rows.shape[1], layout, size=0).to(rows)
    if gap == "squashed":
        return ClassicalLayer(rows.shape[1], layout, size=0).to(rows)
    return _LinearMap(rows.shape[1], layout).to(rows)


class _LinearMap(nn.Module):
    """Starts as the identity where the widths allow it."""

    def __init__(self, features: int, layout: OutputShape) -> None:
        super().__init__()
        self.layout = layout
        self.linear = nn.Linear(features, sum(width for _, width in layout.measurements))
        if self.linear.out_features == features:
            nn.init.eye_(self.linear.weight)
            nn.init.zeros_(self.linear.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.reshape(-1, self.linear.in_features).to(self.linear.weight)
        return self.layout.arrange(self.linear(rows), inputs.shape[:-1])


class _SineCosine(ClassicalLayer):
    def forward(self, inputs: Tensor) -> Tensor:
        return super().forward(torch.cat([inputs.sin(), inputs.cos()], dim=-1))


class _NotCalled(nn.Module):
    """Takes the place of a circuit that the probe never saw run, so that it can't run in a control."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def forward(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError(
            f"The circuit {self.name!r} runs only for some cases or only in training, so the audit can't "
            "build its controls. Call it in every forward pass."
        )
