"""Static, dynamic and temperature-scaled fusion (Sobrinho et al., arXiv:2604.22903), and our controls.

The details follow the authors' repository, GitHub yrsobrinho/HybridFeatureFusionForBreastCancer.
"""

from copy import deepcopy
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor, nn

from qfusion.models.streams import seeded
from qfusion.papers.adaptive_fusion.branches import BRANCHES, CLASSICAL_FEATURES, FEATURES, PIXELS

CIRCUITS = ("fixed", "trainable")
FUSIONS = ("shf", "dhf", "tshf")
WIDTH = 128


class Pairing(NamedTuple):
    classical: str
    second: str
    fusion: str

    @property
    def name(self) -> str:
        return "_".join(self)

    @property
    def controls(self) -> list["Pairing"]:
        """The same fusion with each of our controls in the circuit's place."""
        seconds = [f"{self.second}_conv", "zero", "patches", f"{self.second}_no_cnot", f"{self.second}_waves"]
        seconds += ["frozen"] * (self.second == "trainable")
        return [self._replace(second=second) for second in seconds]


def fused_arms(headlines: list[Pairing]) -> dict[str, Pairing]:
    """The paper's twelve fused models, and each headline with every control in its circuit's place."""
    arms = [Pairing(*parts) for parts in product(CLASSICAL_FEATURES, CIRCUITS, FUSIONS)]
    arms += [control for each in headlines for control in each.controls]
    return {arm.name: arm for arm in arms}


class Alone(nn.Module):
    """One branch with a linear head. A circuit has the same first angles with and without its CNOT."""

    def __init__(self, branch: str, *, classes: int, seed: int) -> None:
        super().__init__()
        kind = branch if branch in CLASSICAL_FEATURES else "second"
        with seeded(seed, f"{kind} branch"):
            self.branch = BRANCHES[branch]()
        with seeded(seed, f"{kind} head"):
            self.head = nn.Linear(FEATURES.get(branch, PIXELS), classes)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.branch(images))


class Fused(nn.Module):
    """Copies of two trained branches, each projected to unit length and joined as [classical; γ second].

    SHF freezes the weights of both, DHF trains them, and TSHF trains γ too. As in the authors' code, a frozen
    branch's batch norm goes on following the batches.
    """

    def __init__(self, classical: Alone, second: Alone, fusion: str, *, seed: int) -> None:
        super().__init__()
        if fusion not in FUSIONS:
            raise ValueError(f"There is no fusion {fusion!r}. Choose from: {', '.join(FUSIONS)}")
        self.classical, self.second = deepcopy(classical.branch), deepcopy(second.branch)
        if fusion == "shf":
            self.requires_grad_(False)
        self.log_gamma = nn.Parameter(torch.zeros(()), requires_grad=fusion == "tshf")
        with seeded(seed, "fusion"):
            self.head = nn.Linear(2 * WIDTH, classical.head.out_features)
            self.classical_projection = nn.Linear(classical.head.in_features, WIDTH)
            # Last, since its size differs between arms, and would shift the draws after it.
            self.second_projection = nn.Linear(second.head.in_features, WIDTH)

    @property
    def gamma(self) -> float:
        return self.log_gamma.exp().item()

    def forward(self, images: Tensor) -> Tensor:
        classical = nn.functional.normalize(self.classical_projection(self.classical(images)))
        second = nn.functional.normalize(self.second_projection(self.second(images)))
        joined = torch.cat([classical, self.log_gamma.exp() * second], dim=1)
        return self.head(nn.functional.layer_norm(joined, joined.shape[1:]).relu())
