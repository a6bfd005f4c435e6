"""Users' tables: CSV, TSV, xlsx and Parquet.

`read_table` finds the header and guesses nothing about the cells, so a class called NA stays a class. The
caller then reads each column `as_numbers` or `as_categories`, whose errors name the row.
"""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from qfusion.text import listed

MAX_ROWS = 25_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 250_000_000
MAX_BYTES = 4 * 10**9
MAX_WORKBOOK_BYTES = 400 * 10**6  # unpacked

_HEADER_WITHIN = 50
_TEXT = pd.StringDtype("pyarrow")
_NUMBER = r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]{1,3})?"
_THOUSANDS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_NO_NUMBER = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?")


def read_table(
    path: str | Path, *, required: Sequence[str], sheet: str | None = None, max_rows: int = MAX_ROWS
) -> pd.DataFrame:
    """Read the table whose header holds the `required` column names; `find_column` gives their spelling.

    Cells are stripped text, "" where empty, except that Parquet's number columns stay numbers. The index is
    the row number that a spreadsheet shows. Rows above the header and empty rows are dropped.
    """
    path = Path(path)
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path.name} is larger than the limit of {MAX_BYTES / 1e9:g} GB.")
    if not path.is_file():
        raise ValueError(f"{path} is not a file. Give a CSV, TSV, xlsx or Parquet file.")
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            names, table = _read_parquet(path, required, max_rows)
        elif path.suffix.lower() in (".xlsx", ".xlsm"):
            names, table = _read_workbook(path, required, sheet, max_rows)
        else:
            names, table = _read_text(path, required, max_rows)
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path.name} is not UTF-8 text. Save it as 'CSV UTF-8', xlsx or Parquet."
        ) from error
    except (pa.ArrowException, zipfile.BadZipFile, KeyError, ParseError) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"{path.name} is damaged, or is not what its name says: {reason!r:.150}") from error
    return _tidy(names, table)


def find_column(table: pd.DataFrame, name: str) -> str | None:
    """The table's own spelling of a column name, whatever its letter case, spaces or underscores."""
    matches = [column for column in table.columns if _name_key(column) == _name_key(name)]
    if len(matches) > 1:
        raise ValueError(f"The columns {listed(matches)} could each be {name!r}. Rename or remove one.")
    return matches[0] if matches else None


def as_numbers(table: pd.DataFrame, column: str) -> np.ndarray:
    """A column as floats, with a decimal point or comma. Empty cells and marks such as NA become NaN."""
    cells = table[column]
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy(dtype=float, na_value=np.nan)
    is_number = cells.str.fullmatch(_NUMBER)
    other = cells[~is_number]
    if len(wrong := other[~other.str.lower().isin(_NO_NUMBER)]):
        raise ValueError(f"{_first(wrong)}, which is not a plain number such as 0.25 or 1200.")
    commas, points = (cells[is_number & cells.str.contains(mark, regex=False)] for mark in ",.")
    if len(commas) and len(points):
        raise ValueError(f"{_first(commas)}, but row {points.index[0]} has {points.iloc[0]!r}. Use one mark.")
    marked = commas if len(commas) else points
    could_be_thousands = len(marked) and marked.str.fullmatch(_THOUSANDS).all()
    if could_be_thousands and bool(len(commas)) != _has_decimal_commas(table):
        raise ValueError(f"{_first(marked)}, which may be a decimal or thousands. Remove thousands marks.")
    return pa.array(cells.where(is_number).str.replace(",", ".")).cast(pa.float64()).to_numpy(False)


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


def value_key(text: str) -> str:
    """What two spellings of one value share: Benign and benign, or 1, 1.0 and True."""
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    # Only whole numbers are respelled: 007 and 7, or 1.10 and 1.1, can be different identifiers.
    if ("." in key or "," in key) and len(key) < 40 and re.fullmatch(_NUMBER, key):
        number = Decimal(key.replace(",", "."))
        if number == int(number):
            return str(int(number))
    return {"true": "1", "false": "0"}.get(key, key)


class _Row(NamedTuple):
    number: int
    cells: list[str]
    last_line: int = 0
    separator: str = ""


def _find_header(rows: Iterable[_Row], required: Sequence[str]) -> _Row:
    """The first row with the most required names, passing over a narrow title that happens to hold one."""
    wanted = {_name_key(name) for name in required}
    scored = [
        (len(wanted.intersection(map(_name_key, row.cells))), filled, row)
        for row in sorted(rows)
        if (filled := sum(bool(cell.strip()) for cell in row.cells))
    ]
    if not scored:
        raise ValueError(f"The file is empty, or has no header in its first {_HEADER_WITHIN} rows.")
    most, widest = max(score[:2] for score in scored)
    header = next(row for found, filled, row in scored if found == most and 2 * filled > widest)
    present = set(map(_name_key, header.cells))
    if missing := [name for name in required if _name_key(name) not in present]:
        raise ValueError(
            f"No column is named {listed(missing)}. The columns are {listed(header.cells, most=60)}."
        )
    _check_size(0, len(header.cells), MAX_ROWS)
    return header


def _read_text(path: Path, required: Sequence[str], max_rows: int) -> tuple[list[str], pd.DataFrame]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        header = _find_header(_possible_headers(file.read(2**20)), required)
    width = len(header.cells)
    uneven: list[pyarrow.csv.InvalidRow] = []

    def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
        uneven.append(row)
        return "error" if row.text.replace(header.separator, "").strip() else "skip"

    columns = [str(n) for n in range(width)]
    batches, length = [], 0
    try:
        for batch in pyarrow.csv.open_csv(
            path,
            pyarrow.csv.ReadOptions(column_names=columns, skip_rows=header.last_line, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=header.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=skip_if_blank,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.large_string())),
        ):
            batches.append(batch)
            length += len(batch)
            _check_size(length + len(uneven), width, max_rows)
    except pa.ArrowInvalid as error:
        raise ValueError(_why_unreadable(error, uneven, width)) from error
    if not batches:
        return header.cells, pd.DataFrame(columns=columns, dtype=_TEXT)
    table = pa.Table.from_batches(batches).to_pandas(types_mapper=lambda _: _TEXT)
    table.index = pd.RangeIndex(length + len(uneven)).delete(
        [row.number - header.last_line - 1 for row in uneven]
    )
    table.index += header.number + 1
    # Anywhere else, an open quote leaves its row short; in the last column it swallows later rows unseen.
    last = table[columns[-1]]
    broken = last[last.str.contains("\n", regex=False)]
    if len(swallowed := broken[broken.str.count(re.escape(header.separator)) >= width - 1]):
        raise ValueError(f"Row {swallowed.index[0]} opens a quote that runs on into the rows below it.")
    return header.cells, table


def _possible_headers(start: str) -> Iterator[_Row]:
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(start, newline=""), delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):  # under the wrong separator, a long line is one oversized cell
            for number, cells in enumerate(islice(reader, _HEADER_WITHIN), start=1):
                yield _Row(number, cells, reader.line_num, separator)


def _why_unreadable(error: pa.ArrowInvalid, uneven: list[pyarrow.csv.InvalidRow], width: int) -> str:
    if "UTF8" in str(error):
        return "The file is not UTF-8 text. Save it as 'CSV UTF-8', xlsx or Parquet."
    if "Could not skip" in str(error):
        return "The table has a header but no rows."
    if uneven and "columns, got" in str(error):
        row = uneven[-1]
        return (
            f"The header has {width} cells, but row {row.number} has {row.actual_columns}: {row.text[:80]!r}."
        )
    return "The file cannot be split into rows: a quote is never closed, or a row is longer than 1 MB."


def _read_workbook(
    path: Path, required: Sequence[str], sheet: str | None, max_rows: int
) -> tuple[list[str], pd.DataFrame]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise ValueError(
                f"{path.name} unpacks to over {MAX_WORKBOOK_BYTES / 1e6:g} MB. Use CSV or Parquet."
            )
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        headers, errors = {}, []
        for page in book.worksheets:
            if sheet is None or value_key(sheet) == value_key(page.title):
                page.reset_dimensions()  # some programs write a wrong size
                try:
                    headers[page.title] = _find_header(islice(_sheet_rows(page), _HEADER_WITHIN), required)
                except ValueError as error:
                    errors.append(ValueError(f"Sheet {page.title!r}: {error}"))
        if not headers and errors:
            raise errors[0]
        if len(headers) != 1:
            raise ValueError(f"Choose one of the sheets {listed(headers or book.sheetnames)} with --sheet.")
        [(title, header)] = headers.items()
        rows, width = {}, len(header.cells)
        for row in islice(_sheet_rows(book[title]), header.number, None):
            if any(row.cells):
                rows[row.number], width = row.cells, max(width, len(row.cells))
                _check_size(len(rows), width, max_rows)
    names, *body = (cells + [""] * (width - len(cells)) for cells in [header.cells, *rows.values()])
    return names, pd.DataFrame(body, index=list(rows), columns=range(width), dtype=_TEXT)


def _sheet_rows(page: "openpyxl.worksheet.worksheet.Worksheet") -> Iterator[_Row]:
    for number, values in enumerate(page.iter_rows(values_only=True), start=1):
        yield _Row(number, ["" if value is None else str(value) for value in values])


def _read_parquet(path: Path, required: Sequence[str], max_rows: int) -> tuple[list[str], pd.DataFrame]:
    with pyarrow.parquet.ParquetFile(path) as file:
        names = _find_header([_Row(0, file.schema_arrow.names)], required).cells
        _check_size(file.metadata.num_rows, len(names), max_rows)
        columns = file.read().columns
    table = pd.DataFrame({n: _parquet_column(column) for n, column in enumerate(columns)})
    table.index += 1
    return names, table


def _parquet_column(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_floating(column.type):
        return column.to_pandas()
    if pa.types.is_integer(column.type):
        return column.to_pandas(types_mapper=pd.ArrowDtype)  # with a gap, NumPy would round long identifiers
    if pa.types.is_nested(column.type):
        return pd.Series(str(column.type), index=range(len(column)), dtype=_TEXT)
    return column.cast(pa.large_string()).to_pandas(types_mapper=lambda _: _TEXT)


def _tidy(names: list[str], table: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    row_is_filled = np.zeros(len(table), dtype=bool)
    for position, (name, (_, cells)) in enumerate(zip(names, table.items(), strict=True), start=1):
        is_text = cells.dtype == _TEXT
        cells = cells.fillna("").str.strip() if is_text else cells
        filled = (cells != "" if is_text else cells.notna()).to_numpy(dtype=bool)
        row_is_filled |= filled
        name = name.strip() or (f"column {position}" if filled.any() else "")
        if name in columns:
            raise ValueError(f"Two columns are named {name!r}. Rename or remove one.")
        if name:
            columns[name] = cells.rename(name)
    if not row_is_filled.any():
        raise ValueError("The table has a header but no rows.")
    table = pd.DataFrame(columns, copy=False)
    return table if row_is_filled.all() else table[row_is_filled]


def _check_size(rows: int, columns: int, max_rows: int) -> None:
    limits = {
        "rows": (rows, max_rows),
        "columns": (columns, MAX_COLUMNS),
        "cells": (rows * columns, MAX_CELLS),
    }
    for what, (count, limit) in limits.items():
        if count > limit:
            raise ValueError(f"The table has more than the limit of {limit:,} {what}.")


def _has_decimal_commas(table: pd.DataFrame) -> bool:
    """Whether an early cell, such as 0,25, shows that this table's commas are decimal marks."""
    cells = pd.Series(table.iloc[:100, :50].to_numpy().ravel()).astype(_TEXT)
    return bool((cells.str.fullmatch(r"[+-]?[0-9]+,[0-9]+") & ~cells.str.fullmatch(_THOUSANDS)).any())


def _name_key(name: str) -> str:
    return value_key(name.replace("_", " "))


def _first(cells: pd.Series) -> str:
    return f"Row {cells.index[0]} has {cells.iloc[0][:60]!r} in column {cells.name!r}"
