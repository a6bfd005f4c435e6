"""What `run` and `status` do before any kernel starts. Real sweeps are in tests/runs/test_sweep.py."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from qfusion.cli import main
from qfusion.runs import Record, planned_records, planned_runs
from qfusion.runs.record import record_path


@pytest.fixture
def qfusion(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[1] / "runs/study", tmp_path / "study"))

    def call(command):
        monkeypatch.setattr(sys, "argv", ["qfusion", *command.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return call


def record(parameters, seconds, **provenance):
    path = record_path(Path("book/results"), "toy", parameters)
    provenance |= {"finished": "2026-01-01", "seconds": seconds}
    Record(path, "toy", parameters, [], {}, {}, provenance).write()


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("tyo", "The study has: lesson, toy"),
        ("toy -p modle twin", "It has: seed, model, augment, rate, note"),
        ("toy -p rate fast", "must be a finite number"),
        ("toy -p rate nan", "must be a finite number"),
        ("toy -p augment maybe", "true or false"),
        ("toy -p seed -1", "Cannot read the seeds"),
        ("toy -p model", "needs a value"),
        ("toy --seeds 0-999999999", "the limit is 10,000"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(qfusion, arguments, reason):
    code, output = qfusion(f"run {arguments}")
    assert code == 2
    assert reason in output
    assert [path.name for path in Path().iterdir()] == ["notebooks"]


def test_an_unusable_folder_is_refused_before_any_run(qfusion):
    Path("file").touch()
    code, output = qfusion("run --out file/records")
    assert code == 2
    assert "Not a directory" in output


def test_status_names_missing_seeds_and_estimates_from_like_runs(qfusion):
    assert "7 missing, 1 at a time: time left not yet known" in qfusion("status --jobs 1")[1]
    hybrid, twin = planned_runs("toy")[:2]
    record(hybrid, 9000, cpu_seconds=3600)  # on a shared core
    record(twin | {"seed": 1}, 600, cpu_seconds=2400)  # on four cores
    code, output = qfusion("status --jobs 2")
    assert code == 0
    assert [" ".join(line.split()) for line in output.splitlines()] == [
        "toy: 2 of 7 runs done",
        "model=hybrid augment=False 1/3 missing seeds 1-2",
        "model=twin augment=False 1/3 missing seeds 0,2",
        "model=twin augment=True 0/1 missing seeds 0",
        # (2 × 60 min + 2 × 10 min) / 2 jobs. Those runs say nothing of one with augmentation.
        "5 missing, 2 at a time: about 1 h 10 min for 4, and not known for 1 with no finished seed.",
    ]
    record(planned_runs("toy")[-1], 1)
    assert "4 missing, 2 at a time: about 1 h 10 min left." in qfusion("status --jobs 2")[1]


def test_status_lists_the_runs_outside_the_plan_and_counts_drafts(qfusion):
    planned = planned_runs("toy")[0]
    for changes in ({}, {"seed": 7}, *({"seed": seed, "rate": 0.1} for seed in (0, 1, 5))):
        record(planned | changes, 1)
    Path("book/results").rename("mine")
    shutil.copytree("mine/toy", "mine/toy/drafts")
    assert qfusion("status --out mine")[1].splitlines()[-4:] == [
        "toy, not in the plan (`qfusion verdicts --out` judges such runs):",
        "  rate=0.1  seeds 0-1,5",
        "  the defaults  seeds 7",
        "toy, drafts, which count nowhere: 5",
    ]


def test_a_finished_plan_needs_no_run(qfusion):
    for parameters in planned_runs("toy"):
        record(parameters, 1)
    assert qfusion("run notebooks/toy.py") == (0, "Records in book/results: 7 already done, 0 to run.\n")
    assert "Nothing is missing" in qfusion("status")[1]


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("rate = 1", 0, "7 already done"),
        ("rate: float = 0.5\nwidth: int = 3", 2, "Add `width: VALUE` to `defaults` of toy"),
        ("rate: int = 1", 2, "is declared as int, but is 0.5"),
        ("", 2, "lacks 'rate'"),
    ],
)
def test_a_sweep_takes_the_plans_defaults_for_the_notebooks_parameters(qfusion, line, code, message):
    for parameters in planned_runs("toy"):
        record(parameters, 1)
    notebook = Path("notebooks/toy.py")
    notebook.write_text(notebook.read_text().replace("rate: float = 0.5", line))
    found, output = qfusion("run")
    assert found == code and message in output


def test_output_survives_a_legacy_code_page(qfusion):
    command = [sys.executable, "-c", "from qfusion.cli import main; main()", "run", "--out", "Ω−"]
    for parameters in planned_runs("toy"):
        record(parameters, 1)
    Path("book/results").rename("Ω−")
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert done.stdout.decode().startswith("Records in Ω−: 7 already done"), done.stderr


FOLLOW_UP = """
  follow_ups:
    slow:
      on_request: true
      about: free text
      runs: [{seeds: 0-1, parameters: {rate: [0.1, 0.5]}}]
"""


@pytest.fixture
def follow_up(qfusion):
    plan = Path("notebooks/plan.yml")
    plan.write_text(plan.read_text() + FOLLOW_UP)
    return plan


def test_a_follow_up_is_swept_with_the_first_plan_and_read_apart(qfusion, follow_up):
    assert (len(planned_records("toy")), len(planned_records("toy", follow_up="slow"))) == (7, 4)
    assert "toy: 0 of 9 runs done" in qfusion("status")[1]
    for parameters in planned_runs("toy", follow_up="slow"):
        record(parameters, 1)
    assert qfusion("run --follow-up slow") == (0, "Records in book/results: 4 already done, 0 to run.\n")
    follow_up.write_text(follow_up.read_text().replace("on_request: true", ""))
    assert qfusion("run -p rate 0.1") == (0, "Records in book/results: 2 already done, 0 to run.\n")
    assert "It has: slow" in qfusion("run --follow-up slwo")[1]


def test_a_follow_up_on_request_is_swept_only_by_name(qfusion, follow_up):
    for parameters in planned_runs("toy"):
        record(parameters, 1)
    code, output = qfusion("run")
    assert code == 0
    assert "left out: 2." in output and "7 already done, 0 to run" in output
    assert "left out: 1." in qfusion("run --seeds 0")[1]
    assert qfusion("run -p seed 0") == (0, "Records in book/results: 3 already done, 0 to run.\n")
    assert "swept only with `--follow-up NAME`: 2." in qfusion("status")[1]


def test_a_value_that_is_planned_only_on_request_overrides_the_first_plan(qfusion, follow_up):
    follow_up.write_text(follow_up.read_text().replace("rate: [0.1, 0.5]", "rate: 0.1, note: far"))
    for parameters in planned_runs("toy"):
        record(parameters | {"rate": 0.1}, 1)
    code, output = qfusion("run -p rate 0.1 --out book/results")
    assert (code, output) == (0, "Records in book/results: 7 already done, 0 to run.\n")


def test_a_trial_does_not_multiply_by_the_follow_ups(qfusion, follow_up):
    record(planned_runs("toy")[0] | {"note": "trial"}, 1)
    code, output = qfusion("run toy --seeds 0 -p model hybrid -p note trial --out book/results")
    assert (code, output) == (0, "Records in book/results: 1 already done, 0 to run.\n")


def test_only_a_follow_up_on_request_may_lack_records(qfusion, follow_up):
    code, output = qfusion("verify --strict --follow-up slow -p rate 0.1")
    assert code == 0
    assert "0 of 2 runs are recorded, with 2 still to come" in output
    assert qfusion("verify --follow-up slow -p rate 0.5 --seeds 0")[0] == 1  # The first plan has it too.
    follow_up.write_text(follow_up.read_text().replace("on_request: true", ""))
    code, output = qfusion("verify --follow-up slow -p rate 0.1")
    assert code == 1 and "is missing" in output
