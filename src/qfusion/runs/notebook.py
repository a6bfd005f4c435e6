"""A study's notebook, read from its text file."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from qfusion.runs.parameters import Parameters, declared_defaults
from qfusion.runs.study import NOTEBOOKS

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


@dataclass(frozen=True)
class Notebook:
    """A notebook as it was when read, so that edits during a sweep don't reach its later runs."""

    name: str
    text: str
    defaults: Parameters


class Cell(NamedTuple):
    source: str
    tags: list[str]


def code_cells(text: str) -> list[Cell]:
    import jupytext  # Slow to import, and a kernel never needs it.

    cells = jupytext.reads(text, fmt="py:percent").cells
    return [Cell(cell.source, cell.metadata.get("tags", [])) for cell in cells if cell.cell_type == "code"]


def notebook_names(study: Path) -> list[str]:
    return sorted(path.stem for path in (study / NOTEBOOKS).glob("*.py"))


def read_notebook(study: Path, name: str) -> Notebook:
    names = notebook_names(study)
    if name not in names:
        raise ValueError(f"There is no notebook {name!r}. The study has: {', '.join(names) or 'none'}.")
    text = (study / NOTEBOOKS / f"{name}.py").read_text(encoding="utf-8")
    for cell in code_cells(text):
        if "parameters" in cell.tags:
            return Notebook(name, text, declared_defaults(cell.source, name))
    raise ValueError(f'{name} has no parameters cell. Start one with `# %% tags=["parameters"]`.')


def to_ipynb(text: str) -> str:
    """Convert a text notebook to the JSON that papermill reads."""
    import jupytext
    import nbformat

    notebook = jupytext.reads(text, fmt="py")
    notebook.metadata.setdefault("kernelspec", _KERNEL)
    # An executed copy must not be paired: saving it in JupyterLab would write a second script.
    notebook.metadata.pop("jupytext", None)
    return nbformat.writes(notebook)
