"""`qfusion compare`: a verdict on two models from a table of their predictions, or of their scores."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from qfusion.cli.options import Encoding

if TYPE_CHECKING:
    import numpy as np

    from qfusion.readers.predictions import PairedPredictions
    from qfusion.stats import Comparison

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


def _for_predictions(text: str, *names: str, metavar: str | None = None) -> object:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="For predictions")


def _for_scores(text: str, *names: str, metavar: str | None = None) -> object:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="For scores by seed")


def compare(
    file: Annotated[Path, typer.Argument(help="A CSV, TSV, xlsx or Parquet table of predictions or scores.")],
    a: Annotated[str, typer.Option("--a", metavar="NAME", help="The model that a positive gain favours.")],
    b: Annotated[str, typer.Option("--b", metavar="NAME", help="The model to compare it with.")],
    metric: Annotated[
        Metric | None, typer.Option(case_sensitive=False, help="What to score. Default: accuracy.")
    ] = None,
    design: Annotated[
        Design | None,
        typer.Option(
            case_sensitive=False,
            help="How seeds share cases. For predictions, the default is cross_validation with folds, "
            "else fixed.",
        ),
    ] = None,
    margin: Annotated[
        float, typer.Option(help="The largest gap that does not matter; 0.01 is a point.")
    ] = 0.01,
    positive: Annotated[
        str | None,
        _for_predictions(
            "The class for sensitivity, specificity, f1 and average_precision.", metavar="CLASS"
        ),
    ] = None,
    label: Annotated[
        str | None, _for_predictions("The true classes, if not named label.", metavar="COLUMN")
    ] = None,
    group: Annotated[
        str | None, _for_predictions("The patients, if not named group.", metavar="COLUMN")
    ] = None,
    probability_of: Annotated[
        str | None,
        _for_predictions("Each prediction is the probability of this one of two classes.", metavar="CLASS"),
    ] = None,
    absent_class: Annotated[
        list[str] | None,
        _for_predictions("A class that models predict but no test case has. Repeatable.", metavar="CLASS"),
    ] = None,
    deterministic: Annotated[
        bool,
        _for_predictions("Neither model has randomness, so one run can give a verdict.", "--deterministic"),
    ] = False,
    score: Annotated[
        str | None, _for_scores("The score's name, such as rmse, and its column.", metavar="NAME")
    ] = None,
    higher_is_better: Annotated[
        bool | None, _for_scores("Needed with --score.", "--higher-is-better/--lower-is-better")
    ] = None,
    test_cases: Annotated[int | None, _for_scores("For accuracies: the size of one seed's test set.")] = None,
    test_fraction: Annotated[float | None, _for_scores("For repeated_splits: the share held out.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The sheet, if several fit.")] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="The decimal mark, where 1.250 reads both ways.")
    ] = None,
    encoding: Encoding = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Is model A better than model B, allowing for both seeds and test cases?

    Columns: model, seed, case, label, prediction; optionally fold, group and p_CLASS for each class.
    A column for each model may replace model and prediction. With no label, the table holds a score a seed.
    """
    from qfusion import stats
    from qfusion.readers.predictions import pair_predictions
    from qfusion.readers.results import read_results
    from qfusion.readers.scores import pair_scores
    from qfusion.readers.tables import find_column

    table, is_b = read_results(file, a, b, label=label, sheet=sheet, decimal=decimal, encoding=encoding)
    unused: tuple[str, ...] = ()
    if find_column(table, "label"):
        if any(option is not None for option in (score, higher_is_better, test_cases, test_fraction)):
            raise ValueError("The table has labels, so it holds predictions. Drop the options for scores.")
        name: str = metric or "accuracy"
        paired = pair_predictions(
            table,
            is_b,
            design=design,
            probabilities=stats.METRICS[name].needs_probabilities,
            probability_of=probability_of,
            group=group,
            absent_classes=absent_class or (),
        )
        result = _compare_predictions(paired, name, margin, positive, deterministic=deterministic)
        unused = paired.unused_columns
        advice = _advise(paired, deterministic=deterministic)
    else:
        scores, column = pair_scores(table, is_b, metric=score or metric)
        name = score or metric or ("accuracy" if test_cases else column.lower())
        if higher_is_better is None and score and score not in stats.METRICS:
            raise ValueError(f"Say which way {score!r} points, with --higher-is-better or --lower-is-better.")
        result = _compare_scores(scores, name, higher_is_better, design, margin, test_cases, test_fraction)
        advice = (
            []
            if design
            else ["For a verdict, pass --design, with --test-cases if the seeds share a test set."]
        )

    sentence = result.sentence(a, b)
    if as_json:
        fields = {field: getattr(result, field) for field in _JSON_FIELDS}
        fields |= {"a": a, "b": b, "metric": name, "sentence": sentence, "unused_columns": unused}
        typer.echo(json.dumps(fields, indent=2))
        return
    typer.echo(f"Verdict: {result.verdict}\n{sentence}")
    if advice:
        typer.echo(" ".join(advice), err=True)


def _compare_predictions(
    paired: "PairedPredictions", metric: str, margin: float, positive: str | None, *, deterministic: bool
) -> "Comparison":
    from qfusion import stats
    from qfusion.readers.tables import value_key
    from qfusion.text import listed

    if stats.METRICS[metric].reads in ("positive", "negative"):
        positive = {value_key(name): name for name in paired.classes}.get(value_key(positive or ""))
        if positive is None:
            raise ValueError(f"{metric} needs --positive to be one of the classes {listed(paired.classes)}.")
    seeds = len(paired.labels)
    # A second run of models without randomness would be the same as the first.
    copies = 2 if deterministic and seeds == 1 and paired.design in ("fixed", "cross_validation") else 1
    result = stats.compare(
        paired.labels,
        paired.a * copies,
        paired.b * copies,
        metric=metric,
        design=paired.design,
        groups=paired.groups,
        margin=margin,
        positive=positive,
        folds=paired.folds,
        cases=paired.cases if paired.design == "repeated_splits" else None,
        classes=paired.classes,
    )
    if paired.design == "independent" and seeds > 1 and len({row.tobytes() for row in paired.labels}) == 1:
        doubt = "every seed has the same labels, so if they share one test set this interval is too narrow"
        result = replace(result, notes=(*result.notes, doubt))
    return replace(result, seeds=seeds)


def _advise(paired: "PairedPredictions", *, deterministic: bool) -> list[str]:
    """What the table suggests that the user may have overlooked."""
    import numpy as np

    from qfusion.text import listed

    advice = []
    if paired.unused_columns:
        # An overlooked column of patients or folds would make the interval too narrow.
        advice.append(f"Columns not used: {listed(paired.unused_columns)}.")
        if paired.groups is None:
            advice.append("If one names patients, pass it as --group.")
    classes, counts = np.unique(paired.labels[0], return_counts=True)
    if len(lone := classes[counts == 1]):
        advice.append(f"Only one case has the label {listed(lone)}. Is it misspelt?")
    if len(paired.labels) == 1 and not deterministic:
        advice.append("If neither model has randomness, pass --deterministic.")
    return advice


def _compare_scores(
    scores: "np.ndarray",
    name: str,
    higher_is_better: bool | None,
    design: str | None,
    margin: float,
    test_cases: int | None,
    test_fraction: float | None,
) -> "Comparison":
    from qfusion import stats

    kind = stats.METRICS.get(name)
    if test_cases is not None and name not in ("accuracy", "sensitivity", "specificity"):
        raise ValueError(f"--test-cases is for shares of whole cases, such as accuracy, and not for {name}.")
    if test_cases is None and design in ("fixed", "cross_validation"):
        raise ValueError(
            "Scores from one test set cannot show what new cases would change. Give the predictions or, "
            "for accuracies, --test-cases."
        )
    if (test_fraction is None) == (design == "repeated_splits"):
        raise ValueError("--design repeated_splits and --test-fraction go together.")
    if kind and not kind.is_loss and scores.max() > 1:  # in percent
        scores = scores / 100
    result = stats.compare_scores(
        *scores,
        higher_is_better=not (kind and kind.is_loss) if higher_is_better is None else higher_is_better,
        metric=kind.title if kind else name,
        design=design,
        margin=margin,
        test_cases=test_cases,
        test_fraction=test_fraction,
    )
    if kind is None and higher_is_better is None:
        return replace(result, notes=(*result.notes, "a higher score is taken to be better"))
    return result
