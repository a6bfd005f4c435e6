"""Finds where a table starts, and what its columns are called."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from qfusion.readers.cells import is_missing, is_number, name_key
from qfusion.text import listed

ROWS_SEEN = 500
_HEADER_WITHIN = 50
_SEPARATORS = "\t;|, "  # the likeliest first, where several fit


class Row(NamedTuple):
    number: int  # as a spreadsheet shows it
    cells: list[str]
    last_line: int = 0


class Header(NamedTuple):
    names: list[str]
    rows_before: int  # the rows above the first case
    lines_before: int = 0
    is_written: bool = True  # false if the file starts with its first case


def find_header(rows: Sequence[Row], expected: Sequence[str]) -> Header:
    """The first row with the most expected names. With no header, they are column 1, column 2 and so on."""
    rows = [row for row in rows if _filled(row)]
    if not rows:
        raise ValueError(f"The file is empty, or has no header in its first {ROWS_SEEN} rows.")
    for position in (_likeliest_header(rows, expected), _likeliest_header(rows, ())):
        row, below = rows[position], rows[position + 1 :]
        if not _is_a_case(row, below):
            return Header(_with_row_names(row.cells, below), row.number, row.last_line)
    names = [f"column {number}" for number in range(1, len(row.cells) + 1)]
    return Header(names, row.number - 1, row.last_line - 1, is_written=False)


def check_names(names: Sequence[str], required: Sequence[str], is_written: bool = True) -> None:
    present = set(map(name_key, names))
    if missing := [name for name in required if name_key(name) not in present]:
        raise ValueError(f"No column is named {listed(missing)}. {describe_names(names, is_written)}")


def names_found(cells: Sequence[str], expected: Sequence[str]) -> int:
    return len(set(map(name_key, expected)).intersection(map(name_key, cells))) if expected else 0


def describe_names(names: Sequence[str], is_written: bool) -> str:
    if is_written:
        return f"The columns are {listed(names, most=60)}."
    return f"The file has no header, so its columns are called 'column 1' to {names[-1]!r}."


def split_rows(start: str, expected: Sequence[str]) -> tuple[str, list[Row]]:
    """The separator that shows the expected names and gives rows of one width, and the first rows."""
    choices = {separator: _rows(start, separator) for separator in _SEPARATORS}

    def fit(separator: str) -> tuple[int, bool, bool]:
        rows = [row for row in choices[separator] if _filled(row)]
        if not rows:
            return 0, False, False
        header, *below = rows[_likeliest_header(rows, expected) :]
        width = len(header.cells)
        is_even = 2 * sum(len(row.cells) == width for row in below) >= len(below)
        return names_found(header.cells, expected), width > 1 and is_even, width > 1

    separator = max(choices, key=fit)
    return separator, choices[separator]


def single_spaced(text: str) -> str:
    """Aligned columns with one space between them, and without the # that NumPy puts before a header."""
    return "\n".join(" ".join(line.removeprefix("#").split()) for line in re.split("\r\n?|\n", text))


def _rows(start: str, separator: str) -> list[Row]:
    text = io.StringIO(single_spaced(start) if separator == " " else start, newline="")
    reader, rows = csv.reader(text, delimiter=separator, skipinitialspace=True), []
    with suppress(csv.Error):  # under the wrong separator, a long line is one oversized cell
        for number, cells in enumerate(islice(reader, ROWS_SEEN), start=1):
            rows.append(Row(number, [cell.strip() for cell in cells], reader.line_num))
    return rows


def _likeliest_header(rows: list[Row], expected: Sequence[str]) -> int:
    """A narrow title is passed over, though it may hold an expected name."""
    scores = [(names_found(row.cells, expected), _filled(row)) for row in rows[:_HEADER_WITHIN]]
    most, widest = max(scores)
    return next(n for n, (found, filled) in enumerate(scores) if found == most and 2 * filled > widest)


def _is_a_case(row: Row, below: list[Row]) -> bool:
    """Whether a row reads like those below it: numbers above numbers, and names that come again."""
    filled = [cell for cell in row.cells if cell]
    if filled in ([str(n + first) for n in range(len(filled))] for first in (0, 1)):
        return False  # pandas numbers the columns that have no names
    others = [other.cells for other in below if other.cells != row.cells]
    comes_again = []
    for position, cell in enumerate(row.cells):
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


def _with_row_names(names: list[str], below: list[Row]) -> list[str]:
    """R writes no name above its row names, which leaves the header one cell short."""
    starts = {row.cells[0] for row in below if len(row.cells) == len(names) + 1 and row.cells[-1]}
    return ["", *names] if len(starts) == len(below) >= 10 else names


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)
