"""A study's notebook, read from its text file."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from qfusion.runs.parameters import Parameters, declared_defaults, declared_types, parse_parameters_cell
from qfusion.runs.study import NOTEBOOKS, PLAN, planned_defaults

_KERNEL = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}


@dataclass(frozen=True)
class Notebook:
    """A notebook as it was when read, so that edits during a sweep don't reach its later runs.

    `defaults` are the study's: those of the plan or, where it has none, those of the parameters cell.
    """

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


def text_digest(text: str) -> str:
    """Equal for two copies of a notebook's text, whatever their line endings."""
    return hashlib.sha256("\n".join(text.splitlines()).encode()).hexdigest()


def notebook_names(study: Path) -> list[str]:
    return sorted(path.stem for path in (study / NOTEBOOKS).glob("*.py"))


def read_notebook(study: Path, name: str) -> Notebook:
    names = notebook_names(study)
    if name not in names:
        raise ValueError(f"There is no notebook {name!r}. The study has: {', '.join(names) or 'none'}.")
    text = (study / NOTEBOOKS / f"{name}.py").read_text(encoding="utf-8")
    defaults = planned_defaults(study, name) or declared_defaults(_parameters_cell(name, text), name)
    return Notebook(name, text, defaults)


def check_defaults(notebook: Notebook) -> None:
    """Before a notebook is run for the study, its first cell must have the parameters that the plan has."""
    cell = _parameters_cell(notebook.name, notebook.text)
    declared = declared_types(parse_parameters_cell(cell, notebook.name))
    where = f"`defaults` of {notebook.name} in {PLAN}"
    for name, kind in declared.items():
        if name not in notebook.defaults:
            raise ValueError(
                f"{notebook.name}.py has a new parameter, {name!r}. Add `{name}: VALUE` to {where}, "
                "with the value that keeps the old behaviour. Earlier records are read as having it."
            )
        if kind and type(notebook.defaults[name]) is not kind:
            raise ValueError(
                f"{name!r} is declared as {kind.__name__}, but is {notebook.defaults[name]!r} in {where}. "
                "Write a float with a point, as 1.0 or 0.001, and put text in quotes."
            )
    if absent := [name for name in notebook.defaults if name not in declared]:
        raise ValueError(f"The parameters cell of {notebook.name} lacks {absent[0]!r}, one of the {where}.")


def _parameters_cell(name: str, text: str) -> str:
    for cell in code_cells(text):
        if "parameters" in cell.tags:
            return cell.source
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
