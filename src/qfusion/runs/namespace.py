"""Reading the parameters of the notebook that is running, from its variables."""

import ast
import contextlib
import inspect
import sys
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from qfusion.runs.parameters import TYPES, Parameters, Value, check_names, check_value


def read_parameters(notebook: str, choices: Mapping[str, Collection[Value]]) -> Parameters:
    """Check the notebook's parameters, and write them back as their declared types."""
    variables = vars(sys.modules["__main__"])
    declared = _declared_types(notebook)
    check_names([*_injected_names(), *choices], declared, notebook)
    parameters = {name: check_value(name, variables.get(name), kind) for name, kind in declared.items()}
    for name, allowed in choices.items():
        if parameters[name] not in list(allowed):
            raise ValueError(
                f"Parameter {name!r} cannot be {parameters[name]!r}. "
                f"Choose from: {', '.join(map(str, allowed))}."
            )
    variables.update(parameters)
    return parameters


class EditWatcher:
    """Notices parameters that are edited in JupyterLab, even if they are put back after a cell used them."""

    def __init__(self, parameters: Parameters) -> None:
        self._parameters = dict(parameters)
        self._edited_before_cell: set[str] = set()
        self._used_while_edited: set[str] = set()
        if get_ipython := vars(sys.modules["__main__"]).get("get_ipython"):
            get_ipython().events.register("post_run_cell", self._after_cell)

    def edited(self) -> list[str]:
        return sorted(self._edited_now() | self._used_while_edited)

    def _after_cell(self, _result: object) -> None:
        edited = self._edited_now()
        self._used_while_edited |= edited & self._edited_before_cell
        self._edited_before_cell = edited

    def _edited_now(self) -> set[str]:
        variables = vars(sys.modules["__main__"])
        edited = set(self._parameters)
        for name, value in self._parameters.items():
            with contextlib.suppress(ValueError):
                if check_value(name, variables.get(name), type(value)) == value:
                    edited.remove(name)
        return edited


def _declared_types(notebook: str) -> dict[str, type]:
    annotations = inspect.get_annotations(sys.modules["__main__"])
    # A kernel remembers annotations from later cells and from deleted lines. Only those of the
    # parameters cell count, as it was last run.
    for _, statements in _cells_run():
        names = [ast.unparse(each.target) for each in statements if isinstance(each, ast.AnnAssign)]
        if "seed" in names:
            annotations = {name: annotations[name] for name in names if name in annotations}
            break
    declared: dict[str, Any] = {name: TYPES.get(kind, kind) for name, kind in annotations.items()}
    if declared.get("seed") is not int:
        raise ValueError(f"Run the parameters cell of {notebook} first. It must declare `seed: int = 0`.")
    for name, kind in declared.items():
        if kind not in TYPES.values():
            raise ValueError(f"Parameter {name!r} must be declared as one of: {', '.join(TYPES)}.")
    return declared


def _injected_names() -> list[str]:
    """The names in the cell that papermill adds. papermill itself only warns of a mistyped one."""
    for source, statements in _cells_run():
        if any(isinstance(each, ast.AnnAssign) for each in statements):
            break
        if source.startswith("# Parameters\n"):
            names = [ast.unparse(each.targets[0]) for each in statements if isinstance(each, ast.Assign)]
            return [name for name in names if not name.startswith("PAPERMILL_")]
    return []


def _cells_run() -> Iterator[tuple[str, list[ast.stmt]]]:
    """The cells that this kernel has run, latest first; none in a plain script."""
    for source in reversed(vars(sys.modules["__main__"]).get("_ih", [])):
        try:
            yield source, ast.parse(source).body
        except SyntaxError:
            continue
