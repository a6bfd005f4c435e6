"""Plain classical models, which show how much of a score needs a network at all."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import SVC
from sklearn.utils import compute_sample_weight

from qfusion.models.training import Examples


def baseline_probabilities(
    training: Examples,
    validation: Examples,
    inputs: np.ndarray,
    *,
    names: Iterable[str] = ("majority", "nearest_neighbour", "logistic", "svm"),
    monitor: Literal["accuracy", "loss"] = "accuracy",
    balanced: bool = False,
) -> dict[str, np.ndarray]:
    """Each baseline's class probabilities for `inputs`. All are deterministic, and see flattened cases.

    Parameters
    ----------
    training, validation : tuple of ndarray
        Inputs of shape (cases, ...) and integer labels of shape (cases,). Like the networks, the baselines
        fit the training cases and choose their settings on the validation cases.
    inputs : ndarray of shape (cases, ...)
        The cases to predict.
    names : iterable of str
        Any of "majority", "nearest_neighbour", "logistic", "svm" and "boosting".
    monitor : {"accuracy", "loss"}
        What chooses the settings. The loss is Brier's.
    balanced : bool
        Give the probabilities that equally common classes would give.

    Returns
    -------
    dict of str to ndarray of shape (cases, classes)
    """
    x, y = _flat(training[0]), training[1]
    classes, counts = np.unique(y, return_counts=True)

    def probabilities(model: BaseEstimator, cases: np.ndarray) -> np.ndarray:
        chances = model.predict_proba(_flat(cases))
        return normalize(chances / counts, norm="l1") if balanced else chances

    def merit(model: BaseEstimator) -> float:
        chances, labels = probabilities(model, validation[0]), validation[1]
        if monitor == "accuracy":
            merits = classes[chances.argmax(axis=1)] == labels
        else:
            merits = -((chances - (labels[:, None] == classes)) ** 2).sum(axis=1)
        weights = compute_sample_weight("balanced", labels) if balanced else None
        return float(np.average(merits, weights=weights))

    candidates = {
        "majority": [DummyClassifier(strategy="prior")],
        "nearest_neighbour": [KNeighborsClassifier(n_neighbors=1)],
        "logistic": [LogisticRegression(C=c, max_iter=2000) for c in (0.001, 0.01, 0.1, 1, 10)],
        "svm": [CalibratedClassifierCV(SVC(C=c), ensemble=False) for c in (0.1, 1, 10, 100)],
        "boosting": [
            HistGradientBoostingClassifier(
                max_iter=500, max_leaf_nodes=leaves, early_stopping=True, random_state=0
            )
            for leaves in (4, 16)
        ],
    }
    stopping = {"boosting": {"X_val": _flat(validation[0]), "y_val": validation[1]}}
    best = {
        name: max((model.fit(x, y, **stopping.get(name, {})) for model in candidates[name]), key=merit)
        for name in names
    }
    return {name: probabilities(model, inputs) for name, model in best.items()}


def _flat(cases: np.ndarray) -> np.ndarray:
    return cases.reshape(len(cases), -1).astype(np.float64)
