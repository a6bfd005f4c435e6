import json

import pytest
from sklearn.metrics import classification_report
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
        "Metric,A,B,C\nAcc. (%),85.0 ± 5.0,85.0 ± 0.6,86.0 ± 5.0\nAUC,0.9,0.9,0.9\n",
        ",A,B,C\nAccuracy,85.0,85.0,86.0\nSD,5.0,0.6,5.0\n",
        r"Model & Acc. \\ A & 85.0 $\pm$ 5.0 \\ B & 85.0 $\pm$ 0.6 \\ C & 86.0 $\pm$ 5.0",
        r"""\begin{table}[t] \caption{Results \& costs} \centering
        \begin{tabular}{@{}l|p{2cm}>{\small}c@{}} \toprule[1pt]
        \multirow{2}{*}{Model} & \multicolumn{1}{c}{\textbf{Acc.} (\%) $\uparrow$} & Time \\
        \cmidrule(lr){2-3}
        \multicolumn{3}{l}{\emph{Ours}} \\[2pt]
        \rowcolor{gray!20} \textsc{A} & $\mathbf{85.0}_{\pm 5.0}$ & 3 \\ % X & 1 & 2 \\
        B & \textcolor{red}{85.0}{\scriptsize$\pm$0.6}$^{*}$ & 4 \\ \hline
        C & \cellcolor[HTML]{EFEFEF}\underline{86.0}\,(5.0) & -- \\ \bottomrule
        \end{tabular} \end{table}""",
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


@pytest.mark.parametrize(
    "names", ["Prec.,Sens.,Spec.,F1", "PPV,TPR,TNR,F-measure", "Pre (%),Rec (%),Spe (%),F_1 score"]
)
def test_metrics_as_papers_shorten_them(check_table, names):
    text = f"model,{names}\nA,90.0,60.0,95.0,72.0\nB,90.0,61.0,96.0,75.0\n"
    found = check_table(text, "--cases", "30", "--runs", "1", "--positives", "10")
    assert list(found.values()) == [True] * 3 + [False] * 3


def test_a_footnote_never_becomes_a_digit(check_table):
    text = r"Model & Accuracy \\ A & 85.0\tnote{2} \\ B & 85.0$^2$ \\ C & 85.0 \\"
    assert list(check_table(text, "--cases", "20", "--runs", "1").values()) == [None, None, True]


def test_scikit_learns_report(check_table):
    y, called = [0] * 7 + [1] * 23, [0] * 5 + [1] * 22 + [0] * 3
    report = classification_report(y, called, target_names=["stage 1", "well"])
    found = check_table(report, "--runs", "1")
    assert set(found) == {
        ("all", "accuracy"),
        *((n, m) for n in ("stage 1", "well") for m in ("recall", "f1")),
    }
    assert all(found.values())
    assert check_table(report.replace("0.71", "0.75"), "--runs", "1")["stage 1", "recall"] is False


@pytest.mark.parametrize(
    "text",
    [
        r"& \multicolumn{2}{c}{MNIST} & \multicolumn{2}{c}{CIFAR} \\ M & Acc & F1 & Acc & F1 \\ A&1&2&3&4",
        "Metric,A\nAccuracy,85.0\nAccuracy,90.0\n",
        r"\begin{tabular}{ll} M & Acc \\ A & 1 \end{tabular}" * 2,
        "Our model reached 85%.\n",
    ],
)
def test_an_unreadable_layout_is_shown_one_that_reads(check_table, text):
    with pytest.raises(ValueError, match="A table like this") as error:
        check_table(text)
    shown = str(error.value).rpartition("\n\n")[2]
    assert check_table(shown, "--cases", "120", "--runs", "5")["Hybrid", "Accuracy"] is True


def test_a_figure_is_not_accused_for_want_of_its_sizes(check_table):
    found = check_table("model,accuracy,recall\nA,0.8654,0.61\nB,see text,0.62\n", "--cases", "20")
    assert list(found.values()) == [None] * 4
    with pytest.raises(ValueError, match="--accuracy"):
        check_table("model,MNIST\nA,0.86\nB,0.85\n")
