import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qfusion.papers.multiview_fusion.logistic_fusion import INVERSE_PENALTIES, binary_losses, tuned_logistic

RNG = np.random.default_rng(0)
X = RNG.normal(2, 3, (200, 12))
Y = (X[:, 0] + RNG.normal(0, 3, 200) > 2).astype(int)
ROWS = {"fit": np.arange(150), "folds": list(KFold(3).split(X[:150]))}


def test_it_agrees_with_scikit_learns_grid_search():
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    grid = {"logisticregression__C": INVERSE_PENALTIES}
    search = GridSearchCV(pipeline, grid, cv=ROWS["folds"], scoring="neg_brier_score").fit(X[:150], Y[:150])
    tuned = tuned_logistic(X, Y, test=np.arange(150, 200), loss="brier", **ROWS)
    assert tuned.inverse_penalty == search.best_params_["logisticregression__C"]
    assert tuned.validation_loss == pytest.approx(-2 * search.best_score_, abs=0.001)
    np.testing.assert_allclose(tuned.chance, search.predict_proba(X[150:])[:, 1], atol=1e-6)


def test_a_test_row_among_the_fitting_rows_is_refused():
    with pytest.raises(ValueError, match="also a fitting"):
        tuned_logistic(X, Y, test=np.arange(149, 200), loss="brier", **ROWS)


def test_the_losses_of_a_chance_are_those_of_labels_in_that_proportion():
    labels, predicted = np.array([1, 1, 1, 0]), np.full(4, 0.6)
    expected = {"brier": 2 * brier_score_loss(labels, predicted), "log_loss": log_loss(labels, predicted)}
    assert binary_losses(labels, predicted) == pytest.approx(expected)
    assert binary_losses(np.full(4, 0.75), predicted) == pytest.approx(expected)
