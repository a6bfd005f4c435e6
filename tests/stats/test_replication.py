import numpy as np
import pytest

from qfusion.stats import prediction_interval, replication_verdict


@pytest.mark.parametrize(("ours", "published_runs"), [(3, 1), (5, 5), (20, 5)])
def test_interval_holds_the_mean_of_new_runs_95_times_in_100(ours, published_runs):
    runs = np.random.default_rng(0).normal(0.85, 0.02, (3000, ours + published_runs))
    low, high = np.array([prediction_interval(row[:ours], published_runs) for row in runs]).T
    published = runs[:, ours:].mean(axis=1)
    assert np.mean((low <= published) & (published <= high)) == pytest.approx(0.95, abs=0.012)


def test_step_keeps_identical_counts_from_giving_zero_width():
    assert prediction_interval([0.75] * 5, 1) == (0.75, 0.75)
    low, high = prediction_interval([0.75] * 5, 1, step=1 / 36)
    assert 0.5 / 36 < high - 0.75 == pytest.approx(0.75 - low)
    assert prediction_interval([0.7, 0.8], 1, step=1 / 36) == prediction_interval([0.7, 0.8], 1)


@pytest.mark.parametrize(
    ("published", "decimals", "verdict"),
    [
        (0.85, 2, "consistent"),
        (0.84, 2, "consistent"),
        (0.84, 3, "ours higher"),
        (0.87, 2, "consistent"),
        (0.87, 3, "ours lower"),
        (0.88, 2, "ours lower"),
    ],
)
def test_verdict_allows_for_rounding(published, decimals, verdict):
    assert replication_verdict(published, 0.845, 0.865, decimals=decimals) == verdict


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: prediction_interval([0.8], 5), "One run"),
        (lambda: prediction_interval([0.8, np.nan], 5), "missing"),
        (lambda: prediction_interval([0.8, 0.9], 0), "published_runs"),
        (lambda: replication_verdict(0.8654, 0.8, 0.9, decimals=2), "same units"),
        (lambda: replication_verdict(0.85, np.nan, 0.9, decimals=2), "Cannot judge"),
    ],
)
def test_bad_input_is_refused_with_the_reason(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_too_wide_an_interval_confirms_nothing_but_can_still_miss():
    verdicts = [replication_verdict(each, 0.006, 0.567, decimals=3, widest=0.25) for each in (0.205, 0.9)]
    assert verdicts == ["not testable", "ours lower"]
