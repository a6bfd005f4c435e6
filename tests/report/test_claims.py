import json

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

from qfusion.cli import app
from qfusion.report.claims import judge

SCORES = {"a": [0.80, 0.84, 0.82, 0.86], "b": [0.79, 0.80, 0.82, 0.81]}


@pytest.fixture
def runs(planned, evaluation):
    return [planned(seed, m, evaluation(m, score)) for m in SCORES for seed, score in enumerate(SCORES[m])]


def finding(runs, published, **options):
    claim = {
        "id": "x",
        "source": "Table 1",
        "published": published,
        "score": "accuracy",
        "where": {"model": "a"},
    }
    return judge("paper", {"published_runs": 5, "claims": [claim | options]}, runs)[0]


@pytest.mark.parametrize(
    ("published", "verdict"),
    [("0.85", "consistent"), ("0.70", "ours higher"), ("0.900", "ours lower"), ("0.9", "consistent")],
)
def test_a_figure_is_judged_within_its_rounding(runs, published, verdict):
    found = finding(runs, published)
    spread = np.std(SCORES["a"], ddof=1) * np.sqrt(1 / 4 + 1 / 5)
    assert (found.low, found.high) == pytest.approx(stats.t.interval(0.95, 3, 0.83, spread))
    assert (found.verdict, found.runs) == (verdict, 4)


def test_a_gain_is_paired_by_seed(runs):
    found = finding(runs[:4] + runs[:3:-1], "0.02", minus={"model": "b"})
    spread = np.std(np.subtract(*SCORES.values()), ddof=1) * np.sqrt(1 / 4 + 1 / 5)
    assert (found.low, found.high) == pytest.approx(stats.t.interval(0.95, 3, 0.025, spread))


def test_one_missing_record_is_not_averaged_around(runs, planned):
    found = finding([*runs, planned(4, "a")], "0.83")
    assert (found.verdict, found.ours) == ("missing", None)
    assert "seed 4" in found.note


def test_an_untestable_claim_keeps_its_reason(runs):
    found = finding(runs, "0.83", not_testable="No data.")
    assert (found.verdict, found.note) == ("not testable", "No data.")


def test_a_figure_in_an_interval_that_tests_nothing_is_not_consistent(planned, evaluation):
    runs = [planned(seed, "a", evaluation("a", score)) for seed, score in enumerate([0.2, 0.5, 0.3, 0.6])]
    found = finding(runs, "0.4")
    assert found.verdict == "not testable" and found.low < 0.4 < found.high
    assert finding(runs, "0.4", widest=1).verdict == "consistent"


def test_an_unquoted_figure_is_refused(runs):
    with pytest.raises(ValueError, match="trailing zeros"):
        finding(runs, 0.8)


def test_the_command_lists_the_studys_claims_as_missing_without_records(tmp_path):
    command = ["claims", "--out", str(tmp_path)]
    rows = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert {"paper", "id", "published", "ours", "low", "high", "verdict"} <= rows[0].keys()
    assert {row["verdict"] for row in rows} == {"missing", "not testable"}
    assert "hybrid-test-accuracy" in CliRunner().invoke(app, command).stdout
