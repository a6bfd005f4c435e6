import numpy as np
from scipy.spatial.distance import cdist

from qfusion.models.baselines import baseline_probabilities


def test_baselines_on_a_ring_that_no_line_separates():
    points = np.random.default_rng(0).normal(size=(600, 1, 2))
    labels = (np.linalg.norm(points, axis=(1, 2)) > 1).astype(int)
    found = baseline_probabilities(
        (points[:300], labels[:300]), (points[300:400], labels[300:400]), points[400:]
    )
    predicted = {name: probabilities.argmax(axis=1) for name, probabilities in found.items()}
    assert (predicted["majority"] == 1).all()
    assert (
        predicted["nearest_neighbour"] == labels[cdist(points[400:, 0], points[:300, 0]).argmin(axis=1)]
    ).all()
    assert (
        (predicted["logistic"] == labels[400:]).mean()
        < 0.75
        < 0.95
        < (predicted["svm"] == labels[400:]).mean()
    )
