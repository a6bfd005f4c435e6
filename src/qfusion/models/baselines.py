"""Plain classical models, which show how much of a score needs a network at all."""

from collections.abc import Iterable

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from qfusion.models.training import Examples


def baseline_probabilities(
    training: Examples, validation: Examples, inputs: np.ndarray
) -> dict[str, np.ndarray]:
    """Each baseline's class probabilities for `inputs`. All are deterministic, and see flattened cases.

    Like the networks, they fit the training cases and choose their penalty by validation accuracy.
    """
    x, y = _flat(training[0]), training[1]

    def best(candidates: Iterable[BaseEstimator]) -> BaseEstimator:
        fitted = (candidate.fit(x, y) for candidate in candidates)
        return max(fitted, key=lambda model: model.score(_flat(validation[0]), validation[1]))

    models = {
        "majority": DummyClassifier(strategy="prior").fit(x, y),
        "nearest_neighbour": KNeighborsClassifier(n_neighbors=1).fit(x, y),
        "logistic": best(LogisticRegression(C=c, max_iter=2000) for c in (0.001, 0.01, 0.1, 1, 10)),
        "svm": best(CalibratedClassifierCV(SVC(C=c), ensemble=False) for c in (0.1, 1, 10, 100)),
    }
    return {name: model.predict_proba(_flat(inputs)) for name, model in models.items()}


def _flat(cases: np.ndarray) -> np.ndarray:
    return cases.reshape(len(cases), -1).astype(np.float64)
