"""Ways to join a classical and a quantum view (Alavi et al., arXiv:2610.21395, Tables 4 and 7).

Every network takes rows of classical features followed by nine angles. Its `reader` turns the angles into 18
numbers, and is a circuit or a control. Parts that two arms of one seed share start from the same weights.
"""

import torch
from torch import Tensor, nn

from qfusion.models.streams import seeded
from qfusion.papers.multiview_fusion.attention import AttentionPool
from qfusion.papers.multiview_fusion.circuits import QUBITS, READOUTS

TOKEN_WIDTH = 16


class ConcatNet(nn.Module):
    """One hidden layer on the features and the readouts; with no reader, a plain MLP.

    Two layers whose outputs add up are one layer on the concatenation. A network that `keeps` fewer units
    than `width` has the first units of the wider one.
    """

    def __init__(
        self, reader: nn.Module | None, *, seed: int, features: int, classes: int, width: int, keeps: int = 0
    ) -> None:
        super().__init__()
        self.reader = reader
        with seeded(seed, "classical view"):
            self.classical, self.head = nn.Linear(features, width), nn.Linear(width, classes)
        if keeps:
            self.classical.weight = nn.Parameter(self.classical.weight.detach()[:keeps].clone())
            self.classical.bias = nn.Parameter(self.classical.bias.detach()[:keeps].clone())
            self.head.weight = nn.Parameter(self.head.weight.detach()[:, :keeps].clone())
            self.classical.out_features = self.head.in_features = keeps
        if reader is not None:
            with seeded(seed, "quantum view"):
                self.quantum = nn.Linear(READOUTS, keeps or width, bias=False)

    def forward(self, views: Tensor) -> Tensor:
        features, angles = _split(views)
        hidden = self.classical(features)
        if self.reader is not None:
            hidden = hidden + self.quantum(self.reader(angles))
        return self.head(hidden.relu())


class AttentionNet(nn.Module):
    """A classical summary attends to itself and to a token for each readout. `masked` hides those tokens."""

    visible: Tensor | None

    def __init__(
        self, reader: nn.Module, *, seed: int, features: int, classes: int, masked: bool = False
    ) -> None:
        super().__init__()
        self.reader = reader
        with seeded(seed, "attention"):
            self.encoder = nn.Sequential(
                nn.Linear(features, 2 * TOKEN_WIDTH), nn.ReLU(), nn.Linear(2 * TOKEN_WIDTH, TOKEN_WIDTH)
            )
            self.to_token = nn.Linear(1, TOKEN_WIDTH)
            self.identities = nn.Parameter(0.02 * torch.randn(READOUTS, TOKEN_WIDTH))
            self.pool, self.head = AttentionPool(TOKEN_WIDTH), nn.Linear(TOKEN_WIDTH, classes)
        self.register_buffer("visible", torch.arange(1 + READOUTS) == 0 if masked else None)

    def forward(self, views: Tensor) -> Tensor:
        features, angles = _split(views)
        readouts = self.to_token(self.reader(angles)[..., None]) + self.identities
        tokens = torch.cat([self.encoder(features)[:, None], readouts], dim=1)
        return self.head(self.pool(tokens, self.visible))


class GatedNet(nn.Module):
    """One trained gate blends two hidden layers, or two sets of logits if the fusion is `late`."""

    def __init__(
        self, reader: nn.Module, *, seed: int, features: int, classes: int, width: int, late: bool
    ) -> None:
        super().__init__()
        self.reader, self.late = reader, late
        with seeded(seed, "classical view"):
            self.classical, self.head = nn.Linear(features, width), nn.Linear(width, classes)
        with seeded(seed, "quantum view"):
            self.quantum = nn.Linear(READOUTS, classes if late else width)
        self.gate = nn.Parameter(torch.zeros(()))

    def forward(self, views: Tensor) -> Tensor:
        features, angles = _split(views)
        classical, quantum = self.classical(features).relu(), self.quantum(self.reader(angles))
        if self.late:
            return torch.lerp(self.head(classical), quantum, self.gate.sigmoid())
        return self.head(torch.lerp(classical, quantum.relu(), self.gate.sigmoid()))


class ReaderNet(nn.Module):
    """The readouts alone, and a linear classifier."""

    def __init__(self, reader: nn.Module, *, seed: int, classes: int) -> None:
        super().__init__()
        self.reader = reader
        with seeded(seed, "quantum view"):
            self.head = nn.Linear(READOUTS, classes)

    def forward(self, views: Tensor) -> Tensor:
        return self.head(self.reader(_split(views)[1]))


def _split(views: Tensor) -> tuple[Tensor, Tensor]:
    return views[:, :-QUBITS], views[:, -QUBITS:]
