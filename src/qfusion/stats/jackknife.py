"""Each metric, and how it changes when one unit (a case or a group) is left out.

The changes come from totals, so the whole jackknife costs about as much as one evaluation.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.intp]
Floats = NDArray[np.float64]

# Log loss is infinite at probability 0; scikit-learn clips at the same value.
SMALLEST_PROBABILITY = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Metric:
    title: str
    reads: str  # "all" cases alike, "each" class alike, the "positive" class or the "negative" ones
    needs_probabilities: bool = False
    is_loss: bool = False
    in_percent: bool = True
    # What one case costs when it turns wrong or, for probabilities, from certain to a toss-up.
    swing: float = 1.0
    span: float = 1.0  # the largest possible difference


METRICS = {
    "accuracy": Metric("accuracy", "all"),
    "balanced_accuracy": Metric("balanced accuracy", "each"),
    "sensitivity": Metric("sensitivity", "positive"),
    "specificity": Metric("specificity", "negative"),
    "f1": Metric("F1", "positive"),
    "macro_f1": Metric("macro-F1", "each"),
    "auc": Metric("AUC", "each", needs_probabilities=True, in_percent=False),
    "log_loss": Metric("log loss", "all", True, is_loss=True, in_percent=False, swing=np.log(2), span=np.inf),
    "brier": Metric("Brier score", "all", True, is_loss=True, in_percent=False, swing=0.5, span=2.0),
}


def leave_one_out(
    metric: str, y: Integers, predicted: NDArray[Any], unit: Integers, positive: int | None
) -> tuple[float, Floats]:
    """The score, and for each unit the score without it minus the score.

    ``y`` holds class numbers; ``predicted`` holds class numbers, or probabilities if the metric needs them.
    Averages over classes take the classes that occur in ``y``.
    """
    ones = np.ones(len(y))
    match metric:
        case "accuracy":
            return _ratio(predicted == y, ones, unit)
        case "sensitivity":
            return _ratio((y == positive) & (predicted == positive), y == positive, unit)
        case "specificity":
            return _ratio((y != positive) & (predicted != positive), y != positive, unit)
        case "f1":
            actual, called = y == positive, predicted == positive
            return _ratio(2.0 * (actual & called), ones * actual + called, unit)
        case "balanced_accuracy":
            return _mean_ratio(predicted == y, y, unit)
        case "macro_f1":
            # F1 = 2 TP / (actual + called): a case counts once for its class and once for the class called.
            known = np.bincount(y, minlength=predicted.max() + 1)[predicted] > 0
            hit = predicted == y
            return _mean_ratio(
                *(np.concatenate([u, v[known]]) for u, v in [(hit, hit), (y, predicted), (unit, unit)])
            )
        case "log_loss":
            given = predicted[np.arange(len(y)), y].astype(float)
            return _ratio(-np.log(np.maximum(given, SMALLEST_PROBABILITY)), ones, unit)
        case "brier":
            truth = y[:, None] == np.arange(predicted.shape[1])
            return _ratio(((predicted.astype(float) - truth) ** 2).sum(axis=1), ones, unit)
        case "auc":
            classes = [1] if predicted.shape[1] == 2 else np.unique(y).tolist()
            scores, changes = zip(*(_auc(y == k, predicted[:, k], unit) for k in classes), strict=True)
            return float(np.mean(scores)), np.mean(changes, axis=0)
    raise ValueError(f"Unknown metric {metric!r}. Choose from {', '.join(METRICS)}.")


def _ratio(top: NDArray[Any], bottom: NDArray[Any], unit: Integers) -> tuple[float, Floats]:
    """sum(top) / sum(bottom)."""
    tops, bottoms = np.bincount(unit, top), np.bincount(unit, bottom)
    score = tops.sum() / bottoms.sum()
    return float(score), (score * bottoms - tops) / (bottoms.sum() - bottoms)


def _mean_ratio(hit: NDArray[Any], label: Integers, unit: Integers) -> tuple[float, Floats]:
    """The share of hits within a class, averaged over classes."""
    counts = np.bincount(label)
    share = np.bincount(label, hit) / np.maximum(counts, 1)
    classes = np.count_nonzero(counts)
    # Only the (unit, class) cells that occur: a full table is too large with hundreds of classes.
    cells, cell = np.unique(unit * len(counts) + label, return_inverse=True)
    cell_unit, cell_class = np.divmod(cells, len(counts))
    size = np.bincount(cell)
    change = (share[cell_class] * size - np.bincount(cell, hit)) / (counts[cell_class] - size)
    return float(share.sum() / classes), np.bincount(cell_unit, change) / classes


def _auc(positive: NDArray[np.bool_], score: Floats, unit: Integers) -> tuple[float, Floats]:
    """The share of (positive, negative) pairs in the right order, with ties counting half."""
    rank = np.unique(score, return_inverse=True)[1]
    units = unit.max() + 1
    of_positive, of_negative = unit[positive], unit[~positive]
    positives, negatives = (np.bincount(of, minlength=units) for of in (of_positive, of_negative))

    won = _count_below(rank[positive], rank[~positive])
    lost = _count_below(-rank[~positive], -rank[positive])
    removed = np.bincount(of_positive, won, units) + np.bincount(of_negative, lost, units)
    if units < len(unit):
        # A pair inside one group has now been removed twice. Sorting by group first finds those pairs.
        key = unit * len(unit) + rank
        in_earlier_groups = (np.cumsum(negatives) - negatives)[of_positive]
        removed -= np.bincount(
            of_positive, _count_below(key[positive], key[~positive]) - in_earlier_groups, units
        )

    auc = won.sum() / (positives.sum() * negatives.sum())
    pairs_left = (positives.sum() - positives) * (negatives.sum() - negatives)
    return float(auc), (won.sum() - removed) / pairs_left - auc


def _count_below(values: Integers, others: Integers) -> Floats:
    others = np.sort(others)
    return (np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")) / 2
