import numpy as np
import pytest
import torch
from torchvision.transforms.v2 import functional as reference

from qfusion.models.augmentation import Augmentation, move, relight, rotate

IMAGES = torch.rand(3, 1, 28, 28, generator=torch.Generator().manual_seed(0))


def share_of_equal_pixels(ours, theirs):
    # A pixel halfway between two sources may round either way.
    return (ours == torch.stack(theirs)).float().mean()


def test_rotation_equals_torchvision():
    degrees = [-15.0, 4.2, 11.0]
    theirs = [reference.rotate(image, angle) for image, angle in zip(IMAGES, degrees, strict=True)]
    assert share_of_equal_pixels(rotate(IMAGES, torch.tensor(degrees)), theirs) > 0.995


def test_shift_and_zoom_equal_torchvision():
    moves = torch.tensor([[3, -2, 0.91], [0, 1, 1.07], [-1, 0, 1.0]])
    theirs = [
        reference.affine(image, 0.0, [right, down], scale, [0.0])
        for image, (right, down, scale) in zip(IMAGES, moves.tolist(), strict=True)
    ]
    ours = move(IMAGES, right=moves[:, 0], down=moves[:, 1], scale=moves[:, 2])
    assert share_of_equal_pixels(ours, theirs) > 0.995


def test_lighting_equals_torchvision():
    factors = torch.tensor([[0.8, 1.2], [1.2, 0.8], [1.1, 1.1]])
    theirs = [
        reference.adjust_contrast(reference.adjust_brightness(image, brightness), contrast)
        for image, (brightness, contrast) in zip(IMAGES, factors.tolist(), strict=True)
    ]
    ours = relight(IMAGES, brightness=factors[:, 0], contrast=factors[:, 1])
    torch.testing.assert_close(ours, torch.stack(theirs))


def test_the_default_changes_nothing():
    torch.testing.assert_close(Augmentation()(IMAGES * 2 - 1, np.random.default_rng(0)), IMAGES * 2 - 1)


@pytest.mark.parametrize(("option", "axis"), [("horizontal_flip", -1), ("vertical_flip", -2)])
def test_flips_happen_at_their_rate(option, axis):
    images = IMAGES[:1].expand(1000, -1, -1, -1)
    changed = Augmentation(**{option: 0.3})(images, np.random.default_rng(0))
    flipped = (changed - images.flip(axis)).abs().amax(dim=(1, 2, 3)) < 1e-5
    assert flipped.float().mean() == pytest.approx(0.3, abs=0.05)
