"""Following the cells that a person runs, so that a record is what its notebook gives from top to bottom.

A cell's execution *counts* if the cell is in the saved notebook, the cells above it count, it ran to its end
under the run's parameters, and it read no variable that an execution which does not count has changed.
Running a cell again takes back its earlier execution, and those below it. A record needs all to count.
"""

import ast
import contextlib
import pickle
import random
import sys
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from qfusion.runs.cells import CellCode
from qfusion.runs.namespace import declares_parameters, edited_parameters, variables
from qfusion.runs.parameters import Parameters


@dataclass(eq=False)
class _Execution:
    code: CellCode
    failed: bool = False
    changed: set[str] = field(default_factory=set)


class CellHistory:
    """The cells that a kernel has run since a `Run` was created.

    `file` is the notebook, where Jupyter names it. Otherwise `likely_file` is taken for it, if it has the
    cell that is running. With neither, as in a console, the notebook is the cells that were typed.
    """

    def __init__(self, parameters: Parameters, file: Path | None, likely_file: Path | None) -> None:
        self._shell = variables()["get_ipython"]()
        self._parameters = parameters
        self._executions = [_Execution(CellCode.parse(variables()["_ih"][-1]))]
        self._recorded_by: dict[Hashable, _Execution] = {}
        self._file = file or likely_file
        self._first_cells = self._read_file()
        run_cell = self._executions[0].code
        if file is None and run_cell not in self._first_cells:
            self._file = None
        above = []
        if run_cell in self._first_cells:
            above = self._first_cells[: self._first_cells.index(run_cell)]
        _check_cells_above(above)

        self._forgotten: set[str] = set()
        self._modules: dict[Path, bytes] = {}
        if earlier := getattr(self._shell, "qfusion_history", None):
            self._take_over(earlier, keep=set(parameters).union(*(c.assigns for c in (*above, run_cell))))
        self._shell.qfusion_history = self
        self._depth = 1  # A magic such as %%capture runs a cell within a cell.
        self._before = self._states()
        self._shell.events.register("pre_run_cell", self._before_cell)
        self._shell.events.register("post_run_cell", self._after_cell)

    def note_recorded(self, key: Hashable) -> None:
        self._recorded_by[key] = self._executions[-1]

    def check(self) -> None:
        """Raise, naming the cells to run, unless every cell down to the one that is running counts."""
        if self._shell.qfusion_history is not self:
            raise ValueError("A newer Run has been created in this kernel. Save that one.")
        executed = [each.code for each in self._executions]
        if self._file is None:
            typed = dict.fromkeys(each.code for each in self._executions if not each.failed)
            fault = self._fault(list(typed))
        elif executed == self._first_cells[-len(executed) :]:
            # One pass to the end, as papermill makes, is not lost because the file was edited meanwhile.
            fault = self._fault(self._first_cells)
        else:
            fault = self._fault(self._read_file())
        if fault:
            raise ValueError(f"No record was written, since it would not be this notebook's result. {fault}")

    def _fault(self, notebook: list[CellCode]) -> str | None:
        unsaved = "If you have edited or added a cell, save the notebook and run this cell again. "
        if self._executions[0].code not in notebook:
            return f"{unsaved}Otherwise run the cell that creates Run, and all below it."
        first = notebook.index(self._executions[0].code)
        cells = notebook[first:]
        counting, spoiled = _counting(self._executions, cells)
        strays = [each for each in self._recorded_by.values() if each not in counting]
        if counting and counting[-1] is self._executions[-1]:
            if not strays:
                return None
            start = 0  # Only a new Run drops what they recorded.
        else:
            start = _latest_start(counting, cells, spoiled)
        line = cells[start].text.partition("\n")[0][:80]
        advice = f"code cell {first + start + 1}, which begins `{line}`, and all below it."
        foreign = [each.code for each in self._executions if each.code not in notebook]
        if self._file and not all(map(_is_parameters_cell, foreign)):
            return f"{unsaved}Otherwise run {advice}"
        return f"Run {advice}"

    def _read_file(self) -> list[CellCode]:
        if self._file is None or not self._file.is_file():
            return []
        import jupytext  # Slow to import, and a sweep's kernel never needs it.

        sources = [cell.source for cell in jupytext.read(self._file).cells if cell.cell_type == "code"]
        cells = [CellCode.parse(self._shell.transform_cell(source)) for source in sources]
        return [cell for cell in cells if cell.text]

    def _take_over(self, earlier: "CellHistory", *, keep: set[str]) -> None:
        """Leave nothing of an earlier run for this one to pick up."""
        self._modules = earlier._modules
        if "IPython.extensions.autoreload" not in sys.modules:
            for path, source in self._modules.items():
                if not path.is_file() or path.read_bytes() != source:
                    raise ValueError(
                        f"{path.name} has changed, but this kernel still runs it as it was. "
                        "Restart the kernel, and run all cells."
                    )
        self._shell.events.unregister("pre_run_cell", earlier._before_cell)
        self._shell.events.unregister("post_run_cell", earlier._after_cell)
        left = set().union(*(each.changed for each in earlier._executions)) - keep
        for name in left:
            variables().pop(name, None)
        self._forgotten = earlier._forgotten | left

    def _before_cell(self, info: Any) -> None:
        self._depth += 1
        if self._depth == 1:
            code = CellCode.parse(self._shell.transform_cell(info.raw_cell))
            self._executions.append(_Execution(code, failed=bool(edited_parameters(self._parameters))))
            self._before = self._states()

    def _after_cell(self, result: Any) -> None:
        if self._depth == 0:  # An empty cell has no start.
            return
        self._depth -= 1
        execution = self._executions[-1]
        if result is None or not result.success or edited_parameters(self._parameters):
            execution.failed = True
        if self._depth > 0:
            return
        execution.changed = set(execution.code.alters)
        for name, (value, state) in self._states().items():
            if (
                name not in self._before
                or self._before[name][0] is not value
                or self._before[name][1] != state
            ):
                execution.changed.add(name)
        execution.changed -= set(self._parameters)
        self._before = {}
        self._note_modules()
        error = result and result.error_in_exec
        if isinstance(error, NameError) and error.name in self._forgotten:
            print(
                f"`{error.name}` was left by an earlier Run, and a new Run forgets such variables. "
                "Run the cell that creates Run, and all below it.",
                file=sys.stderr,
            )

    def _states(self) -> dict[str, tuple[object, object]]:
        return {
            name: (value, _inner_state(value))
            for name, value in list(variables().items())
            if name not in self._shell.user_ns_hidden and not name.startswith("__")
        }

    def _note_modules(self) -> None:
        for name, module in list(sys.modules.items()):
            if name.startswith("qfusion.") and (path := Path(module.__file__ or "")) not in self._modules:
                with contextlib.suppress(OSError):
                    self._modules[path] = path.read_bytes()


def _counting(executions: Sequence[_Execution], cells: list[CellCode]) -> tuple[list[_Execution], set[str]]:
    """The executions that count, one for each of the first cells, and the variables that others changed."""
    counting: list[_Execution] = []
    spoiled: set[str] = set()
    for execution in executions:
        reachable = [place for place, cell in enumerate(cells[: len(counting) + 1]) if cell == execution.code]
        if reachable:
            place = reachable[-1]
            spoiled.update(*(each.changed for each in counting[place:]))
            del counting[place:]
            if not execution.failed and not spoiled & _inputs(cells, place):
                counting.append(execution)
                spoiled -= execution.code.assigns
                continue
        spoiled |= execution.changed
    return counting, spoiled


def _latest_start(counting: Sequence[_Execution], cells: list[CellCode], spoiled: set[str]) -> int:
    """The last cell from which running all below would make every cell count."""
    for start in range(min(len(counting), len(cells) - 1), 0, -1):
        left = spoiled.union(*(each.changed for each in counting[start:]))
        for place in range(start, len(cells)):
            if left & _inputs(cells, place):
                break
            left -= cells[place].assigns
        else:
            return start
    return 0


def _inputs(cells: list[CellCode], place: int) -> frozenset[str]:
    """The variables that a cell may read from the cells above it, itself or through a function."""
    through_functions = frozenset().union(*(cell.functions_read for cell in cells[: place + 1]))
    return cells[place].reads | (through_functions - cells[place].assigns)


def _check_cells_above(above: Sequence[CellCode]) -> None:
    """Cells between the parameters and `Run` ran unwatched, so they are looked up in the kernel's list."""
    if not any(map(_is_parameters_cell, above)):
        return
    since = []
    for source in reversed(variables()["_ih"]):
        if _is_parameters_cell(code := CellCode.parse(source)):
            break
        since.append(code)
    for cell in reversed(above):
        if _is_parameters_cell(cell):
            return
        if cell not in since:
            raise ValueError("A cell above this one was left out. Run the parameters cell, and all below it.")


def _is_parameters_cell(cell: CellCode) -> bool:
    return "seed" in cell.assigns and declares_parameters(ast.parse(cell.text).body)


def _inner_state(value: object) -> object:
    """What changes as the usual objects are used up, filled or trained in place."""
    torch = sys.modules.get("torch")
    if isinstance(value, list | dict | set):
        return len(value)
    if isinstance(value, np.random.Generator):
        return repr(value.bit_generator.state)
    if isinstance(value, np.random.RandomState) or type(value) is random.Random:
        return pickle.dumps(value)
    if torch and isinstance(value, torch.nn.Module):
        weights = [
            each for each in value.parameters() if not (torch.nn.parameter.is_lazy(each) or each.is_meta)
        ]
        return repr([each.detach().sum().item() for each in weights])
    return None
