"""`qfusion verdicts`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from qfusion.cli.options import book_module


def verdicts(
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of rows as JSON.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            file_okay=False,
            help="Judge your records in this folder, in whatever settings they have, beside the book's.",
        ),
    ] = None,
    readme: Annotated[
        bool, typer.Option("--readme", help="Also rewrite the README's findings, and redraw its picture.")
    ] = False,
) -> None:
    """Say whether each hybrid of the first page gains from its circuit, and pool them."""
    from qfusion.report.own_settings import judge_own_settings
    from qfusion.report.summary import judge_hybrids, verdict_rows
    from qfusion.report.verdict_text import advice_as_text, rows_as_text
    from qfusion.runs import find_study

    if readme and out:
        raise ValueError("The README shows the book's own records, so --readme takes no --out.")
    if out:
        own = judge_own_settings(out, shell_at=Path.cwd())
        rows, advice = own.rows, advice_as_text(own)
    else:
        hybrids = judge_hybrids()
        rows, advice = verdict_rows(hybrids), ""
        if readme:
            book_module(find_study(), "overview").refresh_readme(find_study(), hybrids)
    if as_json:
        typer.echo(json.dumps(rows, indent=2))
    else:
        typer.echo(rows_as_text(rows) if rows else "No setting has a hybrid and both its controls yet.")
    if advice:
        typer.echo(f"\n{advice}", err=as_json)
