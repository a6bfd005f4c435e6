"""Small pieces of networks that several papers share."""

import torch
from torch import Tensor, nn


class SinesAndCosines(nn.Module):
    """Turns n angles into 2n features: what unentangled qubits can read out."""

    def forward(self, angles: Tensor) -> Tensor:
        return torch.cat([angles.sin(), angles.cos()], dim=-1)


def count_weights(network: nn.Module) -> int:
    """The number of a network's weights, whether or not they are trained."""
    return sum(weight.numel() for weight in network.parameters())
