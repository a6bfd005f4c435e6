"""How many seeds and test cases a comparison needs.

Every function takes a `Spread`: the ``.spread`` of a pilot comparison, or a guess from `guess_spread`.
``cases`` is the size of one seed's test set, which in cross-validation is the whole data set.
"""

import math
from bisect import bisect_left
from collections.abc import Callable

from scipy import special

from qfusion.stats.training_sets import REUSE
from qfusion.stats.uncertainty import ALPHA, Spread, combine_variances

MOST_SEEDS = 10_000
MOST_CASES = 100_000_000


def guess_spread(
    *, disagreement: float = 0.1, systematic: float = 0.25, seed: float = 0.005, design: str = "fixed"
) -> Spread:
    """A spread for accuracy before any run.

    Parameters
    ----------
    disagreement
        The share of cases on which, in one seed, just one method is right. It is also the variance of a
        case's difference.
    systematic
        The part of that which repeats in every seed: 1 for methods without randomness.
    seed
        The seed-to-seed SD of the difference that an endless test set would show.
    design
        ``fixed`` or ``cross_validation``.

    Returns
    -------
    Spread
        For `power`, `detectable_gain`, `seeds_needed` and `cases_needed`.
    """
    if not (0 < disagreement <= 1 and 0 <= systematic <= 1 and seed >= 0):
        raise ValueError("disagreement and systematic are shares from 0 to 1, and seed cannot be negative.")
    if design not in ("fixed", "cross_validation"):
        raise ValueError("A guess covers the designs fixed and cross_validation. For others, run a pilot.")
    shared = disagreement * systematic
    return Spread(seed, math.sqrt(REUSE[design] * shared), math.sqrt(disagreement - shared))


def power(gain: float, spread: Spread, *, seeds: int, cases: int) -> float:
    """The chance that the 95% interval lies above zero when the true gain is ``gain``.

    From the noncentral t distribution, or from the chance of passing the interval's floor if that is lower.

    Parameters
    ----------
    gain
        The true gain, in the metric's units.
    spread
        The ``.spread`` of a pilot comparison, or a guess from `guess_spread`.
    seeds, cases
        The planned number of seeds, and of test cases in each.

    Returns
    -------
    float
        From 0 to 1.
    """
    if not isinstance(spread, Spread):
        raise TypeError("Planning needs a Spread. A comparison of bare scores or of one seed has none.")
    if not (0 <= gain < math.inf and seeds >= 2 and cases >= 2):
        raise ValueError("Planning needs a gain of at least 0, two seeds and two cases.")
    error, df = combine_variances(
        ((spread.seed**2 + spread.residual**2 / cases) / seeds, seeds - 1),
        (spread.case**2 / cases, cases - 1),
    )
    floor = spread.floor / cases
    if error == 0:
        return float(gain > floor)
    # SciPy's noncentral t returns NaN far out in its tail, where the power is 1.
    missed = special.nctdtr(df, gain / error, special.stdtrit(df, 1 - ALPHA / 2))
    return float(min(1.0 if math.isnan(missed) else 1 - missed, special.ndtr((gain - floor) / error)))


def detectable_gain(spread: Spread, *, seeds: int, cases: int, chance: float = 0.8) -> float:
    """The smallest true gain that this study detects with the given chance.

    Parameters
    ----------
    spread
        The ``.spread`` of a pilot comparison, or a guess from `guess_spread`.
    seeds, cases
        The planned number of seeds, and of test cases in each.
    chance
        The power wanted, from 0.5 to below 1.

    Returns
    -------
    float
        The gain at which `power` equals ``chance``, in the metric's units.
    """
    from scipy.optimize import brentq

    _check_chance(chance)
    high = 1e-6
    while power(high, spread, seeds=seeds, cases=cases) < chance:
        high *= 2
    return float(brentq(lambda gain: power(gain, spread, seeds=seeds, cases=cases) - chance, 0, high))


def seeds_needed(gain: float, spread: Spread, *, cases: int, chance: float = 0.8) -> int | None:
    """The fewest seeds that detect ``gain``, or None if the test set is too small for any number to do so.

    Parameters
    ----------
    gain
        The true gain, in the metric's units.
    spread
        The ``.spread`` of a pilot comparison, or a guess from `guess_spread`.
    cases
        The test cases of each seed.
    chance
        The power wanted, from 0.5 to below 1.

    Returns
    -------
    int or None
    """
    _check_chance(chance)
    return _fewest(lambda seeds: power(gain, spread, seeds=seeds, cases=cases) >= chance, MOST_SEEDS)


def cases_needed(gain: float, spread: Spread, *, seeds: int, chance: float = 0.8) -> int | None:
    """The fewest test cases that detect ``gain``, or None if the seeds are too few for any test set.

    Parameters
    ----------
    gain
        The true gain, in the metric's units.
    spread
        The ``.spread`` of a pilot comparison, or a guess from `guess_spread`.
    seeds
        The planned number of seeds.
    chance
        The power wanted, from 0.5 to below 1.

    Returns
    -------
    int or None
        Test cases for each seed.
    """
    _check_chance(chance)
    return _fewest(lambda cases: power(gain, spread, seeds=seeds, cases=cases) >= chance, MOST_CASES)


def _check_chance(chance: float) -> None:
    if not 0.5 <= chance < 1:
        raise ValueError(f"chance must be at least 0.5 and below 1, not {chance}.")


def _fewest(is_enough: Callable[[int], bool], most: int) -> int | None:
    count = bisect_left(range(most + 1), True, lo=2, key=is_enough)
    return count if count <= most else None
