"""A user's table of features, with a column for the class."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from qfusion.readers.cells import MISSING_MARKS
from qfusion.readers.columns import (
    category_keys,
    decides_class,
    names_a_person,
    names_an_identifier,
    read_column,
)
from qfusion.readers.samples import MAX_CASES, Column, Sample, check_classes, refuse_continuous
from qfusion.readers.tables import as_categories, as_numbers, find_column, read_table, value_key
from qfusion.text import listed, printable

_FEWEST_GROUPS = 20  # an identifier with fewer values, such as site_id, is a category


def read_features(
    path: str | Path,
    *,
    target: str,
    group: str | None = None,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    sheet: str | None = None,
) -> Sample:
    """Read each column as numbers or categories, or leave it out. Nothing is scaled or filled in here.

    Without `group`, a column of repeated identifiers, such as patient_id, becomes the group.
    """
    named = [target, *([group] if group else []), *drop, *keep]
    table = read_table(path, required=named, sheet=sheet, max_rows=MAX_CASES)

    def spelled(name: str) -> str:
        return find_column(table, name) or name

    target, group = spelled(target), spelled(group) if group else None
    dropped, kept = {spelled(name) for name in drop}, {spelled(name) for name in keep}
    if len({spelled(name) for name in named}) < len(named):
        raise ValueError("A column can be only one of --target, --group, --drop and --keep.")

    notes = []
    if (unlabelled := as_categories(table, target).isna()).any():
        rows = listed(table.index[unlabelled], most=5).replace("'", "")
        notes.append(f"Rows with no label were left out: {unlabelled.sum():,} in all ({rows}).")
        table = table[~unlabelled]
    y, classes = _read_labels(table, target)

    chosen = group or _find_group(table, y, [c for c in table.columns if c not in {target, *dropped, *kept}])
    groups = None if chosen is None else _read_groups(table, chosen, must_be_full=bool(group))
    columns, features = [], {}
    for name in table.columns:
        if name == target:
            columns.append(Column(printable(name), "target", f"{len(classes)} classes"))
        elif name == chosen:
            why = "" if group else "a repeated identifier: "
            columns.append(Column(printable(name), "group", f"{why}rows that share a value stay together"))
        elif name in dropped:
            columns.append(Column(printable(name), "left out", "as asked"))
        else:
            column, values = read_column(table, name, y, keep=name in kept)
            columns.append(column)
            if values is not None:
                features[name] = values
    if not features:
        reasons = "".join(f" {c.name!r} is {c.detail}." for c in columns[:12] if c.role == "left out")
        raise ValueError(f"No column is left to predict {target!r} from.{reasons}")
    return Sample(
        x=pd.DataFrame(features),
        y=y,
        classes=classes,
        ids=table.index.to_numpy(),
        groups=groups,
        name=printable(Path(path).name),
        columns=tuple(columns),
        notes=tuple(notes),
    )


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


def _find_group(table: pd.DataFrame, y: np.ndarray, candidates: list[str]) -> str | None:
    """The column that names patients or, failing that, the coarsest identifier that repeats."""
    found = []
    for name in candidates:
        if not (names_an_identifier(name) or _acts_like_patients(table, name, y)):
            continue
        keys = category_keys(table, name)
        fewest = 5 if names_a_person(name) else _FEWEST_GROUPS
        if fewest <= keys.nunique() < keys.count():
            found.append((not names_a_person(name), keys.nunique(), name))
    return min(found)[-1] if found else None


def _acts_like_patients(table: pd.DataFrame, name: str, y: np.ndarray) -> bool:
    """Many values, each with several rows of one class, and not because a threshold sets the class."""
    if not (_FEWEST_GROUPS <= table[name].nunique() <= len(y) / 2 and decides_class(table[name], y)):
        return False
    try:
        order = np.argsort(as_numbers(table, name), kind="stable")
    except ValueError:
        return True
    return bool(np.count_nonzero(np.diff(y[order])) > 4 * y.max())


def _read_groups(table: pd.DataFrame, name: str, *, must_be_full: bool) -> np.ndarray:
    groups, _ = pd.factorize(category_keys(table, name))
    missing = groups < 0
    if must_be_full and missing.any():
        raise ValueError(f"Row {table.index[missing.argmax()]} has no group in column {name!r}.")
    groups[missing] = groups.max() + 1 + np.arange(missing.sum())
    return groups
