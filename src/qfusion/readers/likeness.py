"""Measures whether cases that share something are more alike than other cases of their class."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import bdtrc

ASKED = 1_000  # the cases whose neighbours are sought, so that time grows with the data and not its square
SKETCH_WIDTH = 128
LEAST_EXCESS = 0.1
LEAST_INFLATION = 0.2  # 10 points of accuracy, with two classes of one size

_BLOCK_VALUES = 2**21
_MOST_DEVIATIONS = 4
_FEW_CATEGORIES = 12


class Excess(NamedTuple):
    """How often something happened, beside how often chance would have it, in so many trials."""

    share: float
    chance: float
    trials: int

    @property
    def size(self) -> float:
        """0 at chance, and 1 if it always happened."""
        return (self.share - self.chance) / (1 - self.chance) if self.trials and self.chance < 1 else 0.0

    def is_clear(self, level: float, least: float = LEAST_EXCESS) -> bool:
        """Whether it is larger than `least`, and significant in a one-sided binomial test."""
        return (
            self.size > least and bdtrc(round(self.share * self.trials) - 1, self.trials, self.chance) < level
        )


class Inflation(NamedTuple):
    size: float  # as a share of the room between chance and a perfect score
    of_skill: float  # as a share of what the score has over chance


class Likeness:
    """The nearest neighbours of some cases, never within `units`: the cases that stay together anyway.

    Groups are given as a number from 0 for each case. If they are `ranked`, neighbouring numbers stand for
    neighbouring values, and sharing a value must mean more than nearly sharing it.
    """

    def __init__(self, points: np.ndarray, y: np.ndarray, units: np.ndarray) -> None:
        self.points, self.y, self.units = points, y, units
        self.asked = np.random.default_rng(0).permutation(len(y))[:ASKED]

    def without(self, groups: np.ndarray) -> "Likeness":
        """The same cases, with no neighbour from their own group either."""
        return Likeness(self.points, self.y, joined(self.units, groups))

    def crowding(self, groups: np.ndarray) -> float:
        """The chance that two cases of one class share a group."""
        return _pairs(groups, self.y) / _pairs(self.y)

    def neighbours_shared(self, groups: np.ndarray, *, ranked: bool = False) -> Excess:
        """How often a case's nearest neighbour in its own class is also in its group."""
        mates = (_mates(groups, self.y) - _mates(groups, self.y, self.units))[self.asked]
        has_mate = mates > 0
        if not has_mate.any():
            return Excess(0, 0, 0)
        steps = np.abs(groups[self.asked] - groups[self._nearest_of_class])[has_mate]
        # Among numbers each value counts once, or a common one, such as a ceiling, would decide.
        weights = 1 / (mates[has_mate] + 1) if ranked else np.ones(len(steps))
        chance = np.average(mates[has_mate] / self._others_of_class[has_mate], weights=weights)
        if ranked:
            chance = max(chance, np.average(steps == 1, weights=weights))
        # Two cases are often each other's nearest, so they count as one trial.
        trials = weights.sum() ** 2 / (weights @ weights) / 2
        return Excess(np.average(steps == 0, weights=weights), chance, int(trials))

    def labels_shared(self, groups: np.ndarray, *, ranked: bool = False) -> Excess:
        """How often another case of a case's group has its label."""
        mates = _mates(groups) - _mates(groups, self.units)
        has_mate = mates > 0
        if not has_mate.any():
            return Excess(0, 0, 0)
        alike = _mates(groups, self.y) - _mates(groups, self.units, self.y)
        group, label = groups[has_mate], self.y[has_mate]
        chance = np.mean(np.bincount(label)[label]) / len(label)
        if ranked:  # the same, for the cases whose value is one step away
            counts = sparse.csr_array(
                (np.ones(len(groups)), (groups + 1, self.y)), shape=(groups.max() + 3, self.y.max() + 1)
            )
            sizes = counts.sum(axis=1)
            beside = counts[group, label] + counts[group + 2, label]
            chance = max(chance, np.mean(beside / np.maximum(sizes[group] + sizes[group + 2], 1)))
        trials = combined(groups, self.units).max() + 1 - np.count_nonzero(np.bincount(groups))
        return Excess(np.mean(alike[has_mate] / mates[has_mate]), chance, int(trials))

    def inflation(self, groups: np.ndarray) -> Inflation:
        """What a nearest neighbour's accuracy owes to its own group. It is 0 below three standard errors."""
        labels = self.y[self.asked]
        is_right = self.y[self._nearest(self.units)] == labels
        stays_right = self.y[self._nearest(joined(self.units, groups))] == labels
        lost, gained = np.sum(is_right & ~stays_right), np.sum(stays_right & ~is_right)
        chance = np.sum((np.bincount(self.y) / len(self.y)) ** 2)
        if lost - gained <= 3 * np.sqrt(lost + gained):
            return Inflation(0, 0)
        drop = (lost - gained) / len(labels)
        return Inflation(drop / (1 - chance), drop / max(is_right.mean() - chance, drop))

    @cached_property
    def _others_of_class(self) -> np.ndarray:
        return (_mates(self.y) - _mates(self.y, self.units))[self.asked]

    @cached_property
    def _nearest_of_class(self) -> np.ndarray:
        return self._nearest(self.units, within_class=True)

    def _nearest(self, apart: np.ndarray, *, within_class: bool = False) -> np.ndarray:
        asked, step = self.asked, _BLOCK_VALUES // ASKED
        nearest, least = asked.copy(), np.full(len(asked), np.inf)
        queries = -2 * self.points[asked]
        # In a drawn order, or ties would always go to the first rows.
        for rows in np.split(np.random.default_rng(1).permutation(len(apart)), range(step, len(apart), step)):
            block = self.points[rows]
            distance = queries @ block.T
            distance += (block**2).sum(axis=1)
            is_barred = apart[asked, None] == apart[rows]
            if within_class:
                is_barred |= self.y[asked, None] != self.y[rows]
            np.putmask(distance, is_barred, np.inf)
            best = distance.argmin(axis=1)
            found = distance[np.arange(len(asked)), best]
            nearest, least = np.where(found < least, rows[best], nearest), np.minimum(found, least)
        return nearest


def sketch(x: np.ndarray | pd.DataFrame, *, by_correlation: bool = False) -> np.ndarray:
    """Cases as points of at most `SKETCH_WIDTH` numbers, with about the distances that they had.

    A table's columns are standardised first. With `by_correlation`, each image is centred and of length 1.
    """
    values = _standardised(pd.DataFrame(x)) if x.ndim == 2 else x
    width = values[0].size
    projection = None
    if width > SKETCH_WIDTH:
        # Each value goes to one coordinate with a random sign, which costs one pass whatever the width.
        generator = np.random.default_rng(0)
        signs = generator.choice(np.array([-1, 1], dtype=np.float32), width)
        projection = sparse.csr_array(
            (signs, (np.arange(width), generator.permutation(width) % SKETCH_WIDTH))
        )
    blocks, step = [], max(_BLOCK_VALUES // width, 1)
    for start in range(0, len(values), step):
        block = np.nan_to_num(values[start : start + step].astype(np.float32).reshape(-1, width), copy=False)
        if by_correlation:
            block -= block.mean(axis=1, keepdims=True)
            block /= np.maximum(np.linalg.norm(block, axis=1, keepdims=True), 1e-12)
        blocks.append(block if projection is None else block @ projection)
    points = np.concatenate(blocks)
    return np.ascontiguousarray(points - points.mean(axis=0))


def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Numbers from 0 that cases share if a chain of shared numbers, in either array, connects them."""
    size = len(first)
    links = sparse.coo_array((np.ones(size, dtype=bool), (first, size + second)), shape=(2 * size, 2 * size))
    return pd.factorize(connected_components(links, directed=False)[1][first])[0]


def combined(*numberings: np.ndarray) -> np.ndarray:
    """Numbers from 0 that cases share if they agree in every numbering."""
    result, *others = numberings
    for other in others:
        result = pd.factorize(result.astype(np.int64) * (other.max() + 1) + other)[0]
    return result


def _mates(*numberings: np.ndarray) -> np.ndarray:
    kinds = combined(*numberings)
    return np.bincount(kinds)[kinds] - 1


def _pairs(*numberings: np.ndarray) -> int:
    counts = np.bincount(combined(*numberings))
    return int(counts @ (counts - 1))


def _standardised(table: pd.DataFrame) -> np.ndarray:
    """Text counts only where it has few values: a column of many could be the very group that is sought."""
    columns = [np.zeros((len(table), 1), dtype=np.float32)]
    for _, cells in table.infer_objects().items():
        if pd.api.types.is_numeric_dtype(cells):
            values = cells.to_numpy(float, na_value=np.nan)
            if len(known := values[np.isfinite(values)]):
                scores = np.nan_to_num((values - known.mean()) / (known.std() or 1))
                columns.append(scores.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS).astype(np.float32)[:, None])
        elif (codes := pd.factorize(cells, use_na_sentinel=False)[0]).max() < _FEW_CATEGORIES:
            columns.append(np.eye(codes.max() + 1, dtype=np.float32)[codes])
    return np.hstack(columns)
