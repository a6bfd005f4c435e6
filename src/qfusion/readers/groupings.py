"""The ways in which cases could be related: by a value, a part of one, or a stretch of some order."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

from qfusion.readers.columns import FEW, NEARLY_ALL, is_counter, is_whole
from qfusion.readers.distances import sketch
from qfusion.readers.holdout import MOST_TRAINED, SAMPLED_TOGETHER
from qfusion.readers.ids import as_groups, likely_parts
from qfusion.readers.samples import Sample
from qfusion.text import listed

_STRETCHES = (3, 6, 15)  # for each class


class Grouping(NamedTuple):
    """Cases that share something, which may or may not make them related."""

    shared: str  # completes "cases that share ..."
    groups: np.ndarray
    column: Any
    option: str | None = None  # the --group that gives these groups
    is_ordered: bool = False  # whether neighbouring groups stand for neighbouring numbers
    sampled_by: np.ndarray | None = None  # of stretches: short runs, which a sample of large data keeps whole


def by_values(columns: dict[Any, pd.Series]) -> Iterator[Grouping]:
    """By each column's values, by the last value above each case, and by the parts of its values."""
    for name, values in columns.items():
        shown, is_number = listed([name]), values.dtype == float
        distinct, filled = values.nunique(), values.count()
        if distinct < filled and (is_whole(values) or 2 * distinct <= filled):
            groups = as_groups(values, ranked=is_number)
            yield Grouping(f"a value of {shown}", groups, name, str(name), is_number)
        elif not is_whole(values) and (values % 1).round(6).nunique() <= FEW:  # 17.3 for patient 17
            yield Grouping(f"a part of {shown}", as_groups(values // 1, ranked=True), name, f"{name}:1", True)
        if is_whole(values) and distinct == filled <= 0.75 * len(values):  # as a CSV saves merged cells
            yield Grouping(f"the last value of {shown} above them", as_groups(values.ffill()), name)
        if values.dtype.kind not in "fM" and distinct > FEW:
            for part, shared in likely_parts(values):
                yield Grouping(f"a part of {shown}", as_groups(shared), name, f"{name}:{part}")


def by_stretches(sample: Sample, columns: dict[Any, pd.Series | None]) -> Iterator[Grouping]:
    """Long, middling and short stretches, cut where the label changes or the inputs shift.

    The orders are those of dates, of names or whole numbers that hardly repeat, and for None, of the rows.
    """
    y, points, units = sample.y, sketch(sample.x), sample.units
    for name, values in columns.items() if sample.parts is None else []:
        if values is not None and values.dtype.kind != "M" and not is_counter(values):
            continue
        order = "consecutive rows" if values is None else f"rows in the order of {listed([name])}"
        rows = np.arange(len(y)) if values is None else as_groups(values, ranked=True).argsort(kind="stable")
        # With so few runs of labels, a stretch that is held out still lies beside one that gives it away.
        if np.count_nonzero(np.diff(y[rows])) < max(5, y.max() + 1):
            if _is_sorted_by_an_input(points[rows], y[rows]):
                continue
            _refuse_one_recording(points[rows], y[rows])
        # Cases that stay together anyway take the place of their first, or they would chain the stretches.
        position = rows.argsort()[np.unique(units, return_index=True)[1]][units]
        for groups in _stretches(position, points, y, rows[:: len(y) // MOST_TRAINED + 1]):
            shared = f"one of {groups.max() + 1} stretches of {order}"
            yield Grouping(shared, groups, name, sampled_by=position // SAMPLED_TOGETHER)


def _stretches(position: np.ndarray, x: np.ndarray, y: np.ndarray, some: np.ndarray) -> Iterator[np.ndarray]:
    """A tree learns to predict `some` of the cases from their position. Each of its leaves is a stretch."""
    variance = x[some].var(axis=0).sum() or 1
    cases = np.hstack([x[some], np.eye(y.max() + 1)[y[some]] * np.sqrt(variance)])
    by_chance = variance * (1 + np.sqrt(2 / x.shape[1]))  # a cut's mean gain, and one deviation
    tree = DecisionTreeRegressor(min_impurity_decrease=by_chance / cases.size)
    for count in (y.max() + 1) * np.array(_STRETCHES):
        tree.set_params(max_leaf_nodes=count, min_samples_leaf=len(some) // (4 * count) + 1)
        yield pd.factorize(tree.fit(position[some, None], cases).apply(position[:, None]))[0]


def _is_sorted_by_an_input(points: np.ndarray, y: np.ndarray) -> bool:
    """Then a stretch of one class is a range of that input, and holding it out only leaves a hole."""
    steps = np.sign(np.diff(points[y == np.bincount(y).argmax()], axis=0))
    moves = np.abs(steps).sum(axis=0)
    return bool(np.any((moves > FEW) & (np.abs(steps.sum(axis=0)) > NEARLY_ALL * moves)))


def _refuse_one_recording(points: np.ndarray, y: np.ndarray) -> None:
    """Raise if several inputs wander in small steps, even where the label changes."""
    changes = np.diff(y) != 0
    spread = points.std(axis=0)
    steps = np.diff(points[:, spread > 0], axis=0) / spread[spread > 0]
    # Unrelated rows have a mean squared step of 2. A sorted column, or a twin of it, moves only one way.
    wanders = ((steps**2).mean(axis=0) < 0.2) & (np.abs(steps.sum(axis=0)) < np.abs(steps).sum(axis=0) / 2)
    lengths = (steps[:, wanders] ** 2).sum(axis=1)
    if wanders.sum() >= max(2, len(wanders) / 2) and np.median(lengths[changes]) < 5 * np.median(lengths):
        raise ValueError(
            "The cases follow on from one another, as in time order, and the label has only a few runs, so "
            "any split lets a model tell the label from the time. Name independent recordings with --group "
            "(groups= in Python). If the cases are independent, give --group none (groups=range(len(X)))."
        )
