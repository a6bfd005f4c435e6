"""The closed-form jackknife against scikit-learn's metrics, recomputed without each unit."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from qfusion.stats import METRICS
from qfusion.stats.jackknife import leave_one_out

POSITIVE = 0
REFERENCE = {
    "accuracy": lambda y, p: metrics.accuracy_score(y, p.argmax(1)),
    "balanced_accuracy": lambda y, p: metrics.balanced_accuracy_score(y, p.argmax(1)),
    "sensitivity": lambda y, p: metrics.recall_score(y == POSITIVE, p.argmax(1) == POSITIVE),
    "specificity": lambda y, p: metrics.recall_score(y != POSITIVE, p.argmax(1) != POSITIVE),
    "f1": lambda y, p: metrics.f1_score(y == POSITIVE, p.argmax(1) == POSITIVE),
    "macro_f1": lambda y, p: metrics.f1_score(y, p.argmax(1), average="macro"),
    "mcc": lambda y, p: metrics.matthews_corrcoef(y, p.argmax(1)),
    "average_precision": lambda y, p: metrics.average_precision_score(y == POSITIVE, p[:, POSITIVE]),
    "auc": lambda y, p: metrics.roc_auc_score(y, p[:, 1] if p.shape[1] == 2 else p, multi_class="ovr"),
    "log_loss": metrics.log_loss,
    "brier": lambda y, p: p.shape[1] * metrics.mean_squared_error(np.eye(p.shape[1])[y], p),
}


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("classes", "grouped"), [(2, False), (2, True), (3, False), (3, True)])
def test_matches_leaving_each_unit_out(metric, classes, grouped):
    rng = np.random.default_rng(classes)
    y = rng.permutation(np.arange(20) % 5 % classes)
    # Few distinct probabilities, so that AUC meets ties within and between groups.
    p = softmax(rng.integers(0, 3, (20, classes)) + np.eye(classes)[y], axis=1)
    unit = np.unique(rng.integers(0, 8, 20), return_inverse=True)[1] if grouped else np.arange(20)

    predicted = p if METRICS[metric].needs_probabilities else p.argmax(1)
    score, changes = leave_one_out(metric, y, predicted, unit, POSITIVE)

    assert score == pytest.approx(REFERENCE[metric](y, p))
    without = [REFERENCE[metric](y[unit != u], p[unit != u]) for u in range(unit.max() + 1)]
    assert score + changes == pytest.approx(without)


def test_average_precision_of_very_many_small_groups_stays_close(monkeypatch):
    rng = np.random.default_rng(0)
    y, unit = rng.integers(0, 2, 600), np.arange(600) // 3
    p = softmax(rng.normal(size=(600, 2)) + np.eye(2)[y], axis=1)
    exact = leave_one_out("average_precision", y, p, unit, POSITIVE)[1]
    monkeypatch.setattr("qfusion.stats.jackknife.MOST_RECOMPUTED", 0)
    summed = leave_one_out("average_precision", y, p, unit, POSITIVE)[1]
    assert not np.allclose(summed, exact)
    assert summed @ summed == pytest.approx(exact @ exact, rel=0.02)
