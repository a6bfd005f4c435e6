"""Decides what a column of a user's table is: numbers, categories, or something not to be learnt."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from qfusion.readers.cells import MISSING_MARKS, TEXT, as_numbers, category_keys, is_missing, is_number
from qfusion.readers.ids import words
from qfusion.readers.samples import Column
from qfusion.text import printable

_FEW = 12  # so many different values are categories, whatever they look like
_PERSON = r"(patient|subject|participant|person|donor|animal)"
_THING = rf"({_PERSON}|case|sample|record|row|specimen|study|serial|accession|image|file)"
_PERSON_NAME = rf"{_PERSON} ?(id|no|nr|num|number|code|name)?|mrn"
_IDENTIFIER_NAME = (
    rf"{_PERSON_NAME}|(.* )?(id|uid|uuid|identifier)|id .*|index|idx|no|nr|unnamed 0|index level 0"
    rf"|{_THING} ?(id|no|nr|num|number|code|code number|name)?"
)
_DATE = r"\d{1,4}([-/.])\d{1,2}[-/.]\d{1,4}([ T].*)?"
# Not a raw string, since pyarrow's regular expressions, which pandas may use, have no \u escapes.
_NEARLY_A_NUMBER = "[^0-9A-Za-z]{0,3}[0-9][0-9.,'’ \xa0\u202f]*([eE][+-]?[0-9]+|[^0-9]{0,6})"


def names_a_person(name: str) -> bool:
    return bool(re.fullmatch(_PERSON_NAME, " ".join(words(name))))


def names_an_identifier(name: str) -> bool:
    return bool(re.fullmatch(_IDENTIFIER_NAME, " ".join(words(name))))


class Reading(NamedTuple):
    column: Column
    values: pd.Series  # floats or text, with gaps
    is_leak: bool = False

    @property
    def is_input(self) -> bool:
        return self.column.role != "left out"


def read_column(table: pd.DataFrame, name: str, y: np.ndarray, *, keep: bool) -> Reading:
    """How the column reads. With `keep`, the user vouches that it is no identifier."""
    if not keep and _is_row_label(table, name):
        return left_out(table, name, "an identifier: the unnamed first column", is_leak=False)
    if not keep and _is_named_identifier(table, name):
        return left_out(table, name, "an identifier, by its name", is_leak=True)
    values = _values(table, name, keep=keep)
    if values.nunique(dropna=False) < 2:
        return left_out(table, name, "constant" if values.notna().any() else "empty")
    if not keep and (reason := _how_it_tells_the_label(values, y)):
        return Reading(Column(printable(name), "left out", reason), values, is_leak=True)
    if not keep and (reason := _why_no_feature(values)):
        return left_out(table, name, reason)
    missing = f", {values.isna().sum():,} missing" if values.isna().any() else ""
    if values.dtype == float:
        column = Column(printable(name), "numbers", f"{values.min():g} to {values.max():g}{missing}")
    else:
        column = Column(printable(name), "categories", f"{values.nunique():,} values{missing}")
    return Reading(column, values)


def left_out(table: pd.DataFrame, name: str, reason: str, *, is_leak: bool = False) -> Reading:
    """A column that is no input. Its values may still show which cases are related."""
    try:
        values = pd.Series(as_numbers(table, name))
    except ValueError:
        cells = table[name].reset_index(drop=True)
        values = cells.mask(cells.str.lower().isin(MISSING_MARKS))
        if _are_dates(values):
            values = _dates(values)
    return Reading(Column(printable(name), "left out", reason), values, is_leak)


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


def orders_the_classes(values: np.ndarray, y: np.ndarray) -> bool:
    """Whether these are whole numbers that hardly repeat, and in their order the labels come in long runs.

    So it is with the row numbers of a table stored by class. A measurement mixes classes where they meet.
    """
    if not np.isfinite(values).all() or (values % 1).any() or len(np.unique(values)) < 0.9 * len(values):
        return False
    ends = np.flatnonzero(np.diff(y[np.argsort(values)], prepend=-1, append=-1))
    runs = np.diff(ends)
    return separates_classes(values, y) or bool(np.quantile(runs, 0.2, method="lower") >= 4)


def is_running_number(values: np.ndarray) -> bool:
    """Whether whole numbers all differ, and most are one step apart."""
    steps = np.diff(np.sort(values))
    return bool(not (values % 1).any() and steps.all() and np.mean(steps == steps.min()) > 0.5)


def _is_row_label(table: pd.DataFrame, name: str) -> bool:
    """pandas and R write their row numbers first, under no name."""
    if name != "column 1" or table.columns[0] != name or not table.attrs["has_header"]:
        return False
    return bool(table[name].astype(str).str.fullmatch("[0-9]+").all())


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
        is_nearly = cells.str.fullmatch(_NEARLY_A_NUMBER) & ~cells.str.fullmatch(_DATE)
        all_are_numbers = all(is_number(cell) or is_missing(cell) for cell in cells)
        if not keep and (all_are_numbers or (len(cells) > _FEW and is_nearly.mean() > 0.5)):
            advice = "Correct the column, --drop it, or --keep it as categories."
            raise ValueError(f"{error} {advice}") from None
        return category_keys(table, name)
    if np.isinf(numbers).any():
        row = table.index[np.isinf(numbers).argmax()]
        raise ValueError(f"Row {row} is infinite in column {name!r}. Empty the cell to have it filled in.")
    return pd.Series(numbers + 0.0, dtype=float)  # Only some formats keep -0.0, so it becomes 0.0.


def _how_it_tells_the_label(values: pd.Series, y: np.ndarray) -> str | None:
    distinct = values.nunique()
    # A measurement may well decide the class, so numbers count only if they map one to one.
    could_recode = distinct == y.max() + 1 if values.dtype == float else 2 * distinct <= len(values)
    if could_recode and decides_class(values, y):
        return "the target under another name, which gives the label away"
    if values.dtype == float and orders_the_classes(values.to_numpy(), y):
        return "an identifier that gives the label away"
    return None


def _why_no_feature(values: pd.Series) -> str | None:
    distinct = values.nunique()
    if distinct <= _FEW:
        return None
    if values.dtype == float:
        return "an identifier: a running number" if is_running_number(values.to_numpy()) else None
    if _are_dates(values):
        return "dates"
    return "an identifier or free text: most values differ" if 2 * distinct > values.count() else None


def _are_dates(cells: pd.Series) -> bool:
    return bool(cells.dropna().astype(TEXT).str.fullmatch(_DATE, case=False).all())


def _dates(cells: pd.Series) -> pd.Series:
    """Only their order is used, so the format that reads the most of them will do."""
    readings = [pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)]
    days = cells.str.replace("[ T].*", "", regex=True).str.replace("[-.]", "/", regex=True)
    for form in ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y"):
        if readings[-1].count() < cells.count():
            readings.append(pd.to_datetime(days, format=form, errors="coerce", utc=True))
    return max(readings, key=pd.Series.count).dt.tz_localize(None)
