"""Decides what a column of a user's table is: numbers, categories, or something not to be learnt."""

import re
from typing import Any

import numpy as np
import pandas as pd

from qfusion.readers.cells import TEXT, as_numbers, category_keys, is_missing, is_number
from qfusion.readers.ids import without_dittos, words

FEW = 12  # so many different values are categories, whatever they look like
NEARLY_ALL = 0.9

_PERSON = "patient|subject|subj|participant|person|donor|animal"
_NUMBER = "id|no|nr|num|number|code|code number|name"
_THING = "case|sample|record|row|specimen|study|serial|accession|image|file"
_PERSON_NAME = rf"({_PERSON}) ?(?P<number>{_NUMBER})?|mrn"
_IDENTIFIER_NAME = rf"{_PERSON_NAME}|(.* )?(id|uid|uuid|identifier)|id .*|({_THING}) ?({_NUMBER})"
_DATE = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ Tt].*)?|(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])(\d{6})?"
# Not a raw string, since pyarrow's regular expressions, which pandas may use, have no \u escapes.
_NEARLY_A_NUMBER = "[^0-9A-Za-z]{0,3}[0-9][0-9.,'’ \xa0\u202f]*([eE][+-]?[0-9]+|[^0-9]{0,6})"


def read_values(table: pd.DataFrame, name: str, *, is_trusted: bool) -> pd.Series:
    """Floats or text, with gaps. Unless the user has dropped or kept it, a doubtful column is refused."""
    if not is_trusted and names_people(name, table[name]):
        return category_keys(table, name)
    try:
        return pd.Series(as_numbers(table, name) + 0.0)  # Only some formats keep -0.0, so it becomes 0.0.
    except ValueError as error:
        # Measurements with a unit or a few stray words must not pass for categories.
        cells = pd.Series(table[name].unique())
        is_nearly = cells.str.fullmatch(_NEARLY_A_NUMBER) & ~cells.str.fullmatch(_DATE)
        are_spoilt = len(cells) > FEW and is_nearly.mean() > (0.5 if sum(~is_nearly) <= FEW else NEARLY_ALL)
        if not is_trusted and (are_spoilt or all(is_number(cell) or is_missing(cell) for cell in cells)):
            raise ValueError(f"{error} Correct the column, --drop it, or --keep it as categories.") from None
        return category_keys(table, name, keep_apart=True)


def as_comparable(values: pd.Series) -> pd.Series:
    """Floats, dates or text, to seek groups in. Letter case is ignored, which only keeps more together."""
    if not _are_dates(values):
        if _is_numeric(values):
            return values.astype(float)
        return without_dittos(values.astype(TEXT).str.lower().replace("", None))
    # Only the order of dates is used, so the format that reads the most of them will do.
    cells = values.astype(TEXT).str.upper().str.removesuffix(".0")
    readings = [pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)]
    days = cells.str.replace("[ T].*", "", regex=True).str.replace("[-.]", "/", regex=True)
    for form in ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y"):
        if readings[-1].count() < cells.count():
            readings.append(pd.to_datetime(days, format=form, errors="coerce", utc=True))
    return max(readings, key=pd.Series.count).dt.tz_localize(None)


def names_people(name: Any, values: pd.Series) -> bool:
    """Whether the column calls itself a person, and holds neither fractions nor a flag such as donor."""
    if not (match := re.fullmatch(_PERSON_NAME, " ".join(words(str(name))))):
        return False
    spellings = pd.Series(values.dropna().unique()).astype(str)
    has_fractions = spellings.str.fullmatch(r"[+-]?[0-9]*[.,][0-9]*[1-9][0-9]*").mean() > 0.5
    return len(spellings) > (1 if match["number"] else 2) and not has_fractions


def why_no_feature(name: Any, values: pd.Series) -> str | None:
    """Why a model could learn nothing from the column that would hold for new cases."""
    counts = _is_numeric(values) and is_counter(values)
    if names_people(name, values) or (counts and _names_an_identifier(name)):
        return "an identifier, by its name"
    if values.nunique() > FEW and _are_dates(values):
        return "dates"
    if not _is_numeric(values) and values.nunique() > max(FEW, values.count() / 2):
        return "an identifier or free text: most values differ"
    steps = np.diff(np.sort(values.dropna())) if counts else np.zeros(1)
    if steps.all() and np.mean(steps == steps.min()) > 0.5:
        return "an identifier: a running number"
    return None


def how_it_tells_the_label(values: pd.Series, y: np.ndarray) -> str | None:
    """Why the column is surely the label in disguise. A measurement may well decide the class."""
    if values.hasnans and _agreement(values.isna(), y) == 1:
        return "empty in just some classes, which gives the label away"
    if _could_recode(values, y.max() + 1) and _agreement(values, y) == 1:
        return "the target under another name, which gives the label away"
    if _is_numeric(values) and is_counter(values):
        # Row numbers of a table stored by class give long runs. A measurement mixes classes where they meet.
        runs = np.diff(np.flatnonzero(np.diff(y[values.dropna().sort_values().index], prepend=-1, append=-1)))
        if len(runs) > 1 and np.quantile(runs, 0.2, method="lower") >= 4:
            return "an identifier that gives the label away"
    return None


def is_identifier(name: Any, values: pd.Series) -> bool:
    """Whether the column's name, or values such as P07 and P12, show that it is no measurement."""
    codes = values.dropna().drop_duplicates().astype(TEXT) if values.dtype.kind == "O" else pd.Series([""])
    forms = codes.str.replace("[0-9]+", "0", regex=True).unique()
    is_coded = len(forms) == 1 and re.search(r"[^\W\d].*0", forms[0])
    return bool(is_coded or _names_an_identifier(name) or why_no_feature(name, values))


def may_leak(name: Any, values: pd.Series, y: np.ndarray) -> bool:
    """Whether the column could count the rows, or be a slightly spoilt copy of the label."""
    signs_of_counting = 0
    if values.dtype != TEXT and values.nunique() > 2:
        is_in_order = np.mean(np.diff(values.dropna().to_numpy(float)) >= 0) > NEARLY_ALL
        signs_of_counting = sum([is_whole(values), _hardly_repeats(values), is_in_order])
        if signs_of_counting == 3 or (values.nunique() > FEW and is_identifier(name, values)):
            return True
    could_tell = signs_of_counting == 2 or _could_recode(values, y.max() + 2) or _are_dates(values)
    return (could_tell and _agreement(values, y) >= NEARLY_ALL) or bool(how_it_tells_the_label(values, y))


def is_whole(values: pd.Series) -> bool:
    """Whether the column holds no fractions."""
    numbers = values.dropna().to_numpy(float) if _is_numeric(values) else np.array([])
    return bool(np.isfinite(numbers).all() and (numbers == numbers.round()).all())


def is_counter(values: pd.Series) -> bool:
    """Whether the column could number or name the rows."""
    return is_whole(values) and _hardly_repeats(values)


def _hardly_repeats(values: pd.Series) -> bool:
    return values.nunique() >= max(NEARLY_ALL * values.count(), FEW + 1)


def _is_numeric(values: pd.Series) -> bool:
    return values.dtype.kind in "biuf"


def _names_an_identifier(name: Any) -> bool:
    return bool(re.fullmatch(_IDENTIFIER_NAME, " ".join(words(str(name)))))


def _are_dates(values: pd.Series) -> bool:
    """The first value alone rules out most columns, and quickly."""
    filled = values.dropna()
    if filled.empty or not re.match(_DATE, str(filled.iloc[0])):
        return False
    return bool(filled.astype(TEXT).str.removesuffix(".0").str.fullmatch(_DATE).all())


def _could_recode(values: pd.Series, most_numbers: int) -> bool:
    """Text that repeats, or so few numbers that each could stand for a class."""
    return values.nunique() <= (most_numbers if _is_numeric(values) else values.count() / 2)


def _agreement(values: pd.Series, y: np.ndarray) -> float:
    """How often a filled cell has the label of one with the same or the next value, class by class."""
    codes = pd.factorize(values, sort=values.dtype != TEXT)[0]
    rows = np.random.default_rng(0).permutation(np.flatnonzero(codes >= 0))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    is_tie = np.diff(codes[rows]) == 0
    is_pair = is_tie | (2 * is_tie.sum() < len(is_tie))
    by_class = pd.Series(np.diff(y[rows])[is_pair] == 0).groupby(y[rows[1:]][is_pair])
    return by_class.mean().mean() if sum(by_class.size() >= 5) >= 2 else 0.0  # fewer could agree by chance
