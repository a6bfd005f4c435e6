import numpy as np
import pingouin
import pytest

from qfusion.stats import Spread, cases_needed, compare, detectable_gain, guess_spread, power, seeds_needed

SPREAD = guess_spread(disagreement=0.2, systematic=0.25, seed=0.0)


def study(rng, gain, seeds, cases):
    """Just one arm is right on 20% of cases; on a quarter of those it is the same arm in every seed."""
    steady = rng.random(cases) < 0.25
    draw = np.where(steady, rng.random(cases), rng.random((seeds, cases)))
    return compare(np.ones(cases, bool), draw < 0.9 + gain / 2, draw > 0.1 + gain / 2)


def test_seeds_alone_match_the_paired_t_test():
    spread = Spread(seed=0.02, case=0, residual=0)
    needed = pingouin.power_ttest(d=0.5, power=0.8, contrast="paired")
    assert seeds_needed(0.01, spread, cases=10**6) == np.ceil(needed)
    d = pingouin.power_ttest(n=5, power=0.8, contrast="paired")
    assert detectable_gain(spread, seeds=5, cases=10**6) == pytest.approx(0.02 * d, rel=1e-3)


def test_planned_power_is_what_compare_delivers():
    rng, gain = np.random.default_rng(0), detectable_gain(SPREAD, seeds=5, cases=400)
    assert np.mean([study(rng, gain, 5, 400).verdict == "better" for _ in range(500)]) == pytest.approx(
        0.8, abs=0.07
    )


def test_a_pilot_recovers_the_spread():
    found = study(np.random.default_rng(0), 0, 20, 5000).spread
    assert (found.case, found.residual) == pytest.approx((SPREAD.case, SPREAD.residual), rel=0.1)
    assert found.seed < 0.005


def test_counts_are_the_fewest_that_suffice():
    cases = cases_needed(0.02, SPREAD, seeds=5)
    assert power(0.02, SPREAD, seeds=5, cases=cases - 1) < 0.8 <= power(0.02, SPREAD, seeds=5, cases=cases)


def test_one_resource_cannot_make_up_for_the_other():
    assert seeds_needed(0.01, SPREAD, cases=156) is None
    assert cases_needed(0.01, guess_spread(seed=0.02), seeds=5) is None


def test_no_gain_below_the_floor_is_detected():
    assert detectable_gain(Spread(0, 0, 0), seeds=5, cases=150) == pytest.approx(0.02)


def test_a_huge_gain_is_certain():
    assert power(0.9, guess_spread(), seeds=1000, cases=10**7) == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda: guess_spread(disagreement=10),
        lambda: guess_spread(design="independent"),
        lambda: power(-0.01, SPREAD, seeds=5, cases=100),
        lambda: power(0.01, SPREAD, seeds=1, cases=100),
        lambda: seeds_needed(0.01, SPREAD, cases=100, chance=80),
    ],
)
def test_impossible_plans_are_refused(call):
    with pytest.raises(ValueError):
        call()
