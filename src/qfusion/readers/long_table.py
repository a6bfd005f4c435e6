"""Predictions or scores, with a row, a column or a file for each model, as one long table of two models."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qfusion.readers.cells import TEXT, as_categories, name_key, value_key
from qfusion.readers.headers import describe_names
from qfusion.readers.tables import find_column, read_table
from qfusion.text import listed

ROLES = ("model", "dataset", "seed", "fold", "case", "group", "label", "prediction", "score")
_OTHER_NAMES = {
    "dataset": ["data set"],
    "seed": ["run"],
    "label": ["y_true"],
    "prediction": ["pred", "y_pred", "predicted", "predicted_label", "predicted_class"],
}


def read_long_table(
    paths: Sequence[Path], a: str, b: str, *, columns: Mapping[str, str], **options: Any
) -> pd.DataFrame:
    """The rows of models `a` and `b`. Other models need not be complete.

    Parameters
    ----------
    paths
        One table with a column "model" or a column for each model; or several, which are stacked. Each of
        several that has no column "model", "seed" or "fold" takes it from its path.
    columns
        For some of `ROLES`, the column that the user named.
    options
        As for `read_table`.

    Returns
    -------
    pandas.DataFrame
        A column that has one of `ROLES` is named for it, and "model" has the categories `a` and `b`. Cells of
        a model's own column are in "prediction", or in "score" if there are no labels. The index names rows
        for messages.
    """
    if value_key(a) == value_key(b):
        raise ValueError(f"{a!r} and {b!r} are the same model. Name two different ones.")
    tables = [_read_with_roles(path, a, b, columns, options) for path in paths]
    if len(tables) > 1:
        table = _stack(list(map(_from_file, tables, paths, _models_of(paths, a, b)))).astype(TEXT).fillna("")
    else:
        table = tables[0] if "model" in tables[0] else _stack(list(_from_columns(tables[0], a, b)))
    models = read_names(table, ["model"])["model"].cat
    keys = [value_key(name) for name in models.categories]
    if unknown := [name for name in (a, b) if value_key(name) not in keys]:
        raise ValueError(f"No model is named {listed(unknown)}. The models are {listed(models.categories)}.")
    codes = pd.Index([value_key(a), value_key(b)]).get_indexer(keys)[models.codes]
    table = table.assign(model=pd.Categorical.from_codes(codes, [a, b]))[codes >= 0]
    read_names(table, [*columns.keys() & {"group"}])  # if it was asked for, it may not be empty
    return table


def read_names(table: pd.DataFrame, roles: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """The table, with any of these roles as categories. An optional one that says nothing is dropped."""
    for role in table.columns.intersection([*roles, *optional]):
        # Identifiers may differ in letter case alone. If that is a slip, `pair_rows` finds it.
        names = as_categories(table, role, keep_apart=role == "case")
        empty = names.isna()
        is_one_fold = role == "fold" and len(names.categories) == 1 and not empty.any()
        if role in optional and (empty.all() or is_one_fold):
            table = table.drop(columns=role)
        elif empty.any():
            raise ValueError(f"Row {table.index[empty.argmax()]} has no {role} ({empty.sum():,} lack one).")
        else:
            table = table.assign(**{role: names})
    return table


def pair_rows(table: pd.DataFrame, keys: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The positions of a's rows and of b's, in the order of `keys`, by which they must match one to one."""

    def describe(row: pd.Series) -> str:
        return ", ".join(f"{role} {listed([row[role]])}" for role in ("model", *keys))

    if repeats := first_clash(table, ["model", *keys]):
        one, other = repeats
        differ = one.index[one.map(str) != other.map(str)]
        advice = "Number cases across all folds. " if "fold" in differ else ""
        raise ValueError(
            f"Rows {one.name} and {other.name} are both {describe(one)}, and differ in "
            f"{listed(differ) or 'nothing'}. {advice}A column that tells runs apart must be named 'seed' or "
            "'fold', and one that tells data sets or settings apart, 'dataset'."
        )
    if len(alone := table[~table.duplicated(keys, keep=False)]):
        raise ValueError(
            f"Row {alone.index[0]} is {describe(alone.iloc[0])}, but the other model has no such row "
            f"({len(alone):,} unmatched in all). Repeat the rows of a model that has no randomness."
        )
    order = np.lexsort([table[role].cat.codes for role in ("model", *reversed(keys))])
    return order[::2], order[1::2]


def first_clash(table: pd.DataFrame, keys: list[str]) -> list[pd.Series]:
    """Two rows with the same `keys`, or none."""
    repeated = table[table.duplicated(keys, keep=False)]
    return [row for _, row in repeated.sort_values(keys, kind="stable").head(2).iterrows()]


def _read_with_roles(
    path: Path, a: str, b: str, columns: Mapping[str, str], options: dict[str, Any]
) -> pd.DataFrame:
    table = read_table(path, required=list(columns.values()), expected=[*ROLES, "run", a, b], **options)
    for role in ROLES:
        others = [name for name in _OTHER_NAMES.get(role, []) if name_key(name) not in map(name_key, (a, b))]
        names = [columns[role]] if role in columns else [role, *others]
        if (column := next(filter(None, (find_column(table, name) for name in names)), role)) != role:
            table = table.drop(columns=role, errors="ignore").rename(columns={column: role})
    return table


def _from_columns(table: pd.DataFrame, a: str, b: str) -> Iterator[pd.DataFrame]:
    """A table for each model's one column, or for each of MODEL_seed0, MODEL_seed1 and so on."""
    found: list[tuple[str, str, str | None]] = []  # the model, the column and its seed
    for model in (a, b):
        pattern = rf"{re.escape(name_key(model))}[ -](?:seed|run)[ -]?(\d+)"
        seeds = [(model, c, match[1]) for c in table if (match := re.fullmatch(pattern, name_key(c)))]
        if not (own := find_column(table, model)) and not seeds:
            raise ValueError(f"No column is named 'model' or {model!r}. {describe_names(table.columns)}")
        found += [(model, own, None)] if own else seeds
    shared = _with_cases(table.drop(columns=[column for _, column, _ in found]))
    for model, column, seed in found:
        if seed and "seed" in shared:
            raise ValueError("Seeds are named both in a column and in the models' columns. Keep one.")
        cells = {"prediction" if "label" in shared else "score": table[column].astype(TEXT).fillna("")}
        yield shared.assign(model=model, **cells, **{"seed": seed} if seed else {})


def _from_file(table: pd.DataFrame, path: Path, model: str) -> pd.DataFrame:
    if "model" not in table:
        table = _with_cases(table).assign(model=model)
    for role in ("seed", "fold"):
        if role not in table and (numbers := re.findall(rf"(?i){role}[ _=-]?(\d+)", str(path))):
            table = table.assign(**{role: numbers[-1]})
    return table.set_axis(table.index.astype(str) + f" of {path}")


def _models_of(paths: Sequence[Path], a: str, b: str) -> list[str]:
    """The model that each path names last. Two files that name neither are a's and then b's."""
    spelled = {name_key(model): model for model in sorted((a, b), key=len, reverse=True)}
    pattern = rf"(?<!\w)(?:{'|'.join(map(re.escape, spelled))})(?!\w)"
    named = [re.findall(pattern, name_key(str(path))) for path in paths]
    models = [spelled[names[-1]] if names else str(path) for path, names in zip(paths, named, strict=True)]
    return [a, b] if len(paths) == 2 and {a, b}.isdisjoint(models) else models


def _with_cases(table: pd.DataFrame) -> pd.DataFrame:
    """With no column "case", every run lists the same cases in one order. Labels are checked against that."""
    if "case" in table or "label" not in table:
        return table
    if "seed" in table and "fold" in table:
        raise ValueError("Each seed's folds order the cases anew, so the table needs a column 'case'.")
    runs = [as_categories(table, role).codes for role in ("dataset", "seed") if role in table]
    return table.assign(case=table.groupby(runs or np.zeros(len(table))).cumcount() + 1)


def _stack(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """A model with no seeds beside one that has them has no randomness, so its rows serve for each."""
    seeded = [part for part in parts if "seed" in part]
    seeds = dict.fromkeys(str(seed) for part in seeded for seed in part["seed"].unique())
    copies = [part.assign(seed=seed) for part in parts if "seed" not in part for seed in seeds]
    return pd.concat([*seeded, *copies] or parts)
