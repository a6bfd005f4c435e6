"""Finds the cases that are copies of one another, which no split may separate."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from qfusion.data.leakage import NEAR_DUPLICATE, nearest_training_cases
from qfusion.readers.distances import combined, joined, sketch
from qfusion.readers.holdout import measure_loss
from qfusion.readers.samples import Copies, Sample

MOST_PAIR_VALUES = 5 * 10**10  # cases² × values a case, up to which every pair is compared

_CELL = 128  # the most cases that are compared with one another in the quick search
_ROUNDS = 4
_ORDINARY_NEIGHBOUR = 24


def find_copies(sample: Sample) -> Copies:
    """Exact copies, and near ones: by comparing every pair in small data, and by a quick search in any."""
    exact, _ = pd.factorize(sample.row_hashes())
    size = len(exact)
    excess = _repeats_over_chance(sample, exact)
    if excess < 10:
        if _were_copied(sample, exact, excess):
            return Copies(exact, 0, by_pairs=False)
        return Copies(np.arange(size), size - int(exact.max()) - 1)
    x, kinds = comparable(sample.x), exact
    is_large = x is not None and size**2 * max(x[0].size, 100) > MOST_PAIR_VALUES
    if x is not None and not is_large:
        kinds = _by_every_pair(x, exact)
        if x.ndim > 2 and kinds is not exact:
            return Copies(kinds, 0)
    if x is None and not (sample.x.ndim == 2 and _measurements(sample.x) >= 2):
        return Copies(kinds, 0)
    # Beside the comparison of every pair, or with few columns, the quick search must be sure to add any.
    near = _by_cells(sample.x, exact, standard_errors=0 if is_large else 3)
    more = _unless_all_alike(joined(kinds, near), kinds)
    return Copies(more, 0, by_pairs=bool(more.max() == kinds.max()))


def comparable(x: np.ndarray | pd.DataFrame) -> np.ndarray | None:
    """The cases as finite numbers, or None if unrelated ones would come close by chance."""
    if x.ndim > 2:
        return x if x.dtype.kind in "biuf" and x[0].size > 16 and np.isfinite(x).all() else None
    if _measurements(x) <= 3:
        return None
    numbers = _numbers(x)
    return numbers.fillna(numbers.median()).fillna(0).to_numpy()


def _numbers(table: np.ndarray | pd.DataFrame) -> pd.DataFrame:
    return (
        pd.DataFrame(table)
        .select_dtypes("number", exclude="timedelta")
        .astype(float)
        .replace([np.inf, -np.inf], np.nan)
    )


def _measurements(table: np.ndarray | pd.DataFrame) -> int:
    return int((_numbers(table).nunique() > 12).sum())


def _by_every_pair(x: np.ndarray, exact: np.ndarray) -> np.ndarray:
    kinds, size = exact, len(exact)
    # Any two positions differ in some bit, so every pair meets across one of these cuts.
    for bit in range((size - 1).bit_length()):
        is_set = (np.arange(size) >> bit) & 1 == 1
        larger, smaller = np.flatnonzero(~is_set), np.flatnonzero(is_set)
        nearest = nearest_training_cases(x[larger], x[smaller])
        links = np.arange(size)
        links[smaller[nearest.is_near_duplicate]] = larger[nearest.index[nearest.is_near_duplicate]]
        kinds = joined(kinds, links)
    return _unless_all_alike(kinds, exact)


def _unless_all_alike(kinds: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """Where everything resembles everything, as on a shared background, resemblance is no sign of a copy."""
    most = max(len(kinds) / 10, 10, np.bincount(otherwise).max())
    return kinds if np.bincount(kinds).max() <= most else otherwise


def _by_cells(x: np.ndarray | pd.DataFrame, exact: np.ndarray, standard_errors: int) -> np.ndarray:
    """Near copies, sought within small cells of random cuts, which seldom come between two of them."""
    distinct = np.unique(exact, return_index=True)[1]
    kinds, generator = np.arange(len(distinct)), np.random.default_rng(0)
    if len(distinct) <= _ORDINARY_NEIGHBOUR:
        return exact
    is_table = x.ndim == 2
    points = sketch(x, by_correlation=not is_table)[distinct]
    # Squared distances, as shares of that to an ordinary neighbour. An image must also correlate closely.
    limits = (1e-2, 1e-4, 1e-6) if is_table else (1e-1, 1e-2, 1e-4)
    farthest = np.inf if is_table else 2 * (1 - NEAR_DUPLICATE)
    for _ in range(_ROUNDS):
        closest, links = np.empty(len(points)), np.empty((len(limits), len(points)), dtype=np.int64)
        for rows in _cells(points, np.arange(len(points)), generator):
            cell = points[rows].astype(float)
            lengths = (cell**2).sum(axis=1)
            distance = lengths[:, None] + lengths - 2 * cell @ cell.T
            ranked = np.sort(distance, axis=1)
            ordinary = np.maximum(ranked[:, _ORDINARY_NEIGHBOUR], 1e-9)
            closest[rows] = ranked[:, 1] / ordinary
            for number, limit in enumerate(limits):
                is_near = distance <= np.minimum(limit * ordinary, farthest)[:, None]
                links[number, rows] = rows[is_near.argmax(axis=1)]
        for limit, linked in zip(limits, links, strict=True):
            # By chance, more cases would lie just beyond a limit than within it.
            within, beyond = np.sum(closest <= limit), np.sum((closest > limit) & (closest <= 4 * limit))
            if within > 2 * beyond + standard_errors * np.sqrt(within):
                kinds = joined(kinds, linked)
                break
    return kinds[exact]


def _cells(points: np.ndarray, rows: np.ndarray, generator: np.random.Generator) -> Iterator[np.ndarray]:
    if len(rows) <= _CELL:
        yield rows
        return
    heights = points[rows] @ generator.standard_normal(points.shape[1], dtype=np.float32)
    cut = int(len(rows) * generator.uniform(0.4, 0.6))
    for part in np.split(rows[np.argpartition(heights, cut)], [cut]):
        yield from _cells(points, part, generator)


def _repeats_over_chance(sample: Sample, kinds: np.ndarray) -> float:
    """How many times more often rows are alike than they would be if the columns were unrelated."""
    counts, size = np.bincount(kinds), len(sample)
    if sample.x.ndim != 2 or counts.max() == 1:
        return np.inf
    shares = [cells.value_counts(normalize=True, dropna=False) for _, cells in pd.DataFrame(sample.x).items()]
    # Two rows agree in a column with chance Σ p², less the chance of drawing one row twice.
    expected = size * (size - 1) * np.prod([(size * (p**2).sum() - 1) / (size - 1) for p in shares])
    return float(counts @ (counts - 1) / max(expected, 1e-9))


def _were_copied(sample: Sample, exact: np.ndarray, excess: float) -> bool:
    """Whether repeated rows are copies, in a table with so few possible rows that some repeat by chance.

    Chance repeats are no leak, since new cases would repeat them too.
    """
    # Under any chances of the rows, k! × (the rows that come k times) is log-convex in k. Copies make a peak.
    rows = np.bincount(np.bincount(combined(exact, sample.y)), minlength=3)
    rows, times = np.append(rows, 0), np.arange(2, len(rows))
    most = np.sqrt((rows[1:-2] + 0.5) * (rows[3:] + 0.5) * (times + 1) / times)
    is_peak = rows[2:-1] - most > 3 * np.sqrt(rows[2:-1] + most)
    if excess > 1.2 and is_peak.any():
        return True
    # Rows drawn again at random make no peak, but give their labels away.
    return excess > 1.5 and measure_loss(sketch(sample.x), sample.y, np.arange(len(exact)), exact).size > 0.2
