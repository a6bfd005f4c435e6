import json

import pytest
from typer.testing import CliRunner

from qfusion.cli.check import app


def check(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_mean_keeps_trailing_zeros():
    assert json.loads(check("mean", "0.86", "--cases", "7", "--json"))["possible"] is True
    assert json.loads(check("mean", "0.860", "--cases", "7", "--json"))["possible"] is False
    assert "675 of 780" in check("mean", "86.54%", "--cases", "156", "--runs", "5")


def test_f1():
    arguments = ("f1", "0.60", "--precision", "0.90", "--recall", "0.60")
    assert "is not possible" in check(*arguments)
    assert "is possible" in check(*arguments, "--averaged")


@pytest.mark.parametrize(
    "matrix", ["30 20 / 10 90", "30,20;10,90", "[[30, 20], [10, 90]]", "30\t20\n10\t90\n"]
)
def test_each_option_reaches_its_metric(matrix):
    figures = (
        "--accuracy 80% --balanced-accuracy .750 --sensitivity .60 --specificity .90 --precision .75 --f1 .67"
    )
    assert check("confusion", matrix, *figures.split(), "--classes", "[red]ill, well") == (
        "The matrix gives accuracy 80%, balanced_accuracy 0.750, recall 0.60, specificity 0.90, "
        "precision 0.75, f1 0.67 with [red]ill as the positive class.\n"
    )


def test_a_matrix_of_shares_is_refused():
    with pytest.raises(ValueError, match="whole counts"):
        check("confusion", "0.9 0.1 / 0.2 0.8", "--accuracy", "0.85")


def test_difference():
    assert "cannot differ" in check("difference", "86.54%", "84.62 ± 1.1", "--cases", "156")


@pytest.fixture
def check_table(tmp_path):
    def run(text, *options):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8")
        cells = json.loads(check("table", str(tmp_path / "table.csv"), "--json", *options))
        return {(cell["name"], cell["column"]): cell["possible"] for cell in cells}

    return run


@pytest.mark.parametrize(
    "text",
    [
        "Method,Accuracy (%)\nA,85.0 ± 5.0\nB,85.0 ± 0.6\nC,86.0 ± 5.0\nD,–\n",
        "Table 2\n\nMethod;Test acc.;SD\nA;85,0;5,0\nB;85,0;0,6\nC;86,0;5,0\n",
        "model\taccuracy_mean\taccuracy_std\nA\t0.850\t0.050\nB\t0.850\t0.006\nC\t0.860\t\n",
        "model,Accuracy (mean ± sd)\nA,85.0 (5.0)\nB,85.0 (0.6)\nC,86.0 (5.0)\n",
    ],
)
def test_a_table_of_means_and_sds(check_table, text):
    found = check_table(text, "--cases", "20", "--runs", "3")
    assert {name: possible for (name, _), possible in found.items()} == {"A": True, "B": False, "C": False}


def test_each_column_gets_its_own_check(check_table):
    text = (
        "model,cases,MNIST,balanced accuracy,precision,recall,specificity,F1-score\n"
        'A,"1,000",0.9010,0.7777,0.900,0.600,0.9010,0.720\n'
        "B,,0.9010,0.7777,0.900,0.610,0.900,0.750\n"
    )
    found = check_table(text, "--cases", "30", "--runs", "1", "--positives", "10", "--accuracy", "mnist")
    columns = ["MNIST", "recall", "specificity", "F1-score"]
    assert [found.pop(("A", column)) for column in columns] == [True, True, True, True]
    assert [found.pop(("B", column)) for column in columns] == [False, False, True, False]
    assert not found


def test_a_figure_is_not_accused_for_want_of_its_sizes(check_table):
    found = check_table("model,accuracy,recall\nA,0.8654,0.61\nB,see text,0.62\n", "--cases", "20")
    assert list(found.values()) == [None] * 4
    with pytest.raises(ValueError, match="--accuracy"):
        check_table("model,MNIST\nA,0.86\nB,0.85\n")
