from dataclasses import replace

import pytest

from qfusion.report.reruns import rounds_alike
from qfusion.report.spot_checks import SpotCheck, spot_check_faults
from qfusion.runs import Record, load_records

ONE_RUN = ("toy", "--seeds", "1", "-p", "model", "hybrid")


def test_a_full_rerun_finds_a_change_that_the_first_steps_miss(study, processes):
    assert processes.run("qfusion", "run", *ONE_RUN)[0] == 0
    [record] = load_records("toy")
    # Too slow for `verify` to rerun unasked, and made by another version of qfusion.
    versions = record.provenance["versions"] | {"qfusion": "0.0.1"}
    replace(record, provenance=record.provenance | {"seconds": 600, "versions": versions}).write()
    code, output = processes.run("qfusion", "verify", *ONE_RUN, "--full")
    assert code == 0, output
    assert "repeats every score and prediction exactly" in output and output.endswith("Verified.\n")

    notebook = study / "notebooks/toy.py"
    notebook.write_text(notebook.read_text().replace("[rate, rate]", "[rate, 2 * rate]"))
    code, output = processes.run("qfusion", "verify", *ONE_RUN, "--full")
    assert code == 1
    assert "starts as its record does, and ends differently" in output

    [record] = load_records("toy")
    replace(record, provenance=record.provenance | {"processor": "another"}).write()
    code, output = processes.run("qfusion", "verify", *ONE_RUN, "--full")
    assert code == 0
    assert "can't be expected to repeat exactly" in output


def test_a_quick_run_is_rerun_unasked_and_our_own_os_error_fails(study, processes):
    assert processes.run("qfusion", "run", *ONE_RUN)[0] == 0
    [record] = load_records("toy")
    replace(record, provenance=record.provenance | {"seconds": 1}).write()
    notebook = study / "notebooks/toy.py"
    text = notebook.read_text()

    notebook.write_text(text.replace("labels = [0, 1, 1, 0]", "labels = [1, 1, 1, 0]"))
    code, output = processes.run("qfusion", "verify", *ONE_RUN)
    assert code == 1 and "hybrid, clean: its labels differ" in output

    notebook.write_text(text.replace("run.add_fingerprint", "open('mistyped.txt'); run.add_fingerprint"))
    code, output = processes.run("qfusion", "verify", *ONE_RUN)
    assert code == 1 and "FileNotFoundError" in output and "not checked" not in output


@pytest.mark.parametrize(
    ("first_loss", "score", "is_fault"),
    [(0.7, 0.5, False), (0.7, 0.501, True), (0.70001, 0.501, False), (0.70001, 0.52, True)],
)
def test_only_other_arithmetic_excuses_a_change_and_only_a_small_one(
    write_record, first_loss, score, is_fault
):
    def record(first_loss, score):
        machine = {"processor": "p", "versions": {}, "threads": 1}
        stored = Record.read(write_record(scores={"rmse": score}))
        return replace(stored, fingerprints={"net": {"loss": [first_loss]}}, provenance=machine)

    spot_check = SpotCheck(record(0.7, 0.5), tolerance=0.01)
    assert any(spot_check_faults(spot_check, record(first_loss, score))) == is_fault


@pytest.mark.parametrize(("device", "must_repeat"), [("cpu", True), ("cuda", False), ("cuda:1", False)])
def test_only_a_cpu_must_repeat_itself(write_record, device, must_repeat):
    record = replace(
        Record.read(write_record()),
        parameters={"device": device},
        fingerprints={"net": {"loss": [0.7]}},
        provenance={"processor": "p", "versions": {}, "threads": 1},
    )
    assert rounds_alike(record, record) == must_repeat
