"""The classical and the quantum view of a table's rows (Alavi et al., arXiv:2610.21395, equation 8)."""

from typing import Literal

import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from qfusion.papers.multiview_fusion.circuits import QUBITS

KEPT_VARIANCE = 0.95
Encoding = Literal["scaled", "plain"]


class Views:
    """Fitted on `training` alone, it turns rows into classical features followed by the circuit's angles.

    NaN marks a value that is missing. It has no part in the scaling, and becomes the training mean.
    """

    def __init__(self, training: np.ndarray, *, qubits: int = QUBITS) -> None:
        self.qubits = qubits
        self.scaler = StandardScaler().fit(training)
        self.pca = PCA(svd_solver="full")
        self.spread = (
            self.pca.fit_transform(self.standardised(training))[:, :qubits].std(axis=0).clip(min=1e-12)
        )
        self.components = 1 + int(np.searchsorted(self.pca.explained_variance_ratio_.cumsum(), KEPT_VARIANCE))

    def __call__(
        self, rows: np.ndarray, *, compressed: bool = False, encoding: Encoding = "scaled"
    ) -> np.ndarray:
        """With `compressed`, the features are the principal components that keep 95% of the variance."""
        features = self.standardised(rows)
        classical = self._scores(features, self.components) if compressed else features
        return np.hstack([classical, self.angles(features, encoding)]).astype(np.float32)

    def standardised(self, rows: np.ndarray) -> np.ndarray:
        return np.nan_to_num(self.scaler.transform(rows))

    def angles(self, features: np.ndarray, encoding: Encoding = "scaled") -> np.ndarray:
        scores = self._scores(features, self.qubits)
        return np.pi / 2 * np.tanh(scores / self.spread) if encoding == "scaled" else np.pi * np.tanh(scores)

    def _scores(self, features: np.ndarray, count: int) -> np.ndarray:
        return (features - self.pca.mean_) @ self.pca.components_[:count].T
