"""Finds the cases that are copies of one another, which no split may separate."""

from dataclasses import replace

import numpy as np
import pandas as pd

from qfusion.data.leakage import NEAR_DUPLICATE, nearest_training_cases
from qfusion.readers.columns import FEW
from qfusion.readers.distances import connected, groups_per_class, joined, sketch
from qfusion.readers.holdout import measure_loss
from qfusion.readers.samples import Sample

MOST_PAIR_VALUES = 5 * 10**10  # cases × the cases that each is compared with × values a case, in one round

_SMALLEST_CELL = 128
_ORDINARY_NEIGHBOUR = 24  # so that a row may have nearly as many copies


def with_copies(sample: Sample) -> Sample:
    """The sample with its `copies` numbered, and a sentence on any."""
    copies = pd.factorize(sample.row_hashes())[0]
    repeats = len(sample) - copies.max() - 1
    if repeats and sample.x.ndim == 2 and _repeat_by_chance(sample, copies):
        note = f"Rows that repeat another, as chance would have it: {repeats:,}. They are separate cases."
        return replace(sample, copies=np.arange(len(sample)), notes=(*sample.notes, note))
    numbers = sample.table.select_dtypes("number")
    if sample.x.ndim > 2:
        copies = _with_near_images(sample.x, sample.y, copies)
    elif (measurements := sum(numbers.nunique() > FEW)) >= 2:
        # A few measurements agree by chance, so then the categories must agree too.
        points = sketch(numbers if measurements > 3 else sample.table)
        near = _with_near_copies(points, sample.y, copies, measurements)
        copies = copies if _is_a_crowd(near, copies) else near
    surplus = len(sample) - copies.max() - 1
    found = f"Exact or near copies of other cases: {surplus:,}. No copy of a test case is trained on."
    return replace(sample, copies=copies, leaks=(*sample.leaks, found) if surplus else sample.leaks)


def _repeat_by_chance(sample: Sample, exact: np.ndarray) -> bool:
    """Whether so few rows are possible that new cases would repeat them too, which is no leak."""
    pairs = len(exact) * (len(exact) - 1)
    counts = [np.bincount(pd.factorize(cells, use_na_sentinel=False)[0]) for _, cells in sample.table.items()]
    if_unrelated = pairs * np.prod([each @ (each - 1) / pairs for each in counts])
    alike = np.bincount(exact) @ (np.bincount(exact) - 1)
    if alike > 10 * if_unrelated:
        return False
    loss = measure_loss(sketch(sample.x), sample.y, np.arange(len(exact)), exact)
    return bool(alike < 1.5 * if_unrelated) or not loss.is_harmful(1, groups_per_class(exact, sample.y))


def _with_near_images(x: np.ndarray, y: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """Images on a shared background all correlate, so if most seem to be copies, it is taken away."""
    if x[0].size > 16 and np.isfinite(x).all():
        for background in (None, x.mean(axis=0, dtype=np.float32)):
            copies = _with_near_copies(x if background is None else x - background, y, exact)
            if not _is_a_crowd(copies, exact):
                return copies
    return exact


def _is_a_crowd(near: np.ndarray, exact: np.ndarray) -> bool:
    """Whether so many cases resemble one another, as in a far cluster, that it is no sign of copying."""
    return bool(np.bincount(near).max() > max(len(near) / 10, 10, np.bincount(exact).max()))


def _with_near_copies(x: np.ndarray, y: np.ndarray, copies: np.ndarray, measurements: int = 0) -> np.ndarray:
    """Join each case to its nearest if that is a near copy, and search again among one case of each kind.

    Large data is cut at random into cells that are searched apart. A cut seldom comes between two copies.
    """
    cell_size = max(MOST_PAIR_VALUES // (len(x) * max(x[0].size, 100)), _SMALLEST_CELL)
    points, rng = x if x.ndim == 2 else sketch(x, by_correlation=True), np.random.default_rng(0)
    limit = None if x.ndim == 2 else 1 - NEAR_DUPLICATE
    while len(rows := np.unique(copies, return_index=True)[1]) > 1:
        nearest, gap = np.arange(len(x)), np.ones(len(x))
        for cell in _cells(points, rows, cell_size, rng):
            found = nearest_training_cases(x[cell], ordinary=min(_ORDINARY_NEIGHBOUR, len(cell) - 1))
            nearest[cell], gap[cell] = cell[found.index], 1 - found.similarity
        limit = limit or _clear_limit(gap, y != y[nearest], measurements)
        is_near = gap < limit
        copies = joined(copies, connected(np.flatnonzero(is_near), nearest[is_near], len(x)))
        if is_near.sum() <= len(x) // 10_000:
            break
    return copies


def _clear_limit(gap: np.ndarray, differs: np.ndarray, measurements: int) -> float:
    """A gap below which rows are copies. Rows that meet by chance often differ in their labels, and more of
    them lie just beyond a limit than within it."""
    for limit in (1 - NEAR_DUPLICATE, 1e-4, 1e-6):
        within, beyond = np.histogram(gap, [-np.inf, limit, 4 * limit])[0]
        by_chance = _ORDINARY_NEIGHBOUR * len(gap) * limit ** (measurements / 2)
        if within > 2 * beyond + min(100 * by_chance, 10) and sum(differs[gap < limit]) < within / 10 + FEW:
            return limit
    return -np.inf


def _cells(points: np.ndarray, rows: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    if len(rows) <= size:
        return [rows]
    heights = points[rows] @ rng.standard_normal(points.shape[1], dtype=np.float32)
    cut = int(len(rows) * rng.uniform(0.4, 0.6))
    halves = np.split(rows[np.argpartition(heights, cut)], [cut])
    return [cell for half in halves for cell in _cells(points, half, size, rng)]
