import gzip
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from qfusion.readers import tables
from qfusion.readers.cells import as_categories, as_numbers, category_keys, spelling_notes
from qfusion.readers.npz import read_npz
from qfusion.readers.tables import find_column, read_table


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
        "# size  label\n  1.5     NA\n   20   None \n",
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


@pytest.mark.parametrize(
    "same",
    [
        ["1", "1.0", "1,0", "1.000e+00", "True"],
        ["0", "-0.0", "FALSE"],
        ["Café au lait", "cafe\u0301  au lait"],
        ["Benign", "benign", "BENIGN"],
        ["Рак кожи", "рак кожи"],
        ["no", "No", "NO"],
        ["A b", "A  b"],
    ],
)
def test_spellings_that_nobody_could_doubt_are_merged_and_reported(read, same):
    table = read("n;label\n" + "".join(f"7;{value}\n" for value in [*same, "other"]))
    assert list(as_categories(table, "label")) == [same[0]] * len(same) + ["other"]
    [note] = spelling_notes(table, table.columns)
    assert "'label'" in note and all(repr(value) in note for value in same)


@pytest.mark.parametrize(
    "values",
    [
        ["AA", "Aa", "aa"],
        ["AABBCC", "aabbcc"],
        ["AABBCCDD", "AaBbCcDd", "aabbccdd"],
        ["a", "A"],
        ["CO", "Co"],
        ["p01", "P01"],
        ["mRNA", "MRNA"],
        ["m²", "m2"],
        ["250", "250.0", "250.1"],
        ["1", "1,000"],
        ["7", "007.0"],
        [word.encode("cp949").decode("cp1252") for word in ("양성", "악성")],
    ],
)
def test_doubtful_spellings_are_refused_or_kept_apart(read, values):
    table = read("n;label\n" + "".join(f"7;{value}\n" for value in values))
    with pytest.raises(ValueError, match=f"'label' has '{values[0]}', '{values[1]}'.* may not be one value"):
        as_categories(table, "label")
    assert list(as_categories(table, "label", keep_apart=True)) == values
    assert category_keys(table, "label", keep_apart=True).tolist() == values
    assert spelling_notes(table, ["label"]) == []


@pytest.mark.parametrize("ids", [["007", "7", "1.1", "1.10", "1e3", "1000"], ["1", "1,000", "1,001"]])
def test_identifiers_that_are_equal_as_numbers_stay_apart(read, ids):
    assert list(as_categories(read("label;n\n" + "".join(f"{each};\n" for each in ids)), "label")) == ids


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1.250", "2.5"], [1.25, 2.5]),
        (["", "n/a", "-.5"], [np.nan, np.nan, -0.5]),
        (["1,250", "900"], "Row 2 has '1,250' in column 'size', which may be a decimal or thousands"),
        (["0,5", "0.5"], "Row 2 has '0,5' in column 'size', but row 3 has '0.5'"),
        (["1", "about 2"], "Row 3 has 'about 2'"),
        (["1.039", "900"], "Row 2 has '1.039'.*--decimal point or --decimal comma"),
        (["1,234.5", "7"], [1234.5, 7]),
        (["1.234.567", "1.039", "900"], [1234567, 1039, 900]),
        (["1.234,5", "1 039", "2'000", "−3"], [1234.5, 1039, 2000, -3]),
        (["5,123", "7,001"], [5.123, 7.001]),
        (["12.3%", "0", ".", "100 %"], [0.123, 0, np.nan, 1]),
        (["$1,200.50", "-$3", "-"], [1200.5, -3, np.nan]),
        (["12%", "13"], "Give every number a percent sign"),
        (["$1", "€2"], "Row 3 has '€2'"),
        (["1,23,4"], "not a plain number"),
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
    assert as_numbers(table, "point").tolist() == [1250]


@pytest.mark.parametrize(("decimal", "expected"), [("point", 1.039), ("comma", 1039)])
def test_the_decimal_mark_can_be_named(read, decimal, expected):
    table = read("size;label\n1.039;a\n900;b\n", decimal=decimal)
    assert as_numbers(table, "size").tolist() == [expected, 900]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_needs_no_option(read, encoding):
    names = ["bénin", "µ ±1 °C €", "악성"]
    for named in (None, encoding.removesuffix("-sig")):
        assert read("\n".join(["label", *names]).encode(encoding), encoding=named)["label"].tolist() == names


@pytest.mark.parametrize(
    ("encoding", "names"),
    [("cp1252", ["bénin", "größe"]), ("cp949", ["양성", "악성"]), ("cp932", ["良性", "表"])],
)
def test_a_code_page_is_never_guessed(read, encoding, names):
    content = "\n".join(["label", *names * 20]).encode(encoding)
    with pytest.raises(ValueError, match=r"not text in UTF-8.*--encoding"):
        read(content)
    with pytest.raises(ValueError, match="unknown encoding: korea"):
        read(content, encoding="korea")
    assert read(content, encoding=encoding)["label"].tolist() == names * 20


def test_gzip_is_unpacked_up_to_the_limit(read, monkeypatch):
    packed = gzip.compress(b"size,label\n" + b"1,a\n" * 500)
    assert read(packed, "t.csv.gz").shape == (500, 2)
    with pytest.raises(ValueError, match="damaged"):
        read(packed[:-12], "t.csv.gz")
    monkeypatch.setattr(tables, "MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="unpacks to more than the limit"):
        read(packed, "t.csv.gz")


@pytest.mark.parametrize("separator", [",", ";", "\t", " ", "   "])
@pytest.mark.parametrize("labels", [["-1", "1"], ["setosa", "other"]])
def test_a_file_with_no_header_keeps_its_first_row(read, separator, labels):
    text = "".join(separator.join([f"id{n}", f"{n}.5", labels[n % 2]]) + "\n" for n in range(12))
    table = read(text, required=["column 3"])
    assert table["column 3"].tolist() == labels * 6 and table.index[0] == 1
    with pytest.raises(ValueError, match="no header, so its columns are called 'column 1' to 'column 3'"):
        read(text, required=[labels[1]])


@pytest.mark.parametrize("header", ["0,1,2", "400.5,401.5,label"])
def test_numbers_can_be_names(read, header):
    text = header + "".join(f"\n{n}.25,{n},{n % 3}" for n in range(12))
    assert read(text, required=header.split(",")).shape == (12, 3)


def test_row_names_from_r(read):
    table = read('"size" "label"\n' + "".join(f'"{n}" {n}.5 "a b"\n' for n in range(1, 13)))
    assert table.iloc[0].to_dict() == {"column 1": "1", "size": "1.5", "label": "a b"}


def test_arff(read):
    top = (
        "% Weka's\n@RELATION\tmy table\n@attribute\t'the size' integer % in mm\n"
        "@attribute day date 'yyyy'\n@ATTRIBUTE label {'a, 5%',é}\n@data\n"
    )
    table = read(top + "1.5, 2021, 'a, 5%' % it's checked\n% a remark\n?,\"2022\",é % too\n", "t.arff")
    assert table.to_dict("index") == {
        7: {"the size": "1.5", "day": "2021", "label": "a, 5%"},
        9: {"the size": "", "day": "2022", "label": "é"},
    }
    for rows, cause in {"{0 1.5}": "Sparse", "1,2,é\n\n1,2": "Row 9 is not 3 values", "": "no rows"}.items():
        with pytest.raises(ValueError, match=cause):
            read(top + rows, "t.arff")
    with pytest.raises(ValueError, match="needs @attribute lines"):
        read("size,label\n1,a\n", "t.arff")


@pytest.mark.parametrize("array", ["images", "labels", "groups"])
def test_an_npz_is_refused_before_room_is_taken_for_what_it_lacks(tmp_path, array):
    arrays = {"images": np.zeros((40, 4, 4)), "labels": np.arange(40) % 2}
    np.savez(path := tmp_path / "set.npz", **{name: each for name, each in arrays.items() if name != array})
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**14,)})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(f"{array}.npy", header.getvalue() + bytes(1000))
    with pytest.raises(ValueError, match=f"'{array}' is cut short"):
        read_npz(path)


def test_a_merged_cell_holds_for_all_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Visits"], ["patient", "size", "label"], ["P1", 1, "a"], [None, 2, "a"], [None, 3, "b"]]:
        book.active.append(row)
    book.active.merge_cells("A1:C1")
    book.active.merge_cells("A3:A4")
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx", required=["label"])["patient"].tolist() == ["P1", "P1", ""]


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
        (b"\xd0\xcf\x11\xe0\0\0", "t.xls", "not text"),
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
