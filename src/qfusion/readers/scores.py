"""A table of one score for each model and seed, lined up for a comparison of two models."""

import numpy as np
import pandas as pd

from qfusion.readers.results import find_seeds, read_names
from qfusion.readers.tables import as_numbers, find_column
from qfusion.text import listed

_IF_PREDICTIONS = "If the rows are test cases, name the column of true classes with --label."


def pair_scores(table: pd.DataFrame, is_b: np.ndarray, *, metric: str | None) -> tuple[np.ndarray, str]:
    """Both models' scores (2, seeds) from `read_results`, and their column: `metric`, score or accuracy."""
    names = [metric, "score"] if metric else ["score", "accuracy"]
    column = next(filter(None, (find_column(table, name) for name in names)), None)
    seeds = find_seeds(table)
    if seeds is None or column is None:
        raise ValueError(
            "The table has no column 'label', so it is read as scores, which need the columns 'seed' and "
            f"{names[0]!r}, or another named with --score. {_IF_PREDICTIONS}"
        )
    rows = read_names(table, {"seed": seeds}).assign(is_b=is_b, score=as_numbers(table, column))
    if len(empty := rows[~np.isfinite(rows["score"])]):
        raise ValueError(f"Row {empty.index[0]} lacks a score. No seed is dropped silently.")
    if len(repeats := rows[rows.duplicated(["seed", "is_b"])]):
        raise ValueError(
            f"Row {repeats.index[0]} repeats seed {listed(repeats['seed'].iloc[:1])}. Give each model one "
            f"score a seed, averaged over any folds. {_IF_PREDICTIONS}"
        )
    by_seed = rows.pivot(index="seed", columns="is_b", values="score")
    if len(alone := by_seed.index[by_seed.isna().any(axis=1)]):
        raise ValueError(f"Only one of the models has a score for seed {listed(alone)}.")
    return by_seed.to_numpy().T, column
