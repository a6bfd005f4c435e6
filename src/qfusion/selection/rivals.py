"""The rivals of DG-QFS that scikit-learn does not have ready."""

import warnings
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lars_path
from sklearn.neural_network import MLPRegressor
from sklearn.utils import check_random_state

from qfusion.selection.ranking import RankingSelector, places, standardised


class RandomSelector(RankingSelector):
    """Rank features at random: the control that any selector must beat.

    Parameters
    ----------
    k : int
        Features to keep.
    random_state : int
        Draws the order.

    Attributes
    ----------
    ranking_ : ndarray of shape (features,)
        Each feature's place, from 1.
    """

    def __init__(self, k: int = 10, *, random_state: int = 0) -> None:
        self.k, self.random_state = k, random_state

    def _rank(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return check_random_state(self.random_state).permutation(x.shape[1]) + 1


class LassoSelector(RankingSelector):
    """Rank features by the largest penalty at which the Lasso uses them to tell any class from the rest.

    Parameters
    ----------
    k : int
        Features to keep.

    Attributes
    ----------
    ranking_ : ndarray of shape (features,)
        Each feature's place, from 1.
    """

    def __init__(self, k: int = 10) -> None:
        self.k = k

    def _rank(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        z, entry = standardised(x), np.zeros(x.shape[1])
        for is_class in (y == label for label in np.unique(y)):
            with warnings.catch_warnings():  # The path ends early where the remaining features are collinear.
                warnings.simplefilter("ignore", ConvergenceWarning)
                penalties, _, path = lars_path(z, is_class - is_class.mean(), Gram="auto", method="lasso")
            entry = np.maximum(entry, ((path[:, 1:] != 0) * penalties[:-1]).max(axis=1, initial=0))
        return places(entry, np.ptp(x, axis=0) > 0)


class Autoencoder(TransformerMixin, BaseEstimator):
    """The `k` hidden ReLU units of a network that is trained to give back its input.

    Parameters
    ----------
    k : int
        Hidden units.
    epochs : int
        Passes over the training rows.
    random_state : int
        Draws the initial weights and the order of the rows.

    Attributes
    ----------
    weights_ : ndarray of shape (features, k)
    biases_ : ndarray of shape (k,)
    """

    def __init__(self, k: int = 10, *, epochs: int = 20, random_state: int = 0) -> None:
        self.k, self.epochs, self.random_state = k, epochs, random_state

    def fit(self, X: np.ndarray, y: np.ndarray | None = None) -> Self:
        """Train on `X`, of shape (rows, features). `y` is ignored."""
        net = MLPRegressor(
            hidden_layer_sizes=(self.k,),
            batch_size=min(64, len(X)),
            random_state=check_random_state(self.random_state),
        )
        for _ in range(self.epochs):
            net.partial_fit(X, X)
        self.weights_, self.biases_ = net.coefs_[0], net.intercepts_[0]
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        """The hidden units, (rows, k), for `X` of shape (rows, features)."""
        return np.maximum(X @ self.weights_ + self.biases_, 0)
