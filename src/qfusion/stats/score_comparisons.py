"""Compare two methods from bare scores, one for each seed."""

import numpy as np
from numpy.typing import ArrayLike

from qfusion.stats.designs import DESIGNS
from qfusion.stats.predictions import check_choice, paired_scores
from qfusion.stats.training_sets import REUSE
from qfusion.stats.uncertainty import Uncertainty, combine_variances
from qfusion.stats.verdicts import Comparison, conclude

_NO_DESIGN = "no design was stated, and scores from a shared test set cannot show what new cases would change"


def compare_scores(
    a: ArrayLike,
    b: ArrayLike,
    *,
    higher_is_better: bool,
    metric: str = "score",
    design: str | None = None,
    margin: float = 0.01,
    test_fraction: float | None = None,
    test_cases: int | None = None,
) -> Comparison:
    """Compare two methods from one score a seed, such as an RMSE. Predictions, in `compare`, say more.

    Parameters
    ----------
    a, b
        Scores of shape (seeds,), paired by position.
    higher_is_better
        False for a loss.
    metric
        The score's name, for the sentence.
    design
        With d the seeds' differences, the variance of their mean is taken as follows.

        - ``independent``, a data set for each seed: var(d) / seeds, which gives the paired t interval.
        - ``repeated_splits``: var(d) × (1 / seeds + f / (1 − f)), Nadeau and Bengio's correction.
        - ``fixed`` or ``cross_validation``, for accuracies only: var(d) / seeds, plus the most that the
          shared cases could add, which is when the two methods never err on the same case.
        - None: the paired t interval, which then holds over seeds alone, and no verdict.
    margin
        The largest difference that does not matter, in the scores' units.
    test_fraction
        For ``repeated_splits``, required: f, the share of cases held out.
    test_cases
        If the scores are accuracies from 0 to 1, the size of one seed's test set. The interval then keeps the
        width that so many cases leave open, even if the differences never vary.

    Returns
    -------
    Comparison
        The gain of ``a``, with its 95% interval, p-value and verdict.
    """
    if design is not None:
        check_choice("design", design, DESIGNS)
    scores = np.array(paired_scores(a, b))
    differences = scores[0] - scores[1] if higher_is_better else scores[1] - scores[0]
    seeds = len(differences)
    if seeds < 2:
        raise ValueError("One pair of scores has no spread, so it gives no interval. Run more seeds.")
    if test_fraction is not None and design != "repeated_splits":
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
    parts = [(variance / seeds, seeds - 1.0)]
    test_sets = float(seeds)  # worth of distinct cases
    if design == "repeated_splits":
        if test_fraction is None or not 0 < test_fraction < 1:
            raise ValueError("Repeated splits need test_fraction, the share held out, between 0 and 1.")
        parts = [(variance * (1 / seeds + test_fraction / (1 - test_fraction)), seeds - 1.0)]
        test_sets = (1 - (1 - test_fraction) ** seeds) / test_fraction
    elif design in ("fixed", "cross_validation"):
        if test_cases is None:
            raise ValueError(
                "When all seeds share their test cases, scores cannot show how much new cases would change "
                "the result. Pass the predictions to compare, or test_cases= if the scores are accuracies."
            )
        both = scores.mean(axis=1).sum()
        disagreement = min(both, 2 - both)
        df = max(test_cases - 1.0, 1.0)
        parts.append((REUSE[design] * (disagreement - differences.mean() ** 2) / df, df))
        test_sets = 1.0

    return conclude(
        scores,
        differences,
        Uncertainty(
            *combine_variances(*parts), cases=np.inf if test_cases is None else test_cases * test_sets
        ),
        span=np.inf if test_cases is None else 1.0,
        margin=margin,
        spread=None,
        reason=None if design else _NO_DESIGN,
        metric=metric,
        in_percent=test_cases is not None,
        design=design or "not stated",
        generalises_over=DESIGNS[design].format(units="cases") if design else "seeds alone",
        cases=None,
        groups=None,
    )
