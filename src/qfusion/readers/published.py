"""A paper's table of results, with each figure kept as it was printed."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from qfusion.readers.cells import is_missing, name_key
from qfusion.readers.tables import find_column, read_table
from qfusion.readers.typeset import with_tabs
from qfusion.text import listed

SIZES = ("cases", "runs", "positives")
_METRICS = {  # and how papers shorten them. Not "se", which is also a standard error.
    "accuracy": ("acc",),
    "recall": ("rec",),
    "sensitivity": ("sens", "sen", "tpr"),
    "specificity": ("spec", "spe", "tnr"),
    "precision": ("prec", "pre", "ppv"),
    "f1": (),
}
_BY_WORD = {word: metric for metric, short in _METRICS.items() for word in (metric, *short)}
# Words that leave a metric what it is. Any other, such as "balanced" or "train", may not.
_NEUTRAL = {"test", "mean", "avg", "score", "measure", "in"}
_SD = {"sd", "std", "stdev"}


class PublishedRow(NamedTuple):
    """One row. `figures` holds the text of each cell that is filled, by column."""

    number: int  # as a spreadsheet shows it; the column's, if the metrics run down the side
    name: str
    figures: dict[str, str]
    sizes: dict[str, int]  # those of `SIZES` that the row has


def read_published(
    path: str | Path, *, accuracy_columns: Sequence[str] = (), **options: Any
) -> tuple[list[PublishedRow], dict[str, str], list[str]]:
    """Read the columns that are named for a metric, and `accuracy_columns` whatever their names.

    A column such as "accuracy sd" joins its mean as "86.54 ± 0.42". The first other column names the rows.
    A table with its metrics down the side is turned first. `options` are those of `read_table`.

    Returns the rows, the metric in each column of figures, and the columns that were not used.
    """
    table = read_table(path, required=accuracy_columns, rewrite=with_tabs, **options)
    table = table.astype("string").fillna("")
    side = table.iloc[:, 0]
    if not accuracy_columns and not _find_metrics(list(table.columns))[0] and _find_metrics(list(side))[0]:
        if len(repeats := side[side.duplicated()]):
            raise ValueError(f"Row {repeats.index[0]} repeats {listed(repeats[:1])}.")
        table = table.iloc[:, 1:].set_axis(list(side)).T.reset_index(names=side.name)
        table.index += 2
    metrics, sds = _find_metrics(list(table.columns))
    metrics |= {find_column(table, name) or name: "accuracy" for name in accuracy_columns}
    if not metrics:
        raise ValueError(f"No column names a metric. Name one of {listed(table.columns)} with --accuracy.")
    sizes = {size: column for size in SIZES if (column := find_column(table, size))}
    others = [c for c in table.columns if c not in {*metrics, *sds.values(), *sizes.values()}]
    rows = []
    for number, cells in table.iterrows():
        filled = {column: cell for column, cell in cells.items() if not is_missing(cell)}
        figures = {column: filled[column] for column in metrics if column in filled}
        figures |= {c: f"{mean} ± {filled[sds[c]]}" for c, mean in figures.items() if sds.get(c) in filled}
        counts = {size: _count(cells, column) for size, column in sizes.items() if column in filled}
        rows.append(PublishedRow(number, cells[others[0]] if others else "", figures, counts))
    return rows, metrics, others[1:]


def _find_metrics(columns: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    """The metric in each column of means, and the column of its SD where there is one."""
    metrics: dict[str, str] = {}
    sds = {}
    for column in columns:
        spelled = re.sub(r"\bf[ -]?(1|(?=score|measure))", "f1 ", name_key(column))
        words = set(re.findall(r"\w+", spelled)) - _NEUTRAL
        # "Accuracy (mean ± sd)" holds both; "accuracy sd" and a bare "sd" belong to a column before them.
        is_sd = bool(words & _SD) and not re.search(r"±|\+/?-|mean", name_key(column))
        named = words - _SD
        metric = _BY_WORD.get(named.pop()) if len(named) == 1 else None
        means = [mean for mean, its_metric in metrics.items() if its_metric == metric]
        if is_sd and means:
            sds[means[-1]] = column
        elif is_sd and words <= _SD and (before := columns[columns.index(column) - 1]) in metrics:
            sds[before] = column
        elif metric and not is_sd:
            metrics[column] = metric
    return metrics, sds


def _count(cells: pd.Series, column: str) -> int:
    # A count has no fraction, so a mark before three digits separates thousands.
    match = re.fullmatch(r"(\d{1,3}(?:[.,'’\s]\d{3})+|\d+)(?:[.,]0{1,2})?", cells[column])
    if match is None:
        raise ValueError(f"Row {cells.name} has {listed([cells[column]])} in column {column!r}, not a count.")
    return int(re.sub(r"\D", "", match[1]))
