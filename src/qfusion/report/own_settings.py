"""What if? The records in a user's folder, judged by the book's rules in whatever settings they were run."""

import contextlib
import warnings
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from qfusion.report.arms import Arm, latest_arm
from qfusion.report.results import PaperResults
from qfusion.report.summary import Hybrid, judge_hybrids, verdict_rows
from qfusion.runs import PlannedRun, Record, find_study, read_plan
from qfusion.runs.commands import describe_parameters, seed_ranges, short_path, sweep_commands
from qfusion.runs.notebook import notebook_names, read_notebook
from qfusion.runs.parameters import Parameters, identity
from qfusion.runs.plan import whole_plan
from qfusion.runs.reading import scan_records
from qfusion.runs.study import RECORDS


@dataclass
class OwnVerdicts:
    """What a folder of records says.

    Attributes
    ----------
    rows : list of dict
        As `verdict_rows` gives them, each with the book's nearest row under `book`.
    advice : dict
        For the commands that would make some lacking runs, the sentences that say what they are for.
    notes : list of str
        What could not be judged, and why.
    """

    rows: list[dict[str, Any]] = field(default_factory=list)
    advice: dict[tuple[str, ...], list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def judge_own_settings(
    folder: Path, study: Path | None = None, *, shell_at: Path | None = None
) -> OwnVerdicts:
    """Judge each setting in which a folder has one of the book's hybrids and its two deciding controls.

    A setting is all of a run's parameters but `seed` and `model`. It is judged by the rules of the book's row
    that has the same data set and the fewest other differences. Where the folder repeats all the runs that
    the book judges of a notebook, they are judged as the book's are, and its other planned runs are left out.

    Parameters
    ----------
    folder : Path
        A folder of records.
    study : Path, optional
        The study's folder. By default, the nearest.
    shell_at : Path, optional
        Where the commands for lacking runs will be typed. By default, in the study's folder.

    Returns
    -------
    OwnVerdicts
        With pooled rows only if the folder repeats every run that the book judges.
    """
    study, found = study or find_study(), OwnVerdicts()
    notebooks = [name for name in notebook_names(study) if any((folder / name).glob("*.npz"))]
    if not notebooks:
        raise ValueError(
            f"{folder} has no folder of records for any of the study's notebooks, and drafts are not judged. "
            "`qfusion run --out` makes records, as papermill and Run All do in `results`."
        )
    out = short_path(folder.absolute(), shell_at or study)
    hybrids = judge_hybrids(study, study / RECORDS, notebooks=notebooks)
    repeated = _repeated_rows(study, folder, notebooks)
    for name in notebooks:
        notebook = read_notebook(study, name)
        planned = whole_plan(read_plan(study), notebook)
        records, damage = scan_records(folder / name, notebook.defaults, with_arrays=True)
        found.notes += [f"{message} It is left out." for message in damage]
        settings = _settings(
            list(records.values()), [_BookRow(each) for each in hybrids if each.notebook == name]
        )
        if not settings:
            found.notes.append(f"{name}: no record has a hybrid that the book judges, or its controls.")
        if any(row["notebook"] == name for row in repeated):
            settings = [
                each for each in settings if any(run.parameters not in planned for run in each.records)
            ]
        for setting in settings:
            try:
                found.rows += setting.rows()
            except ValueError as error:  # One setting's fault must not hide the others.
                found.notes.append(f"{setting}: {error}")
            reason, runs = setting.lacking()
            # A run that is recorded already, and lacks the model, would lack it again.
            runs = [run for run in runs if identity(run) not in records]
            if reason:
                commands = tuple(sweep_commands(name, runs, planned, out))
                found.advice.setdefault(commands, []).append(f"{setting}: {reason}.")
    book_rows = {_name(row): row for row in verdict_rows(hybrids)}
    found.rows += [row | {"book": book_rows.get(_name(row))} for row in repeated]
    return found


def _repeated_rows(study: Path, folder: Path, notebooks: Sequence[str]) -> list[dict[str, Any]]:
    """The book's rows from the folder's records: all of them, or else those of each repeated notebook."""
    rows = []
    # A missing run raises ValueError, and a damaged one warns. Its own setting will say which it is.
    with warnings.catch_warnings(action="ignore"):
        with contextlib.suppress(ValueError):
            return verdict_rows(judge_hybrids(study, folder))
        for name in notebooks:
            with contextlib.suppress(ValueError):
                rows += [each.row for each in judge_hybrids(study, folder, notebooks=[name])]
    return rows


def _name(row: dict[str, Any]) -> Hashable:
    return row["notebook"], row["setting"], row["hybrid"]


class _BookRow:
    """One of the book's verdicts, and the runs behind it."""

    def __init__(self, hybrid: Hybrid) -> None:
        self.hybrid = hybrid
        models = [hybrid.model, *hybrid.results.controls(hybrid.model, "deciding")]
        self.arms = {model: hybrid.results.arm(model) for model in models}
        self.condition = next(iter(self.arms[hybrid.model].evaluations.values()))[0].condition
        # A row may join runs that differ in a switch for extra work, so a parameter can have several values.
        self._values = {
            pair
            for arm in self.arms.values()
            for each in arm.records.values()
            for pair in each.parameters.items()
        }

    def changes(self, record: Record) -> Parameters:
        """Those of a record's parameters that put it in another setting."""
        return {
            name: value
            for name, value in record.parameters.items()
            if name not in ("seed", "model") and (name, value) not in self._values
        }


class _OwnResults(PaperResults):
    """The rules of one of the book's rows, over the user's records in one setting."""

    def __init__(self, book: _BookRow, records: Sequence[Record]) -> None:
        vars(self).update(vars(book.hybrid.results))
        self._condition = book.condition
        self.runs = [PlannedRun(record.parameters, record) for record in records]

    @property
    def runs_in_setting(self) -> list[PlannedRun]:
        return self.runs

    def follow_up(self, name: str) -> Self:
        """The user's planted models are among the same records."""
        return self.judged_by(**self.plan["follow_ups"][name])

    def arm(self, model: str, **settings: Any) -> Arm:
        return latest_arm((run.record for run in self.runs if run.record), model, self._condition)


@dataclass
class _Setting:
    """The user's records that differ from one of the book's rows in the same way."""

    book: _BookRow
    changes: Parameters
    records: list[Record] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.book.hybrid.notebook}, {self.book.hybrid.model} on {self.name}"

    @property
    def name(self) -> str:
        name = self.book.hybrid.full_setting
        return f"{name}, but {describe_parameters(self.changes)}" if self.changes else name

    @cached_property
    def arms(self) -> dict[str, dict[int, Record]]:
        """The records of the hybrid and of each deciding control, by seed."""
        return {
            model: latest_arm(self.records, model, self.book.condition).records for model in self.book.arms
        }

    def rows(self) -> list[dict[str, Any]]:
        """Its verdict, if some seed has the hybrid and both controls."""
        hybrid = self.book.hybrid
        if not set.intersection(*map(set, self.arms.values())):
            return []
        # A planted model of a seed that has no hybrid has nothing to be compared with.
        records = [each for each in self.records if each.parameters["seed"] in self.arms[hybrid.model]]
        results = _OwnResults(self.book, records)
        published = None if "dataset" in self.changes else hybrid.published
        own = replace(
            hybrid, results=results, published=published, **results.deciding(hybrid.model)._asdict()
        )
        return [own.row | {"setting": self.name, "book": hybrid.row}]

    def lacking(self) -> tuple[str, list[Parameters]]:
        """The runs to make next, and why: first the arms that a seed lacks, then the book's other seeds."""
        own = {seed for records in self.arms.values() for seed in records}
        planned = {seed for arm in self.book.arms.values() for seed in arm.records}
        absent = {
            model: (arm.records.keys() | (own - planned)) - self.arms[model].keys()
            for model, arm in self.book.arms.items()
        }
        # The book runs some controls for fewer seeds than the hybrid, and so may the user, but not for none.
        gaps = {model: seeds & own if self.arms[model] else own for model, seeds in absent.items()}
        if any(gaps.values()):
            lacks = [f"{model} (seeds {seed_ranges(seeds)})" for model, seeds in gaps.items() if seeds]
            reason, absent = f"no record of {' or '.join(lacks)}", gaps
        elif len(own) < len(planned):
            reason = f"the book also has seeds {seed_ranges(set().union(*absent.values()))}"
        else:
            return "", []
        return reason, [self._run(model, seed) for model, seeds in absent.items() for seed in sorted(seeds)]

    def _run(self, model: str, seed: int) -> Parameters:
        """The parameters of a run that would record this model in this setting."""
        planned = self.book.arms[model].records
        parameters = planned.get(seed, planned[max(planned)]).parameters | self.changes | {"seed": seed}
        # As the user asked for this model before, or by its name if they asked for others by theirs.
        asked = {
            name: [str(run.parameters["model"]) for run in arm.values()] for name, arm in self.arms.items()
        }
        if asked[model]:
            return parameters | {"model": asked[model][0]}
        is_by_name = any(name in text.split("+") for name, texts in asked.items() for text in texts)
        return parameters | {"model": model} if is_by_name else parameters


def _settings(records: Sequence[Record], book: Sequence[_BookRow]) -> list[_Setting]:
    """One notebook's records, sorted into settings. A record is in one for each hybrid that it bears on."""
    by_model = defaultdict(list)
    for row in book:
        by_model[row.hybrid.model].append(row)
    found: dict[Hashable, _Setting] = {}
    for record in records:
        for rows in by_model.values():
            for row in _nearest(record, rows):
                changes = row.changes(record)
                found.setdefault((row, identity(changes)), _Setting(row, changes)).records.append(record)
    settings = sorted(found.values(), key=lambda each: (book.index(each.book), each.name))
    # A control that is there for one hybrid's sake does not call for every other hybrid that it could serve.
    explained = {record for each in settings if each.arms[each.book.hybrid.model] for record in each.records}
    return [
        each
        for each in settings
        if each.arms[each.book.hybrid.model]
        or any(record not in explained for arm in each.arms.values() for record in arm.values())
    ]


def _nearest(record: Record, rows: Sequence[_BookRow]) -> list[_BookRow]:
    """The rows of one hybrid that a record is set beside. They are several if they read other conditions."""
    distances = {row: ("dataset" in row.changes(record), len(row.changes(record))) for row in rows}
    nearest = [row for row in rows if distances[row] == min(distances.values())]
    if not nearest[0].changes(record):
        return nearest
    return list({row.condition: row for row in reversed(nearest)}.values())
