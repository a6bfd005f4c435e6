import numpy as np
import pytest

from qfusion.data.bundled import load_bundled
from qfusion.data.splits import cross_validation


@pytest.mark.parametrize(
    ("name", "shape", "classes"), [("wine", (178, 13), 3), ("wdbc", (569, 30), 2), ("digits", (1797, 64), 10)]
)
def test_sizes(name, shape, classes):
    table = load_bundled(name)
    assert (table.cases.x.shape, len(table.classes)) == (shape, classes)


def test_the_digits_sample_is_stratified_and_its_ids_point_into_the_full_table():
    sample, full = load_bundled("digits_900"), load_bundled("digits")
    np.testing.assert_array_equal(sample.cases.x, full.cases.x[sample.cases.ids])
    np.testing.assert_allclose(np.bincount(sample.cases.y), np.bincount(full.cases.y) * 900 / 1797, atol=1)
    assert sample.checksum != full.checksum


def test_folds_test_every_row_once_and_keep_their_parts_apart():
    cases = load_bundled("wine").cases
    folds = cross_validation(cases, folds=3, validation_share=0.2, seed=1)
    assert sorted(np.concatenate([fold.test.ids for fold in folds])) == list(range(178))
    for fold in folds:
        assert sorted(np.concatenate([part.ids for part in fold])) == list(range(178))
