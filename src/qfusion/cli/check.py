"""`qfusion check`: test a paper's printed numbers against each other."""

import json
import re
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from qfusion import stats
from qfusion.cli.options import Encoding, Sheet

app = typer.Typer(
    help="Check a paper's printed numbers. Type each as printed, trailing zeros included.",
    no_args_is_help=True,
)

Printed = Annotated[str, typer.Argument(help="As printed, such as 0.8650 or 86.50%.")]
Stated = Annotated[str | None, typer.Option(metavar="NUMBER", help="As printed.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON with 'possible' and 'sentence'.")]

_LAYOUT = """\
A table like this can be read. It has one data set and one row of headings, and its metrics may
also run down the side:

Method,Accuracy,Precision,Recall,F1
Hybrid,91.33 ± 0.75,0.900,0.800,0.861
Classical,88.33 ± 1.02,0.860,0.775,0.814"""


@app.command()
def mean(
    number: Annotated[str, typer.Argument(help="As printed, such as 0.8650, 86.50% or '86.50 ± 0.42'.")],
    cases: Annotated[int, typer.Option(help="Test cases in one run; for recall, those of the class.")],
    runs: Annotated[int, typer.Option(help="Runs that the number is the mean of.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Can this accuracy or recall come from whole counts?"""
    _show(stats.printed.check_mean(number, cases=cases, runs=runs), as_json)


@app.command()
def f1(
    number: Printed,
    precision: Annotated[str, typer.Option(metavar="NUMBER", help="As printed.")],
    recall: Annotated[str, typer.Option(metavar="NUMBER", help="As printed.")],
    averaged: Annotated[
        bool, typer.Option("--averaged", help="The numbers are means over runs, folds or classes.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Is this F1 possible for this precision and recall?"""
    _show(stats.printed.check_f1(number, precision=precision, recall=recall, averaged=averaged), as_json)


@app.command()
def confusion(
    matrix: Annotated[str, typer.Argument(help="A row for each true class, such as '126 84 / 21 549'.")],
    accuracy: Stated = None,
    balanced_accuracy: Stated = None,
    recall: Annotated[
        str | None, typer.Option("--recall", "--sensitivity", metavar="NUMBER", help="As printed.")
    ] = None,
    specificity: Stated = None,
    precision: Stated = None,
    f1: Stated = None,
    runs: Annotated[int, typer.Option(help="Runs that the matrix is summed over.")] = 1,
    classes: Annotated[str | None, typer.Option(help="The rows' names, such as malignant,benign.")] = None,
    as_json: AsJson = False,
) -> None:
    """Does this confusion matrix give the stated numbers?"""
    given = (accuracy, balanced_accuracy, recall, specificity, precision, f1)
    numbers = zip(stats.printed.MATRIX_METRICS, given, strict=True)
    stated = {name: number for name, number in numbers if number is not None}
    names = [name.strip() for name in classes.split(",")] if classes else None
    _show(stats.printed.check_confusion(_parse_matrix(matrix), stated, runs=runs, classes=names), as_json)


@app.command()
def difference(
    first: Printed,
    second: Printed,
    cases: Annotated[int, typer.Option(help="Test cases, the same for both.")],
    as_json: AsJson = False,
) -> None:
    """Could these two accuracies differ significantly, whichever cases each got wrong?"""
    _show(stats.printed.check_difference(first, second, cases=cases), as_json)


@app.command()
def table(
    file: Annotated[Path, typer.Argument(help="The paper's table, as CSV, TSV, xlsx or a LaTeX tabular.")],
    cases: Annotated[int | None, typer.Option(help="Test cases in one run.")] = None,
    runs: Annotated[
        int | None, typer.Option(help="Runs that each number is the mean of. Give 1 for a single run.")
    ] = None,
    positives: Annotated[
        int | None, typer.Option(help="Test cases of the positive class, for recall and specificity.")
    ] = None,
    accuracy: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Accuracies under another name. Repeatable.")
    ] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with an entry for each cell.")] = False,
) -> None:
    """Check every accuracy, recall, specificity and F1 of a table, with any ± sd.

    Columns named cases, runs or positives replace those options, row by row.
    """
    from qfusion.readers.published import read_published
    from qfusion.stats.printed_rows import check_row
    from qfusion.text import listed, printable

    try:
        rows, metrics, unused = read_published(
            file, accuracy_columns=accuracy or (), sheet=sheet, encoding=encoding
        )
    except ValueError as error:
        raise ValueError(f"{error}\n\n{_LAYOUT}") from error
    sizes = {"cases": cases, "runs": runs, "positives": positives}
    results = [(row, cell) for row in rows for cell in check_row(row.figures, metrics, **sizes | row.sizes)]
    if as_json:
        typer.echo(
            json.dumps([{"row": row.number, "name": row.name, **c._asdict()} for row, c in results], indent=2)
        )
    else:
        for row, cell in results:
            typer.echo(printable(f"{row.name or f'Row {row.number}'}, {cell.column}: {cell.sentence}"))
        found = Counter(cell.possible for _, cell in results)
        typer.echo(f"{found[True]} possible, {found[False]} not possible, {found[None]} not checked.")
    if unused:
        typer.echo(f"Columns not checked: {listed(unused)}.", err=True)


def _parse_matrix(text: str) -> list[list[int]]:
    if not re.fullmatch(r"[\d\s,;/\[\]]+", text):
        raise ValueError(f"Write the matrix as whole counts, such as '126 84 / 21 549', not {text!r}.")
    rows = (re.findall(r"\d+", row) for row in re.split(r"[/;\]\n]", text))
    return [[int(cell) for cell in row] for row in rows if row]


def _show(check: "stats.printed.Consistency", as_json: bool) -> None:
    typer.echo(json.dumps(asdict(check)) if as_json else check.sentence)
