"""Layers that several papers' controls share."""

import torch
from torch import Tensor, nn


class SinesAndCosines(nn.Module):
    def forward(self, angles: Tensor) -> Tensor:
        return torch.cat([angles.sin(), angles.cos()], dim=-1)
