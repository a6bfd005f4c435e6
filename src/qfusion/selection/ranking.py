"""What the selectors share: each ranks all the features once, and keeps the first k."""

import warnings
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data


class RankingSelector(SelectorMixin, BaseEstimator):
    """`ranking_` is each feature's place, from 1. A new `k` takes effect without a new fit."""

    k: int

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Rank the features. `transform` then takes (rows, features) to (rows, k).

        Parameters
        ----------
        X : array of shape (rows, features)
            Finite numbers, in at least two rows.
        y : array of shape (rows,), optional
            Class labels. Only `LassoSelector` and `QAOASelector` use them.

        Returns
        -------
        self
        """
        check_scalar(self.k, "k", Integral, min_val=1)
        x = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        if self.k > x.shape[1]:
            warnings.warn(f"k={self.k} is above the {x.shape[1]} features, so all are kept.", stacklevel=2)
        self.ranking_ = self._rank(x, np.asarray(y))
        return self

    def _rank(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "ranking_")
        return self.ranking_ <= self.k

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def places(*merits: np.ndarray) -> np.ndarray:
    """Places from 1, highest merit first. Each later merit breaks ties, and then the earlier column wins."""
    return np.lexsort([-np.asarray(merit, dtype=float) for merit in reversed(merits)]).argsort() + 1


def standardised(x: np.ndarray) -> np.ndarray:
    """Columns of mean 0 and deviation 1, and zeros for a constant one."""
    unit = to_unit_range(x)  # Exactly 0 where constant, which x minus its rounded mean is not.
    deviation = unit.std(axis=0)
    return (unit - unit.mean(axis=0)) / np.where(deviation > 0, deviation, 1)


def to_unit_range(x: np.ndarray) -> np.ndarray:
    span = np.ptp(x, axis=0)
    return (x - x.min(axis=0)) / np.where(span > 0, span, 1)


def absolute_correlations(x: np.ndarray) -> np.ndarray:
    """Between all columns. The diagonal is 0, and so is every correlation of a constant column."""
    z = standardised(x)
    correlations = np.abs(z.T @ z) / len(z)
    np.fill_diagonal(correlations, 0)
    return correlations
