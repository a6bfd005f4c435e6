"""From what the user asked for to the runs that are still to do, and where their files go."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from qfusion.runs.notebook import Notebook, check_defaults, read_notebook
from qfusion.runs.parameters import Parameters, identity, run_name
from qfusion.runs.plan import expand_plan, follow_ups, is_swept_by_name, select_runs
from qfusion.runs.record import Record, record_path
from qfusion.runs.results import scan_records
from qfusion.runs.study import PLAN, PUBLISHED, RECORDS, TRIALS, read_plan, study_owning, trial_folder
from qfusion.runs.timing import TimeLeft


@dataclass(frozen=True, eq=False)
class Job:
    """One run, and the folder that its record goes to."""

    notebook: Notebook
    parameters: Parameters
    folder: Path
    is_first_planned: bool

    @property
    def name(self) -> str:
        return f"{self.notebook.name}/{run_name(self.parameters)}"

    @property
    def record(self) -> Path:
        return record_path(self.folder, self.notebook.name, self.parameters)

    @property
    def executed_folder(self) -> Path:
        study = study_owning(self.folder)
        return (study / TRIALS if study else self.folder) / "executed"

    @property
    def executed(self) -> Path:
        return self.executed_folder / f"{self.name}.ipynb"

    @property
    def published(self) -> Path | None:
        """The book shows each notebook as its first planned run left it."""
        study = study_owning(self.folder)
        return study / PUBLISHED / f"{self.notebook.name}.ipynb" if study and self.is_first_planned else None


@dataclass
class Workload:
    done: list[Job] = field(default_factory=list)
    missing: list[Job] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)
    left_out: int = 0  # runs of follow-ups that are swept only by name
    missing_by_name: int = 0  # such runs among the missing
    time_left: TimeLeft = field(default_factory=TimeLeft)


class Selection(NamedTuple):
    """The runs of one notebook that a request is about."""

    notebook: Notebook
    planned: list[Parameters]  # the first plan's, and then every follow-up's
    chosen: list[Parameters]
    pending: list[Parameters]  # planned only by follow-ups whose sweep is not finished
    by_name: list[Parameters]  # planned only by follow-ups that are pending or on request


def select_work(
    study: Path,
    notebook: str | None = None,
    *,
    follow_up: str | None = None,
    seeds: Sequence[int] | None = None,
    settings: Sequence[tuple[str, str]] = (),
) -> list[Selection]:
    """Check a request, and list its runs. No notebook means all that are planned."""
    plan = read_plan(study)
    if notebook:
        names = [notebook]
    elif follow_up is not None:
        names = [name for name in plan if follow_up in follow_ups(plan, name)]
        if not names:
            known = ", ".join(dict.fromkeys(each for name in plan for each in follow_ups(plan, name)))
            raise ValueError(f"{PLAN} has no follow-up {follow_up!r}. It has: {known or 'none'}.")
    else:
        names = [name for name in plan if plan[name].get("runs") or follow_ups(plan, name)]
        if not names:
            raise ValueError(f"{PLAN} plans no runs. Add some, or name a notebook.")
    selections = []
    for name in names:
        source = read_notebook(study, name)
        check_defaults(source)
        first = expand_plan(plan, source)
        later: list[Parameters] = []
        offered: list[Parameters] = []
        due, swept = set(map(identity, first)), set(map(identity, first))
        for each, section in follow_ups(plan, name).items():
            runs = expand_plan(plan, source, each)
            later += runs
            # Or else `-p device cuda` would pick a GPU's follow-up, where it should move the other runs.
            if not (settings and section.get("on_request")):
                offered += runs
            if not section.get("pending"):
                due.update(map(identity, runs))
            if not is_swept_by_name(section):
                swept.update(map(identity, runs))
        if follow_up is None:
            chosen = select_runs(source, first, later=offered, seeds=seeds, settings=settings)
        else:
            chosen = select_runs(source, expand_plan(plan, source, follow_up), seeds=seeds, settings=settings)
        planned = select_runs(source, first, later=later) if first or later else []
        pending = [run for run in planned if identity(run) not in due]
        by_name = [run for run in planned if identity(run) not in swept]
        selections.append(Selection(source, planned, chosen, pending, by_name))
    return selections


def unplanned_records(study: Path, notebook: Notebook, folder: Path) -> list[Record]:
    """A notebook's records in a folder that neither its first plan nor a follow-up has."""
    plan = read_plan(study)
    parts = (None, *follow_ups(plan, notebook.name))
    planned = {identity(run) for part in parts for run in expand_plan(plan, notebook, part)}
    records = scan_records(folder / notebook.name, notebook.defaults)[0]
    return [record for key, record in records.items() if key not in planned]


def find_work(
    study: Path,
    notebook: str | None = None,
    *,
    follow_up: str | None = None,
    seeds: Sequence[int] | None = None,
    settings: Sequence[tuple[str, str]] = (),
    out: Path | None = None,
    with_all: bool = True,
) -> Workload:
    """Sort a request's runs into done and missing. Follow-ups swept by name count only `with_all`."""
    work = Workload()
    selections = select_work(study, notebook, follow_up=follow_up, seeds=seeds, settings=settings)
    for source, planned, chosen, _, by_name in selections:
        name = source.name
        position = {identity(run): number for number, run in enumerate(planned)}
        book, trials = (out.resolve(),) * 2 if out else (study / RECORDS, trial_folder(study))
        unwanted = set() if with_all else set(map(identity, by_name))
        jobs = [
            Job(source, run, book if identity(run) in position else trials, position.get(identity(run)) == 0)
            for run in chosen
            if identity(run) not in unwanted
        ]
        work.left_out += len(chosen) - len(jobs)
        for folder in dict.fromkeys(job.folder for job in jobs):
            records, damage = scan_records(folder / name, source.defaults, with_arrays=True)
            work.damage += damage
            for record in records.values():
                work.time_left.observe_record(record)
            for job in jobs:
                if job.folder == folder:
                    (work.done if identity(job.parameters) in records else work.missing).append(job)
        missing = [job.parameters for job in work.missing if job.notebook is source]
        work.missing_by_name += len(set(map(identity, missing)) & set(map(identity, by_name)))
        work.time_left.expect(name, missing)
    return work
