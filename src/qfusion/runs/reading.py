"""Reading a folder of records, whole or against the plan."""

import os
import warnings
from collections.abc import Hashable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from qfusion.runs.files import file_version
from qfusion.runs.notebook import notebook_names, read_notebook
from qfusion.runs.parameters import Parameters, identity
from qfusion.runs.plan import expand_plan
from qfusion.runs.record import DRAFTS, DamagedRecordError, Evaluation, Record
from qfusion.runs.study import RECORDS, RERUN_VARIABLE, find_study, nearest_study, read_plan, trial_folder

if TYPE_CHECKING:
    import pandas as pd

_OWN_COLUMNS = ("model", "condition", "fold", "seconds", "draft")


class PlannedRun(NamedTuple):
    """One run of the plan.

    Attributes
    ----------
    parameters : dict
        All its parameters.
    record : Record or None
        Its record, or None if it has not been run.
    """

    parameters: Parameters
    record: Record | None


def scan_records(
    folder: Path, defaults: Parameters, *, with_arrays: bool = False, drafts: bool = False
) -> tuple[dict[Hashable, Record], list[str]]:
    """One notebook's records by identity, any `drafts` by path, and a message for each damaged file.

    A parameter added since a record was written takes the study's default. Where that makes two records
    the same run, the later one counts. `with_arrays` also looks for damage in the arrays, which takes longer.
    """
    found: dict[Hashable, Record] = {}
    damage = []
    for path in sorted([*folder.glob("*.npz"), *(folder.glob(f"{DRAFTS}/*.npz") if drafts else [])]):
        try:
            record = _read_once(path, file_version(path))
            if with_arrays:
                record.read_arrays()
        except DamagedRecordError as error:
            damage.append(str(error))
            continue
        record = replace(record, parameters=defaults | record.parameters)
        key = path if record.is_draft else identity(record.parameters)
        is_latest = key not in found or record.provenance["finished"] > found[key].provenance["finished"]
        if is_latest and not (record.is_draft and path.parent == folder):  # Moving a draft makes no record.
            found[key] = record
    return found, damage


@lru_cache(maxsize=2048)
def _read_once(path: Path, _version: Hashable) -> Record:
    """The same file gives the same evaluations, so that what the report works out from them can be kept."""
    return Record.read(path)


def load_records(
    notebook: str, folder: str | Path | None = None, *, drafts: bool = False, study: Path | None = None
) -> list[Record]:
    """Read every record of a notebook in a folder, planned or not.

    Parameters
    ----------
    notebook : str
        The notebook's file name, without `.py`.
    folder : str or Path, optional
        As in `load_results`.
    drafts : bool
        Whether to read the folder's drafts too.
    study : Path, optional
        The study's folder. By default, the nearest.

    Returns
    -------
    list of Record
        In order of seed, with a seed's drafts last. A damaged file is left out with a warning.
    """
    study = study or nearest_study()
    folder = _records_folder(folder, study, drafts=drafts)
    if study and notebook in notebook_names(study):
        defaults = read_notebook(study, notebook).defaults
    elif (folder / notebook).is_dir():
        defaults = {}
    else:
        known = {
            *(notebook_names(study) if study else []),
            *(path.parent.name for path in folder.glob("*/*.npz")),
        }
        raise ValueError(
            f"There is no notebook {notebook!r}. Choose from: {', '.join(sorted(known)) or 'none'}."
        )
    records = _whole_records(folder / notebook, defaults, drafts=drafts).values()
    return sorted(records, key=lambda each: (each.parameters["seed"], each.is_draft))


def planned_records(
    notebook: str,
    folder: str | Path | None = None,
    *,
    follow_up: str | None = None,
    study: Path | None = None,
) -> list[PlannedRun]:
    """Pair each planned run with its record. Unplanned records are left out.

    While `qfusion book --rerun` builds, the reader's records take the place of the book's.

    Parameters
    ----------
    notebook : str
        The notebook's file name, without `.py`.
    folder : str or Path, optional
        A folder of records. By default, the study's `book/results`.
    follow_up : str, optional
        Give this follow-up's runs, and not the first plan's.
    study : Path, optional
        The study's folder. By default, the nearest.

    Returns
    -------
    list of PlannedRun
        `(parameters, record)` in running order. The record is None where it is missing.
    """
    study = study or find_study()
    source = read_notebook(study, notebook)
    records = _whole_records(_records_folder(folder, study) / notebook, source.defaults)
    if folder is None and (rerun := os.environ.get(RERUN_VARIABLE)):
        records |= _whole_records(Path(rerun, notebook), source.defaults)
    runs = expand_plan(read_plan(study), source, follow_up)
    return [PlannedRun(run, records.get(identity(run))) for run in runs]


def load_results(notebook: str, folder: str | Path | None = None, *, drafts: bool = False) -> "pd.DataFrame":
    """Read a notebook's records as one table.

    Parameters
    ----------
    notebook : str
        The notebook's file name, without `.py`.
    folder : str or Path, optional
        A folder of records, such as `results`. A relative one that the working directory lacks is taken from
        the study's folder. By default, the study's `book/results`.
    drafts : bool
        Whether to read the folder's drafts too. The default folder is then the one that JupyterLab and
        papermill write to, and the column `draft` numbers the drafts from 1, oldest first. A record has 0.

    Returns
    -------
    pandas.DataFrame
        A row for each evaluation, with the run's parameters, `model`, `condition`, `fold`, the scores, the
        details and the run's `seconds`. `model` is the evaluation's; a parameter of that name, which may say
        `all`, is the column `run_model`. A score or detail whose name is taken gets the prefix `score_` or
        `detail_`.

    Raises
    ------
    FileNotFoundError
        If the folder holds no record of the notebook.
    """
    import pandas as pd  # Slow to import, and a sweep never needs it.

    records = load_records(notebook, folder, drafts=drafts)
    by_age = sorted(
        (each for each in records if each.is_draft), key=lambda each: each.path.stat().st_mtime_ns
    )
    numbers = {draft: number for number, draft in enumerate(by_age, start=1)}
    rows = [
        _row(record, each) | ({"draft": numbers.get(record, 0)} if drafts else {})
        for record in records
        for each in record.evaluations
    ]
    if not rows:
        place = _records_folder(folder, nearest_study(), drafts=drafts).resolve()
        advice = f"Check the path, or make some with `qfusion run {notebook} --out FOLDER`."
        if not drafts and any((place / notebook / DRAFTS).glob("*.npz")):
            advice = "It has drafts, which `drafts=True` reads."
        raise FileNotFoundError(f"There are no records of {notebook} in {place}. {advice}")
    table = pd.DataFrame(rows)
    table["seconds"] = table.pop("seconds")
    return table


def _records_folder(folder: str | Path | None, study: Path | None, *, drafts: bool = False) -> Path:
    if folder is None:
        return trial_folder(study) if drafts else (study or find_study()) / RECORDS
    folder = Path(folder).expanduser()
    # JupyterLab starts a kernel in the notebook's own folder, and not in the study's.
    return study / folder if study and not folder.exists() else folder


def _whole_records(folder: Path, defaults: Parameters, *, drafts: bool = False) -> dict[Hashable, Record]:
    records, damage = scan_records(folder, defaults, drafts=drafts)
    for message in damage:
        warnings.warn(f"{message} It is left out. Delete it, and `qfusion run` makes it again.", stacklevel=3)
    return records


def _row(record: Record, evaluation: Evaluation) -> dict[str, Any]:
    row: dict[str, Any] = {
        f"run_{name}" if name in _OWN_COLUMNS else name: value for name, value in record.parameters.items()
    }
    row |= {
        "model": evaluation.model,
        "condition": evaluation.condition,
        "fold": evaluation.fold,
        "seconds": record.provenance["seconds"],
    }
    for prefix, numbers in (("score_", evaluation.scores), ("detail_", evaluation.details)):
        row |= {prefix + name if name in row else name: value for name, value in numbers.items()}
    return row
