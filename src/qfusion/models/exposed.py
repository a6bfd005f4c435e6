"""A network that gives a circuit its best chance: standardised readouts, and a bypass of any width."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from qfusion.circuits import CircuitLayer, classical_replacement
from qfusion.models.streams import seeded

ARMS = ("hybrid", "replacement", "no_circuit")
_SAMPLE = 256


class Branch(NamedTuple):
    """How to build a circuit, and the encoder that turns a case into its inputs."""

    encoder: Callable[[], nn.Module]
    circuit: Callable[[], CircuitLayer]


class Squash(nn.Module):
    """Bounds each number to ± `limit`."""

    def __init__(self, limit: float) -> None:
        super().__init__()
        self.limit = limit

    def forward(self, x: Tensor) -> Tensor:
        return self.limit * x.tanh()


class ExposedNet(nn.Module):
    """A linear head on standardised readouts, whose logits add to those of a small classical network.

    Parameters
    ----------
    branches : list of Branch
        With none, only the bypass is left.
    arm : {"hybrid", "replacement", "no_circuit"}
        What stands in each circuit's place: the circuit, a bounded nonlinear layer of about its size, or a
        linear map, which adds nothing that the encoder and the head could not do.
    inputs : Tensor of shape (cases, ...)
        The training inputs. A replacement takes its scale from them.
    bypass : int
        The hidden units of the classical network. With 0 there is none.
    classes : int
    seed : int
        Draws the first weights. Parts that two arms share start alike.
    """

    def __init__(
        self, branches: list[Branch], arm: str, inputs: Tensor, *, bypass: int, classes: int, seed: int
    ) -> None:
        super().__init__()
        if arm not in ARMS:
            raise ValueError(f"There is no arm {arm!r}. Choose from: {', '.join(ARMS)}")
        self.encoders, self.readers, self.paths = nn.ModuleList(), nn.ModuleList(), nn.ModuleDict()
        for number, branch in enumerate(branches):
            with seeded(seed, f"branch {number}"), torch.no_grad():
                encoder, circuit = branch.encoder(), branch.circuit()
                angles = encoder(inputs[:_SAMPLE])
                self.encoders.append(encoder)
                if arm == "hybrid":
                    self.readers.append(circuit)
                elif arm == "replacement":
                    self.readers.append(classical_replacement(circuit, angles))
                else:
                    self.readers.append(nn.Linear(angles.shape[-1], angles.shape[-1]))
        if branches:
            with seeded(seed, "head"), torch.no_grad():
                readouts = self.readouts(inputs[:_SAMPLE])
                norm = nn.BatchNorm1d(readouts.shape[1], affine=False)
                # From its usual start at a variance of 1, it would mute small readouts for several epochs.
                norm.running_var, norm.running_mean = torch.var_mean(readouts, dim=0)
                self.paths["head"] = nn.Sequential(norm, nn.Linear(readouts.shape[1], classes))
        if bypass:
            with seeded(seed, "bypass"):
                hidden = nn.Linear(inputs[0].numel(), bypass)
                self.paths["bypass"] = nn.Sequential(
                    nn.Flatten(), hidden, nn.ReLU(), nn.Linear(bypass, classes)
                )

    def forward(self, x: Tensor) -> Tensor:
        logits = [self.paths["bypass"](x)] if "bypass" in self.paths else []
        if "head" in self.paths:
            logits.append(self.paths["head"](self.readouts(x)))
        return torch.stack(logits).sum(dim=0)

    def readouts(self, x: Tensor) -> Tensor:
        """Those of all the branches side by side, before they are standardised."""
        pairs = zip(self.encoders, self.readers, strict=True)
        return torch.cat([reader(encoder(x)).flatten(1) for encoder, reader in pairs], dim=1)
