"""Reading the notebook that is running: its variables, its parameters and its file."""

import ast
import contextlib
import os
import re
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from qfusion.runs.parameters import Parameters, Value, check_parameter_names, check_value, declared_types

# Set by a sweep, which reads the notebook once and runs it from top to bottom in a new kernel.
SWEEP_VARIABLE = "QFUSION_NOTEBOOK"
SWEPT_TEXT_VARIABLE = "QFUSION_NOTEBOOK_DIGEST"


def variables() -> dict[str, Any]:
    return vars(sys.modules["__main__"])


def read_parameters(
    notebook: str, choices: Mapping[str, Collection[Value]], defaults: Parameters
) -> Parameters:
    """Check the notebook's parameters, and write them back as their declared types.

    They are the names that its parameters cell assigns. `defaults` are the plan's, and give the type of one
    whose annotation was dropped.
    """
    declared, injected = _find_parameters_cell(notebook)
    values = variables()
    parameters = {}
    for name, kind in (declared | {name: None for name in defaults if name not in declared}).items():
        if name not in values:
            raise ValueError(f"The parameters cell of {notebook} must set {name!r}.")
        kind = kind or type(defaults.get(name, values[name]))
        if not issubclass(kind, Value):
            raise ValueError(f"Parameter {name!r} must be a whole number, a float, a bool or text.")
        parameters[name] = check_value(name, values[name], kind)
    check_parameter_names([*injected, *choices], parameters, notebook)
    check_value("seed", parameters["seed"], int)
    for name, allowed in choices.items():
        if parameters[name] not in list(allowed):
            raise ValueError(
                f"Parameter {name!r} cannot be {parameters[name]!r}. "
                f"Choose from: {', '.join(map(str, allowed))}."
            )
    values.update(parameters)
    return parameters


def edited_parameters(parameters: Parameters) -> list[str]:
    """The parameters whose variables now hold other values."""
    edited = list(parameters)
    for name, value in parameters.items():
        with contextlib.suppress(ValueError):
            if check_value(name, variables().get(name), type(value)) == value:
                edited.remove(name)
    return edited


def parse_cell(source: str) -> list[ast.stmt] | None:
    """A cell's statements, or None if it is not valid Python."""
    try:
        return ast.parse(source).body
    except SyntaxError:
        return None


def declares_parameters(statements: list[ast.stmt]) -> bool:
    """Whether a cell is a parameters cell. The one that papermill adds has no annotation."""
    assignments = [each for each in statements if isinstance(each, ast.Assign | ast.AnnAssign)]
    targets = [each.target if isinstance(each, ast.AnnAssign) else each.targets[0] for each in assignments]
    return "seed" in map(ast.unparse, targets) and any(
        isinstance(each, ast.AnnAssign) for each in assignments
    )


def running_file(notebook: str) -> Path | None:
    """The file that is running, if Jupyter or Python says. A copy that kept `notebook`'s name is refused."""
    if expected := os.environ.get(SWEEP_VARIABLE):
        _check_name(notebook, Path(f"{expected}.py"))
        return None
    is_script = "_ih" not in variables()
    file = Path(variables().get("__file__" if is_script else "__session__") or "")
    # A session's name need not be a file's: VS Code adds an id to it, and the file may have been renamed.
    if file.suffix not in (".py", ".ipynb", ".md") or not file.is_file():
        return None
    # A script from outside the study that is given a folder of its own has no one's records to overwrite.
    is_apart = is_script and "QFUSION_RESULTS" in os.environ and not file.with_name("plan.yml").exists()
    if not is_apart:
        _check_name(notebook, file)
    return file


def _check_name(notebook: str, file: Path) -> None:
    if file.stem != notebook:
        raise ValueError(
            f"{file.name} calls Run({notebook!r}), and so would write that notebook's records. "
            f"Change that to Run({file.stem!r})."
        )


def _find_parameters_cell(notebook: str) -> tuple[dict[str, type | None], list[str]]:
    """The names and types in the parameters cell as it was last run, and the names that papermill added.

    They are read from the cell's text, since a kernel keeps the annotations of deleted lines or, from Python
    3.14, none. papermill itself only warns of a mistyped name.
    """
    injected: list[str] = []
    for source in _cells_run():
        statements = parse_cell(source) or []
        if declares_parameters(statements):
            for number, statement in enumerate(statements):
                if re.search(r"\bRun\(", ast.unparse(statement)):  # The cell holds other code too.
                    statements = [each for each in statements[:number] if isinstance(each, ast.AnnAssign)]
                    break
            return declared_types(statements), injected
        if source.startswith("# Parameters\n"):
            injected += [name for name in declared_types(statements) if not name.startswith("PAPERMILL_")]
    raise ValueError(f"Run the parameters cell of {notebook} first. It must declare `seed: int = 0`.")


def _cells_run() -> list[str]:
    """The cells that this kernel has run, latest first, or else a script's cells in order."""
    if "_ih" in variables():
        return variables()["_ih"][::-1]
    script = Path(variables().get("__file__", ""))
    return re.split(r"(?m)^# %%.*", script.read_text(encoding="utf-8")) if script.is_file() else []
