"""Users' tables: delimited text, ARFF, xlsx and Parquet.

`read_table` finds the header and guesses nothing about the cells, so a class called NA stays a class. The
caller then reads each column `as_numbers` or `as_categories`, whose errors name the row.
"""

import gzip
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import ParseError

import arff
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from qfusion.readers.cells import TEXT, as_categories, as_numbers, find_notation, name_key, value_key
from qfusion.readers.headers import (
    ROWS_SEEN,
    Header,
    Row,
    check_names,
    find_header,
    names_found,
    single_spaced,
    split_rows,
)
from qfusion.text import listed

__all__ = ["as_categories", "as_numbers", "find_column", "read_table", "value_key"]

MAX_ROWS = 25_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 250_000_000
MAX_BYTES = 4 * 10**9
MAX_WORKBOOK_BYTES = 400 * 10**6  # unpacked

_START = 2**21  # the characters in which the header is sought
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ARFF_ATTRIBUTE = re.compile(rf"(?i)^@attribute\s+({_QUOTED}|[^\s{{]+).*")
_ARFF_COMMENT = re.compile(rf"^((?:{_QUOTED}|[^%])*+)%.*")


class _Contents(NamedTuple):
    header: Header
    cells: pd.DataFrame
    separator: str = ","


def read_table(
    path: str | Path,
    *,
    required: Sequence[str],
    expected: Sequence[str] = (),
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    max_rows: int = MAX_ROWS,
    rewrite: Callable[[str], str] = str,
) -> pd.DataFrame:
    """Read a table, without the rows above its header and without empty rows.

    Parameters
    ----------
    path
        Delimited text, or a file named .arff, .xlsx or .parquet. Text and ARFF may end in .gz.
    required
        Column names that the header must hold. `find_column` gives the table's own spelling.
    expected
        Further names that it may hold. All the names help to find the header, the separator and the sheet.
    sheet
        The sheet of a workbook, if several have as many of these columns.
    decimal
        "point" or "comma", for the columns that `as_numbers` could read either way.
    encoding
        Of a text file, as Python names it. The default is UTF-8, or what a byte-order mark states.
    max_rows
        A longer table is refused.
    rewrite
        Turns the file's text into delimited text.

    Returns
    -------
    pandas.DataFrame
        Stripped text, "" where empty, except that Parquet's number columns stay numbers. The index is the
        row number that a spreadsheet shows. ``attrs["has_header"]`` is false if the names are ours.
    """
    path = Path(path)
    marks = {None: None, "point": ".", ".": ".", "comma": ",", ",": ","}
    if decimal not in marks:
        raise ValueError(f"--decimal is point or comma, not {decimal!r}.")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path.name} is larger than the limit of {MAX_BYTES / 1e9:g} GB.")
    if not path.is_file():
        raise ValueError(f"{path} is not a file. Give a CSV, TSV, ARFF, xlsx or Parquet file.")
    expected = [*required, *expected]
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            contents = _read_parquet(path, max_rows)
        elif path.suffix.lower() in (".xlsx", ".xlsm"):
            contents = _read_workbook(path, expected, sheet, max_rows)
        elif path.name.lower().endswith((".arff", ".arff.gz")):
            contents = _read_arff(_read_text(path, encoding), max_rows)
        else:
            contents = _read_delimited(rewrite(_read_text(path, encoding)), expected, max_rows)
    except (pa.ArrowException, zipfile.BadZipFile, KeyError, ParseError) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"{path.name} is damaged, or is not what its name says: {reason!r:.150}") from error
    check_names(contents.header.names, required, contents.header.is_written)
    table = _tidy(contents.header.names, contents.cells)
    notation = find_notation(table, contents.separator, marks[decimal])
    # pandas copies attrs in every operation, so they stay small.
    table.attrs = {"notation": notation, "has_header": contents.header.is_written}
    return table


def find_column(table: pd.DataFrame, name: str) -> str | None:
    """The table's own spelling of a column name, whatever its letter case, spaces or underscores."""
    matches = [column for column in table.columns if name_key(column) == name_key(name)]
    if len(matches) > 1:
        raise ValueError(f"The columns {listed(matches)} could each be {name!r}. Rename or remove one.")
    return matches[0] if matches else None


def _read_text(path: Path, encoding: str | None) -> str:
    """A file's text, unpacked if its name ends in .gz."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            file.seek(MAX_BYTES)  # which unpacks that far, but keeps nothing
            if file.read(1):
                raise ValueError(f"{path.name} unpacks to more than the limit of {MAX_BYTES / 1e9:g} GB.")
            file.seek(0)
            data = file.read()
        return data.decode(encoding or json.detect_encoding(data)).removeprefix("\ufeff")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path.name} is damaged, or is not what its name says: {error}.") from error
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path.name} is not text in {encoding or 'UTF-8'} ({error}). Save it as 'CSV UTF-8' or xlsx, or "
            "pass --encoding: Excel's plain CSV is cp1252 in Western Europe and America, cp949 in Korea."
        ) from error


def _read_arff(text: str, max_rows: int) -> _Contents:
    """liac-arff knows no comment after a value, and no dates. It would also cut an integer's fraction off and
    round long identifiers, so every attribute is declared to it as text."""
    lines = (_ARFF_COMMENT.sub(r"\1", line).strip() for line in re.split("\r\n?|\n", text))
    filled = {
        n: _ARFF_ATTRIBUTE.sub(r"@attribute \1 string", line) for n, line in enumerate(lines, 1) if line
    }
    if any(line.startswith("{") for line in filled.values()):
        raise ValueError("Sparse ARFF is not read. Save it with Weka's SparseToNonSparse filter, or as CSV.")
    numbers = [n for n, line in filled.items() if not line.lower().startswith("@relation")]
    try:
        file = arff.load(["@relation table", *map(filled.get, numbers)], return_type=arff.DENSE_GEN)
    except (arff.ArffException, ValueError) as error:
        raise ValueError("An ARFF file needs @attribute lines that differ, and then a @data line.") from error
    header, rows = Header([name for name, _ in file["attributes"]], 0), {}
    numbers = numbers[len(header.names) + 1 :]
    _check_size(len(numbers), len(header.names), max_rows)
    for number in numbers:
        try:
            rows[number] = next(file["data"])
        except (arff.ArffException, StopIteration) as error:
            raise ValueError(
                f"Row {number} is not {len(header.names)} values between commas, each in quotes if it has a "
                f"space: {filled[number][:80]!r}."
            ) from error
    return _Contents(header, pd.DataFrame(rows.values(), list(rows), range(len(header.names)), dtype=TEXT))


def _read_delimited(text: str, expected: Sequence[str], max_rows: int) -> _Contents:
    if "\0" in text[:_START]:
        raise ValueError("The file is not text. Unpack it, or save it as 'CSV UTF-8' or xlsx.")
    separator, rows = split_rows(text[:_START], expected)
    header = find_header(rows, expected)
    text = single_spaced(text) if separator == " " else text
    return _Contents(header, _read_rows(text, header, max_rows, separator), separator)


def _read_rows(text: str, header: Header, max_rows: int, separator: str) -> pd.DataFrame:
    width = len(header.names)
    _check_size(0, width, max_rows)
    uneven: list[pyarrow.csv.InvalidRow] = []

    def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
        uneven.append(row)
        return "error" if row.text.replace(separator, "").strip() else "skip"

    def number(row: pyarrow.csv.InvalidRow) -> int:
        return row.number - header.lines_before + header.rows_before

    columns = [str(n) for n in range(width)]
    batches, length = [], 0
    try:
        for batch in pyarrow.csv.open_csv(
            pa.BufferReader(text.encode() + b"\n\n"),  # Arrow refuses a file that ends with its header
            pyarrow.csv.ReadOptions(column_names=columns, skip_rows=header.lines_before, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=skip_if_blank,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.large_string())),
        ):
            batches.append(batch)
            length += len(batch)
            _check_size(length + len(uneven) - 2, width, max_rows)
    except pa.ArrowInvalid as error:
        if uneven and (row := uneven[-1]).text.replace(separator, "").strip():
            raise ValueError(
                f"The header has {width} cells, but row {number(row)} has {row.actual_columns}: "
                f"{row.text[:80]!r}."
            ) from error
        raise ValueError(
            "The file cannot be split into rows: a quote is never closed, or a row is longer than 1 MB."
        ) from error
    if not batches:
        return pd.DataFrame(columns=columns, dtype=TEXT)
    table = pa.Table.from_batches(batches).to_pandas(types_mapper=lambda _: TEXT)
    first = header.rows_before + 1
    table.index = pd.RangeIndex(first, first + length + len(uneven)).drop([number(row) for row in uneven])
    # Anywhere else, an open quote leaves its row short; in the last column it swallows later rows unseen.
    last = table[columns[-1]]
    broken = last[last.str.contains("\n", regex=False)]
    if len(swallowed := broken[broken.str.count(re.escape(separator)) >= width - 1]):
        raise ValueError(f"Row {swallowed.index[0]} opens a quote that runs on into the rows below it.")
    return table


def _read_workbook(path: Path, expected: Sequence[str], sheet: str | None, max_rows: int) -> _Contents:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise ValueError(
                f"{path.name} unpacks to over {MAX_WORKBOOK_BYTES / 1e6:g} MB. Use CSV or Parquet."
            )
        has_merged_cells = any(b"mergeCell " in archive.read(name) for name in archive.namelist())
    # openpyxl's quick, read-only mode does not tell which cells are merged.
    with closing(openpyxl.load_workbook(path, read_only=not has_merged_cells, data_only=True)) as book:
        headers = {}
        for page in book.worksheets:
            if book.read_only:
                page.reset_dimensions()  # some programs write a wrong size
            start = list(islice(_sheet_rows(page), ROWS_SEEN))
            if value_key(sheet or page.title) == value_key(page.title) and any(
                any(row.cells) for row in start
            ):
                headers[page.title] = find_header(start, expected)
        found = {title: names_found(header.names, expected) for title, header in headers.items()}
        best = [title for title in found if found[title] == max(found.values())]
        if len(best) != 1:
            raise ValueError(f"Choose one of the sheets {listed(best or book.sheetnames)} with --sheet.")
        title, header = best[0], headers[best[0]]
        rows, width = {}, len(header.names)
        for row in islice(_sheet_rows(book[title]), header.rows_before, None):
            if any(row.cells):
                rows[row.number], width = row.cells, max(width, len(row.cells))
                _check_size(len(rows), width, max_rows)
        for merged in book[title].merged_cells.ranges if has_merged_cells else ():
            for number in range(merged.min_row + 1, merged.max_row + 1):
                if merged.min_row in rows and number in rows:
                    rows[number][merged.min_col - 1] = rows[merged.min_row][merged.min_col - 1]
    names, *body = (cells + [""] * (width - len(cells)) for cells in [header.names, *rows.values()])
    cells = pd.DataFrame(body, index=list(rows), columns=range(width), dtype=TEXT)
    return _Contents(header._replace(names=names), cells)


def _sheet_rows(page: "openpyxl.worksheet.worksheet.Worksheet") -> Iterator[Row]:
    for number, values in enumerate(page.iter_rows(values_only=True), start=1):
        yield Row(number, ["" if value is None else str(value).strip() for value in values])


def _read_parquet(path: Path, max_rows: int) -> _Contents:
    with pyarrow.parquet.ParquetFile(path) as file:
        header = Header(file.schema_arrow.names, 0)
        _check_size(file.metadata.num_rows, len(header.names), max_rows)
        columns = file.read().columns
    table = pd.DataFrame({n: _parquet_column(column) for n, column in enumerate(columns)})
    table.index += 1
    return _Contents(header, table)


def _parquet_column(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_floating(column.type):
        return column.to_pandas()
    if pa.types.is_integer(column.type):
        return column.to_pandas(types_mapper=pd.ArrowDtype)  # with a gap, NumPy would round long identifiers
    if pa.types.is_nested(column.type):
        return pd.Series(str(column.type), index=range(len(column)), dtype=TEXT)
    return column.cast(pa.large_string()).to_pandas(types_mapper=lambda _: TEXT)


def _tidy(names: list[str], table: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    row_is_filled = np.zeros(len(table), dtype=bool)
    for position, (name, (_, cells)) in enumerate(zip(names, table.items(), strict=True), start=1):
        is_text = cells.dtype == TEXT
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
