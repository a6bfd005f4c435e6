import numpy as np
import openpyxl
import pandas as pd
import pytest

from qfusion.readers import tables
from qfusion.readers.tables import as_categories, as_numbers, find_column, read_table


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", required=("label",), **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, required=required, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "size,label\n1.5,NA\n20,None\n",
        "\ufeffsize,label\r\n1.5,NA\r\n20,None",
        "size,label\r1.5,NA\r20,None\r",
        "sep=;\nsize;label\n1,5;NA\n20;None\n",
        "size\tlabel\n1.5e0\tNA\n20\tNone\n",
        " SIZE , Label \n 1.5 , NA \n 20.0, None\n",
        '"size","label"\n"1,5","NA"\n"20","None"\n',
        "Label,,\n\nsize,label,\n1.5,NA,\n  \n,,\n\n20,None,\n\n",
        '"A title\non two lines"\nsize,label\n1.5,NA\n20,None\n',
        ",size,label\n0,1.5,NA\n1,20,None\n",
    ],
)
def test_spellings_of_one_table(read, text):
    table = read(text)
    assert as_numbers(table, find_column(table, "size")).tolist() == [1.5, 20]
    assert list(as_categories(table, find_column(table, "label"))) == ["NA", "None"]


def test_rows_are_numbered_as_in_a_spreadsheet(read):
    assert read("Title\n\nsize,label\n1,a\n\n  \n2,b\n").index.tolist() == [4, 7]


def test_a_workbook_is_read_from_the_sheet_that_fits(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    page = book.create_sheet("Run 1")
    for row in [["Results"], [], [None, "size", "label"], [None, 1.5, "NA"], [], [None, 20, 1, "check"]]:
        page.append(row)
    book.save(path := tmp_path / "table.XLSX")
    table = read_table(path, required=["label"])
    assert table.to_dict("index") == {
        4: {"size": "1.5", "label": "NA", "column 4": ""},
        6: {"size": "20", "label": "1", "column 4": "check"},
    }
    book.copy_worksheet(page)["C4"] = "other"
    book.save(path)
    with pytest.raises(ValueError, match="'Run 1', 'Run 1 Copy' with --sheet"):
        read_table(path, required=["label"])
    assert read_table(path, required=["label"], sheet="run 1 copy")["label"][4] == "other"


def test_parquet_keeps_numbers_long_identifiers_and_the_index(tmp_path):
    frame = pd.DataFrame({"id": pd.array([2**60 + 1, None]), "size": [0.1, np.nan], "logits": [[1], [2]]})
    frame.set_index(pd.CategoricalIndex([" NA", "b"], name="label")).to_parquet(
        path := tmp_path / "t.parquet"
    )
    table = read_table(path, required=["label"])
    np.testing.assert_array_equal(as_numbers(table, "size"), [0.1, np.nan])
    assert list(as_categories(table, "label")) == ["NA", "b"]
    assert as_categories(table, "id").categories.tolist() == [str(2**60 + 1)]


def test_categories_merge_spellings_but_not_identifiers(read):
    same = [["1", "1.0", "1,0", "1.000e+00"], ["Café au lait", "cafe\u0301  au lait"], ["0", "-0.0"]]
    different = [["007"], ["7"], ["1.1"], ["1.10"], ["1e3"], ["1000"]]
    table = read(
        "n;label\n" + "".join(f"{n};{v}\n" for n, values in enumerate(same + different) for v in values)
    )
    assert pd.factorize(as_categories(table, "label"))[0].tolist() == as_numbers(table, "n").tolist()
    assert len(as_categories(read("label;n\n1;\n1,000;\n1,001;\n"), "label").categories) == 3
    with pytest.raises(ValueError, match="both 'a' and 'A'"):
        as_categories(read("label\na\nA\n"), "label")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1.250", "2"], [1.25, 2]),
        (["", "n/a", "-.5"], [np.nan, np.nan, -0.5]),
        (["1,250", "900"], "Row 2 has '1,250' in column 'size', which may be a decimal or thousands"),
        (["0,5", "0.5"], "Row 2 has '0,5' in column 'size', but row 3 has '0.5'"),
        (["1", "about 2"], "Row 3 has 'about 2'"),
        (["1,234.5"], "not a plain number"),
    ],
)
def test_numbers(read, cells, expected):
    table = read("size;label\n" + "".join(f"{cell};a\n" for cell in cells))
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            as_numbers(table, "size")
    else:
        np.testing.assert_array_equal(as_numbers(table, "size"), expected)


def test_other_columns_show_which_mark_is_decimal(read):
    table = read("label;comma;point\n0,5;1,250;1.250\n")
    assert as_numbers(table, "comma").tolist() == [1.25]
    with pytest.raises(ValueError, match="decimal or thousands"):
        as_numbers(table, "point")


@pytest.mark.parametrize(
    ("content", "name", "reason"),
    [
        ("", "t.csv", "is empty"),
        ("size,label\n", "t.csv", "no rows"),
        ("size,label", "t.csv", "no rows"),
        (
            "Results\nsize;class\n1,5;a\n",
            "t.csv",
            "No column is named 'label'. The columns are 'size', 'class'",
        ),
        ("label,label\n1,2\n", "t.csv", "Two columns are named 'label'"),
        ("Title\nsize,label\n1,a\n1,5,b\n", "t.csv", "header has 2 cells, but row 4 has 3"),
        ('size,label\n1,"a\n2,b\n3,c\n', "t.csv", "Row 2 opens a quote"),
        ("size,label\n1,é\n".encode("cp1252"), "t.csv", "not UTF-8"),
        ("size,label\n1,a\n".encode("utf-16"), "t.csv", "not UTF-8"),
        pytest.param(b"label\n" + b"abcdefghi\n" * 120_000 + b"\xe9\n", "t.csv", "not UTF-8", id="late byte"),
        ("size,label\n1,a\n", "t.xlsx", "not what its name says"),
        ("size,label\n1,a\n", "t.parquet", "not what its name says"),
    ],
)
def test_unreadable_files_get_the_cause(read, content, name, reason):
    with pytest.raises(ValueError, match=reason):
        read(content, name)


@pytest.mark.parametrize("writer", ["csv", "excel", "parquet"])
@pytest.mark.parametrize("limit", ["max_rows", "MAX_COLUMNS", "MAX_CELLS", "MAX_BYTES"])
def test_limits(tmp_path, monkeypatch, writer, limit):
    path = tmp_path / f"table.{writer.replace('excel', 'xlsx')}"
    getattr(pd.DataFrame({"label": [1, 2], "size": [3, 4]}), f"to_{writer}")(path, index=False)
    assert read_table(path, required=["label"], max_rows=2).shape == (2, 2)
    monkeypatch.setattr(tables, limit, 1, raising=False)
    with pytest.raises(ValueError, match="the limit of"):
        read_table(path, required=["label"], max_rows=1 if limit == "max_rows" else 2)
