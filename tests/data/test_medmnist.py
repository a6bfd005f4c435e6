import medmnist
import numpy as np
import pytest

from qfusion.data.download import data_folder
from qfusion.data.medmnist import load_medmnist


@pytest.mark.parametrize("name", ["breastmnist", "retinamnist"])
def test_equals_the_publishers_loader(need_data, name):
    need_data(f"medmnist/{name}.npz")
    data = load_medmnist(name)
    publisher = getattr(medmnist, medmnist.INFO[name]["python_class"])
    for split, cases in {"train": data.training, "val": data.validation, "test": data.test}.items():
        theirs = publisher(split=split, root=str(data_folder() / "medmnist"))
        assert cases.x.shape == (len(theirs), medmnist.INFO[name]["n_channels"], 28, 28)
        pixels = np.moveaxis(cases.x, 1, -1).squeeze()
        np.testing.assert_allclose(pixels, (theirs.imgs / 255 - 0.5) / 0.5, atol=1e-6)
        np.testing.assert_array_equal(cases.y, theirs.labels[:, 0])


def test_label_zero_is_malignant(need_data):
    need_data("medmnist/breastmnist.npz")
    data = load_medmnist("breastmnist")
    assert data.classes[0] == "malignant"
    assert np.bincount(data.test.y).tolist() == [42, 114]


@pytest.mark.parametrize("name", ["chestmnist", "organmnist3d", "breast"])
def test_other_sets_are_refused_with_the_valid_names(name):
    with pytest.raises(ValueError, match=r"single-label 2D.*breastmnist"):
        load_medmnist(name)


def test_cross_validation_tests_every_image_once_and_parts_no_copies(need_data):
    need_data("medmnist/breastmnist.npz")
    folds = load_medmnist("breastmnist").folds_without_copies(5, generator=np.random.default_rng(0))
    assert sorted(np.concatenate([fold.test.ids for fold in folds])) == list(range(780))
    for fold in folds:
        part = np.repeat(range(3), [len(cases) for cases in fold])
        correlation = np.corrcoef(np.concatenate([cases.x for cases in fold]).reshape(780, -1))
        assert correlation[part[:, None] != part].max() <= 0.95
        assert abs(fold.test.y.mean() - 570 / 780) < 0.05
