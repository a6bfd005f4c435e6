"""`qfusion verify`."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from qfusion.cli.options import NotebookName, RecordsFolder, Seeds, Settings, read_request

if TYPE_CHECKING:
    from qfusion.runs.verification import RecordCheck

_CAUSES_SHOWN = 5


def verify(
    notebook: NotebookName = None,
    seeds: Seeds = None,
    settings: Settings = None,
    follow_up: Annotated[str | None, typer.Option(metavar="NAME", help="Check this follow-up alone.")] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Also rerun the first of the chosen runs from start to end.")
    ] = False,
    download: Annotated[
        bool, typer.Option("--download", help="Fetch absent data sets and pretrained weights.")
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail if anything could not be checked.")] = False,
    out: RecordsFolder = None,
) -> None:
    """Check that the records are complete and whole, and that today's code would make them."""
    from qfusion.runs.parameters import identity
    from qfusion.runs.reading import scan_records
    from qfusion.runs.study import RECORDS, find_study
    from qfusion.runs.verification import check_full_rerun, check_records

    study = find_study()
    folder = out or study / RECORDS
    states: Counter[str] = Counter()
    for request in read_request(study, notebook, follow_up, seeds, settings):
        source, chosen = request.notebook, request.chosen
        typer.echo(source.name)
        checks = check_records(study, request, folder, download=download or full)
        found = Counter(map(_show, checks))
        if full and set(found) <= {"passed", "skipped"}:
            records = scan_records(folder / source.name, source.defaults)[0]
            record = next((records[identity(run)] for run in chosen if identity(run) in records), None)
            if record is None:
                raise ValueError("None of the chosen runs is recorded yet, so there is none to rerun.")
            typer.echo(f"  Rerunning {record.path.name}, which took {record.provenance['seconds']:.0f} s.")
            found[_show(check_full_rerun(source, record))] += 1
        elif full:
            typer.echo("  The full rerun is left out, since the checks above did not all pass.")
        full = False
        states += found
    if states["failed"]:
        typer.echo(f"Not verified: {states['failed']} of the checks failed.")
    elif states["not checked"]:
        typer.echo(f"Partly verified: no check failed, but {states['not checked']} could not be made.")
    else:
        typer.echo("Verified.")
    if states["failed"] or (strict and states["not checked"]):
        raise typer.Exit(1)


def _show(check: "RecordCheck") -> str:
    typer.echo(f"  {check.state:<11}  {check.summary}.")
    for cause in check.causes[:_CAUSES_SHOWN]:
        typer.echo(f"{'':<17}{cause}")
    if (more := len(check.causes) - _CAUSES_SHOWN) > 0:
        typer.echo(f"{'':<17}and {more} more")
    return check.state
