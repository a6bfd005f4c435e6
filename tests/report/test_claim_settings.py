"""A claim's own settings replace those of its file."""

from pathlib import Path

import pytest
from scipy import stats

from qfusion.report.claims import judge
from qfusion.runs import Evaluation, PlannedRun, Record


def findings(scores, *overrides):
    runs = []
    for seed, score in enumerate(scores):
        parameters = {"seed": seed, "model": "all"}
        evaluation = Evaluation("arm", "clean", None, {"share": score}, {}, {})
        runs.append(PlannedRun(parameters, Record(Path(), "toy", parameters, [evaluation], {}, {}, {})))
    claim = {"id": "x", "source": "Table", "published": "0.967", "score": "share", "where": {"model": "arm"}}
    claims = {
        "published_runs": 20,
        "rival": 100,
        "open_point": "the file's",
        "claims": [claim | o for o in overrides],
    }
    return judge("toy", claims, runs)


def test_published_runs_and_open_point():
    shared, own = findings([1, 2, 3], {}, {"published_runs": 3, "open_point": None})
    assert (shared.note, own.note) == ("the file's", None)
    for finding, runs in ((shared, 20), (own, 3)):
        assert finding.high == pytest.approx(2 + stats.t.ppf(0.975, 2) * (1 / 3 + 1 / runs) ** 0.5)


def test_a_step_keeps_the_interval_open_when_all_runs_tie():
    verdicts = [finding.verdict for finding in findings([1] * 20, {}, {"step": 1 / 3})]
    assert verdicts == ["ours higher", "consistent"]
