"""The harm that a leak does: what a nearest-neighbour classifier loses when whole groups are held out."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from qfusion.readers.distances import combined

LEAST_LOSS = 0.05
MANY_GROUPS = 12  # in each class
FALSE_ALARMS = 0.005  # the level of the tests, shared among the columns that are measured together
MOST_TRAINED, MOST_TESTED = 2_000, 1_000  # so that a measurement takes no longer on large data
SAMPLED_TOGETHER = 20  # cases of one group that a sample of large data keeps, if the group has so many

_NEIGHBOURS = (1, 3, 9)
_RARE_CLASS = 20  # a case of a smaller class weighs no more, or a few cases would decide the score


class Loss(NamedTuple):
    """Balanced accuracies, when a tested case's own group may be trained on and when it may not."""

    mixed: float
    apart: float
    size: float  # their difference, without any fall below chance
    standard_error: float

    def is_harmful(self, tests: int, groups_per_class: float = np.inf) -> bool:
        """The fewer the groups, the more any model loses by missing one, leak or no leak."""
        least = LEAST_LOSS * max(1, MANY_GROUPS / max(groups_per_class, 1))
        return self.size > max(least, -ndtri(FALSE_ALARMS / tests) * self.standard_error)


class Visible(NamedTuple):
    """A column that the classifier may look up a case by, before it compares their other inputs."""

    codes: np.ndarray
    is_ordered: bool = False  # whether a neighbouring code is the next best thing to an equal one
    stays: bool = False  # whether it is still an input once the groups are held out


def measure_loss(
    points: np.ndarray,
    y: np.ndarray,
    units: np.ndarray,
    groups: np.ndarray,
    *,
    ignoring: np.ndarray | None = None,
    visible: Visible | None = None,
    is_test: np.ndarray | None = None,
    sampled_by: np.ndarray | None = None,
) -> Loss:
    """Classify cases without their own group, and again without as many random cases of the same classes.

    Parameters
    ----------
    points, y
        The `sketch` and the class of each case.
    units
        Cases that share a number here stay together anyway, so they are held out both times.
    groups
        The groups in question, numbered from 0.
    ignoring
        The sketch of a column that is to be taken out of the points.
    visible
        A column that tells the classifier the groups outright.
    is_test
        A fixed test set. Without one, each case is tested against all the others.
    sampled_by
        What a sample of large data is drawn by, if not by the groups.
    """
    generator = np.random.default_rng(0)
    rows = _sample_rows(y, groups if sampled_by is None else sampled_by, generator)
    side = np.zeros(len(rows), dtype=bool) if is_test is None else is_test[rows]
    tested, trained = (rows if is_test is None else rows[side])[:MOST_TESTED], rows[~side]
    if not len(tested) or not len(trained):
        return Loss(0, 0, 0, 0)
    distance = _squared_distances(points[tested], points[trained])
    if ignoring is not None:
        distance -= _squared_distances(ignoring[tested], ignoring[trained])
    distance = distance / (np.ptp(distance) or 1) + _tie_breaks()[: len(tested), : len(trained)]
    distance[units[tested, None] == units[trained]] = np.inf

    # Groups dealt at random within each class cost as much training data as the real ones, and leak.
    strata, shuffled = combined(y[rows], side), groups.copy()
    shuffled[rows[np.argsort(strata)]] = groups[rows[np.lexsort((generator.random(len(rows)), strata))]]
    barred = [each[tested, None] == each[trained] for each in (shuffled, groups)]
    mixed, apart = (_are_right(distance, each, y[trained], y[tested]) for each in barred)
    losses = [_loss(mixed, apart, y[tested])]
    if visible is not None:
        codes = visible.codes.astype(np.float32)
        steps = np.abs(codes[tested, None] - codes[trained])
        distance += 2 * (steps if visible.is_ordered else steps > 0)
        mixed += _are_right(distance, barred[0], y[trained], y[tested])
        if visible.stays and visible.is_ordered:
            apart += _are_right(distance, barred[1], y[trained], y[tested])
        losses.append(_loss(mixed, apart, y[tested]))
    return max(losses, key=lambda loss: loss.size)


def _sample_rows(y: np.ndarray, groups: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Rows in a random order. Large data gives whole groups, or the same share of each if they are large."""
    sizes = np.bincount(groups)
    share = max(MOST_TRAINED / len(y), SAMPLED_TOGETHER * len(y) / int(sizes @ sizes))
    rows = np.flatnonzero(generator.random(len(y)) < share)
    # Groups that hold a rare class come sooner, so that it has cases to be scored on.
    rarest = np.full(len(sizes), len(y))
    np.minimum.at(rarest, groups[rows], np.bincount(y)[y[rows]])
    turn = (rarest * generator.random(len(sizes)))[groups[rows]]
    return generator.permutation(rows[np.argsort(turn)[:MOST_TRAINED]])


def _squared_distances(tested: np.ndarray, trained: np.ndarray) -> np.ndarray:
    """Less each tested case's own squared length, which changes no order of neighbours."""
    return (trained**2).sum(axis=1) - 2 * tested @ trained.T


@cache
def _tie_breaks() -> np.ndarray:
    """Or the same few cases would win every tie."""
    return 1e-6 * np.random.default_rng(1).random((MOST_TESTED, MOST_TRAINED), dtype=np.float32)


def _are_right(distance: np.ndarray, is_barred: np.ndarray, y: np.ndarray, truth: np.ndarray) -> list:
    """For each number of neighbours, which tested cases their vote gets right."""
    distance, cases = np.where(is_barred, np.float32(np.inf), distance), np.arange(len(truth))
    votes, weights, results = np.zeros((len(truth), y.max() + 1)), _weights(y), []
    for count in range(1, max(_NEIGHBOURS) + 1):
        nearest = distance.argmin(axis=1)
        votes[cases, y[nearest]] += weights[nearest] * np.isfinite(distance[cases, nearest])
        distance[cases, nearest] = np.inf
        if count in _NEIGHBOURS:
            results.append(votes.argmax(axis=1) == truth)
    return results


def _loss(mixed: list[np.ndarray], apart: list[np.ndarray], truth: np.ndarray) -> Loss:
    """The best classifier of each list, compared case by case."""
    weights = _weights(truth)
    before, after = (max(results, key=lambda is_right: weights @ is_right) for results in (mixed, apart))
    chance = np.bincount(truth, weights).max()
    size = weights @ before - max(weights @ after, chance)
    return Loss(weights @ before, weights @ after, size, np.sqrt(weights**2 @ (before != after)))


def _weights(y: np.ndarray) -> np.ndarray:
    weights = 1 / np.maximum(np.bincount(y), _RARE_CLASS)[y]
    return weights / weights.sum()
