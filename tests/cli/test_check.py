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
