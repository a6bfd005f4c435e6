"""Static, dynamic and temperature-scaled fusion (Sobrinho et al., arXiv:2604.22903), and our controls.

The details follow the authors' repository, GitHub yrsobrinho/HybridFeatureFusionForBreastCancer.
"""

from copy import deepcopy

import torch
from torch import Tensor, nn

from qfusion.models.streams import seeded
from qfusion.papers.adaptive_fusion.branches import BRANCHES, CLASSICAL_FEATURES, FEATURES, PIXELS

FUSIONS = ("shf", "dhf", "tshf")
WIDTH = 128


class Alone(nn.Module):
    """One branch with a linear head, from images of shape (cases, 1, 28, 28) to logits.

    Parameters
    ----------
    branch : str
        A key of `BRANCHES`.
    classes : int
    seed : int
        Draws the first weights. A circuit has the same first angles with and without its CNOT.
    """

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

    Parameters
    ----------
    classical, second : Alone
        The trained branches. Their heads are left behind.
    fusion : {"shf", "dhf", "tshf"}
    seed : int
        Draws the first weights of the projections and the head.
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
