"""Turning an executed notebook into a page of the book."""

import re
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import nbformat

from qfusion.runs.files import write_atomically
from qfusion.runs.study import CHECKOUT

_WIDGET = "application/vnd.jupyter.widget-view+json"
_PROGRESS_BAR = re.compile(r"\d+%\|.*\||\d+it \[\d+:\d+")


def publish(executed: Path, target: Path, *, private: Iterable[Path] = ()) -> None:
    """Copy a notebook without timings, stderr, progress bars, or the paths of this machine and `private`."""
    from nbconvert.preprocessors import CoalesceStreamsPreprocessor  # Slow to import, and seldom needed.

    notebook = nbformat.read(executed, as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [each for each in cell.outputs if not _is_chatter(each)]
    CoalesceStreamsPreprocessor().preprocess(notebook, {})  # It also leaves a rewritten line's last state.

    notebook.metadata = {key: notebook.metadata[key] for key in ("kernelspec", "language_info")}
    folders = {*private, CHECKOUT, Path.cwd(), Path.home(), Path(sys.prefix), Path(tempfile.gettempdir())}
    # Longest first, so that a folder inside another is hidden whole.
    names = sorted((str(folder) for folder in folders if folder.name), key=len, reverse=True)
    local_path = re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, names))})(?![\w-])")
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"  # Random ids would change every line of a diff.
        cell.metadata = {k: v for k, v in cell.metadata.items() if v and k not in ("papermill", "execution")}
        if caption := cell.metadata.pop("caption", None):
            cell.metadata["mystnb"] = {"figure": {"caption": caption}, "image": {"alt": caption}}
        if cell.cell_type == "code":
            for output in cell.outputs:
                _clean_text(output, local_path)
            cell.outputs = [
                each for each in cell.outputs if each.output_type != "stream" or each.text.strip()
            ]
    write_atomically(target, f"{nbformat.writes(notebook)}\n".encode())


def _is_chatter(output: nbformat.NotebookNode) -> bool:
    return output.get("name") == "stderr" or _WIDGET in output.get("data", {})


def _clean_text(output: nbformat.NotebookNode, local_path: re.Pattern[str]) -> None:
    if output.output_type == "stream":
        lines = [line.rstrip("\r") for line in output.text.split("\n") if not _PROGRESS_BAR.search(line)]
        output.text = local_path.sub("…", "\n".join(lines))
    for kind, content in output.get("data", {}).items():
        if kind.startswith("text/"):
            output.data[kind] = local_path.sub("…", content)
