"""Fusion of a classical and a quantum view of a table (Alavi et al., arXiv:2610.21395, Table 4)."""

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

from qfusion.circuits import CircuitLayer
from qfusion.circuits.multiview import QUBITS, READOUTS, WEIGHT_SHAPE, view_circuit
from qfusion.models.streams import seeded

ARMS = ("mlp", "concat_cq")


class Views:
    """Fitted on `training` alone, it turns rows into their standardised features followed by nine angles."""

    def __init__(self, training: np.ndarray) -> None:
        self.scaler = StandardScaler().fit(training)
        self.pca = PCA(QUBITS, svd_solver="full")
        self.spread = self.pca.fit_transform(self.scaler.transform(training)).std(axis=0).clip(min=1e-12)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        features = self.scaler.transform(rows)
        angles = np.pi / 2 * np.tanh(self.pca.transform(features) / self.spread)
        return np.hstack([features, angles]).astype(np.float32)


class ConcatNet(nn.Module):
    """One hidden layer on the features (`mlp`), or on the features and the circuit's readouts (`concat_cq`).

    Two layers whose outputs add up are one layer on the concatenation. Kept apart, they let both arms of a
    seed start from the same weights on the features.
    """

    def __init__(self, arm: str, *, seed: int, features: int, classes: int, width: int) -> None:
        super().__init__()
        if arm not in ARMS:
            raise ValueError(f"There is no arm {arm!r}. Choose from: {', '.join(ARMS)}")
        with seeded(seed, "classical view"):
            self.classical = nn.Linear(features, width)
            self.head = nn.Sequential(nn.ReLU(), nn.Linear(width, classes))
        self.quantum = None
        if arm == "concat_cq":
            with seeded(seed, "quantum view"):
                circuit = CircuitLayer(view_circuit, {"weights": WEIGHT_SHAPE})
                self.quantum = nn.Sequential(circuit, nn.Linear(READOUTS, width, bias=False))

    def forward(self, views: Tensor) -> Tensor:
        features, angles = torch.tensor_split(views, [-QUBITS], dim=1)
        hidden = self.classical(features)
        if self.quantum is not None:
            hidden = hidden + self.quantum(angles)
        return self.head(hidden)
