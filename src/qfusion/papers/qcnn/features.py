"""From an image to the eight angles that every model sees."""

from collections.abc import Callable

import numpy as np
import torch
from sklearn.decomposition import PCA
from torch import Tensor, nn

from qfusion.data.cases import Cases
from qfusion.data.mnist import SIDE, load_mnist
from qfusion.models.streams import seeded
from qfusion.models.training import Protocol, train
from qfusion.papers.qcnn.circuit import QUBITS

DATA_SETS = {"mnist_01": "mnist", "fashion_01": "fashion_mnist"}
PIXELS = SIDE * SIDE
# Keras's defaults, with which the authors train their autoencoder.
AUTOENCODING = Protocol(
    epochs=10, patience=10, batch_size=32, learning_rate=0.001, weight_decay=0, clip_norm=None
)

Transform = Callable[[np.ndarray], np.ndarray]


def load_two_classes(name: str) -> tuple[Cases, Cases]:
    """The training and the test images of classes 0 and 1, as rows of 784 pixels from 0 to 1."""
    training, test = (load_mnist(DATA_SETS[name], part, classes=2) for part in ("train", "t10k"))
    return _in_unit_range(training), _in_unit_range(test)


def _in_unit_range(cases: Cases) -> Cases:
    return Cases(cases.x.astype(np.float32) / 255, cases.y, cases.ids)


def resized_to_a_column(pixels: np.ndarray) -> np.ndarray:
    """Images resized to 784 × 1, as the authors do before PCA. Only the two middle columns survive."""
    images = torch.from_numpy(pixels).reshape(-1, 1, SIDE, SIDE)
    return nn.functional.interpolate(images, (PIXELS, 1), mode="bilinear").flatten(1).numpy()


def principal_components(training: np.ndarray) -> Transform:
    """Fit PCA, and return the function that gives the first eight components of any rows."""
    pca = PCA(QUBITS, svd_solver="covariance_eigh").fit(training.astype(float))
    # A component's sign is arbitrary, and yet moves the range that all the angles share. We make its most
    # extreme training score positive, as scikit-learn did when the authors ran it.
    scores = pca.transform(training)
    signs = np.sign(scores[np.abs(scores).argmax(axis=0), range(QUBITS)])
    return lambda rows: (signs * pca.transform(rows)).astype(np.float32)


class Autoencoder(nn.Module):
    """One layer squeezes an image into a short code, and another learns to rebuild the image from it."""

    def __init__(self, *, seed: int) -> None:
        super().__init__()
        with seeded(seed, "autoencoder"):
            self.encoder, self.decoder = nn.Linear(PIXELS, QUBITS), nn.Linear(QUBITS, PIXELS)
            for layer in (self.encoder, self.decoder):  # as Keras starts them
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.encoder(pixels).relu()

    def objective(self, pixels: Tensor, labels: Tensor, epoch: int) -> tuple[Tensor, Tensor]:
        """The squared error of the rebuilt image. The labels play no part."""
        code = self(pixels)
        return nn.functional.mse_loss(self.decoder(code).sigmoid(), pixels), code


def autoencoder_code(training: Cases, *, seed: int) -> Transform:
    """Train an autoencoder, and return the function that gives the code of any rows."""
    unused_validation = training.at_most(1).examples
    net = Autoencoder(seed=seed)
    fit = train(net, training.examples, unused_validation, AUTOENCODING, seed=seed, progress=False)
    return lambda rows: fit.last(torch.from_numpy(rows)).numpy(force=True)


def to_angles(features: np.ndarray, reference: np.ndarray, *, each_feature: bool = False) -> np.ndarray:
    """Map the range of the reference rows to [0, π]: one range for all features, or one for each."""
    axis = 0 if each_feature else None
    low, width = reference.min(axis=axis), np.ptp(reference, axis=axis)
    # An autoencoder may leave a feature at zero for every image.
    return (np.pi * (features - low) / np.where(width > 0, width, 1)).astype(np.float32)
