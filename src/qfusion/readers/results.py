"""A file of results, with a row or a column for each model, as one long table of two models."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qfusion.readers.cells import name_key
from qfusion.readers.tables import as_categories, find_column, read_table, value_key
from qfusion.text import listed


def read_results(
    path: str | Path,
    a: str,
    b: str,
    *,
    label: str | None = None,
    **options: Any,
) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows of models `a` and `b`, and a mask of those that are b's. Other models need not be complete.

    The table has a column "model". If the file had a column for each model, their cells are in "prediction",
    or in "score" if there are no labels. The column named by `label` is renamed "label".
    """
    if value_key(a) == value_key(b):
        raise ValueError(f"{a!r} and {b!r} are the same model. Name two different ones.")
    table = _read_any_shape(path, [["model", "case", label or "label"], [a, b], ["model"]], **options)
    if label is not None:
        column = find_column(table, label)
        if column is None:
            raise ValueError(f"No column is named {label!r}. The columns are {listed(table.columns)}.")
        table = table.drop(columns=list({find_column(table, "label")} - {None, column}))
        table = table.rename(columns={column: "label"})
    if find_column(table, "model") is None:
        table = _lengthen(table, a, b)

    models = read_names(table, {"model": find_column(table, "model") or "model"})["model"]
    keys = [value_key(name) for name in models.cat.categories]
    if unknown := [name for name in (a, b) if value_key(name) not in keys]:
        raise ValueError(
            f"No model is named {listed(unknown)}. The models are {listed(models.cat.categories)}."
        )
    is_a, is_b = (models.cat.codes.to_numpy() == keys.index(value_key(name)) for name in (a, b))
    return (table, is_b) if (is_a | is_b).all() else (table[is_a | is_b], is_b[is_a | is_b])


def find_seeds(table: pd.DataFrame) -> str | None:
    """The column that tells the runs apart, if there is one."""
    return find_column(table, "seed") or find_column(table, "run")


def read_names(table: pd.DataFrame, columns: dict[str, str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """A categorical column for each role. An optional column that says nothing is left out."""
    rows = pd.DataFrame(index=table.index)
    for role, column in columns.items():
        names = as_categories(table, column)
        empty = names.isna()
        one_fold = role == "fold" and len(names.categories) == 1 and not empty.any()
        if role in optional and (empty.all() or one_fold):
            continue
        if empty.any():
            raise ValueError(
                f"Row {table.index[empty.argmax()]} has no {role} "
                f"({empty.sum():,} of {len(empty):,} lack one)."
            )
        rows[role] = names
    return rows


def _read_any_shape(path: str | Path, shapes: list[list[str]], **options: Any) -> pd.DataFrame:
    """Known names find the header and the sheet. A fault in the file itself comes from the last try."""
    for names in shapes:
        with suppress(ValueError):
            return read_table(path, required=names, **options)
    return read_table(path, required=[], **options)


def _lengthen(table: pd.DataFrame, a: str, b: str) -> pd.DataFrame:
    """Stack the two models' columns. Rows keep their numbers, for messages."""
    columns = {model: _columns_of(table, model) for model in (a, b)}
    shared = table.drop(columns=[column for found in columns.values() for column in found])
    has_labels = find_column(shared, "label") is not None
    cell = "prediction" if has_labels else "score"
    shared = shared.drop(columns=find_column(shared, cell) or [])  # a third model's
    seeds = find_seeds(shared)
    if has_labels and find_column(shared, "case") is None:
        if seeds and find_column(shared, "fold"):
            raise ValueError("Each seed's folds order the cases anew, so the table needs a column 'case'.")
        # Every seed lists the same cases in one order. Their labels are checked against that later.
        run = as_categories(shared, seeds).codes if seeds else np.zeros(len(shared))
        shared = shared.assign(case=shared.groupby(run).cumcount() + 1)
    numbered = [seed is not None for found in columns.values() for seed in found.values()]
    if any(numbered) and seeds:
        raise ValueError(f"Seeds are named both in column {seeds!r} and in the models' columns. Keep one.")
    every_seed = list(dict.fromkeys(seed for found in columns.values() for seed in found.values() if seed))

    parts = []
    for model, found in columns.items():
        for column, seed in found.items():
            part = shared.assign(model=model, **{cell: table[column].astype("string").fillna("")})
            if seed:
                parts.append(part.assign(seed=seed))
            elif every_seed:  # one column beside another model's seeds: a model without randomness
                parts += [part.assign(seed=each) for each in every_seed]
            else:
                parts.append(part)
    return pd.concat(parts)


def _columns_of(table: pd.DataFrame, model: str) -> dict[str, str | None]:
    """The model's one column, or its columns MODEL_seed0, MODEL_seed1 and so on, each with its seed."""
    if column := find_column(table, model):
        return {column: None}
    pattern = rf"{re.escape(name_key(model))}[ -](?:seed|run)[ -]?(\d+)"
    matches = {column: re.fullmatch(pattern, name_key(column)) for column in table.columns}
    if not any(matches.values()):
        raise ValueError(
            f"No column is named 'model' or {model!r}. The columns are {listed(table.columns, most=60)}."
        )
    return {column: match[1] for column, match in matches.items() if match}
