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
    notebook = nbformat.read(executed, as_version=4)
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
            cell.outputs = _clean_outputs(cell.outputs, local_path)
    write_atomically(target, f"{nbformat.writes(notebook)}\n".encode())


def _clean_outputs(
    outputs: list[nbformat.NotebookNode], local_path: re.Pattern[str]
) -> list[nbformat.NotebookNode]:
    kept: list[nbformat.NotebookNode] = []
    for output in outputs:
        if output.get("name") == "stderr" or _WIDGET in output.get("data", {}):
            continue
        if output.output_type == "stream" and kept and kept[-1].output_type == "stream":
            kept[-1].text += output.text
        else:
            kept.append(output)
    for output in kept:
        if output.output_type == "stream":
            output.text = local_path.sub("…", _without_progress(output.text))
        for kind, content in output.get("data", {}).items():
            if kind.startswith("text/"):
                output.data[kind] = local_path.sub("…", content)
    return [output for output in kept if output.output_type != "stream" or output.text.strip()]


def _without_progress(text: str) -> str:
    """What a terminal would be left showing, less any finished bar."""
    lines = [line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n")]
    return "\n".join(line for line in lines if not _PROGRESS_BAR.search(line))
