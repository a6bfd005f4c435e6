"""A real scheduler and two worker processes, on loopback."""

import json
import os
import signal

import numpy as np
import pytest

from qfusion.runs import load_records

pytest.importorskip("distributed", reason="needs the cluster extra")


def test_a_cluster_survives_ctrl_c_a_failed_run_and_a_lost_worker(study, processes, tmp_path):
    contact = tmp_path / "scheduler.json"
    options = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")
    options += ("--scheduler-file", str(contact))
    processes.start("distributed.cli.dask_scheduler", *options, "--port", "0", cwd=tmp_path)
    processes.wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
    # The workers start outside the study, and are told no path inside it.
    for _ in range(2):
        processes.start(
            "distributed.cli.dask_worker", *options, "--nthreads", "1", "--no-nanny", cwd=tmp_path
        )
    address = json.loads(contact.read_text())["address"]
    command = ("qfusion", "run", "toy", "-p", "model", "hybrid", "--scheduler", address, "--jobs", "2")

    processes.make("hold-0")
    sweep = processes.start(*command, "--seeds", "0")
    processes.wait_until(processes.starts)
    sweep.send_signal(signal.SIGINT)
    assert processes.finish(sweep)[0] == 130
    processes.wait_until(lambda: not processes.live_kernels())

    processes.make("raise-2")
    sweep = processes.start(*command)
    processes.wait_until(lambda: processes.seeds_started().count(0) == 2)
    worker = [start.parent for start in processes.starts() if start.seed == 0][-1]
    assert worker in [process.pid for process in processes.started[1:3]]
    os.kill(worker, signal.SIGKILL)
    processes.wait_until(lambda: processes.seeds_started().count(0) == 3)
    processes.clear("hold-0")
    code, output = processes.finish(sweep)

    assert code == 1
    assert "1 of 3 runs failed" in output
    assert "ArithmeticError" in next(study.glob("results/executed/toy/*seed2*")).read_text(encoding="utf-8")
    assert (study / "book/runs/toy.ipynb").is_file()
    records = load_records("toy")
    assert [record.parameters["seed"] for record in records] == [0, 1]
    expected = np.random.default_rng(0).dirichlet([0.5, 0.5], size=4)
    np.testing.assert_array_equal(records[0].evaluations[0].probabilities, expected)
    processes.wait_until(lambda: not processes.live_kernels())
