import numpy as np
import pytest

from qfusion.data.cases import Cases
from qfusion.papers.qcnn.features import (
    autoencoder_code,
    load_two_classes,
    principal_components,
    resized_to_a_column,
    to_angles,
)


@pytest.mark.parametrize(
    ("name", "folder", "sizes"),
    [("mnist_01", "mnist", [980, 1135]), ("fashion_01", "fashion_mnist", [1000, 1000])],
)
def test_the_test_images_are_the_publishers_of_two_classes(need_data, name, folder, sizes):
    need_data(f"{folder}/t10k-images*")
    training, test = load_two_classes(name)
    assert np.bincount(test.y).tolist() == sizes
    centres = np.stack([training.x[training.y == label].mean(axis=0) for label in (0, 1)])
    assert np.mean(np.linalg.norm(test.x[:, None] - centres, axis=2).argmin(axis=1) == test.y) > 0.9


def test_the_authors_resizing_interpolates_the_mean_of_the_two_middle_columns():
    image = np.random.default_rng(0).random((28, 28), dtype=np.float32)
    heights = (np.arange(784) + 0.5) / 28 - 0.5
    expected = np.interp(heights, np.arange(28), image[:, 13:15].mean(axis=1))
    np.testing.assert_allclose(resized_to_a_column(image.reshape(1, -1))[0], expected, atol=1e-5)


def test_principal_components_are_those_of_the_svd_with_their_extreme_scores_positive():
    rows = np.random.default_rng(0).normal(size=(60, 12)) * np.arange(1, 13)
    left, sizes, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    scores = principal_components(rows)(rows)
    np.testing.assert_allclose(np.abs(scores), np.abs(left * sizes)[:, :8], atol=1e-4)
    assert (scores.max(axis=0) > -scores.min(axis=0)).all()


def test_the_autoencoder_never_sees_a_label():
    x = np.random.default_rng(0).random((40, 784), dtype=np.float32)
    codes = [autoencoder_code(Cases(x, np.full(40, label), np.arange(40)), seed=0)(x) for label in (0, 1)]
    assert codes[0].shape == (40, 8) and codes[0].std() > 0
    np.testing.assert_array_equal(*codes)


def test_angles_take_their_range_from_the_reference_and_a_constant_feature_stays_finite():
    reference, rows = np.array([[0.0, 1, 2], [4, 3, 2]]), np.array([[2.0, 3, 2]])
    np.testing.assert_allclose(to_angles(rows, reference) / np.pi, [[0.5, 0.75, 0.5]], rtol=1e-6)
    np.testing.assert_allclose(
        to_angles(rows, reference, each_feature=True) / np.pi, [[0.5, 1, 0]], rtol=1e-6
    )
