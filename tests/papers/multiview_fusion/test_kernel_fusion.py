import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold

from qfusion.papers.multiview_fusion.kernel_fusion import (
    GAMMAS,
    PENALTIES,
    gaussian_kernels,
    linear_kernel,
    tuned_ridge,
)

RNG = np.random.default_rng(0)
X = RNG.normal(2, 3, (80, 6))
Y = 5 + X[:60, :1] + RNG.normal(size=(60, 2)) * [0.5, 10]
FOLDS = list(KFold(3).split(Y))


def test_each_target_gets_what_scikit_learns_grid_search_gives():
    searches = [
        GridSearchCV(Ridge(), {"alpha": PENALTIES}, cv=FOLDS, scoring="neg_mean_squared_error").fit(X[:60], y)
        for y in Y.T
    ]
    assert searches[0].best_params_ != searches[1].best_params_
    expected = np.column_stack([search.predict(X[60:]) for search in searches])
    np.testing.assert_allclose(tuned_ridge([X @ X[:60].T], Y, FOLDS), expected, atol=1e-5)


def test_each_target_finds_its_own_kernel():
    kernels = [linear_kernel(X[:, :3], 60), linear_kernel(X[:, 3:], 60)]
    np.testing.assert_allclose(tuned_ridge(kernels, X[:60, [5, 0]], FOLDS), X[60:, [5, 0]], atol=1e-4)


def test_kernels_take_their_scale_from_the_training_rows_alone():
    assert np.diag(linear_kernel(X, 60)).mean() == pytest.approx(1)
    expected = rbf_kernel(X, X[:60], gamma=GAMMAS[2] / np.trace(np.cov(X[:60].T, bias=True)))
    np.testing.assert_allclose(gaussian_kernels(X, 60)[2], expected)


def test_a_kernel_of_other_training_cases_is_refused():
    with pytest.raises(ValueError, match="60 columns"):
        tuned_ridge([X @ X.T], Y, FOLDS)
