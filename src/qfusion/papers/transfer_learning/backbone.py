"""ResNet-18 with frozen weights, and a disk cache of its features."""

import hashlib
import io

import numpy as np
import pooch
import torch
from torch import Tensor, nn

from qfusion.models.pretrained import in_batches, pretrained
from qfusion.runs.files import write_atomically

WEIGHTS = "resnet18.tv_in1k"
FEATURES = 512


class Backbone(nn.Module):
    """From images of 224 × 224 bytes, grey or with colour last, to 512 features.

    No weight learns. In training mode its batch norm still works on each batch's own statistics, and
    updates those that it keeps for testing.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.net = pretrained(WEIGHTS).requires_grad_(False)
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]))  # of ImageNet's three colours
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225]))
        self.eval()

    def forward(self, images: Tensor) -> Tensor:
        if images.ndim == 3:
            images = images.unsqueeze(-1)
        return self.net(((images / 255 - self.mean) / self.deviation).permute(0, 3, 1, 2))


def cached_features(backbone: Backbone, images: np.ndarray, *checksums: str) -> np.ndarray:
    """The features of all the images, which are computed once and then read from the user's cache folder.

    Parameters
    ----------
    backbone : Backbone
    images : ndarray of shape (cases, 224, 224) or (cases, 224, 224, 3)
    *checksums : str
        Of the images and of the weights. They name the file, together with the first image's features as
        computed now, so that a change to the backbone's code never meets old features.

    Returns
    -------
    ndarray of shape (cases, 512)
    """
    key = hashlib.sha256(" ".join(checksums).encode() + in_batches(backbone, images[:1]).tobytes())
    path = pooch.os_cache("qfusion-features") / f"{key.hexdigest()[:32]}.npy"
    if not path.exists():
        features = io.BytesIO()
        np.save(features, in_batches(backbone, images))
        write_atomically(path, features.getvalue())  # Another job must never find half a file.
    return np.load(path)
