"""Test cases that the training set gives away: near copies, and groups on both sides of a split."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

NEAR_DUPLICATE = 0.99

_BLOCK_VALUES = 2**22  # 32 MB of doubles in any one working array, whatever the size of the data


@dataclass(frozen=True, eq=False)
class NearestCases:
    """For each test case, the row of the most similar training case, and how similar it is (1 for a copy)."""

    index: np.ndarray
    similarity: np.ndarray

    @property
    def is_near_duplicate(self) -> np.ndarray:
        """A mask over the test cases."""
        return self.similarity > NEAR_DUPLICATE


def nearest_training_cases(
    train: ArrayLike, test: ArrayLike | None = None, *, ordinary: int = 5
) -> NearestCases:
    """Find each test case's nearest training case or, with no `test`, each training case's nearest other.

    Images, of shape (n, height, width, ...), are compared by pixel correlation, which ignores brightness and
    contrast. It does not see through flips or crops, and a blank image correlates 0 with everything.
    Do not flatten images: two axes mean a table.

    Tables, of shape (n, columns), need another measure, since columns in different units make all rows
    correlate. Columns are standardised on the training rows, and similarity is 1 − (d₁ / d₅)², from the
    distances to the nearest and the fifth (or `ordinary`-th) nearest of them. So a near duplicate is ten
    times closer than an ordinary neighbour, however crowded the table. Rows still meet by chance when there
    are only one or two columns, or few possible rows.
    """
    train, test, is_own = np.asarray(train), np.asarray(train if test is None else test), test is None
    if train.ndim < 2 or train.shape[1:] != test.shape[1:]:
        raise ValueError(
            "train and test must be tables (n, columns) or images (n, height, width, ...) of one size, "
            f"but their shapes are {train.shape} and {test.shape}."
        )
    if train.size == 0 or test.size == 0:
        raise ValueError(f"There is nothing to compare: the shapes are {train.shape} and {test.shape}.")
    return (
        _nearest_rows(train, test, is_own, ordinary)
        if train.ndim == 2
        else _nearest_images(train, test, is_own)
    )


def shared_groups(train_groups: ArrayLike, test_groups: ArrayLike) -> np.ndarray:
    """The groups (patients, sites, ...) with cases on both sides of a split, in the test set's order."""
    train, test = pd.Index(train_groups), pd.Index(test_groups)
    if train.hasnans or test.hasnans:
        raise ValueError("Some cases have no group, so they cannot be checked. Give every case a group.")
    if pd.api.types.is_numeric_dtype(train) != pd.api.types.is_numeric_dtype(test):
        raise ValueError("One side names its groups with numbers and the other with text, so none can match.")
    return test[test.isin(train)].unique().to_numpy()


def _nearest_images(train: np.ndarray, test: np.ndarray, is_own: bool) -> NearestCases:
    index = np.zeros(len(test), dtype=np.intp)
    similarity = np.full(len(test), -np.inf)
    for test_start, test_block in _unit_blocks(test):
        rows = slice(test_start, test_start + len(test_block))
        for train_start, train_block in _unit_blocks(train):
            correlation = test_block @ train_block.T
            if is_own and train_start == test_start:
                np.fill_diagonal(correlation, -np.inf)
            best = correlation.max(axis=1)
            index[rows] = np.where(
                best > similarity[rows], train_start + correlation.argmax(axis=1), index[rows]
            )
            similarity[rows] = np.maximum(best, similarity[rows])
    return NearestCases(index, similarity.clip(-1, 1))


def _unit_blocks(images: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Flat images, centred and of unit length, so that a dot product is a correlation."""
    pixels = images[0].size
    step = max(1, min(_BLOCK_VALUES // pixels, math.isqrt(_BLOCK_VALUES)))
    for start in range(0, len(images), step):
        block = _finite(images[start : start + step]).reshape(-1, pixels)
        blank = np.ptp(block, axis=1, keepdims=True) == 0
        block -= block.mean(axis=1, keepdims=True)
        block /= np.where(blank, np.inf, np.linalg.norm(block, axis=1, keepdims=True))
        yield start, block


def _nearest_rows(train: np.ndarray, test: np.ndarray, is_own: bool, ordinary: int) -> NearestCases:
    if len(train) < ordinary:
        raise ValueError(f"A table needs at least {ordinary} training rows, not {len(train)}.")
    train = _finite(train)
    mean, spread = train.mean(axis=0), np.where(np.ptp(train, axis=0), train.std(axis=0), 1)
    train, test = (train - mean) / spread, (_finite(test) - mean) / spread
    index, ratio, step = [], [], max(1, _BLOCK_VALUES // len(train))
    # On the thousands of small cells of a large table, scikit-learn's search takes three times as long.
    for start in range(0, len(test), step):
        squares = -2 * test[start : start + step] @ train.T
        squares += np.einsum("ij,ij->i", train, train)
        if is_own:
            np.fill_diagonal(squares[:, start:], np.inf)
        index.append(squares.argmin(axis=1))
        squares.partition(ordinary - 1)
        ranked = squares[:, :ordinary] + (test[start : start + step] ** 2).sum(axis=1, keepdims=True)
        # Where all of these are exact copies, the distances are rounding noise; the floor makes the ratio 0.
        ratio.append(ranked.min(axis=1).clip(0) / np.maximum(ranked[:, -1], 1e-8))
    return NearestCases(np.concatenate(index), 1 - np.concatenate(ratio))


def _finite(values: np.ndarray) -> np.ndarray:
    """A copy in double precision, which callers may overwrite."""
    try:
        numbers = values.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Cases must be numbers: encode text columns first ({error}).") from error
    if not np.isfinite(numbers).all():
        raise ValueError("Cases hold missing or infinite values: fill them in first.")
    return numbers
