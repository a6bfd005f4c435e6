"""Logistic regression on views set side by side: Alavi et al., arXiv:2610.21395, Tables 2 and 3."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, xlogy
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

INVERSE_PENALTIES = (1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0)


class Tuned(NamedTuple):
    chance: np.ndarray  # of label 1, for each test case
    validation_loss: float
    inverse_penalty: float


def binary_losses(truth: np.ndarray, chance: np.ndarray) -> dict[str, float]:
    """Brier loss, summed over both classes, and log loss.

    `truth` holds labels, or the true chances of label 1, which give the expected losses.
    """
    return {
        "brier": float(2 * np.mean(truth * (1 - chance) ** 2 + (1 - truth) * chance**2)),
        "log_loss": float(-np.mean(xlogy(truth, chance) + xlogy(1 - truth, 1 - chance))),
    }


def tuned_logistic(
    features: np.ndarray,
    labels: np.ndarray,
    *,
    fit: np.ndarray,
    folds: Sequence[tuple[np.ndarray, np.ndarray]],
    test: np.ndarray,
    loss: str,
) -> Tuned:
    """Choose the penalty by `loss` on the folds, fit the rows `fit` with it, and predict the rows `test`.

    A fold is a pair of fitting and validation rows, so a single one is a holdout.
    """
    if np.isin(test, np.concatenate([fit, *(rows for fold in folds for rows in fold)])).any():
        raise ValueError("A test row is also a fitting or validation row, so its score would be too good.")
    losses = np.zeros(len(INVERSE_PENALTIES))
    for inner, held in folds:
        path = _chances(features[inner], labels[inner], features[held], INVERSE_PENALTIES)
        losses += [binary_losses(labels[held], chance)[loss] / len(folds) for chance in path]
    best = INVERSE_PENALTIES[losses.argmin()]
    [chance] = _chances(features[fit], labels[fit], features[test], [best])
    return Tuned(chance, float(losses.min()), best)


def _chances(
    features: np.ndarray, labels: np.ndarray, new: np.ndarray, inverse_penalties: Sequence[float]
) -> Iterator[np.ndarray]:
    scaler = StandardScaler()
    features, new = scaler.fit_transform(features), scaler.transform(new)
    model = LogisticRegression(warm_start=True, max_iter=1000)
    for inverse_penalty in inverse_penalties:
        model.set_params(C=inverse_penalty).fit(features, labels)
        yield expit(new @ model.coef_[0] + model.intercept_)
