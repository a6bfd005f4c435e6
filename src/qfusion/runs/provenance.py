"""What produced a record: the code, the libraries and the machine."""

import contextlib
import platform
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_info

from qfusion.runs.study import CHECKOUT, NOTEBOOKS, PUBLISHED, RECORDS

_LIBRARIES = "qfusion numpy scipy pandas scikit-learn numba torch torchvision timm pennylane medmnist"


def describe_code(study: Path | None) -> dict[str, Any]:
    """The commits of the study and of the library, which differ when a study has its own repository."""
    library = CHECKOUT if (CHECKOUT / "src" / "qfusion").is_dir() else None
    states = {root: _git_state(root) for root in {study, library} if root}
    commits = {root: state[0] for root, state in states.items() if state}
    return {
        "commit": commits.get(study) if study else None,
        "library_commit": commits.get(library) if library else None,
        "clean": all(state[1] for state in states.values() if state) if commits else None,
    }


def committed_notebook(study: Path, notebook: str, commit: str) -> str | None:
    """The notebook's text in this commit of the study, if it is there."""
    try:
        return _git(study, "show", f"{commit}:./{NOTEBOOKS}/{notebook}.py")
    except (OSError, subprocess.CalledProcessError):
        return None


def describe_machine(gpu: str | None) -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES.split():
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    processor = _processor()
    if gpu:
        import torch  # Slow to import, and a run on a GPU has it already.

        processor += f" with {torch.cuda.get_device_name(gpu)}"
    return {"versions": versions, "processor": processor, "threads": _threads()}


def _git(root: Path, *arguments: str) -> str:
    # Without the flag, `status` takes a lock that can fail the user's own `git commit`.
    command = ["git", "--no-optional-locks", *arguments]
    return subprocess.run(command, cwd=root, capture_output=True, check=True).stdout.decode(errors="replace")


def _git_state(root: Path) -> tuple[str, bool] | None:
    """The commit, and whether the code is as committed."""
    try:
        commit = _git(root, "rev-parse", "HEAD").strip()
        # What a sweep writes is not code, and neither is an untracked log.
        changed = _git(
            root, "status", "--porcelain", "--untracked-files=no", "--", ".", f":!{RECORDS}", f":!{PUBLISHED}"
        )
        new_code = _git(root, "ls-files", "--others", "--exclude-standard", "--", "*.py")
    except (OSError, subprocess.CalledProcessError):
        return None
    return commit, not (changed or new_code)


def _processor() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _threads() -> int:
    counts = [pool["num_threads"] for pool in threadpool_info()]
    if torch := sys.modules.get("torch"):
        counts.append(torch.get_num_threads())
    return max(counts, default=1)
