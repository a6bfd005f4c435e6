"""Modules with no circuit that take a circuit's place, with the same shapes in and out."""

import math

import torch
from pennylane.measurements import ProbabilityMP
from torch import Tensor, nn

from qfusion.circuits._simulator.output_shape import OutputShape


class ClassicalLayer(nn.Module):
    """tanh(Ax + b), with softmax where the circuit gave probabilities.

    It gets a hidden tanh layer, never a bottleneck, if that brings its number of weights nearer to `size`.
    """

    def __init__(self, features: int, layout: OutputShape, size: int) -> None:
        super().__init__()
        self.layout = layout
        outputs = sum(width for _, width in layout.measurements)
        hidden = max(round((size - outputs) / (features + outputs + 1)), min(features, outputs))
        shallow, deep = (features + 1) * outputs, (features + outputs + 1) * hidden + outputs
        self.network = (
            nn.Sequential(nn.Linear(features, hidden), nn.Tanh(), nn.Linear(hidden, outputs))
            if abs(deep - size) < abs(shallow - size)
            else nn.Sequential(nn.Linear(features, outputs))
        )

    def forward(self, inputs: Tensor) -> Tensor:
        dtype = next(self.parameters()).dtype
        scores = self.network(inputs.reshape(-1, inputs.shape[-1]).to(dtype))
        kinds, widths = zip(*self.layout.measurements, strict=True)
        if ProbabilityMP in kinds:
            parts = zip(kinds, scores.split(widths, dim=1), strict=True)
            columns = torch.cat([s.softmax(1) if kind is ProbabilityMP else s.tanh() for kind, s in parts], 1)
        else:
            columns = scores.tanh()
        return self.layout.arrange(_like(columns, inputs), inputs.shape[:-1])


class ConstantLayer(nn.Module):
    mean: Tensor

    def __init__(self, mean: Tensor, layout: OutputShape) -> None:
        super().__init__()
        self.layout = layout
        self.register_buffer("mean", mean)

    def forward(self, inputs: Tensor) -> Tensor:
        columns = self.mean.repeat(math.prod(inputs.shape[:-1]), 1)
        return self.layout.arrange(_like(columns, inputs), inputs.shape[:-1])


def _like(columns: Tensor, inputs: Tensor) -> Tensor:
    return columns.to(inputs.dtype) if inputs.is_floating_point() and not columns.is_complex() else columns
