"""`qfusion verdicts`."""

import json
from typing import Annotated

import typer

from qfusion.cli.options import RecordsFolder


def verdicts(
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of rows as JSON.")] = False,
    out: RecordsFolder = None,
    readme: Annotated[
        bool, typer.Option("--readme", help="Also rewrite the README's findings, and redraw its picture.")
    ] = False,
) -> None:
    """Say whether each hybrid of the first page gains from its circuit, and pool them."""
    from tabulate import tabulate

    from qfusion.report.summary import judge_hybrids, verdict_rows
    from qfusion.runs import find_study
    from qfusion.stats import format_number

    if readme and out:
        raise ValueError("The README shows the book's own records, so --readme takes no --out.")
    hybrids = judge_hybrids(folder=out)
    if readme:
        from qfusion.report.overview import refresh_readme

        refresh_readme(find_study(), hybrids)
    rows = verdict_rows(hybrids)
    if as_json:
        typer.echo(json.dumps(rows, indent=2))
        return
    for row in rows:
        row.update({key: format_number(row[key], 4, signed=True) for key in ("gain", "low", "high")})
        if row["detects"] is not None:
            row["detects"] = format_number(row["detects"], 4)
    typer.echo(tabulate(rows, headers="keys", missingval="-", disable_numparse=True))
    typer.echo(
        "\ngain, low, high: over the classical replacement, with a 95% interval. 0.01 is a point.\n"
        "verdict: the lower of those against the replacement and against no circuit.\n"
        "detects: the smallest planted gain that the test found, or - where there is none."
    )
