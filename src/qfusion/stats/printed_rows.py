"""Every check that applies to one row of a paper's table."""

from collections.abc import Mapping
from typing import NamedTuple

from qfusion.stats.printed import Consistency, check_f1, check_mean
from qfusion.stats.printed_figures import parse_mean_and_sd


class CellCheck(NamedTuple):
    column: str
    possible: bool | None  # None if the cell could not be checked
    sentence: str


def check_row(
    figures: Mapping[str, str],
    metrics: Mapping[str, str],
    *,
    cases: int | None = None,
    runs: int | None = None,
    positives: int | None = None,
) -> list[CellCheck]:
    """Check each cell of `figures`, whose column holds the metric that `metrics` gives.

    A precision is only used for the F1, which is checked as a mean, since a table seldom says if it is one.
    """
    by_metric = {metrics[column]: text for column, text in figures.items()}
    negatives = None if cases is None or positives is None else cases - positives
    denominators = {
        "accuracy": (cases, "the number of cases"),
        "recall": (positives, "the number of positives"),
        "sensitivity": (positives, "the number of positives"),
        "specificity": (negatives, "the numbers of cases and positives"),
    }
    results = []
    for column, text in figures.items():
        if metrics[column] == "precision":
            continue
        try:
            if metrics[column] == "f1":
                result = _check_f1_cell(text, by_metric)
            else:
                result = _check_share_cell(text, *denominators[metrics[column]], runs)
        except ValueError as error:
            results.append(CellCheck(column, None, f"Not checked. {error}"))
        else:
            results.append(CellCheck(column, result.possible, result.sentence))
    return results


def _check_share_cell(text: str, cases: int | None, needs: str, runs: int | None) -> Consistency:
    if cases is None:
        raise ValueError(f"It needs {needs}.")
    if runs is None:  # taking a mean for one run would accuse it wrongly
        raise ValueError("It needs the number of runs, which is 1 if the value is not a mean.")
    return check_mean(text, cases=cases, runs=runs)


def _check_f1_cell(text: str, by_metric: Mapping[str, str]) -> Consistency:
    precision, recall = by_metric.get("precision"), by_metric.get("recall", by_metric.get("sensitivity"))
    if precision is None or recall is None:
        raise ValueError("It needs a precision and a recall.")
    f1, precision, recall = (str(parse_mean_and_sd(cell)[0]) for cell in (text, precision, recall))
    return check_f1(f1, precision=precision, recall=recall, averaged=True)
