"""Compare two methods from their held-out predictions, or from bare scores."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qfusion.stats.jackknife import METRICS, SMALLEST_PROBABILITY, leave_one_out
from qfusion.stats.layout import Layout, read_folds, read_layout, splits_a_group
from qfusion.stats.predictions import encode, find_classes, paired_scores, read_arm
from qfusion.stats.strata import check_strata, find_strata, positive_class, why_no_verdict
from qfusion.stats.uncertainty import (
    Spread,
    Uncertainty,
    case_degrees_of_freedom,
    effective_cases,
    fold_variance,
    satterthwaite,
    variance_components,
)
from qfusion.stats.verdicts import NO_VERDICT, Comparison, interval_verdict

# What each design's interval generalises over.
DESIGNS = {
    "fixed": "seeds and test {units}, for this training set",
    "cross_validation": "seeds, test {units} and training sets of this size",
    "repeated_splits": "seeds, test {units} and training sets of this size",
    "independent": "seeds and data sets from the same source",
}
# Where splits overlap, a case moves the result once as a test case and again as a training case. One data
# set cannot measure the second effect, so the case variance is multiplied. In simulation a factor of 2 was
# enough for linear models and nearest neighbours, but not for fully grown trees.
REUSE = {"fixed": 1.0, "cross_validation": 2.5, "repeated_splits": 2.5, "independent": 1.0}
CALIBRATED_SEEDS = 5


def compare(
    y: Any,
    a: Any,
    b: Any,
    *,
    metric: str = "accuracy",
    design: str = "fixed",
    groups: Any = None,
    margin: float = 0.01,
    positive: Any = None,
    folds: Any = None,
    cases: Any = None,
    classes: ArrayLike | None = None,
) -> Comparison:
    """Is method ``a`` better than method ``b``, allowing for both the seeds and the test cases?

    Parameters
    ----------
    y
        True labels, as whole numbers or text. Shape (cases,) for ``fixed`` and ``cross_validation``; a row
        for each seed in the other designs, where rows may differ in length.
    a, b
        Held-out labels (seeds, cases) or probabilities (seeds, cases, classes), paired by position. Repeat
        the row of a method that has no randomness.
    metric
        accuracy, balanced_accuracy, sensitivity, specificity, f1, macro_f1, auc, log_loss or brier.
    design
        ``fixed``: one split for all seeds. ``cross_validation``: each row holds one seed's out-of-fold
        predictions for the whole data set. ``repeated_splits``: each seed splits one data set anew.
        ``independent``: each seed has a data set of its own.
    groups
        The patient, say, of each case, shaped like ``y``. Groups then count as the independent units.
    margin
        The largest difference that does not matter, in the metric's units: 0.01 is one point of accuracy.
    positive
        The class that sensitivity, specificity and f1 are about. Other metrics ignore it.
    folds
        For ``cross_validation``, optional: the fold of each case, (cases,) or (seeds, cases).
    cases
        For ``repeated_splits``, required: each case's identifier in the whole data set, shaped like ``y``.
    classes
        The class of each probability column. The default is the sorted labels.

    Examples
    --------
    >>> y = np.arange(156) % 2
    >>> result = compare(y, [y] * 5, [y] * 5)
    >>> result.verdict, round(result.high, 3)
    ('inconclusive', 0.019)
    """
    _check_choice("metric", metric, METRICS)
    _check_choice("design", design, DESIGNS)
    arms = [read_arm(a, "a"), read_arm(b, "b")]
    layout = read_layout(design, y, arms, groups=groups, folds=folds, cases=cases)
    names = find_classes(layout.label, arms, classes)
    truth = encode(layout.label, names)
    target = positive_class(metric, positive, names)
    noun = "cases" if groups is None else "groups"
    strata = find_strata(metric, truth, target, names)
    check_strata(strata, layout, metric, noun)

    kind = METRICS[metric]
    if kind.needs_probabilities and any(arm[0].ndim == 1 for arm in arms):
        raise ValueError(f"{metric} needs probabilities of shape (seeds, cases, classes), not labels.")
    called = [[row.argmax(axis=1) if row.ndim == 2 else encode(row, names) for row in arm] for arm in arms]
    scores, influence, own = _jackknife(
        metric, truth, target, arms if kind.needs_probabilities else called, layout
    )
    differences = (scores[1] - scores[0]) if kind.is_loss else (scores[0] - scores[1])

    seeds = len(differences)
    if seeds > 1:
        seed, case, residual = variance_components(differences, influence, own)
        over_seeds = float(np.var(differences, ddof=1)) / seeds
    else:
        seed, case, residual, over_seeds = 0.0, own, 0.0, 0.0
    case *= REUSE[design]
    variance = seed + case + residual
    parts = [(over_seeds, max(seeds - 1.0, 1.0)), (variance - over_seeds, case_degrees_of_freedom(influence))]
    notes = []
    if folds is not None:
        partitions = read_folds(folds, seeds, len(truth))
        if any(splits_a_group(fold, layout.unit) for fold in partitions):
            notes.append("some groups lie in several folds, so the scores do not hold for new groups")
        else:
            parts += fold_variance(partitions, layout.unit, influence / seeds, variance)
    if len(absent := np.setdiff1d(names, layout.label)):
        notes.append(f"no test case has the class {' or '.join(map(repr, absent.tolist()[:5]))}")
    if metric == "log_loss" and _is_clipped(truth, arms, layout):
        notes.append(f"a true class was given probability 0, which counts as {SMALLEST_PROBABILITY:.0e}")

    errors = _error_rates(truth, called, layout)
    rarest = min(effective_cases(errors[stratum], layout.unit[stratum]) for stratum in strata.values())
    uncertainty = Uncertainty(*satterthwaite(*parts), cases=rarest, swing=kind.swing / len(strata))
    size = float(np.mean([len(tested) for tested in layout.tested]))
    spread = Spread(
        (seed * seeds) ** 0.5,
        (case * size) ** 0.5,
        (residual * seeds * size) ** 0.5,
        uncertainty.floor * size,
    )
    return _conclude(
        scores,
        differences,
        uncertainty,
        spread=spread if seeds > 1 else None,
        span=kind.span,
        margin=margin,
        reason=why_no_verdict(seeds, strata, layout.unit, noun),
        notes=notes,
        metric=kind.title if target is None else f"{kind.title} for class {names[target]}",
        in_percent=kind.in_percent,
        design=design,
        generalises_over=(DESIGNS[design] if seeds > 1 else "test {units}, for these trained models").format(
            units=noun
        ),
        cases=len(truth),
        groups=None if groups is None else len(influence),
    )


def compare_scores(
    a: ArrayLike,
    b: ArrayLike,
    *,
    higher_is_better: bool,
    metric: str = "score",
    design: str = "independent",
    margin: float = 0.01,
    test_fraction: float | None = None,
    test_cases: int | None = None,
) -> Comparison:
    """Compare two methods from one score a seed, such as an RMSE, where every seed has other test cases.

    ``independent`` gives the paired t interval. ``repeated_splits`` needs ``test_fraction``, f, and uses
    Nadeau and Bengio's variance for overlapping splits, var(differences) × (1/S + f/(1 − f)).
    Scores from one shared test set are refused, since they hide the spread over cases.

    If the scores are accuracies, give ``test_cases``, the size of one test set. The interval then keeps the
    width that so many cases leave open, even if the differences never vary. ``metric`` is only a name.
    """
    if design in ("fixed", "cross_validation"):
        raise ValueError(
            "When all seeds share their test cases, scores cannot show how much new cases would change the "
            "result. Pass the predictions to compare."
        )
    _check_choice("design", design, ["independent", "repeated_splits"])
    scores = np.array(paired_scores(a, b))
    differences = scores[0] - scores[1] if higher_is_better else scores[1] - scores[0]
    seeds = len(differences)
    if seeds < 2:
        raise ValueError("One pair of scores has no spread, so it gives no interval. Run more seeds.")

    overlap, test_sets = 0.0, float(seeds)
    if design == "repeated_splits":
        if test_fraction is None or not 0 < test_fraction < 1:
            raise ValueError("Repeated splits need test_fraction, the share held out, between 0 and 1.")
        overlap = test_fraction / (1 - test_fraction)
        test_sets = (1 - (1 - test_fraction) ** seeds) / test_fraction  # worth of distinct cases
    elif test_fraction is not None:
        raise ValueError("test_fraction belongs to design='repeated_splits'.")
    if test_cases is not None and (test_cases < 1 or scores.min() < 0 or scores.max() > 1):
        raise ValueError("test_cases must be positive, and is only for scores that are shares from 0 to 1.")

    varies = np.ptp(differences) > 1e-12 * np.abs(scores).max()
    if not varies and test_cases is None:
        raise ValueError(
            f"The difference is {differences[0]:g} in every seed, so the scores give no interval. "
            "Pass the predictions to compare, or test_cases= if the scores are accuracies."
        )
    variance = float(np.var(differences, ddof=1)) if varies else 0.0
    distinct = np.inf if test_cases is None else test_cases * test_sets
    return _conclude(
        scores,
        differences,
        Uncertainty((variance * (1 / seeds + overlap)) ** 0.5, seeds - 1.0, cases=distinct),
        span=np.inf if test_cases is None else 1.0,
        margin=margin,
        spread=None,
        reason=None,
        notes=[],
        metric=metric,
        in_percent=test_cases is not None,
        design=design,
        generalises_over=DESIGNS[design].format(units="cases"),
        cases=None,
        groups=None,
    )


def _conclude(
    scores: NDArray[np.float64],
    differences: NDArray[np.float64],
    uncertainty: Uncertainty,
    *,
    span: float,
    margin: float,
    reason: str | None,
    notes: list[str],
    **description: Any,
) -> Comparison:
    if not 0 <= margin < span:
        raise ValueError(f"margin must be at least 0 and below {span:g}, not {margin}. One point is 0.01.")
    seeds, difference, half_width = len(differences), float(differences.mean()), uncertainty.half_width
    low, high = max(difference - half_width, -span), min(difference + half_width, span)
    if reason is None and seeds < CALIBRATED_SEEDS:
        notes = [*notes, f"with fewer than {CALIBRATED_SEEDS} seeds the interval may be too narrow"]
    return Comparison(
        difference=difference,
        low=low,
        high=high,
        p_value=uncertainty.p_value(difference),
        verdict=NO_VERDICT if reason else interval_verdict(low, high, margin),
        score_a=float(scores[0].mean()),
        score_b=float(scores[1].mean()),
        margin=margin,
        seeds=seeds,
        uncertainty=uncertainty,
        reason=reason,
        notes=tuple(notes),
        **description,
    )


def _check_choice(option: str, value: str, choices: Iterable[str]) -> None:
    if value not in choices:
        raise ValueError(f"Unknown {option} {value!r}. Choose from {', '.join(choices)}.")


def _jackknife(
    metric: str, truth: NDArray[np.intp], target: int | None, arms: list[list[NDArray[Any]]], layout: Layout
) -> tuple[NDArray[np.float64], NDArray[np.float64], float]:
    """Scores (2, seeds), and the ``influence`` and ``own`` that `variance_components` takes."""
    scores = np.empty((2, len(layout.tested)))
    influence, own = np.zeros(layout.unit.max() + 1), 0.0
    for seed, tested in enumerate(layout.tested):
        if seed == 0 or tested is not layout.tested[seed - 1]:
            units, unit = np.unique(layout.unit[tested], return_inverse=True)
        scores[0, seed], change_a = leave_one_out(metric, truth[tested], arms[0][seed], unit, target)
        scores[1, seed], change_b = leave_one_out(metric, truth[tested], arms[1][seed], unit, target)
        change = change_a - change_b
        # Scaled so that the squares sum to the jackknife variance.
        deviation = (change.mean() - change) * np.sqrt(1 - 1 / len(units))
        influence[units] += deviation
        own += float(deviation @ deviation)
    return scores, influence, own


def _is_clipped(truth: NDArray[np.intp], arms: list[list[NDArray[Any]]], layout: Layout) -> bool:
    return any(
        float(row[np.arange(len(row)), truth[tested]].min()) < SMALLEST_PROBABILITY
        for arm in arms
        for row, tested in zip(arm, layout.tested, strict=True)
    )


def _error_rates(
    truth: NDArray[np.intp], called: list[list[NDArray[Any]]], layout: Layout
) -> NDArray[np.float64]:
    """For each case, the share of its predictions that are wrong."""
    wrong, made = np.zeros((2, len(truth)))
    for arm in called:
        for row, tested in zip(arm, layout.tested, strict=True):
            wrong[tested] += row != truth[tested]
            made[tested] += 1
    return wrong / made
