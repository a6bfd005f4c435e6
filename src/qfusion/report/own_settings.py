"""What if? The records in a user's folder, judged by the book's rules in whatever settings they were run."""

import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from qfusion.report.arms import Arm
from qfusion.report.results import PaperResults
from qfusion.report.summary import Hybrid, judge_hybrids, verdict_rows
from qfusion.runs import PlannedRun, Record, find_study
from qfusion.runs.commands import describe_parameters, seed_ranges, short_path, sweep_commands
from qfusion.runs.notebook import notebook_names, read_notebook
from qfusion.runs.parameters import Parameters, Value, identity
from qfusion.runs.results import scan_records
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
    that has the same data set and the fewest other differences.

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
    hybrids = judge_hybrids(study, study / RECORDS)
    book_rows = {_name(row): row for row in verdict_rows(hybrids)}
    repeated = _rows_of_a_whole_rerun(study, folder)
    for notebook in notebooks:
        defaults = read_notebook(study, notebook).defaults
        records, damage = scan_records(folder / notebook, defaults, with_arrays=True)
        found.notes += [f"{message} It is left out." for message in damage]
        book = [_BookRow(each) for each in hybrids if each.notebook == notebook]
        settings = _settings(list(records.values()), book)
        if not settings:
            found.notes.append(f"{notebook}: no record has a hybrid that the book judges, or its controls.")
        for setting in settings:
            book_row = verdict_rows([setting.book.hybrid])[0]
            if not setting.changes and _name(book_row) in map(_name, repeated):
                continue
            try:
                found.rows += [row | {"book": book_row} for row in setting.rows()]
                reason, runs = setting.lacking()
                if commands := tuple(sweep_commands(study, notebook, runs, out)):
                    found.advice.setdefault(commands, []).append(f"{setting}: {reason}.")
            except ValueError as error:  # One setting's fault must not hide the others.
                found.notes.append(f"{setting}: {error}")
    found.rows += [row | {"book": book_rows.get(_name(row))} for row in repeated]
    return found


def _rows_of_a_whole_rerun(study: Path, folder: Path) -> list[dict[str, Any]]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Damaged files are named among the notes.
            return verdict_rows(judge_hybrids(study, folder))
    except ValueError:  # Some run is missing or unfit. Its own setting will say which.
        return []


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
        by_age = sorted(records, key=lambda each: each.provenance["finished"])
        self.runs = [PlannedRun(record.parameters, record) for record in by_age]

    @property
    def runs_in_setting(self) -> list[PlannedRun]:
        return self.runs

    def follow_up(self, name: str) -> Self:
        """The user's planted models are among the same records."""
        return self.judged_by(**self.plan["follow_ups"][name])

    def arm(self, model: str, **settings: Any) -> Arm:
        """Where two runs of a seed have the model, as `all` and the model alone do, the later one counts."""
        records, evaluations, key = {}, {}, (model, self._condition)
        for parameters, record in self.runs:
            if record and (folds := [each for each in record.evaluations if each.key[:2] == key]):
                seed = int(parameters["seed"])
                records[seed], evaluations[seed] = record, folds
        return Arm(records, evaluations)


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
        results = _OwnResults(self.book, self.records)
        return {model: results.arm(model).records for model in self.book.arms}

    def rows(self) -> Iterator[dict[str, Any]]:
        """Its verdict, if some seed has the hybrid and both controls."""
        if not set.intersection(*map(set, self.arms.values())):
            return
        # A planted model of a seed that has no hybrid has nothing to be compared with.
        seeds = self.arms[self.book.hybrid.model]
        results = _OwnResults(self.book, [each for each in self.records if each.parameters["seed"] in seeds])
        deciding = results.deciding(self.book.hybrid.model)
        row = verdict_rows([replace(self.book.hybrid, results=results, **deciding._asdict())])[0]
        row["setting"] = self.name
        if "dataset" in self.changes:
            row["published"] = None
        yield row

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
        return parameters | {"model": self._model_parameter(model) or parameters["model"]}

    def _model_parameter(self, model: str) -> Value | None:
        """As the user asked for this model before, or by its name if they asked for others by theirs."""
        for record in self.arms[model].values():
            return record.parameters["model"]
        for name, records in self.arms.items():
            if any(name in str(each.parameters["model"]).split("+") for each in records.values()):
                return model
        return None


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
