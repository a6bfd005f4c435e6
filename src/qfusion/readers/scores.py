"""A table of one score for each model, seed and fold, lined up for a comparison of two models."""

import numpy as np
import pandas as pd

from qfusion.readers.cells import as_numbers
from qfusion.readers.long_table import pair_rows, read_names
from qfusion.readers.tables import find_column
from qfusion.text import listed


def pair_scores(table: pd.DataFrame, *, metric: str | None) -> tuple[np.ndarray, str]:
    """The scores (2, seeds, folds) from `read_long_table`, and their column: `metric`, score or accuracy."""
    names = [metric, "score"] if metric else ["score", "accuracy"]
    column = next(filter(None, (find_column(table, name) for name in names)), None)
    rows = read_names(table, ["seed"], optional=["fold"])
    keys = [key for key in ("seed", "fold") if key in rows]
    if not keys or column is None:
        raise ValueError(
            "The table has no column 'label', so it is read as scores, which need a column 'seed' or 'fold', "
            f"and {names[0]!r} or another named with --score. If the rows are test cases, pass --label."
        )
    rows = rows.assign(**{column: as_numbers(table, column)})
    if len(empty := rows[~np.isfinite(rows[column])]):
        raise ValueError(f"Row {empty.index[0]} lacks a score. No seed is dropped silently.")
    for key in keys:
        if 0 < len(words := rows[key][~rows[key].str.contains(r"\d")]) < len(rows):
            raise ValueError(f"Row {words.index[0]} has the {key} {listed(words[:1])}. Remove any summaries.")
    in_a, in_b = pair_rows(rows, keys)
    folds = rows["seed"].iloc[in_a].value_counts() if "seed" in rows else pd.Series([len(in_a)])
    if folds.min() < folds.max():
        raise ValueError(f"Seed {folds.idxmin()!r} has only {folds.min()} of {folds.max()} folds.")
    return rows[column].to_numpy()[[in_a, in_b]].reshape(2, len(folds), -1), column
