"""A Jupyter kernel provisioner whose kernels start with the libraries already loaded.

Most pages take longer to load torch, PennyLane or SciPy than to run. So the build loads them once, and each
kernel is a fork of the build. A page still has a process of its own, and sees nothing of another's.
"""

import asyncio
import contextvars
import gc
import importlib
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

from ipykernel.kernelapp import IPKernelApp
from jupyter_client.provisioning import LocalProvisioner

LIBRARIES = ("matplotlib.pyplot", "sklearn.datasets", "sklearn.ensemble", "qfusion.auditing")


def warm_up(study):
    """Load the libraries and judge the study, as many pages do. Kernels forked from now on find it done."""
    from qfusion.report.claims import ledger
    from qfusion.report.summary import judge_hybrids, verdict_rows

    for name in LIBRARIES:
        importlib.import_module(name)
    ledger(study)
    verdict_rows(judge_hybrids(study))


class ForkingProvisioner(LocalProvisioner):
    """Starts a kernel with `multiprocessing`, where Jupyter's own provisioner uses `subprocess`."""

    async def launch_kernel(self, cmd, **kwargs):
        # A fork leaves without clearing up, so its temporary files go beside its sockets.
        environment = {**kwargs["env"], "TMPDIR": str(Path(self.parent.connection_file).parent)}
        arguments = (_be_kernel, cmd[cmd.index("-f") :], environment, kwargs.get("cwd") or ".")
        # An empty context holds no event loop of the parent's.
        run = contextvars.Context().run
        self.process = multiprocessing.get_context("fork").Process(target=run, args=arguments)
        self.process.start()
        self.pid = self.pgid = self.process.pid
        os.setpgid(self.pid, self.pgid)  # Jupyter stops a kernel by signalling its whole group.
        return self.connection_info

    async def poll(self):
        return self.process.exitcode if self.process else 0

    async def wait(self):
        if self.process:
            self.process.join()
        code, self.process = await self.poll(), None
        return code

    async def send_signal(self, signum):
        if await self.poll() is None:
            os.killpg(self.pgid, signum)


def _be_kernel(options, environment, folder):
    os.environ.update(environment)
    tempfile.tempdir = None
    os.chdir(folder)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # A kernel repeats there what its subprocesses print.
    gc.freeze()  # Or each search for garbage would copy all the parent's memory.
    asyncio.set_event_loop(asyncio.new_event_loop())
    kernel = IPKernelApp.instance(parent_handle=os.getppid())
    kernel.initialize(options)
    if "matplotlib" in sys.modules:  # It attaches itself to a kernel only as it loads.
        kernel.shell.enable_matplotlib("inline")
    kernel.start()
