"""A table's cells as numbers or as names. Errors name the row."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

from qfusion.text import listed

TEXT = pd.StringDtype("pyarrow")
MISSING_MARKS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "#null!", "?")

# None and dashes can be names, as in the classes + and -, so they are gaps only among numbers.
_NO_NUMBER = "|".join([*map(re.escape, MISSING_MARKS), "none", "[-–—.]+"])
_PLAIN = r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]{1,3})?"
_THOUSANDS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
# With fewer different letters it may be a symbol or a genotype, as CO and Co or AABBCC and aabbcc are.
_FEWEST_LETTERS = 4
# Not raw strings, since pyarrow's regular expressions have no \u escapes.
_SPACE = " \xa0\u202f"
_UNITS = "%$€£¥"


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}'’{_SPACE}][0-9]{{3}})+"
    return f"[+−-]?(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]{{1,3}})?"


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}  # by decimal mark
_ANY_NUMBER = re.compile(f"[{_UNITS}]?(?:{_NUMBERS['.']}|{_NUMBERS[',']})[{_SPACE}]?[{_UNITS}]?")


def find_decimal_mark(table: pd.DataFrame) -> str | None:
    """A cell such as 0,25 shows the decimal mark of its table."""
    cells = pd.Series(table.iloc[:100, :200].select_dtypes(TEXT).to_numpy().ravel(), dtype=TEXT)
    cells = cells.str.strip(_UNITS + _SPACE)
    point, comma = (cells.str.fullmatch(pattern) for pattern in _NUMBERS.values())
    shown = [mark for mark, only in {".": point & ~comma, ",": comma & ~point}.items() if only.any()]
    return shown[0] if len(shown) == 1 else None


def is_number(text: str) -> bool:
    return bool(_ANY_NUMBER.fullmatch(text))


def is_missing(text: str) -> bool:
    """Whether a cell among numbers is a gap."""
    return bool(re.fullmatch(_NO_NUMBER, text.lower()))


def as_numbers(table: pd.DataFrame, column: str) -> np.ndarray:
    """A column as floats, with NaN for gaps.

    It may have a decimal point or comma, thousands marks, and one currency sign. 12.5% is 0.125.
    """
    cells = table[column]
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy(dtype=float, na_value=np.nan)
    is_filled = ~cells.str.lower().str.fullmatch(_NO_NUMBER).to_numpy(bool)
    written = cells[is_filled]
    digits, unit = _without_unit(written)
    decimal = _decimal_mark(digits, written, **table.attrs)
    digits = digits.str.replace("−", "-").str.replace(f"[^0-9eE+{decimal}-]", "", regex=True)
    digits = digits.str.replace(",", ".")
    if unit == "%":  # moving the point gives the very float that 0.125 does, and dividing may not
        digits = digits.map(lambda text: str(Decimal(text).scaleb(-2)))
    numbers = np.full(len(cells), np.nan)
    numbers[is_filled] = pa.array(digits).cast(pa.float64()).to_numpy(False)
    return numbers


def as_categories(table: pd.DataFrame, column: str, *, keep_apart: bool = False) -> pd.Categorical:
    """A column as names, each as it is first spelled. Empty cells are missing.

    Benign and benign are one category, as are 1, 1.0 and True. Spellings that may or may not mean the same,
    such as AA and Aa, are refused. With `keep_apart`, every spelling in such a column is a category instead.
    """
    codes, keys = _spellings(table, column, keep_apart=keep_apart)
    names = keys[keys != ""].drop_duplicates().sort_values()
    return pd.Categorical.from_codes(np.append(pd.Index(names).get_indexer(keys), -1)[codes], names.index)


def category_keys(table: pd.DataFrame, column: str, *, keep_apart: bool = False) -> pd.Series:
    """The cells in one spelling for each of `as_categories`, and None where empty or marked as missing."""
    codes, keys = _spellings(table, column, keep_apart=keep_apart)
    filled = [None if key.lower() in MISSING_MARKS else key for key in keys]
    return pd.Series(np.array([*filled, None], dtype=object)[codes], dtype=object)


def spelling_notes(table: pd.DataFrame, columns: Iterable[str]) -> list[str]:
    """A sentence for each of these columns in which `as_categories` merges spellings."""
    notes = []
    for column in columns:
        if merged := _sharing_a_key(_spellings(table, column, keep_apart=True)[1]):
            shown = "; ".join(map(listed, merged[:5])) + "; ..." * (len(merged) > 5)
            notes.append(f"In column {column!r}, these spellings were read as one value: {shown}.")
    return notes


def value_key(text: str) -> str:
    """What spellings that could be one value share: AA and aa, or 1, 1.0 and True.

    It finds the value that a user typed among a table's. Which cells are one value, `as_categories` decides.
    """
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    # Only whole numbers are respelled: 007 and 7, or 1.10 and 1.1, can be different identifiers.
    if ("." in key or "," in key) and len(key) < 40 and re.fullmatch(_PLAIN, key):
        number = Decimal(key.replace(",", "."))
        if number == int(number):
            return str(int(number))
    return {"true": "1", "false": "0"}.get(key, key)


def name_key(name: str) -> str:
    """What two spellings of a column's name share."""
    return value_key(name.replace("_", " "))


def _spellings(table: pd.DataFrame, column: str, *, keep_apart: bool) -> tuple[np.ndarray, pd.Series]:
    """Each cell's position among the column's spellings, and by spelling the key of its category."""
    codes, values = pd.factorize(table[column])
    spellings = pd.Index([str(value) for value in values.tolist()], dtype=object)
    keys = pd.Series([value_key(spelling) for spelling in spellings], index=spellings, dtype=object)
    if any(re.fullmatch(_THOUSANDS, key) for key in keys):  # beside 1,001, the identifier 1,000 is not 1
        keys = keys.mask(spellings.str.fullmatch(_THOUSANDS), spellings)
    alike = _sharing_a_key(keys)
    # Among codes such as 250.1, the code 250.0 may be another than 250.
    are_counts = bool(alike) and not keys.str.fullmatch(r"[0-9]+[.,][0-9]+").any()
    doubtful = next((each for each in alike if not _are_surely_one(each, are_counts=are_counts)), None)
    if doubtful and not keep_apart:
        raise ValueError(
            f"Column {column!r} has {listed(doubtful)}, which may or may not be one value. Spell them alike "
            "if they are; if not, let them differ in more than letter case or zeros."
        )
    return codes, spellings.to_series().map(_as_it_looks).astype(object) if doubtful else keys


def _sharing_a_key(keys: pd.Series) -> list[list[str]]:
    shared = keys[keys.duplicated(keep=False)]
    return [list(spellings) for spellings in shared.groupby(shared).groups.values()]


def _are_surely_one(spellings: list[str], *, are_counts: bool) -> bool:
    """Whether spellings with one `value_key` look the same, or are all ordinary words or whole numbers."""

    def is_ordinary(text: str) -> bool:
        if re.fullmatch(_PLAIN, text):
            return are_counts and not re.fullmatch(rf"{_THOUSANDS}|0[0-9].*", text)
        letters = re.sub("[ _-]", "", text.lower())
        is_word = letters.isalpha() and len(set(letters)) >= _FEWEST_LETTERS
        is_cased_as_prose = text in (text.lower(), text.upper(), text.title(), text.capitalize())
        return (is_word and is_cased_as_prose) or text.lower() in ("yes", "no", *MISSING_MARKS)

    looks = set(map(_as_it_looks, spellings))
    return len(looks) == 1 or all(map(is_ordinary, looks))


def _as_it_looks(text: str) -> str:
    """Without what the eye can't see: doubled spaces, and whether an accent is stored by itself."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _without_unit(cells: pd.Series) -> tuple[pd.Series, str]:
    marked = cells[cells.str.contains(f"[{_UNITS}]")]
    if marked.empty:
        return cells, ""
    unit = next(sign for sign in _UNITS if sign in marked.iloc[0])
    bare = cells[~cells.str.contains(unit, regex=False) & (cells != "0")]
    if unit == "%" and len(bare):
        raise ValueError(f"{_first(marked, but=bare)}. Give every number a percent sign, or none.")
    return cells.str.replace(f"[{_SPACE}]?[{unit}]$|^(-?)[{unit}][{_SPACE}]?", r"\1", regex=True), unit


def _decimal_mark(
    digits: pd.Series, written: pd.Series, decimal: str | None = None, separator: str = ","
) -> str:
    """`decimal` is the mark that the user gave, or that the table's other cells show."""
    point, comma = (digits.str.fullmatch(pattern) for pattern in _NUMBERS.values())
    if len(wrong := written[~point & ~comma]):
        raise ValueError(f"{_first(wrong)}, which is not a plain number such as 0.25 or 1200.")
    if not (point.all() or comma.all()):
        raise ValueError(f"{_first(written[~point], but=written[~comma])}. Use one mark.")
    if not (point.all() and comma.all()):
        return "." if point.all() else ","
    marked = written[digits.str.contains("[.,]")]
    if decimal or marked.empty:
        return decimal or "."
    # Spreadsheets separate with semicolons where the comma is the decimal mark.
    usual = "," if separator == ";" else "."
    is_certain = separator in ", " or len(marked) == len(digits)
    if is_certain and marked.str.contains(usual, regex=False).all():
        return usual
    raise ValueError(
        f"{_first(marked)}, which may be a decimal or thousands. "
        "Name the decimal mark with --decimal point or --decimal comma."
    )


def _first(cells: pd.Series, but: pd.Series | None = None) -> str:
    other = "" if but is None else f", but row {but.index[0]} has {listed(but[:1])}"
    return f"Row {cells.index[0]} has {listed(cells[:1])} in column {cells.name!r}{other}"
