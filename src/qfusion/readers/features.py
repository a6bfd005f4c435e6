"""A user's table of features, with a column for the class."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from qfusion.readers.cells import MISSING_MARKS, category_keys
from qfusion.readers.columns import (
    Reading,
    left_out,
    names_a_person,
    names_an_identifier,
    read_column,
)
from qfusion.readers.ids import as_groups, given_groups
from qfusion.readers.relatives import Clue, column_clues, column_orders, is_whole, with_relatives
from qfusion.readers.samples import MAX_CASES, Column, Sample, check_classes, refuse_continuous
from qfusion.readers.tables import as_categories, as_numbers, find_column, read_table, value_key
from qfusion.text import listed, printable

_FEWEST_GROUPS = 20  # an identifier with fewer values, such as site_id, is a category
_TOGETHER = "rows that share a value stay together"


def read_features(
    path: str | Path,
    *,
    target: str,
    group: str | None = None,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    sheet: str | None = None,
    decimal: str | None = None,
) -> Sample:
    """Read each column as numbers or categories, or leave it out. Nothing is scaled or filled in here.

    `group` is a column, COLUMN:PART or "none". Without it, the groups are those that the data shows.
    """
    named = [target, *drop, *keep]
    table = read_table(path, required=named, sheet=sheet, decimal=decimal, max_rows=MAX_CASES)
    target, *others = (find_column(table, name) or name for name in named)
    dropped, kept = others[: len(drop)], others[len(drop) :]
    table, notes = _labelled_rows(table, target)
    y, classes = _read_labels(table, target)

    leaks = []
    if group:
        chosen, groups = given_groups(table, group, [f"Row {row}" for row in table.index])
    elif chosen := _named_group(table, [name for name in table.columns if name not in {target, *others}]):
        groups = as_groups(category_keys(table, chosen))
        leaks.append(f"The column {printable(chosen)} repeats, so rows that share a value stay together.")
    else:
        groups = None
    if len({target, chosen, *others}) < len(named) + 1:
        raise ValueError("A column can be only one of --target, --group, --drop and --keep.")

    readings = {
        name: left_out(table, name, "as asked")
        if name in dropped
        else read_column(table, name, y, keep=name in kept)
        for name in table.columns
        if name not in (target, chosen)
    }
    sample = Sample(
        x=_inputs(readings, target),
        y=y,
        classes=classes,
        ids=table.index.to_numpy(),
        groups=groups,
        groups_were_found=not group and groups is not None,
        name=printable(Path(path).name),
        notes=notes,
    )
    suspects = {name: reading for name, reading in readings.items() if name not in kept}
    sample, held = with_relatives(
        sample,
        (clue for name, r in suspects.items() for clue in column_clues(name, r.values, is_input=r.is_input)),
        (order for name, r in suspects.items() for order in column_orders(name, r.values)),
    )
    grouping = {chosen, *_identifiers(held, readings)}
    readings = {name: reading for name, reading in readings.items() if name not in grouping}
    columns = {name: Column(printable(name), "group", _TOGETHER) for name in grouping if name}
    columns[target] = Column(printable(target), "target", f"{len(classes)} classes")
    for name, reading in readings.items():
        columns[name] = reading.column
        if reading.is_leak:
            leaks.append(f"The column {reading.column.name} was left out: it is {reading.column.detail}.")
    return replace(
        sample,
        x=_inputs(readings, target),
        columns=tuple(columns[name] for name in table.columns),
        leaks=(*leaks, *sample.leaks),
    )


def _labelled_rows(table: pd.DataFrame, target: str) -> tuple[pd.DataFrame, tuple[str, ...]]:
    unlabelled = as_categories(table, target).isna()
    if not unlabelled.any():
        return table, ()
    rows = listed(table.index[unlabelled], most=5).replace("'", "")
    return table[~unlabelled], (f"Rows with no label were left out: {unlabelled.sum():,} in all ({rows}).",)


def _inputs(readings: dict[str, Reading], target: str) -> pd.DataFrame:
    inputs = {
        name: reading.values if reading.values.dtype == float else reading.values.fillna("")
        for name, reading in readings.items()
        if reading.is_input
    }
    if not inputs:
        reasons = "".join(f" {r.column.name!r} is {r.column.detail}." for r in list(readings.values())[:12])
        raise ValueError(f"No column is left to predict {target!r} from.{reasons}")
    return pd.DataFrame(inputs)


def _identifiers(held: list[Clue], readings: dict[str, Reading]) -> set[str]:
    """The columns that turned out to name groups. One with fractions is a measurement, and stays an input."""
    return {
        clue.source
        for clue in held
        if clue.source is not None and (not clue.is_number or is_whole(readings[clue.source].values))
    }


def _read_labels(table: pd.DataFrame, target: str) -> tuple[np.ndarray, tuple[str, ...]]:
    name, labels = f"Column {target!r}", as_categories(table, target)
    numbers = np.array([])
    with suppress(ValueError):  # text labels
        numbers = as_numbers(table, target)
    refuse_continuous(numbers[~np.isnan(numbers)], name)
    for label in labels.categories:
        if value_key(label) in MISSING_MARKS:
            raise ValueError(
                f"Row {table.index[np.argmax(labels == label)]} has the label {label!r}, which may be a "
                "class or a missing value. Rename the class, or empty these cells to leave their rows out."
            )
        parts = [value_key(part) for part in label.replace(";", "|").split("|")]
        if len(parts) > 1 and set(parts) <= set(map(value_key, labels.categories)):
            raise ValueError(
                f"{name} joins several labels, as in {listed([label])}. Multi-label targets are not "
                "supported: each case needs exactly one class, so audit one label at a time."
            )
    y, classes = labels.codes.astype(np.int64), tuple(map(printable, labels.categories))
    check_classes(y, classes, name)
    return y, classes


def _named_group(table: pd.DataFrame, names: list[str]) -> str | None:
    """A repeated column that calls itself an identifier is taken at its word, with no need of evidence."""
    found = []
    for name in filter(names_an_identifier, names):
        keys = category_keys(table, name)
        fewest = 2 if names_a_person(name) else _FEWEST_GROUPS
        if fewest <= keys.nunique() < keys.count():
            found.append((not names_a_person(name), keys.nunique(), name))
    return min(found)[-1] if found else None
