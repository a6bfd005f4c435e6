"""The committed simulation results, and a short rerun of the code that made them."""

import importlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid

from qfusion.stats import DESIGNS, METRICS

FOLDER = Path(__file__).parents[2] / "book" / "simulations"
REPETITIONS = 400


@pytest.fixture
def simulate(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return importlib.import_module("simulate")


@pytest.fixture(scope="module")
def recorded():
    return pd.read_csv(FOLDER / "calibration.csv")


def test_recorded_intervals_miss_at_most_7_percent(recorded, simulate):
    assert list(recorded["scenario"]) == [scenario.name for scenario in simulate.scenarios()]
    promised = recorded[recorded["family"] != "limits"]
    assert (promised["repetitions"] >= 2000).all()
    assert promised["missed"].max() <= 0.07
    nulls = promised[(promised["truth"] == 0) & (promised["seeds"] == 5)]
    assert (set(nulls["design"]), set(nulls["metric"])) == (set(DESIGNS), set(METRICS))


def test_the_record_comes_from_this_code(recorded, simulate):
    row = simulate.calibrate(next(simulate.scenarios()))
    columns = ["missed", "half_width"]
    assert [row[column] for column in columns] == pytest.approx(list(recorded.loc[0, columns]), rel=0.02)


@pytest.mark.parametrize(
    ("family", "name", "design", "metric"),
    [
        ("invented", "seeds matter most", "fixed", "accuracy"),
        ("metrics", "27% positive", "fixed", "f1"),
        ("true gain", "overconfident", "fixed", "log_loss"),
        ("groups", "uneven groups", "fixed", "accuracy"),
        ("learners", "network", "fixed", "accuracy"),
        ("learners", "linear, random labels", "cross_validation", "accuracy"),
        ("learners", "linear, random labels", "repeated_splits", "accuracy"),
        ("learners", "linear", "independent", "accuracy"),
        ("few seeds", "500 cases, luck of the seed 0.3", "fixed", "accuracy"),
        ("dominant groups", "2 of 200 cases and 30 of one", "fixed", "accuracy"),
        ("rare bad groups", "a fails in 5% of groups", "fixed", "accuracy"),
        ("rare bad groups", "a fails in 5% of groups", "fixed", "balanced_accuracy"),
        ("overconfidence", "certain of 30% of 156 cases, 4.0% wrong", "fixed", "log_loss"),
        ("feature selection", "1 of 200 features, 60 cases", "cross_validation", "accuracy"),
        ("bare scores", "linear", "repeated_splits", "accuracy"),
    ],
)
def test_a_short_rerun_is_calibrated(recorded, simulate, family, name, design, metric):
    row = recorded.query(
        "family == @family and scenario == @name and design == @design and metric == @metric"
    )
    result = simulate.calibrate(list(simulate.scenarios())[row.index[0]], REPETITIONS)
    assert result["missed"] <= stats.binom.ppf(0.99, REPETITIONS, 0.05) / REPETITIONS
    # A wider interval would pass the line above.
    assert result["half_width"] == pytest.approx(row["half_width"].iloc[0], rel=0.05)


def test_seeds_alone_are_not_calibrated(simulate):
    rates = simulate.rivals(20, 0.0, 200)
    assert rates["seeds_only"] > 0.25 and rates["compare"] < 0.09


def test_the_recorded_cost_of_the_floor_for_groups_comes_from_this_code(simulate):
    row = pd.read_csv(FOLDER / "groups.csv").query("groups == 40 and gain == 0.05").iloc[0]
    assert simulate.group_floors(40, 0.05) == pytest.approx(row.to_dict(), abs=0.002)


def test_the_hand_written_learners_match_scikit_learn(simulate):
    rng = np.random.default_rng(0)
    X, y, trains = rng.normal(size=(80, 3)), rng.integers(0, 2, 80), rng.random((2, 80)) < 0.7
    with_ones = np.c_[X, np.ones(80)]
    linear = [
        Ridge(fit_intercept=False).fit(with_ones[t], 2 * y[t] - 1).predict(with_ones) > 0 for t in trains
    ]
    nearest = [KNeighborsClassifier(1).fit(X[t], y[t]).predict(X) for t in trains]
    assert np.array_equal(simulate.worlds.linear(rng, X, y, trains), linear)
    assert np.array_equal(simulate.worlds.neighbour(rng, X, y, trains), nearest)

    selected = []
    for t in trains:
        best = np.argsort(np.ptp(NearestCentroid().fit(X[t], y[t]).centroids_, axis=0))[-2:]
        selected.append(NearestCentroid().fit(X[t][:, best], y[t]).predict(X[:, best]))
    assert np.array_equal(simulate.worlds.select_features(rng, X, y, trains, keep=2), selected)
