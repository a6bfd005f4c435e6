"""`qfusion check`: test a paper's printed figures against each other."""

import json
import re
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from qfusion.stats.printed import Check

app = typer.Typer(
    help="Check a paper's printed figures. Type each as printed, trailing zeros included.",
    no_args_is_help=True,
)

Figure = Annotated[str, typer.Argument(help="As printed, such as 0.8650 or 86.50%.")]
Stated = Annotated[str | None, typer.Option(metavar="FIGURE", help="As printed.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON with 'possible' and 'sentence'.")]


@app.command()
def mean(
    figure: Figure,
    cases: Annotated[int, typer.Option(help="Test cases in one run; for recall, those of the class.")],
    runs: Annotated[int, typer.Option(help="Runs that the figure is the mean of.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Can this accuracy or recall come from whole counts?"""
    from qfusion.stats.printed import check_mean

    _show(check_mean(figure, cases=cases, runs=runs), as_json)


@app.command()
def f1(
    figure: Figure,
    precision: Annotated[str, typer.Option(metavar="FIGURE", help="As printed.")],
    recall: Annotated[str, typer.Option(metavar="FIGURE", help="As printed.")],
    averaged: Annotated[
        bool, typer.Option("--averaged", help="The figures are means over runs, folds or classes.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Is this F1 possible for this precision and recall?"""
    from qfusion.stats.printed import check_f1

    _show(check_f1(figure, precision=precision, recall=recall, averaged=averaged), as_json)


@app.command()
def confusion(
    matrix: Annotated[str, typer.Argument(help="A row for each true class, such as '126 84 / 21 549'.")],
    accuracy: Stated = None,
    balanced_accuracy: Stated = None,
    recall: Annotated[
        str | None, typer.Option("--recall", "--sensitivity", metavar="FIGURE", help="As printed.")
    ] = None,
    specificity: Stated = None,
    precision: Stated = None,
    f1: Stated = None,
    runs: Annotated[int, typer.Option(help="Runs that the matrix is summed over.")] = 1,
    classes: Annotated[str | None, typer.Option(help="The rows' names, such as malignant,benign.")] = None,
    as_json: AsJson = False,
) -> None:
    """Does this confusion matrix give the stated figures?"""
    from qfusion.stats.printed import METRICS, check_confusion

    figures = zip(METRICS, (accuracy, balanced_accuracy, recall, specificity, precision, f1), strict=True)
    stated = {name: figure for name, figure in figures if figure is not None}
    names = [name.strip() for name in classes.split(",")] if classes else None
    _show(check_confusion(_parse_matrix(matrix), stated, runs=runs, classes=names), as_json)


def _parse_matrix(text: str) -> list[list[int]]:
    if not re.fullmatch(r"[\d\s,;/\[\]]+", text):
        raise ValueError(f"Write the matrix as whole counts, such as '126 84 / 21 549', not {text!r}.")
    rows = (re.findall(r"\d+", row) for row in re.split(r"[/;\]\n]", text))
    return [[int(cell) for cell in row] for row in rows if row]


def _show(check: "Check", as_json: bool) -> None:
    typer.echo(json.dumps(asdict(check)) if as_json else check.sentence)
