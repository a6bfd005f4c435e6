import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

from qfusion.data import leakage
from qfusion.data.leakage import NEAR_DUPLICATE, nearest_training_cases, shared_groups


@pytest.mark.parametrize("shape", [(6, 6), (4, 4, 3)])
def test_images_agree_with_numpy_across_block_edges(shape, monkeypatch):
    monkeypatch.setattr(leakage, "_BLOCK_VALUES", 300)
    images = np.random.default_rng(0).integers(0, 256, (70, *shape), dtype=np.uint8)
    expected = np.corrcoef(images.reshape(70, -1))[50:, :50]
    nearest = nearest_training_cases(images[:50], images[50:])
    np.testing.assert_array_equal(nearest.index, expected.argmax(axis=1))
    np.testing.assert_allclose(nearest.similarity, expected.max(axis=1))


def test_with_no_test_cases_each_case_finds_its_nearest_other(monkeypatch):
    monkeypatch.setattr(leakage, "_BLOCK_VALUES", 300)
    cases = np.random.default_rng(0).normal(size=(70, 36)) * np.arange(1, 37)
    correlation = np.corrcoef(cases) - 3 * np.eye(70)
    np.testing.assert_array_equal(
        nearest_training_cases(cases.reshape(70, 6, 6)).index, correlation.argmax(axis=1)
    )
    distance, index = NearestNeighbors(n_neighbors=9).fit(scale(cases)).kneighbors()
    nearest = nearest_training_cases(cases, ordinary=9)
    np.testing.assert_array_equal(nearest.index, index[:, 0])
    np.testing.assert_allclose(nearest.similarity, 1 - (distance[:, 0] / distance[:, -1]) ** 2)


def test_a_brightened_copy_is_found_and_a_blank_image_is_not():
    train = np.random.default_rng(0).random((20, 7, 7))
    train[3] = 0.1
    test = np.stack([0.5 * train[7] + 0.3, np.full((7, 7), 0.1)])
    nearest = nearest_training_cases(train, test)
    assert nearest.index[0] == 7
    assert nearest.similarity == pytest.approx([1, 0])


def test_memory_stays_far_below_the_matrix_of_all_pairs(monkeypatch):
    monkeypatch.setattr(leakage, "_BLOCK_VALUES", 2**14)
    images = np.random.default_rng(0).integers(0, 256, (2000, 4, 4), dtype=np.uint8)
    tracemalloc.start()
    nearest_training_cases(images, images)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2000**2 / 20


def test_a_table_with_unscaled_columns_flags_only_the_planted_copies():
    table = load_breast_cancer().data
    train, fresh = table[::2], table[1::2]
    assert (np.corrcoef(fresh, train)[: len(fresh), len(fresh) :].max(axis=1) > NEAR_DUPLICATE).all()
    copies = train[:10] * np.random.default_rng(0).normal(1, 0.003, (10, 30))
    nearest = nearest_training_cases(train, np.vstack([copies, fresh]))
    assert np.flatnonzero(nearest.is_near_duplicate).tolist() == list(range(10))
    assert nearest.index[:10].tolist() == list(range(10))


def test_a_crowded_skewed_table_is_not_mistaken_for_copies():
    table = np.random.default_rng(0).lognormal(sigma=1.5, size=(3000, 4))
    assert nearest_training_cases(table[:2000], table[2000:]).is_near_duplicate.mean() < 0.005


def test_a_row_repeated_many_times_is_found_and_the_input_is_left_alone():
    table = np.random.default_rng(0).normal(50, 7, size=(40, 30))
    train = np.repeat(table, 8, axis=0)
    assert nearest_training_cases(train, table).is_near_duplicate.all()
    np.testing.assert_array_equal(train[::8], table)
    assert table.mean() > 45


@pytest.mark.parametrize(
    ("train", "test", "reason"),
    [
        (np.ones((9, 4, 4)), np.ones((2, 16)), "shapes are"),
        (np.ones((9, 4)), np.ones((0, 4)), "nothing to compare"),
        (np.ones((2, 4)), np.ones((2, 4)), "at least 5"),
        (np.ones((9, 2, 2)), np.full((2, 2, 2), np.nan), "missing"),
        (np.full((9, 2), "left"), np.ones((2, 2)), "encode text"),
    ],
)
def test_unusable_cases_are_refused(train, test, reason):
    with pytest.raises(ValueError, match=reason):
        nearest_training_cases(train, test)


def test_shared_groups():
    assert shared_groups(["a", "b", "c", "c"], ["d", "c", "a", "c"]).tolist() == ["c", "a"]
    assert shared_groups([1, 2], [2.0, 3.0]).tolist() == [2]
    with pytest.raises(ValueError, match="numbers and the other with text"):
        shared_groups([1, 2], ["1", "2"])
    with pytest.raises(ValueError, match="no group"):
        shared_groups(["a", None], ["b"])
