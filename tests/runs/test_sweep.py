"""Real sweeps, with real kernels, and the faults that they must survive."""

import signal
import sys
from dataclasses import replace

import numpy as np
import pytest

from qfusion.runs import Record, load_records

SWEEP = ("qfusion", "run", "toy", "-p", "model", "hybrid")


def recorded_seeds(folder=None):
    return [record.parameters["seed"] for record in load_records("toy", folder)]


def test_a_sweep_records_the_plan_and_publishes_its_first_run(study, processes):
    code, output = processes.run(*SWEEP, "--seeds", "0,9", "--jobs", "2")
    assert code == 0, output
    assert (recorded_seeds(), recorded_seeds("results")) == ([0], [9])
    assert "Records in book/results" in output
    assert "Records in results" in output
    assert " s left" in output
    assert load_records("toy")[0].provenance["threads"] == 1
    assert len(list(study.glob("results/executed/toy/*.ipynb"))) == 2

    page = (study / "book/runs/toy.ipynb").read_text(encoding="utf-8")
    assert "Working in … with …" in page
    for debris in (str(study.parent), sys.prefix, '"papermill"', '"stderr"'):
        assert debris not in page

    code, output = processes.run(*SWEEP, "--seeds", "0,9")
    assert (code, processes.seeds_started()) == (0, [0, 9])


def test_bare_papermill_and_a_sweep_write_the_same_record(study, processes):
    note = '--a "b" \\ {c} ../é=\n'
    options = ("-p", "seed", "3", "-p", "rate", "2", "-p", "augment", "true", "-p", "note", note)
    bare = processes.start("papermill", "toy.py", "out.ipynb", *options, cwd="notebooks")
    swept = processes.start(*SWEEP, *options, "--out", "swept")
    for process in (bare, swept):
        code, output = processes.finish(process)
        assert code == 0, output
    (first,), (second,) = load_records("toy", "results"), load_records("toy", "swept")
    assert first.path.name == second.path.name
    assert second.parameters["note"] == note
    np.testing.assert_array_equal(first.evaluations[0].probabilities, second.evaluations[0].probabilities)
    assert not (study / "book").exists()


def test_an_error_a_dead_kernel_and_a_failed_write_stop_no_other_run(study, processes):
    faults = ("raise-0", "die-1", "fill-disk-2")
    for fault in faults:
        processes.make(fault)
    sweep = (*SWEEP, "--seeds", "0-3", "--jobs", "2", "--out", "out")
    code, output = processes.run(*sweep)
    assert code == 1
    for reason in ("the loss is [red]nan[/red]", "The kernel died", "File too large", "3 of 4 runs failed"):
        assert reason in output
    kept = [line.partition(" kept at ")[2] for line in output.splitlines() if " kept at " in line]
    assert [(study / path).is_file() for path in kept] == [True] * 3
    assert [path.name[:12] for path in (study / "out/toy").iterdir()] == ["hybrid-seed3"]
    assert not processes.live_kernels()

    for fault in faults:
        processes.clear(fault)
    assert processes.run(*sweep)[0] == 0
    assert recorded_seeds("out") == [0, 1, 2, 3]
    assert processes.seeds_started() == [0, 0, 1, 1, 2, 2, 3]


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_stopped_sweep_leaves_no_kernel_and_resumes(processes, stop, code):
    processes.make("hold-1")
    sweep = processes.start(*SWEEP, "--seeds", "0-1", "--jobs", "1")
    processes.wait_until(lambda: processes.seeds_started() == [0, 1])
    sweep.send_signal(stop)
    assert processes.finish(sweep)[0] == code
    assert "Traceback" not in sweep.output()
    processes.wait_until(lambda: not processes.live_kernels())
    assert recorded_seeds() == [0]

    processes.clear("hold-1")
    assert processes.run(*SWEEP, "--seeds", "0-1")[0] == 0
    assert (recorded_seeds(), processes.seeds_started()) == ([0, 1], [0, 1, 1])


@pytest.mark.parametrize("fault", ["truncated", "a changed array"])
def test_a_damaged_record_is_run_again(processes, write_record, fault):
    write_record(seed=0)
    write_record(seed=2)
    path = write_record(seed=1)
    replace(Record.read(path), arrays={"curve": np.arange(9.0)}).write()
    content = bytearray(path.read_bytes())
    content[content.index(b"PK\x01\x02") - 9] ^= 0xFF  # near the end of the last array
    path.write_bytes(content[:100] if fault == "truncated" else content)
    code, output = processes.run(*SWEEP)
    assert code == 0
    assert f"{path.name} is damaged" in output
    assert (recorded_seeds(), processes.seeds_started()) == ([0, 1, 2], [1])


def test_two_sweeps_on_one_folder_share_the_work(processes):
    processes.make("hold-0")
    first = processes.start(*SWEEP, "--seeds", "0-1", "--jobs", "1")
    processes.wait_until(processes.starts)
    second = processes.start(*SWEEP, "--seeds", "0-1", "--jobs", "1")
    processes.wait_until(lambda: "[1/2]" in second.output())
    assert second.poll() is None  # It may not report success while a run is missing.
    processes.clear("hold-0")
    for sweep in (first, second):
        code, output = processes.finish(sweep)
        assert (code, output.count("done elsewhere")) == (0, 1)
    assert (recorded_seeds(), processes.seeds_started()) == ([0, 1], [0, 1])


def test_a_notebook_that_saves_nothing_fails(study, processes):
    notebook = study / "notebooks/toy.py"
    notebook.write_text(notebook.read_text().replace("run.save()", ""))
    code, output = processes.run(*SWEEP, "--seeds", "0")
    assert code == 1
    assert "wrote no record" in output
