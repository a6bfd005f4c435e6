"""`qfusion compare`: a verdict on two models from a table of their predictions."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

# Spelled out so that --help needs no NumPy; a test keeps them equal to those of qfusion.stats.
Metric = Literal[
    "accuracy",
    "balanced_accuracy",
    "sensitivity",
    "specificity",
    "f1",
    "macro_f1",
    "mcc",
    "average_precision",
    "auc",
    "log_loss",
    "brier",
]
Design = Literal["fixed", "cross_validation", "repeated_splits", "independent"]

_JSON_FIELDS = (
    *("verdict", "difference", "low", "high", "p_value", "score_a", "score_b", "margin", "design"),
    *("generalises_over", "seeds", "cases", "groups", "reason", "notes"),
)


def compare(
    file: Annotated[Path, typer.Argument(help="A CSV, TSV, xlsx or Parquet table of held-out predictions.")],
    a: Annotated[str, typer.Option("--a", metavar="NAME", help="The model that a positive gain favours.")],
    b: Annotated[str, typer.Option("--b", metavar="NAME", help="The model to compare it with.")],
    metric: Annotated[Metric, typer.Option(case_sensitive=False, help="What to score.")] = "accuracy",
    design: Annotated[
        Design | None,
        typer.Option(
            case_sensitive=False,
            help="How seeds share cases. Default: cross_validation if there are folds, else fixed.",
        ),
    ] = None,
    margin: Annotated[
        float, typer.Option(help="The largest gap that does not matter; 0.01 is a point.")
    ] = 0.01,
    positive: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class for sensitivity, specificity and f1.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column of patients, if it is not named group.")
    ] = None,
    absent_class: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help="A class that models predict but no test case has. Repeatable."),
    ] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The sheet, if several fit.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Is model A better than model B, allowing for both seeds and test cases?

    Columns: model, seed, case, label, prediction; optionally fold, group and p_CLASS for each class.
    """
    from qfusion import stats
    from qfusion.readers.predictions import read_predictions
    from qfusion.readers.tables import value_key
    from qfusion.text import listed

    kind = stats.METRICS[metric]
    paired = read_predictions(
        file,
        a,
        b,
        design=design,
        probabilities=kind.needs_probabilities,
        group=group,
        absent_classes=absent_class or (),
        sheet=sheet,
    )
    if kind.reads in ("positive", "negative"):
        positive = {value_key(name): name for name in paired.classes}.get(value_key(positive or ""))
        if positive is None:
            raise ValueError(f"{metric} needs --positive to be one of the classes {listed(paired.classes)}.")
    result = stats.compare(
        paired.labels,
        paired.a,
        paired.b,
        metric=metric,
        design=paired.design,
        groups=paired.groups,
        margin=margin,
        positive=positive,
        folds=paired.folds,
        cases=paired.cases if paired.design == "repeated_splits" else None,
        classes=paired.classes,
    )
    if design == "independent" and result.seeds > 1 and len({row.tobytes() for row in paired.labels}) == 1:
        doubt = "every seed has the same labels, so if they share one test set this interval is too narrow"
        result = replace(result, notes=(*result.notes, doubt))
    sentence = result.sentence(a, b)
    if as_json:
        fields = {name: getattr(result, name) for name in _JSON_FIELDS}
        fields |= {"a": a, "b": b, "metric": metric, "sentence": sentence}
        typer.echo(json.dumps(fields | {"unused_columns": paired.unused_columns}, indent=2))
        return
    typer.echo(f"Verdict: {result.verdict}\n{sentence}")
    if paired.unused_columns:
        # An overlooked column of patients or folds would make the interval too narrow.
        advice = " If one names patients, pass it as --group." * (paired.groups is None)
        typer.echo(f"Columns not used: {listed(paired.unused_columns)}.{advice}", err=True)
