"""A table's cells as numbers or as names. Errors name the row."""

import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

TEXT = pd.StringDtype("pyarrow")
MISSING_MARKS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "#null!", "?")

# These can be names, as in the classes + and -, so they are gaps only among numbers.
_NO_NUMBER = "none|[-–—.]+"
_PLAIN = r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]{1,3})?"
_THOUSANDS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
# Not raw strings, since pyarrow's regular expressions have no \u escapes.
_SPACE = " \xa0\u202f"
_UNITS = "%$€£¥"


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}'’{_SPACE}][0-9]{{3}})+"
    return f"[+−-]?(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]{{1,3}})?"


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}  # by decimal mark
_ANY_NUMBER = re.compile(f"[{_UNITS}]?(?:{_NUMBERS['.']}|{_NUMBERS[',']})[{_SPACE}]?[{_UNITS}]?")


class Notation(NamedTuple):
    """What a table says about a column such as 1.250, which reads with either decimal mark."""

    decimal: str | None = None  # as the user gave it, or as other cells show it
    separator: str = ","


def find_notation(table: pd.DataFrame, separator: str, decimal: str | None) -> Notation:
    """A cell such as 0,25 shows the decimal mark of its table."""
    cells = pd.Series(table.iloc[:100, :200].select_dtypes(TEXT).to_numpy().ravel(), dtype=TEXT)
    cells = cells.str.strip(_UNITS + _SPACE)
    point, comma = (cells.str.fullmatch(pattern) for pattern in _NUMBERS.values())
    shown = [mark for mark, only in {".": point & ~comma, ",": comma & ~point}.items() if only.any()]
    return Notation(decimal or (shown[0] if len(shown) == 1 else None), separator)


def is_number(text: str) -> bool:
    return bool(_ANY_NUMBER.fullmatch(text))


def is_missing(text: str) -> bool:
    """Whether a cell among numbers is a gap."""
    return text.lower() in MISSING_MARKS or bool(re.fullmatch(_NO_NUMBER, text.lower()))


def as_numbers(table: pd.DataFrame, column: str) -> np.ndarray:
    """A column as floats, with NaN for gaps.

    It may have a decimal point or comma, thousands marks, and one currency sign. 12.5% is 0.125.
    """
    cells = table[column]
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy(dtype=float, na_value=np.nan)
    lowered = cells.str.lower()
    is_filled = ~(lowered.isin(MISSING_MARKS) | lowered.str.fullmatch(_NO_NUMBER)).to_numpy(bool)
    written = cells[is_filled]
    digits, unit = _without_unit(written)
    decimal = _decimal_mark(digits, written, table.attrs.get("notation", Notation()))
    digits = digits.str.replace("−", "-").str.replace(f"[^0-9eE+{decimal}-]", "", regex=True)
    digits = digits.str.replace(",", ".")
    if unit == "%":  # moving the point gives the very float that 0.125 does, and dividing may not
        digits = digits.map(lambda text: str(Decimal(text).scaleb(-2)))
    numbers = np.full(len(cells), np.nan)
    numbers[is_filled] = pa.array(digits).cast(pa.float64()).to_numpy(False)
    return numbers


def as_categories(table: pd.DataFrame, column: str) -> pd.Categorical:
    """A column as names. Spellings with one `value_key` are one category; empty cells are missing."""
    codes, values = pd.factorize(table[column])
    spellings = [str(value) for value in values.tolist()]
    keys = [value_key(spelling) for spelling in spellings]
    thousands = {s for s in spellings if re.fullmatch(_THOUSANDS, s)}
    if any(not s.endswith("000") for s in thousands):  # beside 1,001, the identifier 1,000 is not 1
        keys = [s if s in thousands else key for s, key in zip(spellings, keys, strict=True)]
    # Single letters are the one place where case often means something, as in handwriting data.
    letters = {spelling for spelling in spellings if len(spelling) == 1}
    if both := sorted(letter for letter in letters if letter.islower() and letter.upper() in letters):
        raise ValueError(
            f"Column {column!r} has both {both[0]!r} and {both[0].upper()!r}. "
            "If they mean the same, spell them alike; if not, give them longer names."
        )
    merged, _ = pd.factorize(pd.Series([key or None for key in keys], dtype=object), sort=True)
    kept, first = np.unique(merged, return_index=True)
    names = [spellings[n] for n in first[kept >= 0]]
    return pd.Categorical.from_codes(np.append(merged, -1).astype(np.int32)[codes], names)


def category_keys(table: pd.DataFrame, name: str) -> pd.Series:
    """The cells in one spelling for each category, and None where they are empty or marked as missing."""
    categories = as_categories(table, name)
    keys = [None if (key := value_key(text)) in MISSING_MARKS else key for text in categories.categories]
    return pd.Series(np.array([*keys, None], dtype=object)[categories.codes], dtype=object)


def value_key(text: str) -> str:
    """What two spellings of one value share: Benign and benign, or 1, 1.0 and True."""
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


def _without_unit(cells: pd.Series) -> tuple[pd.Series, str]:
    marked = cells[cells.str.contains(f"[{_UNITS}]")]
    if marked.empty:
        return cells, ""
    unit = next(sign for sign in _UNITS if sign in marked.iloc[0])
    bare = cells[~cells.str.contains(unit, regex=False) & (cells != "0")]
    if unit == "%" and len(bare):
        raise ValueError(
            f"{_first(marked)}, but row {bare.index[0]} has {bare.iloc[0][:60]!r}. "
            "Give every number a percent sign, or none."
        )
    return cells.str.replace(f"[{_SPACE}]?[{unit}]$|^(-?)[{unit}][{_SPACE}]?", r"\1", regex=True), unit


def _decimal_mark(digits: pd.Series, written: pd.Series, notation: Notation) -> str:
    point, comma = (digits.str.fullmatch(pattern) for pattern in _NUMBERS.values())
    if len(wrong := written[~point & ~comma]):
        raise ValueError(f"{_first(wrong)}, which is not a plain number such as 0.25 or 1200.")
    if not (point.all() or comma.all()):
        other = written[~comma]
        raise ValueError(
            f"{_first(written[~point])}, but row {other.index[0]} has {other.iloc[0]!r}. Use one mark."
        )
    if not (point.all() and comma.all()):
        return "." if point.all() else ","
    marked = written[digits.str.contains("[.,]")]
    if notation.decimal or marked.empty:
        return notation.decimal or "."
    # Spreadsheets separate with semicolons where the comma is the decimal mark.
    usual = "," if notation.separator == ";" else "."
    is_certain = notation.separator in ", " or len(marked) == len(digits)
    if is_certain and marked.str.contains(usual, regex=False).all():
        return usual
    raise ValueError(
        f"{_first(marked)}, which may be a decimal or thousands. "
        "Name the decimal mark with --decimal point or --decimal comma."
    )


def _first(cells: pd.Series) -> str:
    return f"Row {cells.index[0]} has {cells.iloc[0][:60]!r} in column {cells.name!r}"
