"""Decides what a column of a user's table is: numbers, categories, or something not to be learnt."""

import re

import numpy as np
import pandas as pd

from qfusion.readers.cells import MISSING_MARKS, as_categories, as_numbers, value_key
from qfusion.readers.samples import Column
from qfusion.text import printable

_FEW = 12  # so many different values are categories, whatever they look like
_PERSON = r"(patient|subject|participant|person|donor|animal)"
_THING = rf"({_PERSON}|case|sample|record|row|specimen|study|serial|accession|image|file)"
_PERSON_NAME = rf"{_PERSON} ?(id|no|nr|num|number|code|name)?|mrn"
_IDENTIFIER_NAME = (
    rf"{_PERSON_NAME}|(.* )?(id|uid|uuid|identifier)|id .*|index|idx|no|nr|unnamed 0"
    rf"|{_THING} ?(id|no|nr|num|number|code|code number|name)?"
)
_DATE = r"\d{1,4}([-/.])\d{1,2}[-/.]\d{1,4}([ T].*)?"
# Not a raw string, since pyarrow's regular expressions, which pandas may use, have no \u escapes.
_NEARLY_A_NUMBER = "[^0-9A-Za-z]{0,3}[0-9][0-9.,'’ \xa0\u202f]*([eE][+-]?[0-9]+|[^0-9]{0,6})"


def names_a_person(name: str) -> bool:
    return bool(re.fullmatch(_PERSON_NAME, _words(name)))


def names_an_identifier(name: str) -> bool:
    return bool(re.fullmatch(_IDENTIFIER_NAME, _words(name)))


def read_column(
    table: pd.DataFrame, name: str, y: np.ndarray, *, keep: bool
) -> tuple[Column, pd.Series | None]:
    """How the column reads, and its values: floats, or text for categories. None if it is left out.

    With `keep`, the user vouches that it is no identifier.
    """

    def left_out(reason: str) -> tuple[Column, None]:
        return Column(printable(name), "left out", reason), None

    if not keep and _is_named_identifier(table, name):
        return left_out("an identifier, by its name")
    values = _values(table, name, keep=keep)
    if values.nunique(dropna=False) < 2:
        return left_out("constant" if values.notna().any() else "empty")
    if not keep and (reason := _why_no_feature(values, y)):
        return left_out(reason)
    missing = f", {values.isna().sum():,} missing" * bool(values.isna().any())
    if values.dtype == float:
        return Column(printable(name), "numbers", f"{values.min():g} to {values.max():g}{missing}"), values
    return Column(printable(name), "categories", f"{values.nunique():,} values{missing}"), values.fillna("")


def category_keys(table: pd.DataFrame, name: str) -> pd.Series:
    """The cells in one spelling for each category, and None where they are empty or marked as missing."""
    categories = as_categories(table, name)
    keys = [None if (key := value_key(text)) in MISSING_MARKS else key for text in categories.categories]
    return pd.Series(np.array([*keys, None], dtype=object)[categories.codes], dtype=object)


def decides_class(values: pd.Series, y: np.ndarray) -> bool:
    """Whether cases that share a value always share their class."""
    codes, kinds = pd.factorize(values, use_na_sentinel=False)
    return len(np.unique(codes * (y.max() + 1) + y)) == len(kinds)


def separates_classes(values: np.ndarray, y: np.ndarray) -> bool:
    """Whether thresholds on these numbers alone classify every case."""
    if not np.isfinite(values).all():
        return False
    order = np.argsort(values)
    changes = np.flatnonzero(np.diff(y[order]))
    return len(changes) == y.max() and bool((np.diff(values[order])[changes] > 0).all())


def _is_named_identifier(table: pd.DataFrame, name: str) -> bool:
    if not names_an_identifier(name):
        return False
    spellings = pd.Series(table[name].unique()).astype(str)
    has_fractions = spellings.str.fullmatch(r"[+-]?[0-9]*[.,][0-9]*[1-9][0-9]*").mean() > 0.5
    return len(spellings) > _FEW and not has_fractions


def _values(table: pd.DataFrame, name: str, *, keep: bool) -> pd.Series:
    try:
        numbers = as_numbers(table, name)
    except ValueError as error:
        # Measurements with a unit or a stray word must not pass for categories.
        cells = pd.Series(table[name].unique())
        is_number = cells.str.fullmatch(_NEARLY_A_NUMBER) & ~cells.str.fullmatch(_DATE)
        if not keep and len(cells) > _FEW and is_number.mean() > 0.5:
            advice = "Correct the column, --drop it, or --keep it as categories."
            raise ValueError(f"{error} {advice}") from None
        return category_keys(table, name)
    if np.isinf(numbers).any():
        row = table.index[np.isinf(numbers).argmax()]
        raise ValueError(f"Row {row} is infinite in column {name!r}. Empty the cell to have it filled in.")
    return pd.Series(numbers + 0.0, dtype=float)  # Only some formats keep -0.0, so it becomes 0.0.


def _why_no_feature(values: pd.Series, y: np.ndarray) -> str | None:
    present, distinct = values.dropna(), values.nunique()
    # A measurement may well decide the class, so numbers count only if they map one to one.
    could_recode = distinct == y.max() + 1 if values.dtype == float else 2 * distinct <= len(values)
    if could_recode and decides_class(values, y):
        return "the target under another name, which gives the label away"
    if distinct <= _FEW:
        return None
    if values.dtype != float:
        if present.str.fullmatch(_DATE, case=False).all():
            return "dates"
        return "an identifier or free text: most values differ" if 2 * distinct > len(present) else None
    if distinct < 0.9 * len(values) or (values % 1).any():
        return None
    if separates_classes(values.to_numpy(), y):
        return "an identifier that gives the label away"
    in_order = values.is_monotonic_increasing or values.is_monotonic_decreasing
    if distinct == len(values) and (in_order or np.median(np.diff(np.sort(values))) == 1):
        return "an identifier: a running number"
    return None


def _words(name: str) -> str:
    """PatientID, patient_id and Patient-Id all become "patient id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
