"""Jupyter kernels for the book's build that start with the libraries already loaded.

Most pages take longer to load torch, PennyLane or SciPy than to run. So the build loads them once, and each
kernel is a fork of the build. A page still has a process of its own, and sees nothing of another's.
"""

import asyncio
import contextvars
import gc
import importlib
import os
import shlex
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
from ipykernel.kernelapp import IPKernelApp
from jupyter_client.provisioning import local_provisioner

LIBRARIES = (
    "matplotlib.pyplot",
    "sklearn.datasets",
    "sklearn.ensemble",
    "torch._dynamo",  # which a torch optimiser imports
    "qfusion.auditing",
)
_COMMANDS = ("qfusion audit ", "qfusion check ", "qfusion compare ")  # They start no kernels of their own.
CAN_FORK = sys.platform == "linux"  # Windows has no fork, and on macOS the system's libraries forbid it.


def warm_up(study: Path) -> None:
    """Load the libraries and judge the study, as many pages do. Kernels forked from now on find it done."""
    if not CAN_FORK:
        return
    for name in LIBRARIES:
        importlib.import_module(name)
    from numba.core.registry import cpu_target

    from qfusion.report.claims import ledger
    from qfusion.report.summary import judge_hybrids, verdict_rows

    cpu_target.target_context.refresh()  # Numba does this before it loads the circuits' kernel.
    ledger(study)
    verdict_rows(judge_hybrids(study))
    gc.freeze()  # Or each search for garbage in a kernel would copy all this memory.


@contextmanager
def forked_kernels() -> Iterator[None]:
    """Inside this block, kernels start as forks of this process, where the system allows it."""
    if not CAN_FORK:
        yield
        return
    # A fork leaves without clearing up, so its temporary files go where we can.
    with tempfile.TemporaryDirectory(prefix="qfusion-") as scratch:

        def launch(command: list[str], *, env: Mapping[str, str], cwd: Path | None = None, **_: Any) -> _Fork:
            return _Fork(command[command.index("-f") :], {**env, "TMPDIR": scratch}, cwd)

        with patch.object(local_provisioner, "launch_kernel", launch):
            yield


class _Fork:
    """A forked kernel, with as much of `subprocess.Popen` as Jupyter uses."""

    stdin = stdout = stderr = None

    def __init__(self, options: list[str], environment: Mapping[str, str], folder: Path | None) -> None:
        self.returncode: int | None = None
        sys.stdout.flush()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                # An empty context holds no event loop of the parent's.
                contextvars.Context().run(_be_kernel, options, environment, folder)
            except Exception:
                traceback.print_exc(file=sys.__stderr__)
            finally:
                os._exit(0)
        os.setpgid(self.pid, self.pid)  # Jupyter stops a kernel by signalling its whole group.

    def poll(self) -> int | None:
        try:
            return self.wait(timeout=0)
        except psutil.TimeoutExpired:
            return None

    def wait(self, timeout: float | None = None) -> int:
        if self.returncode is None:
            self.returncode = psutil.Process(self.pid).wait(timeout) or 0
        return self.returncode

    def send_signal(self, number: int) -> None:
        os.kill(self.pid, number)


def _be_kernel(options: list[str], environment: Mapping[str, str], folder: Path | None) -> None:
    os.environ.update(environment)
    tempfile.tempdir = None
    os.chdir(folder or ".")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # A kernel repeats there what its subprocesses print.
    sys.modules["debugpy"] = None  # type: ignore[assignment]  # The debugger is half of a kernel's start.
    gc.freeze()
    asyncio.set_event_loop(asyncio.new_event_loop())
    kernel: Any = IPKernelApp.instance(parent_handle=os.getppid())
    kernel.initialize(options)
    if "matplotlib" in sys.modules:  # It attaches itself to a kernel only as it loads.
        kernel.shell.enable_matplotlib("inline")
    # Jupyter interrupts a kernel before it stops it. One that is still finishing its reply would complain.
    kernel.kernel.pre_handler_hook = kernel.kernel.post_handler_hook = lambda: None
    _run_qfusion_in(kernel.shell)
    kernel.start()


def _run_qfusion_in(shell: Any) -> None:
    """Let a cell's `!qfusion ...` call the command in the kernel. A new process would load all again."""
    from qfusion.cli import main

    system = shell.system

    def run(line: str) -> None:
        if not line.startswith(_COMMANDS):
            return system(line)
        try:
            with redirect_stderr(sys.stdout):
                main(shlex.split(line)[1:])
        except SystemExit as stop:
            if stop.code:
                raise subprocess.CalledProcessError(int(stop.code), line) from None

    shell.system = run
