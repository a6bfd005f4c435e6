"""Finds where a table starts, and what its columns are called."""

import csv
import io
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from qfusion.readers.cells import is_missing, is_number, name_key
from qfusion.text import listed

ROWS_SEEN = 500
_HEADER_WITHIN = 100
_SEPARATORS = "\t;|, "  # the likeliest first, where several fit


def find_header(rows: list[list[str]], expected: Sequence[str]) -> tuple[list[str], int]:
    """The first row with the most expected names, and how many rows lie above the first case.

    With no header, the names are column 1, column 2 and so on.
    """
    if not any(map(any, rows[:_HEADER_WITHIN])):
        raise ValueError(f"The file is empty, or has no header in its first {_HEADER_WITHIN} rows.")
    for position in (_likeliest_header(rows, expected), _likeliest_header(rows, ())):
        row, below = rows[position], list(filter(any, rows[position + 1 :]))
        if not _is_a_case(row, below):
            # R writes no name above its row names, which leaves the header one cell short.
            row_names = {cells[0] for cells in below if len(cells) == len(row) + 1 and cells[-1]}
            return ["", *row] if len(row_names) == len(below) >= 10 else row, position + 1
    return [f"column {number}" for number in range(1, len(row) + 1)], position


def has_header(names: Sequence[str]) -> bool:
    """Whether any of a table's names are the file's own."""
    return any(name != f"column {number}" for number, name in enumerate(names, start=1))


def check_names(names: Sequence[str], required: Sequence[str]) -> None:
    if missing := [name for name in required if not names_found(names, [name])]:
        raise ValueError(f"No column is named {listed(missing)}. {describe_names(names)}")


def names_found(cells: Sequence[str], expected: Sequence[str]) -> int:
    return len(set(map(name_key, expected)).intersection(map(name_key, cells))) if expected else 0


def describe_names(names: Sequence[str]) -> str:
    if has_header(names):
        return f"The columns are {listed(names, most=60)}."
    return f"The file has no header, so its columns are called 'column 1' to {names[-1]!r}."


def split_rows(start: str, expected: Sequence[str]) -> tuple[str, list[list[str]]]:
    """The separator that shows the expected names and gives rows of one width, and the first rows."""
    choices = {separator: _rows(start, separator) for separator in _SEPARATORS}

    def fit(separator: str) -> tuple[int, bool, bool]:
        rows = list(filter(any, choices[separator])) or [[]]
        header, *below = rows[_likeliest_header(rows, expected) :]
        is_even = 2 * sum(len(row) == len(header) for row in below) >= len(below)
        return names_found(header, expected), len(header) > 1 and is_even, len(header) > 1

    separator = max(choices, key=fit)
    return separator, choices[separator]


def single_spaced(text: str) -> str:
    """Aligned columns with one space between them, and without the # that NumPy puts before a header."""
    return "\n".join(" ".join(line.removeprefix("#").split()) for line in text.split("\n"))


def _rows(start: str, separator: str) -> list[list[str]]:
    text, rows = io.StringIO(single_spaced(start) if separator == " " else start), []
    with suppress(csv.Error):  # under the wrong separator, a long line is one oversized cell
        for cells in islice(csv.reader(text, delimiter=separator, skipinitialspace=True), ROWS_SEEN):
            rows.append([cell.strip() for cell in cells])
    return rows


def _likeliest_header(rows: list[list[str]], expected: Sequence[str]) -> int:
    """A narrow title is passed over, though it may hold an expected name."""
    scores = [(names_found(row, expected), sum(map(bool, row))) for row in rows[:_HEADER_WITHIN]]
    most, widest = max(scores)
    return next((n for n, (found, filled) in enumerate(scores) if found == most and 2 * filled > widest), 0)


def _is_a_case(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row reads like those below it: numbers above numbers, and names that come again."""
    filled = [cell for cell in row if cell]
    if filled in ([str(n + first) for n in range(len(filled))] for first in (0, 1)):
        return False  # pandas numbers the columns that have no names
    others, comes_again = [other for other in below if other != row], []
    for position, cell in enumerate(row):
        column = [cells[position] for cells in others if position < len(cells) and cells[position]]
        if is_number(cell) or is_missing(cell) or not column:
            continue
        if 2 * sum(map(is_number, column)) > len(column) and cell not in column:
            return False
        if 2 * len(set(column)) <= len(column):
            comes_again.append(cell in column)
    if comes_again:
        return 2 * sum(comes_again) > len(comes_again)
    return 2 * sum(map(is_number, filled)) >= len(filled)
