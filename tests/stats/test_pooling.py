from types import SimpleNamespace

import numpy as np
import pytest
from scipy import optimize, stats

from qfusion.stats.pooling import pool


def result(gain, error, metric="accuracy"):
    half = stats.norm.ppf(0.975) * error
    return SimpleNamespace(difference=gain, low=gain - half, high=gain + half, metric=metric)


def pool_sets(gains, errors):
    return pool({name: [result(*pair)] for name, pair in enumerate(zip(gains, errors, strict=True))})


def test_it_solves_paule_and_mandels_equation():
    gains, errors = np.array([0.03, -0.01, 0.002, 0.015, -0.02]), np.array([0.01, 0.004, 0.001, 0.006, 0.02])

    def excess(between):
        weights = 1 / (errors**2 + between)
        return weights @ (gains - np.average(gains, weights=weights)) ** 2 - 4

    between = optimize.brentq(excess, 0, 1, xtol=1e-14)
    weights = 1 / (errors**2 + between)
    mean, variance = np.average(gains, weights=weights), 1 / weights.sum()
    found = pool_sets(gains, errors)
    assert (found.low, found.high) == pytest.approx(stats.t.interval(0.95, 4, mean, variance**0.5), rel=1e-3)
    assert found.between_sd == pytest.approx(between**0.5, rel=1e-3)


def coverage(sets, between):
    generator, errors, held = np.random.default_rng(0), np.geomspace(0.001, 0.02, sets), []
    for _ in range(500):
        found = pool_sets(generator.normal(generator.normal(0.005, between, sets), errors), errors)
        held.append(found.low < 0.005 < found.high)
    return np.mean(held)


@pytest.mark.parametrize("between", [0, 0.01])
def test_the_interval_holds_the_mean(between):
    assert coverage(11, between) > 0.91


@pytest.mark.parametrize("sets", [2, 4])
def test_with_few_unlike_data_sets_it_holds_it_about_nine_times_in_ten_as_the_conclusions_say(sets):
    assert coverage(sets, between=0.01) == pytest.approx(0.9, abs=0.03)


def test_more_models_on_one_data_set_give_it_no_more_weight():
    sets = {"a": [result(0.02, 0.005)], "b": [result(0, 0.005)], "c": [result(-0.01, 0.01)]}
    assert pool(sets | {"a": sets["a"] * 32}).gain == pytest.approx(pool(sets).gain)


def test_too_few_data_sets_and_mixed_metrics_are_refused():
    with pytest.raises(ValueError, match="2 data sets or more"):
        pool_sets([0], [1])
    with pytest.raises(ValueError, match="different metrics"):
        pool({metric: [result(0, 1, metric)] for metric in ("accuracy", "F1", "AUC")})
