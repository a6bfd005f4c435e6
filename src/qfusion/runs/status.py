"""What `qfusion status` prints: the planned runs that are done and missing, and any others."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from qfusion.runs.commands import describe_parameters, seed_ranges
from qfusion.runs.jobs import Job, choose_runs, find_work, unplanned_records
from qfusion.runs.notebook import notebook_names, read_notebook
from qfusion.runs.record import DRAFTS
from qfusion.runs.study import RECORDS


def status_lines(study: Path, notebook: str | None, out: Path | None, parallel: int) -> Iterator[str]:
    """For one notebook or for all, from the records in `out` or else the book's."""
    request = choose_runs(study, notebook)
    work = find_work(study, request, out)
    for each in request:
        jobs = [job for job in (*work.done, *work.missing) if job.notebook is each.notebook]
        missing = set(jobs) & set(work.missing)
        yield f"{each.notebook.name}: {len(jobs) - len(missing)} of {len(jobs)} runs done"
        yield from _planned_lines(jobs, missing)
    for message in work.damage:
        yield f"{message} It counts as missing."
    if work.missing:
        yield f"{len(work.missing)} missing, {parallel} at a time: {work.time_left(parallel)}."
    else:
        yield "Nothing is missing."
    if on_request := sum(job.is_on_request for job in work.missing):
        yield f"Of those, swept only with `--follow-up NAME`: {on_request}."
    for name in [notebook] if notebook else notebook_names(study):
        yield from _unplanned_lines(study, name, out or study / RECORDS)


def _planned_lines(jobs: Sequence[Job], missing: set[Job]) -> Iterator[str]:
    """A line for each configuration, named by the parameters that vary."""
    varying = [name for name in jobs[0].parameters if len({job.parameters[name] for job in jobs}) > 1]
    by_label = defaultdict(list)
    for job in jobs:
        label = describe_parameters({name: job.parameters[name] for name in varying if name != "seed"})
        by_label[label or "all seeds"].append(job)
    for label, alike in sorted(by_label.items()):
        seeds = [int(job.parameters["seed"]) for job in alike if job in missing]
        gaps = f"  missing seeds {seed_ranges(seeds)}" if seeds else ""
        yield f"  {label:<{max(map(len, by_label))}}  {len(alike) - len(seeds):>3}/{len(alike)}{gaps}"


def _unplanned_lines(study: Path, name: str, folder: Path) -> Iterator[str]:
    """A notebook's runs outside the plan, named by how they differ from its defaults, and its drafts."""
    if not (folder / name).is_dir():
        return
    notebook, seeds = read_notebook(study, name), defaultdict(list)
    for record in unplanned_records(study, notebook, folder):
        changes = {
            k: v for k, v in record.parameters.items() if k != "seed" and notebook.defaults.get(k) != v
        }
        seeds[describe_parameters(changes) or "the defaults"].append(int(record.parameters["seed"]))
    if seeds:
        yield f"{name}, not in the plan (`qfusion verdicts --out` judges such runs):"
    for label in sorted(seeds):
        yield f"  {label}  seeds {seed_ranges(seeds[label])}"
    if drafts := len(list((folder / name / DRAFTS).glob("*.npz"))):
        yield f"{name}, drafts, which count nowhere: {drafts}"
