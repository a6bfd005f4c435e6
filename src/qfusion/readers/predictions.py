"""A long table of held-out predictions, lined up for a comparison of two models."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from qfusion.readers.cells import as_categories, as_numbers, name_key, spelling_notes, value_key
from qfusion.readers.headers import check_names, describe_names
from qfusion.readers.long_table import ROLES, first_clash, pair_rows, read_names
from qfusion.text import listed

_PROBABILITY = "(?:probability|proba|prob|p)"
_PROBABILITY_NAMES = (rf"{_PROBABILITY}(?:[ _]|(?=[\d(]))(.+)", rf"(.+)[ _(]{_PROBABILITY}\)?", "(.+)")
_LONGEST_CLASS_NAME = 200  # NumPy gives every cell the room of the longest
_SUM_TOLERANCE = 0.02  # room for probabilities that were rounded when saved


def pair_predictions(
    table: pd.DataFrame,
    *,
    design: str | None = None,
    probabilities: bool = False,
    probability_of: str | None = None,
    absent_classes: Sequence[str] = (),
) -> tuple[dict[str, Any], list[str], list[str]]:
    """Match the rows from `read_long_table` by seed and case. No row is dropped or filled in.

    The columns are model, case and label; prediction, or p_CLASS for each class, or both; and optionally
    seed, fold and group. A prediction column is preferred, unless `probabilities` are asked for. With
    `probability_of`, it holds the probability of that class. The design is cross_validation if there are
    folds and else fixed; the others must be named.

    Returns the arguments of `qfusion.compare`, the columns that were not used, and notes on merged spellings.
    """
    check_names(list(table.columns), ["case", "prediction"] if probability_of else ["case"])
    table = table if "seed" in table else table.assign(seed=0)
    optional = ["fold", "group"] if probability_of else ["fold", "group", "prediction"]
    rows = read_names(table, ["seed", "case", "label"], optional)
    calls = ["label", "prediction"] if "prediction" in rows and not probability_of else ["label"]
    # Predictions are matched with labels as the cells of one column are with each other.
    spellings = pd.concat(table[role].drop_duplicates().astype(str) for role in calls)
    spellings = spellings.to_frame(both := " or ".join(calls))
    as_categories(spellings, both)
    keys = rows.columns.intersection(["seed", "fold", "case", "group"])
    notes = spelling_notes(table, keys) + spelling_notes(spellings, [both])

    classes = {value_key(name): name for name in [*absent_classes, *rows["label"].cat.categories]}
    if too_long := [name for name in classes.values() if len(name) > _LONGEST_CLASS_NAME]:
        raise ValueError(f"{listed(too_long[:1])} is over the limit of {_LONGEST_CLASS_NAME} characters.")
    if probability_of and (len(classes) != 2 or value_key(probability_of) not in classes):
        raise ValueError(f"--probability-of names one of two classes. They are {listed(classes.values())}.")
    others = [column for column in table if column not in ROLES or column == "score"]
    given = {value_key(probability_of): "prediction"} if probability_of else None
    columns = given or _probability_columns(others, list(classes))
    unused = [column for column in others if column not in columns.values()]
    class_names, truth = np.array(list(classes.values())), _class_numbers(rows["label"], classes)
    if probabilities or "prediction" not in calls:
        predicted = _read_probabilities(table, columns, classes)
    else:
        predicted = class_names[_class_numbers(rows["prediction"], classes)]

    in_a, in_b = pair_rows(rows, ["seed", "case"])
    a = rows.iloc[in_a]
    design = _choose_design(a, design)
    _check_agreement(rows, design)
    if not probabilities and "prediction" not in rows:
        _refuse_overlooked(rows[["case", *unused]], list(classes), predicted.argmax(axis=1), truth)

    def by_seed(values: Any) -> list[np.ndarray]:
        return np.split(np.asarray(values), np.flatnonzero(np.diff(a["seed"].cat.codes)) + 1)

    arguments = {
        "y": by_seed(class_names[truth[in_a]]),
        "a": by_seed(predicted[in_a]),
        "b": by_seed(predicted[in_b]),
        "cases": by_seed(a["case"].cat.codes) if design == "repeated_splits" else None,
        "groups": by_seed(a["group"].cat.codes) if "group" in a else None,
        "folds": by_seed(a["fold"].cat.codes) if "fold" in a else None,
        "classes": class_names.tolist(),
        "design": design,
    }
    return arguments, unused, notes


def _refuse_overlooked(
    rows: pd.DataFrame, classes: list[str], likeliest: np.ndarray, truth: np.ndarray
) -> None:
    """A column of classes that changes with the run may be predictions from the author's own threshold."""
    for column in rows.columns.drop("case"):
        codes, cells = pd.factorize(rows[column], use_na_sentinel=False)
        named = pd.Index(classes).get_indexer([value_key(str(cell)) for cell in cells])[codes]
        is_explained = (named == likeliest).all() or ((named == 1) == (likeliest == truth)).all()
        if named.min() >= 0 and not is_explained and rows.groupby("case")[column].nunique().max() > 1:
            raise ValueError(
                f"Column {column!r} holds classes, but not those with the largest probability. If they are "
                "the predictions, name it with --prediction. If not, remove it."
            )


def _class_numbers(names: pd.Series, classes: dict[str, str]) -> np.ndarray:
    keys = [value_key(name) for name in names.cat.categories]
    numbers = pd.Index(list(classes)).get_indexer(keys)[names.cat.codes]
    if len(unknown := names[numbers < 0]):
        raise ValueError(
            f"Row {unknown.index[0]} predicts {listed(unknown[:1])}, but the labels are "
            f"{listed(classes.values())}. If that is the probability of one of two classes, say which with "
            "--probability-of. If it is a class that no test case has, pass it as --absent-class."
        )
    return numbers


def _probability_columns(columns: list[str], classes: list[str]) -> dict[str, str]:
    """The column of each class that has one: p_benign, prob benign, P(benign), benign_proba or benign."""
    # A class spelled exactly wins over one that differs in its underscores.
    known = {name_key(key): key for key in classes} | {key: key for key in classes}
    found: dict[str, str] = {}
    for column in columns:
        matches = (re.fullmatch(pattern, column, re.IGNORECASE | re.DOTALL) for pattern in _PROBABILITY_NAMES)
        names = [name for match in matches if match for name in (match[1], match[1].strip("()"))]
        readings = [spell(name) for name in names for spell in (value_key, name_key)]
        if key := next((known[reading] for reading in readings if reading in known), None):
            if key in found:
                raise ValueError(f"Both {found[key]!r} and {column!r} look like one class's probability.")
            found[key] = column
    return found


def _read_probabilities(table: pd.DataFrame, columns: dict[str, str], classes: dict[str, str]) -> np.ndarray:
    missing = [key for key in classes if key not in columns]
    if len(missing) > (len(classes) == 2):  # of two classes, one gives the other
        raise ValueError(
            f"This needs the probability columns {listed(f'p_{classes[key]}' for key in missing)}, or "
            f"--probability-of, or for a metric of classes, 'prediction'. {describe_names(table.columns)}"
        )
    given = {key: as_numbers(table, column) for key, column in columns.items()}
    values = np.column_stack([given.get(key, 1 - sum(given.values())) for key in classes])
    is_valid = (values >= 0).all(axis=1) & (np.abs(values.sum(axis=1) - 1) <= _SUM_TOLERANCE)
    if len(wrong := table.loc[~is_valid, list(columns.values())]):
        raise ValueError(
            f"Row {wrong.index[0]} has {listed(wrong.iloc[0])} in {listed(wrong)}, but probabilities lie "
            "from 0 to 1 and sum to 1. If the rest is a class with no test case, pass it as --absent-class."
        )
    return values


def _choose_design(paired: pd.DataFrame, design: str | None) -> str:
    if "fold" in paired and design not in (None, "cross_validation"):
        raise ValueError(f"The fold column means cross-validation, not {design}. Drop it or --design.")
    design = design or ("cross_validation" if "fold" in paired else "fixed")
    sizes = paired["seed"].value_counts(sort=False)
    cases = paired["case"].cat.categories
    if design in ("fixed", "cross_validation") and sizes.min() < len(cases):
        seed = sizes.idxmin()
        lacking = cases.difference(paired["case"][paired["seed"] == seed].astype(str))
        raise ValueError(
            f"The seeds have different cases: seed {seed!r} lacks {len(lacking):,} of {len(cases):,} "
            f"({listed(lacking, most=3)}). Add the missing rows. Or pass --design repeated_splits if each "
            "seed splits one data set anew, or --design independent if each has a data set of its own."
        )
    return design


def _check_agreement(rows: pd.DataFrame, design: str) -> None:
    """Rows about one case must give it one label, group and fold."""
    for role in rows.columns.intersection(["label", "group", "fold"]):
        keys = ["seed", "case"] if design == "independent" or role == "fold" else ["case"]
        if clash := first_clash(rows[[*keys, role]].drop_duplicates(), keys):
            where = " but ".join(f"{listed([row[role]])} in row {row.name}" for row in clash)
            raise ValueError(
                f"Case {clash[0]['case']!r} has {role} {where}. Both models need the same splits, and 'case' "
                "must identify a case in the whole data set unless you pass --design independent."
            )
