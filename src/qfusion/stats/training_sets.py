"""What the luck of the training set adds to the variance, in designs whose splits overlap.

One data set cannot measure this, so the constants are settings, checked in book/simulations.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qfusion.stats.designs import HeldOutCases

# A case moves the result once as a test case and again as a training case, so the case variance is
# multiplied. A factor of 2 was enough for linear models and nearest neighbours, but not for full trees.
REUSE = {"fixed": 1.0, "cross_validation": 2.5, "repeated_splits": 2.5, "independent": 1.0}
# A method that barely beats chance, and whose answers change with the split, may have missed a signal that
# another data set would have shown it, as when it selects a few of many features.
MISSED_SIGNAL = 9.0
# In standard errors above chance: that counts in full up to the first, and not at all from the second.
NEAR_CHANCE, CLEAR_OF_CHANCE = 0.5, 2.0
ASSUMED_INSTABILITY = 1 / 3  # where all seeds use one split, and so cannot show it


def fold_variance(
    fold: NDArray[np.intp], unit: NDArray[np.intp], influence: NDArray[np.float64], explained: float
) -> tuple[float, float]:
    """Spread between folds beyond what is ``explained``, and its df. Seeds that share folds can't show it."""
    fold_of_unit = fold[np.unique(unit, return_index=True)[1]]
    totals = np.bincount(fold_of_unit, influence)
    return max(len(totals) * float(np.var(totals, ddof=1)) - explained, 0.0), len(totals) - 1.0


def missed_signal_factor(
    truth: NDArray[np.intp], arms: list[list[NDArray[Any]]], held_out: HeldOutCases, instability: float
) -> float:
    """How many times to add one seed's variance. ``instability`` is its share that varies by split."""
    weaker = min(_above_chance(truth, arm, held_out) for arm in arms)
    return float(np.interp(weaker, [NEAR_CHANCE, CLEAR_OF_CHANCE], [MISSED_SIGNAL, 0.0])) * instability**2


def _above_chance(truth: NDArray[np.intp], arm: list[NDArray[Any]], held_out: HeldOutCases) -> float:
    """By how many standard errors a typical seed's predictions agree with the labels beyond chance."""
    means, variances = [], []
    for row, tested in zip(arm, held_out.tested, strict=True):
        agreement = _agreement_beyond_chance(truth[tested], row)
        totals = np.bincount(held_out.unit[tested], agreement - agreement.mean())
        means.append(agreement.mean())
        # As if this seed had been tested on every case.
        variances.append(totals @ totals / (len(tested) * len(truth)))
    variance = np.mean(variances)
    if variance < 1e-24:  # always right, or one answer for all: no luck is involved
        return np.inf
    return float(np.mean(means) / np.sqrt(variance))


def _agreement_beyond_chance(y: NDArray[np.intp], predicted: NDArray[Any]) -> NDArray[np.float64]:
    """(P − mean P) · (Y − mean Y) for each case, with one-hot labels. Its mean is kappa's numerator."""
    classes = predicted.shape[1] if predicted.ndim == 2 else max(y.max(), predicted.max()) + 1
    shares = np.bincount(y, minlength=classes) / len(y)
    if predicted.ndim == 2:
        centred = predicted - predicted.mean(axis=0, dtype=float)
        return np.asarray(centred[np.arange(len(y)), y] - centred @ shares)
    called = np.bincount(predicted, minlength=classes) / len(y)
    return np.asarray((predicted == y) - called[y] - shares[predicted] + called @ shares)
