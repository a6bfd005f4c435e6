"""Finds the cases that are copies of one another, which no split may separate."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from qfusion.data.leakage import nearest_training_cases
from qfusion.readers.samples import Sample

MOST_PAIR_VALUES = 5 * 10**10  # cases² × values a case, past which near copies take too long to find


class Copies(NamedTuple):
    kinds: np.ndarray  # a number for each case, which its exact and near copies share
    by_chance: int  # repeated rows that are not counted as copies

    @property
    def surplus(self) -> int:
        return len(self.kinds) - len(np.unique(self.kinds))


def find_copies(sample: Sample) -> Copies:
    exact, _ = pd.factorize(sample.row_hashes())
    size = len(exact)
    if _repeat_by_chance(sample, exact):
        return Copies(np.arange(size), size - int(exact.max()) - 1)
    x = comparable(sample.x)
    if x is None or size**2 * max(x[0].size, 100) > MOST_PAIR_VALUES:
        return Copies(exact, 0)
    kinds = exact
    # Any two positions differ in some bit, so every pair meets across one of these cuts.
    for bit in range((size - 1).bit_length()):
        is_set = (np.arange(size) >> bit) & 1 == 1
        larger, smaller = np.flatnonzero(~is_set), np.flatnonzero(is_set)
        nearest = nearest_training_cases(x[larger], x[smaller])
        links = np.arange(size)
        links[smaller[nearest.is_near_duplicate]] = larger[nearest.index[nearest.is_near_duplicate]]
        kinds = joined(kinds, links)
    # Where everything resembles everything, as on a shared background, resemblance is no sign of a copy.
    return Copies(kinds if np.bincount(kinds).max() <= max(size / 10, 10) else exact, 0)


def comparable(x: np.ndarray | pd.DataFrame) -> np.ndarray | None:
    """The cases as finite numbers, or None if unrelated ones would come close by chance."""
    if x.ndim > 2:
        return x if x.dtype.kind in "biuf" and x[0].size > 16 and np.isfinite(x).all() else None
    numbers = pd.DataFrame(x).select_dtypes("number").astype(float).replace([np.inf, -np.inf], np.nan)
    if (numbers.nunique() > 12).sum() <= 3:
        return None
    return numbers.fillna(numbers.median()).fillna(0).to_numpy()


def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Numbers from 0 that cases share if a chain of shared numbers, in either array, connects them."""
    size = len(first)
    links = coo_array((np.ones(size, dtype=bool), (first, size + second)), shape=(2 * size, 2 * size))
    return pd.factorize(connected_components(links, directed=False)[1][first])[0]


def _repeat_by_chance(sample: Sample, kinds: np.ndarray) -> bool:
    """Whether rows are alike because few are possible, as with a handful of yes-or-no columns.

    New cases would repeat them too, so they are no leak.
    """
    counts, size = np.bincount(kinds), len(sample)
    if sample.x.ndim != 2 or counts.max() == 1:
        return False
    shares = [cells.value_counts(normalize=True, dropna=False) for _, cells in pd.DataFrame(sample.x).items()]
    # Two rows agree in a column with chance Σ p², less the chance of drawing one row twice.
    expected = size * (size - 1) * np.prod([(size * (p**2).sum() - 1) / (size - 1) for p in shares])
    return bool((counts * (counts - 1)).sum() < 10 * expected)
