import numpy as np
import pytest
from sklearn import metrics

from qfusion.stats.scores import classification_scores


def test_a_case_worked_by_hand():
    probabilities = np.array([[0.9, 0.1], [0.4, 0.6], [0.3, 0.7], [0.2, 0.8], [0.45, 0.55]])
    scores = classification_scores(np.array([0, 0, 1, 1, 1]), probabilities)
    expected = {"accuracy": 4 / 5, "recall_0": 1 / 2, "precision_1": 3 / 4, "f1_1": 6 / 7, "auc": 5 / 6}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_many_classes_agree_with_scikit_learn():
    generator = np.random.default_rng(0)
    labels, probabilities = generator.integers(4, size=90), generator.dirichlet(np.ones(4), size=90)
    scores = classification_scores(labels, probabilities)
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(labels, probabilities))
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(labels, probabilities, multi_class="ovr"))
    assert scores["macro_f1"] == pytest.approx(
        metrics.f1_score(labels, probabilities.argmax(1), average="macro")
    )
    assert scores["brier"] == pytest.approx(metrics.brier_score_loss(labels, probabilities))


def test_tied_probabilities_and_a_class_that_is_never_predicted():
    scores = classification_scores(np.array([0, 1, 1]), np.array([[0.25, 0.75], [0.25, 0.75], [0.0, 1.0]]))
    assert (scores["auc"], scores["precision_0"], scores["f1_0"]) == (0.75, 0, 0)


def test_an_absent_class_is_named():
    with pytest.raises(ValueError, match="label 1"):
        classification_scores(np.zeros(3, int), np.full((3, 2), 0.5))
