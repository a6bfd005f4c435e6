"""Many runs of a notebook in one kernel, each as far as its fingerprint or to its end."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from qfusion.errors import DataUnavailableError
from qfusion.runs.notebook import Notebook, code_cells
from qfusion.runs.parameters import Parameters
from qfusion.runs.run import Run

_DRIVER = "from qfusion.runs.replay import replay_in_kernel\nreplay_in_kernel({!r})\n"


class Replay(NamedTuple):
    """What a run's cells recorded, or why they could not."""

    fingerprints: dict[str, dict[str, list[float]]]
    data: list[str]
    error: str | None = None
    lacks_data: bool = False


def replay(
    notebook: Notebook,
    starts: Sequence[Parameters],
    whole: Sequence[Parameters],
    *,
    folder: Path,
    download: bool = False,
) -> list[Replay]:
    """Execute `starts` as far as their fingerprints, then `whole` to the end, recorded in `folder`.

    A start runs every cell up to the first that is tagged `fingerprint`, and then only those with that tag.
    """
    from qfusion.runs.execution import execute  # The kernel imports this module, and needs no papermill.

    cells = code_cells(notebook.text)
    count = len(starts) + len(whole)
    tagged = [number for number, cell in enumerate(cells) if "fingerprint" in cell.tags]
    if not tagged:
        return [Replay({}, [], f"{notebook.name}.py has no cell tagged `fingerprint`.")] * count
    first_cells = [*cells[: tagged[0]], *(cells[number] for number in tagged)]
    runs = [(first_cells, run) for run in starts] + [(cells, run) for run in whole]
    with tempfile.TemporaryDirectory(prefix="qfusion-") as scratch:
        exchange = Path(scratch, "exchange.json")
        exchange.write_text(json.dumps(runs))
        driver = replace(notebook, text=_DRIVER.format(str(exchange)))
        variables = {} if download else {"QFUSION_OFFLINE": "1"}
        if failure := execute(driver, {}, folder=folder, variables=variables):
            return [Replay({}, [], failure)] * count
        return [Replay(*each) for each in json.loads(exchange.read_text())]


def replay_in_kernel(exchange: str) -> None:
    """The kernel's side: read the request from the file `exchange`, and leave the answers there."""
    from IPython import get_ipython

    replays = [
        _replay_one(get_ipython(), cells, run) for cells, run in json.loads(Path(exchange).read_text())
    ]
    Path(exchange).write_text(json.dumps(replays))


def _replay_one(shell: Any, cells: list[tuple[str, list[str]]], parameters: Parameters) -> Replay:
    variables = shell.user_ns
    before = set(variables)
    try:
        for source, tags in cells:
            variables["_ih"].append(source)  # where Run looks for the parameters cell
            exec(shell.transform_cell(source), variables)
            if "parameters" in tags:
                variables.update(parameters)
        [run] = {value for value in variables.values() if isinstance(value, Run)}
        return Replay(run.fingerprints, run.checksums)
    except DataUnavailableError as error:
        return Replay({}, [], str(error), lacks_data=True)
    except Exception as error:
        return Replay({}, [], f"{type(error).__name__}: {error}")
    finally:
        for name in set(variables) - before:
            del variables[name]
