"""Finds stretches of consecutive cases that belong together, as in a recording or a table in time order."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.signal import find_peaks

from qfusion.readers.likeness import LEAST_INFLATION, Excess, Likeness, joined

_STRETCHES = 30
_FEWEST_STRETCHES = 6
_SMOOTHED_ROWS = 5
_NEARLY_ALL = 0.8


class Stretches(NamedTuple):
    numbers: np.ndarray  # of each case
    neighbours: Excess
    could_be_subtypes: bool


def find_stretches(likeness: Likeness, rows: np.ndarray, level: float) -> Stretches | None:
    """Stretches of `rows` that are alike and give labels away. In any sorted table they are merely alike."""
    points, changes = likeness.points[rows], np.diff(likeness.y[rows]) != 0
    is_by_class = changes.sum() == likeness.y.max()
    if is_by_class and _is_sorted_within_classes(points, changes):
        return None
    if changes.sum() + 1 < _FEWEST_STRETCHES and _is_one_recording(points, changes):
        raise ValueError(
            f"The cases follow on from one another, as in time order, and the label has only "
            f"{changes.sum() + 1} runs, so any split lets a model tell the label from the time. Name "
            "independent recordings with --group COLUMN (groups= in Python). If the cases are independent, "
            "give --group none (groups=range(len(X)))."
        )
    doubtful = None
    for cuts in _ways_to_cut(points, changes, np.diff(likeness.units[rows]) != 0, likeness.y.max() + 1):
        numbers = np.empty(len(rows), dtype=np.int64)
        numbers[rows] = np.searchsorted(np.unique(cuts), np.arange(len(rows)))
        neighbours = likeness.neighbours_shared(numbers)
        if not neighbours.is_clear(level):
            continue
        units = joined(likeness.units, numbers)
        if units.max() + 1 < _FEWEST_STRETCHES or likeness.crowding(units) > 0.6:
            continue
        if (inflation := likeness.inflation(numbers)).size > LEAST_INFLATION:
            # A table sorted by class is often sorted by subtype too, and holding a subtype out also costs.
            if not is_by_class or inflation.of_skill > _NEARLY_ALL:
                return Stretches(numbers, neighbours, could_be_subtypes=False)
            doubtful = Stretches(numbers, neighbours, could_be_subtypes=True)
    return doubtful


def _ways_to_cut(
    points: np.ndarray, changes: np.ndarray, can_cut: np.ndarray, classes: int
) -> Iterator[np.ndarray]:
    """Where the label changes; if that is seldom, also where the inputs shift, or else at even steps."""
    jumps = np.linalg.norm(np.diff(points, axis=0), axis=1) * can_cut
    changes = changes & can_cut
    windows = np.array_split(np.arange(len(jumps)), min(max(_STRETCHES, 5 * classes), len(points) // 5))
    with_change = [window[changes[window]] for window in windows if changes[window].any()]
    at_changes = np.array([window[jumps[window].argmax()] for window in with_change], dtype=np.int64)
    yield at_changes
    if len(with_change) < len(windows):
        yield np.append(at_changes, _shifts(points))
        at_jumps = [window[jumps[window].argmax()] for window in windows if not changes[window].any()]
        yield np.append(at_changes, at_jumps)


def _shifts(points: np.ndarray) -> np.ndarray:
    """The rows after which the mean of the next few lies unusually far from that of the last few."""
    sums = np.lib.stride_tricks.sliding_window_view(points, _SMOOTHED_ROWS, axis=0).sum(axis=-1)
    shift = ((sums[_SMOOTHED_ROWS:] - sums[:-_SMOOTHED_ROWS]) ** 2).sum(axis=1)
    peaks, _ = find_peaks(shift, height=3 * np.median(shift), distance=2 * _SMOOTHED_ROWS)
    return peaks + _SMOOTHED_ROWS - 1


def _is_sorted_within_classes(points: np.ndarray, changes: np.ndarray) -> bool:
    """Whether the order is that of an input, which starts afresh in each class."""
    steps = np.sign(np.diff(points, axis=0))
    moves, drift = np.abs(steps[~changes]).sum(axis=0), steps[~changes].sum(axis=0)
    restarts = (steps[changes] * drift < 0).any(axis=0)
    return bool(np.any((moves > _STRETCHES) & (np.abs(drift) == moves) & restarts))


def _is_one_recording(points: np.ndarray, changes: np.ndarray) -> bool:
    """Whether several inputs wander in small steps, even where the label changes. Sorting can't do that."""
    varies = points.std(axis=0) > 0
    steps = np.diff(points[:, varies], axis=0) / points[:, varies].std(axis=0)
    # Unrelated rows have a mean squared step of 2. A sorted column, or a twin of it, moves only one way.
    wanders = ((steps**2).mean(axis=0) < 0.2) & (np.abs(steps.sum(axis=0)) < np.abs(steps).sum(axis=0) / 2)
    if wanders.sum() < max(2, len(wanders) / 2):
        return False
    lengths = (steps[:, wanders] ** 2).sum(axis=1)
    return bool(np.median(lengths[changes]) < 5 * np.median(lengths))
