from itertools import combinations_with_replacement

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from qfusion.stats.printed import check_confusion, check_difference, check_f1, check_mean


@pytest.mark.parametrize(("cases", "runs"), [(7, 1), (156, 1), (39, 5)])
def test_a_mean_is_possible_exactly_when_some_count_prints_as_it(cases, runs):
    printable = {f"{count / (cases * runs):.3f}" for count in range(cases * runs + 1)}
    figures = [f"{thousandths / 1000:.3f}" for thousandths in range(1001)]
    assert {figure for figure in figures if check_mean(figure, cases=cases, runs=runs)} == printable


@pytest.mark.parametrize("figure", ["0.8417", "84.17%", "84.17", " 84,17 % ", ".8417"])
def test_spellings_of_one_figure(figure):
    assert not check_mean(figure, cases=156, runs=5)
    assert check_mean(figure, cases=120)  # 101 of 120


def test_trailing_zeros_narrow_a_figure():
    assert check_mean("0.86", cases=7)
    assert not check_mean("0.860", cases=7)
    assert check_mean("86%", cases=7)
    assert not check_mean("86.0%", cases=7)


def test_a_half_may_round_either_way():
    assert [check_mean(f, cases=8).possible for f in ("0.11", "0.12", "0.13", "0.14")] == [0, 1, 1, 0]


def test_the_sentence_gives_neighbours_and_innocent_explanations():
    assert check_mean("84.17%", cases=156, runs=5).sentence.endswith("656 gives 84.10% and 657 gives 84.23%.")
    assert "truncating" in check_mean("0.66", cases=3).sentence
    assert "any number would pass" in check_mean("0.84", cases=156).sentence


@pytest.mark.parametrize("figure", [0.86, "", "%", "-0.5", "101", "1e-3", "0.8 ± 0.1", "nan"])
def test_what_is_not_a_printed_share_is_refused(figure):
    with pytest.raises(ValueError, match=r"as text|not a number|from one run|more than 100%"):
        check_mean(figure, cases=10)


def test_honest_f1_scores_are_never_accused():
    rng = np.random.default_rng(0)
    for digits in rng.integers(1, 5, 300):
        tp, fp, fn = rng.integers(1, 60, (3, 3))
        runs = np.array([2 * tp / (2 * tp + fp + fn), tp / (tp + fp), tp / (tp + fn)])
        for scores, averaged in [(runs[:, 0], False), (runs.mean(axis=1), True)]:
            f1, precision, recall = (f"{score:.{digits}f}" for score in scores)
            assert check_f1(f1, precision=precision, recall=recall, averaged=averaged)


@pytest.mark.parametrize(
    ("f1", "one_run", "averaged"),
    [("0.730", False, False), ("0.720", True, True), ("0.600", False, True), ("0.490", False, False)],
)
def test_f1_limits(f1, one_run, averaged):
    # 2 × 0.9 × 0.6 / 1.5 = 0.72, and 0.9 + 0.6 − 1 = 0.5.
    single = check_f1(f1, precision="0.900", recall="60.0%")
    assert single.possible == one_run
    assert check_f1(f1, precision="0.900", recall="60.0%", averaged=True).possible == averaged
    assert ("if the numbers are means" in single.sentence) == (averaged and not one_run)


@pytest.mark.parametrize(
    ("n_classes", "options", "reading"),
    [
        (2, {"pos_label": 0, "average": "binary"}, "row 1 as the positive"),
        (2, {"pos_label": 1, "average": "binary"}, "row 2 as the positive"),
        (4, {"average": "macro"}, "macro"),
        (4, {"average": "weighted"}, "weighted"),
    ],
)
def test_confusion_agrees_with_scikit_learn(n_classes, options, reading):
    rng = np.random.default_rng(0)
    y, noise = rng.integers(0, n_classes, (2, 300))
    y[:60] = 0
    predicted = np.where(rng.random(300) < 0.6, y, noise)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(y, predicted, **options)
    scores = {"precision": precision, "recall": recall, "f1": f1}
    scores["accuracy"] = metrics.accuracy_score(y, predicted)
    scores["balanced_accuracy"] = metrics.balanced_accuracy_score(y, predicted)
    if n_classes == 2:
        scores["specificity"] = metrics.recall_score(y, predicted, pos_label=1 - options["pos_label"])
    stated = {name: f"{score:.2%}" for name, score in scores.items()}
    matrix = metrics.confusion_matrix(y, predicted)

    check = check_confusion(matrix, stated)
    assert check.possible
    assert reading in check.sentence
    assert "rows are predictions" in check_confusion(matrix.T, stated).sentence
    for name, score in scores.items():
        wrong = check_confusion(matrix, stated | {name: f"{score + 0.0002:.2%}"})
        assert not wrong.possible
        assert f"{name} {stated[name]}, not" in wrong.sentence


def test_one_reading_must_give_every_figure():
    matrix = [[30, 20], [10, 90]]
    assert check_confusion(matrix, {"recall": "0.90"})
    assert check_confusion(matrix, {"precision": "0.75"})
    assert not check_confusion(matrix, {"recall": "0.90", "precision": "0.75"})


def test_a_summed_matrix_does_not_judge_mean_precision():
    runs = np.array([[[10, 0], [8, 2]], [[4, 6], [0, 10]]])
    stated = {"recall": "0.600", "precision": f"{(2 / 2 + 10 / 16) / 2:.3f}"}
    assert not check_confusion(runs.sum(axis=0), stated)
    check = check_confusion(runs.sum(axis=0), stated, runs=2)
    assert check.possible
    assert "Not checked" in check.sentence


@pytest.mark.parametrize(
    ("matrix", "stated", "reason"),
    [
        ([[1, 2, 3], [4, 5, 6]], {"f1": "0.5"}, "square"),
        ([[0.9, 0.1], [0.2, 0.8]], {"f1": "0.5"}, "whole number"),
        ([[1, 2], [3, 4]], {"auc": "0.5"}, "Unknown metric"),
        ([[1, 2], [3, 4]], {}, "no number"),
    ],
)
def test_unusable_matrices_are_refused(matrix, stated, reason):
    with pytest.raises(ValueError, match=reason):
        check_confusion(matrix, stated)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "write",
    [
        lambda x: repr(float(x)),
        lambda x: f"{x:.7f}",
        lambda x: f"{x:.18e}",
        lambda x: f"{float(100 * x):.25f}%",
        lambda x: repr(float(np.round(x, 4))),
    ],
)
def test_figures_pasted_from_a_program_are_never_accused(dtype, write):
    rng = np.random.default_rng(0)
    for cases in rng.integers(20, 5000, 40):
        hits = rng.binomial(cases, 0.8, 5)
        shares = hits.astype(dtype) / dtype(cases)
        assert check_mean(write(shares[0]), cases=cases)
        assert check_mean(f"{write(shares.mean())} ± {write(shares.std())}", cases=cases, runs=5)
        recall, precision = shares[0], dtype(hits[0]) / dtype(hits[0] + 7)
        f1 = 2 * precision * recall / (precision + recall)
        stated = {"precision": write(precision), "recall": write(recall)}
        assert check_f1(write(f1), **stated)
        assert check_confusion([[hits[0], cases - hits[0]], [7, 50]], stated | {"f1": write(f1)})


def test_a_long_figure_can_still_be_wrong():
    assert not check_mean(repr(113 / 154 + 4e-6), cases=154)
    assert not check_mean(repr(113 / 154), cases=155)


@pytest.mark.parametrize(("cases", "runs"), [(23, 2), (17, 3), (9, 5)])
def test_an_sd_is_possible_exactly_when_some_counts_give_it(cases, runs):
    shares = np.array(list(combinations_with_replacement(range(cases + 1), runs))) / cases
    for mean in np.unique(shares.mean(axis=1).round(4))[::5]:
        rows = shares[np.abs(shares.mean(axis=1) - mean) < 1e-4]
        sds = np.concatenate([rows.std(axis=1), rows.std(axis=1, ddof=1)])
        for sd in np.arange(0, 0.6, 0.007):
            expected = np.abs(sds - sd).min() <= 0.000501
            assert check_mean(f"{mean:.4f} ± {sd:.3f}", cases=cases, runs=runs).possible == expected


@pytest.mark.parametrize(
    "text",
    ["85.0±{}", "85.0% +/- {}%", "85,0 ({})", "0.850 (± {}%)", r"$\mathbf{{85.0}} \pm {}$", "**85.0 +- {}**"],
)
def test_spellings_of_a_mean_and_sd(text):
    assert check_mean(text.format("5.0"), cases=20, runs=3)  # 16, 17 and 18
    assert not check_mean(text.format("0.6"), cases=20, runs=3)


def test_a_standard_error_is_recognised():
    assert "as a standard error" in check_mean("85.0 ± 2.9", cases=20, runs=3).sentence


@pytest.mark.parametrize(("first", "second"), [(36, 31), (36, 30), (20, 38), (39, 10), (5, 12), (30, 30)])
def test_the_range_of_p_is_that_of_every_pairing(first, second):
    both_right = range(max(first + second - 40, 0), min(first, second) + 1)
    tables = [(first - both, first + second - 2 * both) for both in both_right]
    p = [stats.binomtest(won, either).pvalue if either else 1 for won, either in tables]
    check = check_difference(f"{first / 40:.3f}", f"{second / 40:.1%}", cases=40)
    assert check.possible == (min(p) < 0.05)
    assert f"between {min(p):.2g} and {max(p):.2g}." in check.sentence
    assert ("every pairing" in check.sentence) == (max(p) < 0.05)


def test_rounding_counts_in_favour_of_a_difference():
    assert check_difference("0.86", "0.86", cases=1000)  # 855 against 865
    assert not check_difference("0.860", "0.860", cases=1000)
