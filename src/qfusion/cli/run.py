"""`qfusion run` and `qfusion status`."""

import contextlib
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qfusion.cli.options import NotebookName, Seeds, Settings, cores, names_and_values, notebook_name

if TYPE_CHECKING:
    from qfusion.runs.jobs import Job, Workload
    from qfusion.runs.sweep import JobResult, Runner

_Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, max=1024, help="Runs at a time. Default: one for each core."),
]


def run(
    notebook: NotebookName = None,
    seeds: Seeds = None,
    settings: Settings = None,
    follow_up: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Sweep this follow-up, even if it is pending or on request."),
    ] = None,
    jobs: _Jobs = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this dask scheduler.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            file_okay=False, help="Folder for the records. Default: book/results if planned, else results."
        ),
    ] = None,
) -> None:
    """Run the notebooks' planned runs, skipping those already recorded."""
    from qfusion.runs import find_study, parse_seeds
    from qfusion.runs.commands import short_path
    from qfusion.runs.jobs import find_work

    study = find_study()
    work = find_work(
        study,
        notebook_name(notebook),
        follow_up=follow_up,
        seeds=None if seeds is None else parse_seeds(seeds),
        settings=names_and_values(settings),
        out=out,
        with_all=follow_up is not None,  # The others can take hours, or need a GPU.
    )
    if work.left_out:
        typer.echo(
            f"Runs of follow-ups that are pending or on request, left out: {work.left_out}. "
            "`--follow-up NAME` sweeps those."
        )
    for message in work.damage:
        typer.echo(f"{message} It counts as missing.")
    totals = Counter(job.folder for job in (*work.done, *work.missing))
    to_do = Counter(job.folder for job in work.missing)
    for folder, total in totals.items():
        typer.echo(
            f"Records in {short_path(folder)}: {total - to_do[folder]} already done, {to_do[folder]} to run."
        )
    if not work.missing:
        return

    from qfusion.runs.sweep import sweep

    try:
        with _runner(scheduler, study, jobs) as (runner, parallel):
            results = sweep(work.missing, runner, parallel=parallel)
            with contextlib.closing(results):
                failed = _follow(results, work, parallel)
    except KeyboardInterrupt:
        typer.echo("Interrupted. Finished runs are kept; the same command does the rest.", err=True)
        raise typer.Exit(130) from None
    if failed:
        typer.echo(
            f"{failed} of {len(work.missing)} runs failed. The same command tries them again.", err=True
        )
        raise typer.Exit(1)


def status(
    notebook: NotebookName = None,
    jobs: _Jobs = None,
    out: Annotated[
        Path | None, typer.Option(file_okay=False, help="Folder of records. Default: book/results.")
    ] = None,
) -> None:
    """Show which planned runs are done and which are missing, the time they will take, and any other runs."""
    from qfusion.runs import find_study
    from qfusion.runs.jobs import find_work
    from qfusion.runs.notebook import notebook_names
    from qfusion.runs.study import RECORDS

    study, notebook = find_study(), notebook_name(notebook)
    work = find_work(study, notebook, out=out)
    for name in dict.fromkeys(job.notebook.name for job in (*work.done, *work.missing)):
        done = [job for job in work.done if job.notebook.name == name]
        missing = [job for job in work.missing if job.notebook.name == name]
        typer.echo(f"{name}: {len(done)} of {len(done) + len(missing)} runs done")
        for line in _configuration_lines(done, missing):
            typer.echo(f"  {line}")
    for message in work.damage:
        typer.echo(f"{message} It counts as missing.")
    if work.missing:
        parallel = jobs or cores()
        typer.echo(
            f"{len(work.missing)} missing, {parallel} at a time: {work.time_left.describe(jobs=parallel)}."
        )
        if work.missing_by_name:
            typer.echo(f"Of those, swept only with `--follow-up NAME`: {work.missing_by_name}.")
    else:
        typer.echo("Nothing is missing.")
    for name in [notebook] if notebook else notebook_names(study):
        for line in _unplanned_lines(study, name, out or study / RECORDS):
            typer.echo(line)


@contextlib.contextmanager
def _runner(scheduler: str | None, study: Path, jobs: int | None) -> Iterator[tuple["Runner", int]]:
    """Where the kernels run, and how many at a time."""
    from qfusion.runs.cluster import ClusterRunner
    from qfusion.runs.sweep import LocalRunner

    if scheduler is None:
        yield LocalRunner(), jobs or cores()
    else:
        typer.echo(f"Waiting for workers at {scheduler}")
        with contextlib.closing(ClusterRunner(scheduler, study=study)) as cluster:
            yield cluster, jobs or cluster.slots()


def _follow(results: Iterable["JobResult"], work: "Workload", parallel: int) -> int:
    """Print a line for each run as it ends. Returns how many failed."""
    from qfusion.runs.commands import short_path
    from qfusion.runs.timing import format_duration

    # Plain lines, and no bar that redraws itself, since logs and notebooks show this too.
    total, failed, left = len(work.missing), 0, work.time_left
    typer.echo(
        f"{time.strftime('%X')} Starting, {min(parallel, total)} at a time; {left.describe(jobs=parallel)}"
    )
    for count, result in enumerate(results, start=1):
        job = result.job
        left.discard(job.notebook.name, job.parameters)
        if result.state == "done":
            left.observe(job.notebook.name, job.parameters, result.seconds)
        took = f" in {format_duration(result.seconds)}" if result.seconds else ""
        line = f"{time.strftime('%X')} [{count}/{total}] {job.name} {result.state}{took}"
        typer.echo(f"{line}; {left.describe(jobs=parallel)}" if count < total else line)
        if result.state == "failed":
            failed += 1
            typer.secho(f"  {result.reason}", fg="red")
            if job.executed.exists():
                typer.echo(f"  Its notebook is kept at {short_path(job.executed)}")
        elif result.state == "done" and job.published:
            typer.echo(f"  Published as {short_path(job.published)}")
    return failed


def _configuration_lines(done: Sequence["Job"], missing: Sequence["Job"]) -> list[str]:
    """A line for each combination of parameters, named by those that vary."""
    from qfusion.runs.commands import seed_ranges

    jobs = [*done, *missing]
    varying = [
        name
        for name in jobs[0].parameters
        if name != "seed" and len({job.parameters[name] for job in jobs}) > 1
    ]
    labels = {
        job: " ".join(f"{name}={job.parameters[name]}" for name in varying) or "all seeds" for job in jobs
    }
    missing_seeds = defaultdict(list)
    for job in missing:
        missing_seeds[labels[job]].append(int(job.parameters["seed"]))
    width = max(map(len, labels.values()))
    lines = []
    for label, total in sorted(Counter(labels.values()).items()):
        seeds = missing_seeds[label]
        gaps = f"  missing seeds {seed_ranges(seeds)}" if seeds else ""
        lines.append(f"{label:<{width}}  {total - len(seeds):>3}/{total}{gaps}")
    return lines


def _unplanned_lines(study: Path, name: str, folder: Path) -> Iterator[str]:
    """A notebook's runs outside the plan, named by how they differ from its defaults, and its drafts."""
    from qfusion.runs.commands import describe_parameters, seed_ranges
    from qfusion.runs.jobs import unplanned_records
    from qfusion.runs.notebook import read_notebook
    from qfusion.runs.record import DRAFTS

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
