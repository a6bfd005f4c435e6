"""Kernel ridge regression on fused views: Alavi et al., arXiv:2610.21395, Table 1.

A kernel here has a row for every case and a column for each training case. The training cases come first.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.preprocessing import StandardScaler

Folds = Sequence[tuple[np.ndarray, np.ndarray]]

PENALTIES = np.logspace(-6, 4, 11)
GAMMAS = (1 / 16, 1 / 4, 1 / 2, 1, 2, 4, 8)


def standardised(features: np.ndarray, training: int) -> np.ndarray:
    return StandardScaler().fit(features[:training]).transform(features)


def linear_kernel(features: np.ndarray, training: int) -> np.ndarray:
    """Its diagonal averages 1, so that a view does not outweigh another by having more features."""
    scaled = standardised(features, training)
    return scaled @ scaled[:training].T / features.shape[1]


def gaussian_kernels(features: np.ndarray, training: int) -> list[np.ndarray]:
    """exp(−γ distance² / total variance) for each of `GAMMAS`."""
    distances = cdist(features, features[:training], "sqeuclidean") / features[:training].var(axis=0).sum()
    return [np.exp(-gamma * distances) for gamma in GAMMAS]


def tuned_ridge(kernels: Sequence[np.ndarray], targets: np.ndarray, folds: Folds) -> np.ndarray:
    """Predictions for the cases after the training ones, with a column for each column of `targets`.

    Each target takes the kernel and the penalty with its lowest cross-validated squared error.
    """
    training = len(targets)
    if any(kernel.shape[1] != training for kernel in kernels):
        raise ValueError(f"There are {training} training cases, so each kernel needs {training} columns.")
    errors = np.array([_validation_errors(kernel, targets, folds) for kernel in kernels])
    best = errors.reshape(-1, targets.shape[1]).argmin(axis=0)
    kernel_of, penalty_of = np.divmod(best, len(PENALTIES))
    predictions = np.empty((len(kernels[0]) - training, targets.shape[1]))
    for index in np.unique(kernel_of):
        kernel, chose = kernels[index], kernel_of == index
        penalties = PENALTIES[penalty_of[chose]]
        predictions[:, chose] = _ridge(kernel[:training], kernel[training:], targets[:, chose], penalties)
    return predictions


def _validation_errors(kernel: np.ndarray, targets: np.ndarray, folds: Folds) -> np.ndarray:
    """Summed squared errors, shaped (penalties, targets)."""
    errors = np.zeros((len(PENALTIES), targets.shape[1]))
    for fit, held in folds:
        gram, cross = kernel[np.ix_(fit, fit)], kernel[np.ix_(held, fit)]
        predictions = _ridge(gram, cross, targets[fit], PENALTIES[:, None, None])
        errors += ((predictions - targets[held]) ** 2).sum(axis=1)
    return errors


def _ridge(gram: np.ndarray, cross: np.ndarray, targets: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Ridge with a free intercept. One eigendecomposition serves all penalties and all targets."""
    means, intercept = gram.mean(axis=0), targets.mean(axis=0)
    values, vectors = np.linalg.eigh(gram - means - means[:, None] + means.mean())
    duals = vectors @ (vectors.T @ (targets - intercept) / (values[:, None] + penalties))
    # Centring the duals stands in for centring the rows of `cross`, which is far larger.
    duals -= duals.mean(axis=-2, keepdims=True)
    return cross @ duals - means[None] @ duals + intercept
