"""A long table of held-out predictions, lined up for a comparison of two models."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from qfusion.readers.cells import as_categories, as_numbers, name_key, spelling_notes, value_key
from qfusion.readers.headers import check_names
from qfusion.readers.results import ROLES, first_clash, pair_rows, read_names
from qfusion.text import listed

_PROBABILITY = r"(?:p|prob|proba|probability)"
_PROBABILITY_NAMES = (
    rf"{_PROBABILITY}[ _](.+)",
    rf"{_PROBABILITY}[ _]?\((.+)\)",
    rf"{_PROBABILITY}(\d.*)",
    rf"(.+)[ _]{_PROBABILITY}",
    rf"(.+)\({_PROBABILITY}\)",
    "(.+)",
)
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
    """Match the rows from `read_results` by seed and case. No row is dropped or filled in.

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
    notes = [
        *spelling_notes(table, rows.columns.intersection(["seed", "fold", "case", "group"])),
        *spelling_notes(spellings, [both]),
    ]

    classes = {value_key(name): name for name in [*absent_classes, *rows["label"].cat.categories]}
    if too_long := [name for name in classes.values() if len(name) > _LONGEST_CLASS_NAME]:
        raise ValueError(f"{listed(too_long[:1])} is over the limit of {_LONGEST_CLASS_NAME} characters.")
    if probability_of and (len(classes) != 2 or value_key(probability_of) not in classes):
        raise ValueError(f"--probability-of names one of two classes. They are {listed(classes.values())}.")
    others = [column for column in table if column not in ROLES or column == "score"]
    given = {value_key(probability_of): "prediction"} if probability_of else None
    columns = given or _probability_columns(others, list(classes))
    unused = [column for column in others if column not in columns.values()]
    class_names = np.array(list(classes.values()))
    if probabilities or "prediction" not in calls:
        predicted = _read_probabilities(table, columns, classes, asked_for=probabilities)
    else:
        predicted = class_names[_class_numbers(rows["prediction"], classes)]

    in_a, in_b = pair_rows(rows, ["seed", "case"])
    a = rows.iloc[in_a]
    design = _choose_design(a, design)
    for role in rows.columns.intersection(["label", "group", "fold"]):
        is_by_seed = design == "independent" or role == "fold"
        _check_agreement(rows, role, ["seed", "case"] if is_by_seed else ["case"])
    if not probabilities and "prediction" not in rows:
        _refuse_overlooked_predictions(rows, unused, classes, predicted.argmax(axis=1))

    def by_seed(values: Any) -> list[np.ndarray]:
        return np.split(np.asarray(values), np.flatnonzero(np.diff(a["seed"].cat.codes)) + 1)

    arguments = {
        "y": by_seed(class_names[_class_numbers(a["label"], classes)]),
        "a": by_seed(predicted[in_a]),
        "b": by_seed(predicted[in_b]),
        "cases": by_seed(a["case"].cat.codes) if design == "repeated_splits" else None,
        "groups": by_seed(a["group"].cat.codes) if "group" in a else None,
        "folds": by_seed(a["fold"].cat.codes) if "fold" in a else None,
        "classes": class_names.tolist(),
        "design": design,
    }
    return arguments, unused, notes


def _refuse_overlooked_predictions(
    rows: pd.DataFrame, unused: list[str], classes: dict[str, str], likeliest: np.ndarray
) -> None:
    """A column of classes that changes with the run may be predictions from the author's own threshold."""
    is_right = likeliest == _class_numbers(rows["label"], classes)
    for column in unused:
        cells = rows[column].astype("category")
        named = np.full(len(rows), -1)
        with suppress(ValueError):  # it holds something else than classes
            named = _class_numbers(cells.cat.rename_categories(str), classes)
        is_explained = (named == likeliest).all() or ((named == 1) == is_right).all()
        if (
            not is_explained
            and pd.Series(named).groupby(rows["case"].cat.codes.to_numpy()).nunique().max() > 1
        ):
            raise ValueError(
                f"Column {column!r} holds classes, but not those with the largest probability. If they are "
                "the predictions, name it with --prediction. If not, remove it."
            )


def _class_numbers(names: pd.Series, classes: dict[str, str]) -> np.ndarray:
    keys = [value_key(name) for name in names.cat.categories]
    numbers = pd.Index(list(classes)).get_indexer(keys)[names.cat.codes]
    if len(unknown := names[numbers < 0]):
        name = unknown.iloc[0]
        advice = (
            "If that is the probability of one of two classes, say which with --probability-of. "
            "Otherwise scores belong in a column for each class, named p_CLASS."
            if re.fullmatch(r"-?\d*[.,]\d+(e.*)?", value_key(name))
            else "Spell it as the labels do or, if no test case has this class, pass it as --absent-class."
        )
        raise ValueError(
            f"Row {unknown.index[0]} predicts {listed([name])}, "
            f"but the labels are {listed(classes.values())}. {advice}"
        )
    return numbers


def _probability_columns(columns: list[str], classes: list[str]) -> dict[str, str]:
    """The column of each class that has one: p_benign, prob benign, P(benign), benign_proba or benign."""
    # A class spelled exactly wins over one that differs in its underscores.
    known = {name_key(key): key for key in classes} | {key: key for key in classes}
    found: dict[str, str] = {}
    for column in columns:
        matches = (re.fullmatch(pattern, column, re.IGNORECASE | re.DOTALL) for pattern in _PROBABILITY_NAMES)
        readings = [spell(match[1]) for match in matches if match for spell in (value_key, name_key)]
        if key := next((known[reading] for reading in readings if reading in known), None):
            if key in found:
                raise ValueError(
                    f"Both {found[key]!r} and {column!r} look like the probability of one class."
                )
            found[key] = column
    return found


def _read_probabilities(
    table: pd.DataFrame, columns: dict[str, str], classes: dict[str, str], *, asked_for: bool
) -> np.ndarray:
    missing = [key for key in classes if key not in columns]
    if missing and not (len(classes) == 2 and len(missing) == 1):
        need = "This metric needs" if asked_for else "The table needs a filled column 'prediction', or"
        raise ValueError(
            f"{need} the probability columns {listed(f'p_{classes[key]}' for key in missing)}. "
            f"The columns are {listed(table.columns)}. For predictions that are probabilities, "
            "pass --probability-of."
        )
    values = np.column_stack(
        [as_numbers(table, columns[key]) if key in columns else np.zeros(len(table)) for key in classes]
    )
    if missing:
        values[:, list(classes).index(missing[0])] = 1 - values.sum(axis=1)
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
        advice = (
            "In cross-validation every seed predicts every case."
            if design == "cross_validation"
            else "Add the missing rows, or pass --design repeated_splits if each seed splits one data set "
            "anew, or --design independent if each has a data set of its own."
        )
        raise ValueError(
            f"The seeds have different cases: seed {seed!r} lacks {len(lacking):,} of {len(cases):,} "
            f"({listed(lacking, most=3)}). {advice}"
        )
    return design


def _check_agreement(rows: pd.DataFrame, role: str, keys: list[str]) -> None:
    """Rows about one case must give it one label, group or fold."""
    if clash := first_clash(rows[[*keys, role]].drop_duplicates(), keys):
        where = " but ".join(f"{listed([row[role]])} in row {row.name}" for row in clash)
        raise ValueError(
            f"Case {clash[0]['case']!r} has {role} {where}. Both models need the same splits, and 'case' "
            "must identify a case in the whole data set unless you pass --design independent."
        )
