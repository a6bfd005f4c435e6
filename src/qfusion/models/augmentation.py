"""Random changes to a batch of square images in [−1, 1], made in a few tensor operations."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    """Flip, rotate, shift and zoom, then change brightness and contrast; each image draws its own amounts.

    The flips are probabilities and the rest are half-widths of uniform ranges. Every step follows
    torchvision's defaults (nearest pixel, black corners, whole-pixel shifts), but takes the batch at once.
    """

    horizontal_flip: float = 0.0
    vertical_flip: float = 0.0
    degrees: float = 0.0
    shift: float = 0.0
    zoom: float = 0.0
    brightness: float = 0.0
    contrast: float = 0.0

    def __call__(self, images: Tensor, generator: np.random.Generator) -> Tensor:
        def draw(half_width: float) -> Tensor:
            amounts = torch.from_numpy(generator.uniform(-half_width, half_width, len(images)))
            return amounts.to(images, non_blocking=True)

        images = (images + 1) / 2
        for chance, axis in ((self.horizontal_flip, -1), (self.vertical_flip, -2)):
            flipped = draw(0.5) + 0.5 < chance
            images = torch.where(flipped[:, None, None, None], images.flip(axis), images)
        images = rotate(images, draw(self.degrees))
        reach = self.shift * images.shape[-1]
        images = move(images, right=draw(reach).round(), down=draw(reach).round(), scale=1 + draw(self.zoom))
        images = relight(images, brightness=1 + draw(self.brightness), contrast=1 + draw(self.contrast))
        return images * 2 - 1


def rotate(images: Tensor, degrees: Tensor) -> Tensor:
    """Turn each image anticlockwise about its centre."""
    cos, sin = degrees.deg2rad().cos(), degrees.deg2rad().sin()
    zero = torch.zeros_like(cos)
    return _resample(images, [cos, -sin, zero, sin, cos, zero])


def move(images: Tensor, *, right: Tensor, down: Tensor, scale: Tensor) -> Tensor:
    """Scale each image about its centre, then shift it by a number of pixels."""
    pixel = 2 / images.shape[-1] / scale
    zero = torch.zeros_like(scale)
    return _resample(images, [1 / scale, zero, -right * pixel, zero, 1 / scale, -down * pixel])


def relight(images: Tensor, *, brightness: Tensor, contrast: Tensor) -> Tensor:
    """Multiply images in [0, 1] by a factor each, then stretch each about its mean."""
    images = (images * brightness[:, None, None, None]).clamp(0, 1)
    mean = images.mean(dim=(1, 2, 3), keepdim=True)
    return torch.lerp(mean, images, contrast[:, None, None, None]).clamp(0, 1)


def _resample(images: Tensor, output_to_input: list[Tensor]) -> Tensor:
    matrices = torch.stack(output_to_input, dim=1).view(-1, 2, 3)
    grid = functional.affine_grid(matrices, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, mode="nearest", align_corners=False)
