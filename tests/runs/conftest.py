import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest

import qfusion
from qfusion.runs import Evaluation, Record
from qfusion.runs.record import record_path

DEFAULTS = {"seed": 0, "model": "hybrid", "augment": False, "rate": 0.5, "note": ""}
PATIENCE = 240  # Only a failing test waits this long.


@pytest.fixture
def study(tmp_path, monkeypatch):
    """A copy of the toy study, as the working directory. Its name is awkward on purpose."""
    root = shutil.copytree(Path(__file__).parent / "study", tmp_path / "my {étude}").resolve()
    monkeypatch.chdir(root)
    monkeypatch.delenv("QFUSION_RESULTS", raising=False)
    return root


@pytest.fixture
def write_record(study):
    """Write a record of the toy notebook without running it."""

    def write(*, without=(), finished="2026-01-01T00:00:00+00:00", scores=None, details=None, **parameters):
        parameters = {k: v for k, v in (DEFAULTS | parameters).items() if k not in without}
        evaluation = Evaluation("net", "clean", None, scores or {"accuracy": 0.5}, details or {}, {})
        path = record_path(study / "book/results", "toy", parameters)
        Record(path, "toy", parameters, [evaluation], {}, {}, {"finished": finished, "seconds": 60}).write()
        return path

    return write


@pytest.fixture
def commit(study):
    """Commit all of the study, but for what a real one ignores."""

    def commit_all():
        (study / ".gitignore").write_text("/results\n*.ipynb\n__pycache__\n")
        for command in ("init", "add .", "-c user.name=A -c user.email=a@example.org commit -m Work"):
            subprocess.run(["git", *command.split()], cwd=study, check=True, capture_output=True)

    return commit_all


@pytest.fixture
def library(tmp_path, monkeypatch):
    """A copy of the library for new processes to import. It may be edited, and lies in no repository."""
    copy = shutil.copytree(Path(qfusion.__file__).parent, tmp_path / "library/qfusion")
    monkeypatch.setenv("PYTHONPATH", str(copy.parent), prepend=os.pathsep)
    return copy


class Start(NamedTuple):
    seed: int
    kernel: int
    parent: int


class Processes:
    """Starts commands as a user would, steers the toy notebook, and ends whatever a test leaves running."""

    def __init__(self, control):
        self.control = control
        self.started = []

    def start(self, module, *arguments, cwd=None):
        program = {"qfusion": ["-c", "from qfusion.cli import main; main()"]}.get(module, ["-m", module])
        log = self.control / f"{len(self.started)}.log"
        with log.open("wb") as file:
            process = subprocess.Popen(
                [sys.executable, *program, *arguments],
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                # A test runner started in the background ignores Ctrl-C, and its children would too.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        process.output = lambda: log.read_text(encoding="utf-8")
        self.started.append(process)
        return process

    def run(self, *command, cwd=None):
        return self.finish(self.start(*command, cwd=cwd))

    def finish(self, process):
        return process.wait(PATIENCE), process.output()

    def make(self, behaviour):
        (self.control / behaviour).touch()

    def clear(self, behaviour):
        (self.control / behaviour).unlink()

    def starts(self):
        file = self.control / "starts"
        lines = file.read_text().splitlines() if file.exists() else []
        return [Start(*map(int, line.split())) for line in lines]

    def seeds_started(self):
        return sorted(start.seed for start in self.starts())

    def live_kernels(self):
        alive = []
        for start in self.starts():
            with contextlib.suppress(psutil.NoSuchProcess):
                if psutil.Process(start.kernel).status() != psutil.STATUS_ZOMBIE:
                    alive.append(start.kernel)
        return alive

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                pytest.fail("Gave up waiting.\n" + "\n".join(process.output() for process in self.started))
            time.sleep(0.05)


@pytest.fixture
def processes(study, tmp_path, monkeypatch):
    control = tmp_path / "control"
    control.mkdir()
    monkeypatch.setenv("TOY_CONTROL", str(control))
    processes = Processes(control)
    yield processes
    for process in processes.started:
        process.kill()
        process.wait()
