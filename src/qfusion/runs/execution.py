"""Executing one notebook through papermill, in a kernel of its own."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import papermill
import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError

from qfusion.runs.namespace import SWEEP_VARIABLE, SWEPT_TEXT_VARIABLE
from qfusion.runs.notebook import Notebook, text_digest, to_ipynb
from qfusion.runs.parameters import Parameters
from qfusion.runs.run import THREAD_VARIABLES

# Generous, because a loaded machine is slow, and a run that times out is lost.
_PATIENCE_SECONDS = 300
_LONGEST_SOCKET_FOLDER = 80  # Unix limits a socket's whole path to about 104 bytes.
# torch and PennyLane make very many objects as they load. Searching those for cycles, then and again at exit,
# costs a run seconds.
_COLLECT_LESS = "import atexit, gc; gc.set_threshold(50_000); atexit.register(gc.freeze); del atexit, gc"

# The sweep that each running kernel belongs to. A cluster's worker may serve several.
_sweeps: dict[AsyncKernelManager, str] = {}
_stopped: set[str] = set()


def execute(
    notebook: Notebook,
    parameters: Parameters,
    *,
    folder: Path,
    output: Path | None = None,
    sweep: str = "",
    variables: Mapping[str, str] | None = None,
) -> str | None:
    """Run the notebook with its record going to `folder`. Returns why it failed, or None.

    The executed notebook is kept at `output`, if that is given. `sweep` is the name for `kill_kernels`.
    """
    environment = {
        **os.environ,
        **(variables or {}),
        **dict.fromkeys(THREAD_VARIABLES, "1"),
        "QFUSION_RESULTS": str(folder),
        SWEEP_VARIABLE: notebook.name,
        SWEPT_TEXT_VARIABLE: text_digest(notebook.text),
        "PYDEVD_DISABLE_FILE_VALIDATION": "1",
    }
    with tempfile.TemporaryDirectory(prefix="qfusion-") as scratch:
        output = output or Path(scratch, "executed.ipynb")
        output.parent.mkdir(parents=True, exist_ok=True)
        source, log = Path(scratch, "source.ipynb"), Path(scratch, "kernel.log")
        source.write_text(to_ipynb(notebook.text), encoding="utf-8")
        # Sockets in a private folder can't race for a port, as parallel TCP kernels do.
        has_sockets = os.name == "posix" and len(os.fsencode(scratch)) <= _LONGEST_SOCKET_FOLDER
        kernels = []

        class Kernel(AsyncKernelManager):
            def __init__(self, **options: Any) -> None:
                super().__init__(
                    transport="ipc" if has_sockets else "tcp",
                    connection_file=str(Path(scratch, "k.json")),
                    # With no folder to search, `python3` can only mean this interpreter.
                    kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
                    **options,
                )

            async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
                kernels.append(self)
                _sweeps[self] = sweep
                with log.open("wb") as stderr:
                    await super().start_kernel(
                        env=environment, stdout=subprocess.DEVNULL, stderr=stderr, **options
                    )
                if sweep in _stopped:
                    _kill(self)

        try:
            papermill.execute_notebook(
                _literal(source),
                _literal(output),
                parameters,
                kernel_name="python3",
                kernel_manager_class=Kernel,
                extra_arguments=[f"--IPKernelApp.exec_lines={_COLLECT_LESS}"],
                progress_bar=False,
                start_timeout=_PATIENCE_SECONDS,
                iopub_timeout=_PATIENCE_SECONDS,
            )
        except papermill.PapermillExecutionError as error:
            return f"{error.ename}: {error.evalue}"
        except DeadKernelError:
            return "The kernel died, perhaps for lack of memory."
        except RuntimeError as error:
            last_words = log.read_text(errors="replace").strip().splitlines()[-1:] if log.exists() else []
            return ". ".join([str(error), *last_words])
        finally:
            for kernel in kernels:
                _kill(kernel)
                del _sweeps[kernel]
    return None


def kill_kernels(sweep: str) -> None:
    """End the kernels that this process runs for a sweep, and any that are about to start."""
    _stopped.add(sweep)
    for kernel, owner in _sweeps.copy().items():
        if owner == sweep:
            _kill(kernel)


def _kill(kernel: AsyncKernelManager) -> None:
    process = getattr(kernel.provisioner, "process", None)
    if process is not None and process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            parent = psutil.Process(process.pid)
            for each in (parent, *parent.children(recursive=True)):
                each.kill()


def _literal(path: Path) -> str:
    """papermill treats a path as a format string."""
    return str(path).replace("{", "{{").replace("}", "}}")
