import numpy as np
import torch
from PIL import Image
from torchvision.transforms import functional

from qfusion.papers.adaptive_fusion.bus_uclm import authors_split, load_bus_uclm, turn_then_shrink


def test_the_authors_split_has_their_counts_and_no_patient_twice(need_data):
    need_data("bus_uclm/**/INFO.csv")
    scans = load_bus_uclm()
    training, validation, test = authors_split(scans)
    assert np.bincount(validation.y).tolist() == [32, 7]
    assert np.bincount(test.y).tolist() == [7, 19]
    assert sorted([*training.ids, *validation.ids, *test.ids]) == sorted(scans.cases.ids)
    assert not set(training.groups) & {*validation.groups, *test.groups}

    class NoChange:
        def random(self):
            return 1

        def uniform(self, low, high):
            return 0

    shrunk = turn_then_shrink(torch.tensor(training.x), NoChange())
    np.testing.assert_allclose(shrunk, scans.cases.x[np.isin(scans.cases.ids, training.ids)], atol=0.03)


def test_turning_then_shrinking_is_what_torchvision_does():
    large = np.random.default_rng(0).integers(256, size=(6, 60, 90), dtype=np.uint8)
    draws = np.random.default_rng(1)
    for pixels, ours in zip(
        large, turn_then_shrink(torch.tensor(large), np.random.default_rng(1)), strict=True
    ):
        image = Image.fromarray(pixels)
        image = functional.hflip(image) if draws.random() < 0.5 else image
        image = functional.resize(functional.rotate(image, draws.uniform(-15, 15)), [28, 28])
        np.testing.assert_allclose(ours, 2 * functional.to_tensor(image) - 1, atol=1e-6)
