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
    found = finding(runs, published, rival=0.5)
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


def runs_scoring(scores, planned, evaluation):
    return [planned(seed, "a", evaluation("a", score)) for seed, score in enumerate(scores)]


@pytest.mark.parametrize(
    ("scores", "published", "verdict"),
    [
        ([0.92, 0.98, 0.93, 0.97], "0.95", "not testable"),  # It holds 0.90 too, which is twice the errors.
        ([0.62, 0.68, 0.63, 0.67], "0.65", "consistent"),  # As wide, but twice the errors is 0.30.
        ([0.1, 0.3, 0.15, 0.25], "0.20", "not testable"),  # It holds half the score.
        ([0.92, 0.98, 0.93, 0.97], "0.85", "ours higher"),
    ],
)
def test_a_share_counts_only_if_its_interval_could_tell_it_from_a_rival(
    planned, evaluation, scores, published, verdict
):
    found = finding(runs_scoring(scores, planned, evaluation), published, published_runs=2)
    assert found.verdict == verdict
    assert 0 <= found.low < found.high <= 1


def test_a_claim_may_name_its_own_rival_or_widest_interval(runs):
    assert finding(runs, "0.83", rival=0.81).verdict == "not testable"
    assert finding(runs, "0.83", widest=0.05).verdict == "not testable"


def test_a_gain_counts_only_if_its_interval_excludes_no_gain(runs, planned, evaluation):
    found = finding(runs, "0.02", minus={"model": "b"})
    assert found.low < 0 < 0.02 < found.high and found.verdict == "not testable"
    lower = [planned(seed, "b", evaluation("b", score - 0.1)) for seed, score in enumerate(SCORES["b"])]
    assert finding(runs[:4] + lower, "0.12", minus={"model": "b"}).verdict == "consistent"


@pytest.mark.parametrize(("in_band", "verdict"), [(20, "ours lower"), (90, "consistent")])
def test_a_claim_on_most_of_a_histogram(planned, evaluation, in_band, verdict):
    runs = runs_scoring([0, 0, 0], planned, evaluation)
    for seed, run in enumerate(runs):
        run.record.arrays["counts"] = np.array([5, in_band + seed - 1, 96 - in_band - seed, 0])
    found = finding(runs, "0.50", histogram="counts", between=[0.25, 0.5], at_least=True)
    assert (found.ours, found.verdict) == (pytest.approx(in_band / 100), verdict)


def test_an_unquoted_figure_is_refused(runs):
    with pytest.raises(ValueError, match="trailing zeros"):
        finding(runs, 0.8)


def test_the_command_lists_the_studys_claims_as_missing_without_records(tmp_path):
    command = ["claims", "--out", str(tmp_path)]
    rows = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert {"paper", "id", "published", "ours", "low", "high", "verdict"} <= rows[0].keys()
    assert {row["verdict"] for row in rows} == {"missing", "not testable"}
    assert "hybrid-test-accuracy" in CliRunner().invoke(app, command).stdout
