"""A long table of held-out predictions, lined up for a comparison of two models."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from qfusion.readers.cells import name_key
from qfusion.readers.results import find_seeds, read_names
from qfusion.readers.tables import as_numbers, find_column, value_key
from qfusion.text import listed

_REQUIRED = ("model", "case", "label")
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


@dataclass(frozen=True, eq=False)
class PairedPredictions:
    """Each list has an array for each seed, and one position in a seed's arrays is one case.

    `a` and `b` hold class names, or probabilities with a column for each of `classes`. Cases, groups and
    folds are renumbered from 0.
    """

    labels: list[np.ndarray]
    a: list[np.ndarray]
    b: list[np.ndarray]
    cases: list[np.ndarray]
    groups: list[np.ndarray] | None
    folds: list[np.ndarray] | None
    classes: tuple[str, ...]
    design: str
    unused_columns: tuple[str, ...]


def pair_predictions(
    table: pd.DataFrame,
    is_b: np.ndarray,
    *,
    design: str | None = None,
    probabilities: bool = False,
    probability_of: str | None = None,
    group: str | None = None,
    absent_classes: Sequence[str] = (),
) -> PairedPredictions:
    """Match the rows from `read_results` by seed and case. No row is dropped or filled in.

    The columns are model, case and label; prediction, or p_CLASS for each class, or both; and optionally
    seed, fold and group. A prediction column is preferred, unless `probabilities` are asked for. With
    `probability_of`, it holds the probability of that class. The design is cross_validation if there are
    folds and else fixed; the others must be named.
    """
    required = [*_REQUIRED, *([group] if group else []), *(["prediction"] if probability_of else [])]
    if missing := [name for name in required if find_column(table, name) is None]:
        raise ValueError(f"No column is named {listed(missing)}. The columns are {listed(table.columns)}.")
    if find_seeds(table) is None:
        table = table.assign(seed=0)
    wanted = {role: role for role in (*_REQUIRED, "prediction", "fold")}
    wanted |= {"seed": find_seeds(table) or "seed", "group": group or "group"}
    columns = {role: column for role, name in wanted.items() if (column := find_column(table, name))}
    others = [column for column in table.columns if column not in columns.values()]
    given = {value_key(probability_of): columns.pop("prediction")} if probability_of else None
    rows = read_names(table, columns, optional=["prediction", "fold", *([] if group else ["group"])])

    classes = {value_key(name): name for name in [*absent_classes, *rows["label"].cat.categories]}
    if too_long := [name for name in classes.values() if len(name) > _LONGEST_CLASS_NAME]:
        raise ValueError(
            f"The label {listed(too_long[:1])} is over the limit of {_LONGEST_CLASS_NAME} characters."
        )
    if given and (len(classes) != 2 or not given.keys() <= classes.keys()):
        raise ValueError(
            f"--probability-of names one of two classes. The labels are {listed(classes.values())}."
        )
    probability_columns = given or _probability_columns(others, list(classes))
    class_names = np.array(list(classes.values()))
    if probabilities or "prediction" not in rows:
        predicted = _read_probabilities(table, probability_columns, classes, asked_for=probabilities)
    else:
        predicted = class_names[_class_numbers(rows["prediction"], classes)]

    in_a, in_b = _pair(rows, is_b)
    paired = rows.iloc[in_a]
    design = _choose_design(paired, design)
    for role in rows.columns.intersection(["label", "group", "fold"]):
        _check_agreement(rows[role], in_a, in_b, rows["case"])
        if design != "independent" and role != "fold":
            _check_agreement(rows[role], in_a, in_a[_first_of_its_kind(paired["case"])], rows["case"])

    def by_seed(values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, np.flatnonzero(np.diff(_codes(paired["seed"]))) + 1)

    return PairedPredictions(
        labels=by_seed(class_names[_class_numbers(paired["label"], classes)]),
        a=by_seed(predicted[in_a]),
        b=by_seed(predicted[in_b]),
        cases=by_seed(_codes(paired["case"])),
        groups=by_seed(_codes(paired["group"])) if "group" in rows else None,
        folds=by_seed(_codes(paired["fold"])) if "fold" in rows else None,
        classes=tuple(classes.values()),
        design=design,
        unused_columns=tuple(column for column in others if column not in probability_columns.values()),
    )


def _class_numbers(names: pd.Series, classes: dict[str, str]) -> np.ndarray:
    keys = [value_key(name) for name in names.cat.categories]
    numbers = pd.Index(list(classes)).get_indexer(keys)[_codes(names)]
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
    values = np.zeros((len(table), len(classes)))
    for position, key in enumerate(classes):
        if key in columns:
            values[:, position] = numbers = as_numbers(table, columns[key])
            if len(wrong := table[columns[key]][~((numbers >= 0) & (numbers <= 1))]):
                raise ValueError(
                    f"Row {wrong.index[0]} has {listed(wrong.iloc[:1])} in column {columns[key]!r}, "
                    "which is not a probability from 0 to 1."
                )
    if missing:
        values[:, list(classes).index(missing[0])] = 1 - values.sum(axis=1)
    if (off := np.abs(values.sum(axis=1) - 1) > _SUM_TOLERANCE).any():
        raise ValueError(
            f"In row {table.index[off.argmax()]}, {listed(columns.values())} sum to "
            f"{values[off.argmax()].sum():.3g}, not 1. "
            "If the rest belongs to a class with no test case, pass it as --absent-class."
        )
    return values


def _pair(rows: pd.DataFrame, is_b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions of a's rows and of b's matching rows, in order of seed and then case."""
    pair = _codes(rows["seed"]).astype(np.int64) * len(rows["case"].cat.categories) + _codes(rows["case"])
    order = np.argsort(2 * pair + is_b, kind="stable")
    same_as_next = np.diff(pair[order]) == 0
    if len(repeats := np.flatnonzero(same_as_next & ~np.diff(is_b[order]))):
        first, second = (rows.iloc[order[repeats[0] + step]] for step in (0, 1))
        advice = "Each model needs one row for each seed and case, and several runs need a column 'seed'."
        if first.get("fold") != second.get("fold"):
            advice = (
                "Number cases across all folds, and give each repeat of the cross-validation its own seed."
            )
        raise ValueError(
            f"Rows {first.name} and {second.name} are both {_describe(first)} "
            f"({len(repeats):,} repeated in all). {advice}"
        )
    if len(alone := order[~(np.append(same_as_next, False) | np.append(False, same_as_next))]):
        row = rows.iloc[alone[0]]
        other = rows[is_b != is_b[alone[0]]]
        name = listed(other["model"].iloc[:1])
        if not (other["seed"] == row["seed"]).any():
            raise ValueError(
                f"Model {name} has no rows for seed {row['seed']!r}. Both models need the same seeds; "
                "repeat the rows of a model that has no randomness."
            )
        raise ValueError(
            f"Row {row.name} is {_describe(row)}, but model {name} has no such row "
            f"({len(alone):,} unmatched in all)."
        )
    return order[::2], order[1::2]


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


def _check_agreement(values: pd.Series, these: np.ndarray, those: np.ndarray, cases: pd.Series) -> None:
    """Rows about one case must give it one label, group or fold."""
    codes = _codes(values)
    if (differ := codes[these] != codes[those]).any():
        one, other = sorted((these[differ.argmax()], those[differ.argmax()]))
        raise ValueError(
            f"Case {cases.iloc[one]!r} has {values.name} {listed([values.iloc[one]])} "
            f"in row {values.index[one]} but {listed([values.iloc[other]])} in row {values.index[other]}. "
            "Both models need the same splits, and 'case' must identify a case in the whole data set "
            "unless you pass --design independent."
        )


def _first_of_its_kind(names: pd.Series) -> np.ndarray:
    _, first, kind = np.unique(_codes(names), return_index=True, return_inverse=True)
    return first[kind]


def _codes(names: pd.Series) -> np.ndarray:
    return names.cat.codes.to_numpy()


def _describe(row: pd.Series) -> str:
    return ", ".join(f"{role} {listed([row[role]])}" for role in ("model", "seed", "case"))
