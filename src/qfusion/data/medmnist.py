"""MedMNIST's single-label 2D sets at 28 pixels (Yang et al. 2023), in their official splits."""

from dataclasses import dataclass

import numpy as np
from medmnist import INFO

from qfusion.data.cases import Cases
from qfusion.data.download import fetch

NAMES = tuple(name for name, info in INFO.items() if "3d" not in name and "multi-label" not in info["task"])


@dataclass(frozen=True)
class ImageSet:
    """Images are float32 in [−1, 1], shaped (cases, channels, 28, 28). Ids are row numbers in each split."""

    training: Cases
    validation: Cases
    test: Cases
    classes: tuple[str, ...]
    checksum: str


def load_medmnist(name: str) -> ImageSet:
    """Read a set from the data folder, downloading it first if it is not there."""
    if name not in NAMES:
        raise ValueError(f"{name!r} is not a single-label 2D MedMNIST set. Choose from: {', '.join(NAMES)}")
    info = INFO[name]
    with np.load(fetch(f"medmnist/{name}.npz", url=info["url"], md5=info["MD5"])) as file:
        training, validation, test = (
            _cases(file[f"{split}_images"], file[f"{split}_labels"]) for split in ("train", "val", "test")
        )
    return ImageSet(training, validation, test, tuple(info["label"].values()), f"md5:{info['MD5']}")


def _cases(pixels: np.ndarray, labels: np.ndarray) -> Cases:
    channels_first = pixels.reshape(*pixels.shape[:3], -1).transpose(0, 3, 1, 2)
    images = channels_first.astype(np.float32) / 127.5 - 1
    return Cases(images, labels.ravel().astype(np.int64), np.arange(len(labels)))
