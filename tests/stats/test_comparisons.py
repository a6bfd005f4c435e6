import subprocess
import sys
from itertools import permutations

import numpy as np
import pandas as pd
import pingouin
import pytest
import torch
from scipy import special, stats
from sklearn import metrics

from qfusion.stats import METRICS, compare, compare_scores


def study(seeds=6, cases=300, gain=0.0, seed=0):
    """Labels and two arms' probabilities, with effects of the seed and of the case."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, cases)
    score = 1 + rng.normal(size=(2, 1, cases)) + 0.3 * rng.normal(size=(2, seeds, 1))
    score = score + 0.7 * rng.normal(size=(2, seeds, cases)) + [[[gain]], [[0]]]
    p = special.expit(score * (2 * y - 1))
    return y, *np.stack([1 - p, p], axis=-1)


def gains(y, a, b):
    return (a.argmax(-1) == y).astype(float) - (b.argmax(-1) == y)


def disagreements(only_a, only_b=0, cases=156, **options):
    y, position = np.arange(cases) % 2, np.arange(cases)
    a, b = np.where(position >= cases - only_b, 1 - y, y), np.where(position < only_a, 1 - y, y)
    return compare(y, [a] * 5, [b] * 5, **options)


def interval(result):
    return pytest.approx((result.low, result.high))


Y, A, B = study()


# The interval, against other implementations


def test_fixed_design_is_the_crossed_anova():
    table = pd.DataFrame(gains(Y, A, B)).rename_axis(index="seed", columns="case").stack().rename("gain")
    by_seed = pingouin.rm_anova(table.reset_index(), dv="gain", within="seed", subject="case", detailed=True)
    seed, residual = by_seed["MS"]
    case = 6 * table.groupby("case").mean().var()
    assert min(seed, case) > residual

    result = compare(Y, A, B)
    assert result.difference == pytest.approx(table.mean())
    assert result.uncertainty.standard_error**2 == pytest.approx((seed + case - residual) / table.size)
    satterthwaite = (seed + case - residual) ** 2 / (seed**2 / 5 + case**2 / 299 + residual**2 / 1495)
    assert result.uncertainty.degrees_of_freedom == pytest.approx(satterthwaite, rel=0.02)


def test_methods_without_randomness_get_the_t_test_over_cases():
    expected = stats.ttest_1samp(gains(Y, A, B)[0], 0)
    result = compare(Y, [A[0]] * 5, [B[0]] * 5)
    assert (result.low, result.high) == pytest.approx(tuple(expected.confidence_interval()), abs=1e-4)
    assert result.p_value == pytest.approx(expected.pvalue, abs=1e-3)


def test_auc_without_randomness_matches_delong():
    wins = [np.sign(p[Y == 1, 1][:, None] - p[Y == 0, 1]) / 2 for p in (A[0], B[0])]
    pairs = wins[0] - wins[1]
    variance = sum(pairs.mean(axis).var(ddof=1) / pairs.shape[1 - axis] for axis in (0, 1))
    result = compare(Y, [A[0]] * 5, [B[0]] * 5, metric="auc")
    assert result.uncertainty.standard_error == pytest.approx(variance**0.5, rel=0.01)


def test_never_narrower_than_seeds_alone_or_cases_alone():
    rng = np.random.default_rng(0)
    for _ in range(40):
        a, b = rng.random((2, 5, 60)) < 0.8
        gain = a.astype(float) - b
        error = compare(np.ones(60, bool), a, b).uncertainty.standard_error
        assert error >= max(stats.sem(gain.mean(0)), stats.sem(gain.mean(1))) - 1e-12


def test_independent_sets_give_the_paired_t_interval():
    sets = [study(seeds=1, cases=200 + 10 * seed, gain=seed % 3 - 1, seed=seed) for seed in range(6)]
    y, a, b = ([s[i] if i == 0 else s[i][0] for s in sets] for i in range(3))
    expected = stats.ttest_1samp([gains(*s).mean() for s in sets], 0).confidence_interval()
    assert tuple(expected) == interval(compare(y, a, b, design="independent"))


def test_repeated_splits_use_the_overlap_and_not_the_order():
    rng = np.random.default_rng(0)
    cases = [rng.permutation(300)[: 100 + seed] for seed in range(6)]
    y, a, b = ([row[c] for row, c in zip(rows, cases, strict=True)] for rows in ([Y] * 6, A, B))
    gain = [pd.Series(g[c], c) for g, c in zip(gains(Y, A, B), cases, strict=True)]
    scaled = [(g - g.mean()) / np.sqrt(len(g) * (len(g) - 1)) for g in gain]
    shared = np.mean([(first * second).sum() for first, second in permutations(scaled, 2)])

    result = compare(y, a, b, design="repeated_splits", cases=[[f"image{i}" for i in c] for c in cases])
    expected = stats.sem([g.mean() for g in gain]) ** 2 + 2.5 * shared
    assert result.uncertainty.standard_error**2 == pytest.approx(expected)
    assert result.cases == len(set(np.concatenate(cases)))


def test_cross_validation_allows_for_the_training_set():
    fixed, crossed = (compare(Y, [A[0]] * 5, [B[0]] * 5, design=d) for d in ("fixed", "cross_validation"))
    assert crossed.uncertainty.standard_error**2 == pytest.approx(2.5 * fixed.uncertainty.standard_error**2)
    assert "this training set" in compare(Y, A, B).generalises_over
    assert "training sets of this size" in compare(Y, A, B, design="cross_validation").generalises_over


def test_one_bad_fold_shared_by_all_seeds_is_not_a_gain():
    y, folds = np.arange(500) % 2, np.arange(500) // 100
    a, b = [y] * 5, [np.where(folds == 0, 0, y)] * 5
    assert compare(y, a, b, design="cross_validation").verdict == "better"
    assert compare(y, a, b, design="cross_validation", folds=folds).verdict == "inconclusive"


@pytest.mark.parametrize("metric", METRICS)
def test_copies_within_a_group_add_nothing(metric):
    copies = np.repeat(np.arange(300), 3)
    once = compare(Y, A, B, metric=metric, positive=1)
    thrice = compare(Y[copies], A[:, copies], B[:, copies], metric=metric, positive=1, groups=copies)
    assert (thrice.low, thrice.high) == interval(once)
    assert thrice.uncertainty.floor == pytest.approx(once.uncertainty.floor)
    assert (thrice.cases, thrice.groups) == (900, 300)


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy"])
def test_a_small_gain_in_every_group_could_hide_a_group_that_fails(metric):
    y, groups = np.arange(2000) % 2, np.arange(2000) // 50
    a, b = ([np.where(np.arange(2000) % 50 < wrong, 1 - y, y)] * 5 for wrong in (4, 6))
    result = compare(y, a, b, groups=groups, metric=metric)
    unseen = stats.binomtest(0, 40, alternative="less").proportion_ci().high
    assert (result.verdict, result.low) == ("inconclusive", pytest.approx(0.04 - unseen))
    assert f"a kind of group, up to {unseen:.1%} of all, that went unseen" in result.sentence()
    assert compare(y, a, b, metric=metric).notes == compare(y, a, b, groups=range(2000)).notes


@pytest.mark.parametrize("as_list", [False, True])
def test_tensors_that_need_a_gradient(as_list):
    a, b = (torch.tensor(arm, requires_grad=True) * 1 for arm in (A, B))
    scores = [arm.mean(dim=1)[:, 0] for arm in (a, b)]
    if as_list:
        a, b, scores = list(a), [list(row) for row in b], [list(each) for each in scores]
    assert compare(torch.tensor(Y), a, b, metric="auc") == compare(Y, A, B, metric="auc")
    expected = np.mean(A[..., 0] - B[..., 0])
    assert compare_scores(*scores, higher_is_better=True).difference == pytest.approx(expected)
    assert compare(Y, torch.tensor(A).bfloat16(), B).score_a == pytest.approx(
        compare(Y, A, B).score_a, abs=0.01
    )


def test_equal_group_names_in_independent_sets_are_different_groups():
    result = compare([Y] * 6, A, B, design="independent", groups=[np.arange(300) // 30] * 6)
    assert result.groups == 60


@pytest.mark.parametrize("metric", METRICS)
def test_positive_favours_a(metric):
    y, a, b = study(seeds=12, gain=1.5)
    forward, backward = (compare(y, *arms, metric=metric, positive=0) for arms in [(a, b), (b, a)])
    assert (forward.verdict, backward.verdict) == ("better", "worse")
    assert (forward.score_a < forward.score_b) == (metric in ("log_loss", "brier"))
    assert (-backward.high, -backward.low) == interval(forward)


def test_fifty_seeds_of_100_000_cases():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 50, 100_000), dtype=np.float32) < 0.9
    result = compare(np.ones(100_000, bool), a, b)
    assert result.verdict == "equivalent"
    assert result.uncertainty.standard_error == pytest.approx(np.sqrt(2 * 0.09 / 5e6), rel=0.3)


@pytest.mark.parametrize("seeds", [2, 3, 4])
def test_few_seeds_keep_their_own_critical_value(seeds):
    table = gains(Y, A[:seeds], B[:seeds])
    over_seeds = stats.sem(table.mean(axis=1)) * stats.t.ppf(0.975, seeds - 1)
    result = compare(Y, A[:seeds], B[:seeds])
    over_cases = result.uncertainty.standard_error**2 - stats.sem(table.mean(axis=1)) ** 2
    expected = np.sqrt(over_seeds**2 + stats.t.ppf(0.975, 299) ** 2 * over_cases)
    assert result.high - result.difference == pytest.approx(expected, rel=0.005)


def test_one_run_repeated_is_not_said_to_hold_over_seeds():
    result = compare(Y, [A[0]] * 5, [B[0]] * 5)
    assert "seeds" not in result.generalises_over and result.notes
    assert "seeds" in compare(Y, A, [B[0]] * 6).generalises_over


def test_copies_of_two_seeds_say_no_more_than_the_two():
    two, copied = (compare(Y, A[rows], B[rows]) for rows in ([0, 1], [0, 1] * 5))
    assert copied.low <= two.low and two.high <= copied.high
    assert "count as 2" in copied.sentence()


@pytest.mark.parametrize(("seeds", "cases"), [(2, 3), (1, 100)])
def test_steady_seeds_that_tie_are_not_taken_for_copies(seeds, cases):
    a = np.array([A[0].argmax(-1)] * 5)
    a[:seeds, :cases] = 1 - a[:seeds, :cases]
    assert compare(Y, a, [B[0]] * 5).notes == ()


@pytest.mark.parametrize("metric", ["accuracy", "brier"])
@pytest.mark.parametrize(("cases", "rare"), [(10_000, 40), (3000, 8)])
def test_missing_a_rare_class_is_not_equivalent_to_finding_it(metric, cases, rare):
    y = (np.arange(cases) < rare).astype(int)
    finds, ignores = np.eye(2)[[y] * 5], np.eye(2)[[0 * y] * 5]
    result = compare(y, finds, ignores, metric=metric, margin=0.02)
    assert result.verdict == "no verdict" and "balanced accuracy is +50.0" in result.reason
    assert compare(y, finds, finds, metric=metric).verdict == "equivalent"


@pytest.mark.parametrize("cases", [60, 156, 1000])
def test_certainty_that_has_met_no_error_is_not_a_better_log_loss(cases):
    y = np.arange(cases) % 2
    certain = np.eye(2)[[y] * 5]
    assert compare(y, certain, 0.9 * certain + 0.05, metric="log_loss").verdict == "inconclusive"


# Few disagreements


def test_no_disagreement_leaves_the_exact_binomial_bound_open():
    bound = stats.binomtest(0, 156, alternative="less").proportion_ci().high
    result = disagreements(0)
    assert (-bound, bound) == interval(result)
    assert (result.verdict, result.p_value) == ("inconclusive", 1)
    assert disagreements(0, cases=1000).verdict == "equivalent"


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("groups", [None, np.arange(300) // 5])
def test_identical_arms_never_get_zero_width(metric, groups):
    perfect = np.eye(2)[[Y] * 5]
    for arm in (perfect, A):
        result = compare(Y, arm, arm, metric=metric, positive=1, groups=groups)
        assert result.low < -0.004 < 0.004 < result.high
        assert result.p_value == 1
        assert "nan" not in result.sentence()


def test_coverage_is_exactly_known_when_only_a_is_ever_ahead():
    results = [disagreements(k) for k in range(60)]
    covered = [
        stats.binom.pmf(range(60), 156, share) @ [not r.excludes(share) for r in results]
        for share in np.linspace(0.001, 0.2, 400)
    ]
    # Coverage of a count is a sawtooth.
    assert np.mean(covered) >= 0.945 and min(covered) >= 0.92
    assert {r.verdict for r in results[:5]} == {"inconclusive"}


def test_p_value_and_interval_agree():
    for only_a, only_b in np.ndindex(14, 4):
        result = disagreements(only_a, only_b)
        assert (result.p_value < 0.05) == result.excludes(0)
        assert result.uncertainty.p_value(result.high - result.difference) == pytest.approx(0.05)


# Inputs


def test_text_labels_tables_and_column_order_change_nothing():
    names = np.array(["malignant", "benign"])
    expected = compare(Y, A, B, metric="sensitivity", positive=0)
    assert expected.score_a == pytest.approx(
        np.mean([metrics.recall_score(Y, p.argmax(1), pos_label=0) for p in A])
    )
    y = pd.Series(names[Y], index=np.arange(300)[::-1])
    for a, b, options in [
        (pd.DataFrame(names[A.argmax(-1)]), names[B.argmax(-1)].tolist(), {}),
        (A[..., ::-1], B[..., ::-1].astype(np.float16), {}),
        (A, names[B.argmax(-1)], {"classes": names}),
    ]:
        result = compare(y, a, b, metric="sensitivity", positive="malignant", **options)
        assert (result.low, result.high) == interval(expected)


def test_a_class_absent_from_the_test_set_is_left_out_and_named():
    a = A.argmax(-1)
    a[:, :10] = 2
    result = compare(Y, a, B.argmax(-1), metric="macro_f1")
    assert result.score_a == pytest.approx(
        np.mean([metrics.f1_score(Y, p, labels=[0, 1], average="macro") for p in a])
    )
    assert "no test case has the class 2" in result.sentence()

    padded = np.pad(A, [(0, 0), (0, 0), (0, 1)])
    assert compare(Y, padded, padded, metric="auc").score_a == pytest.approx(
        compare(Y, A, A, metric="auc").score_a
    )


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        (lambda: compare(Y, A[:1], B[:1]), "one seed"),
        (lambda: compare(Y, A, B, groups=np.arange(300) % 9), "9 groups are too few"),
        (lambda: compare(np.arange(300) < 4, A, B, metric="auc"), "4 cases of class 1 are too few"),
    ],
)
def test_too_little_data_gets_an_interval_but_no_verdict(result, reason):
    result = result()
    assert result.verdict == "no verdict"
    assert reason in result.reason and reason in result.sentence()
    assert result.low < result.difference < result.high


def test_caveats_reach_the_sentence():
    assert "probability 0" in compare(Y, A, B.round(), metric="log_loss").sentence()
    leaky = compare(Y, A, B, design="cross_validation", folds=np.arange(300) % 5, groups=np.arange(300) // 5)
    assert "several folds" in leaky.sentence()
    whole = compare(Y, A, B, design="cross_validation", folds=np.arange(300) % 5, groups=np.arange(300) % 50)
    assert "several folds" not in whole.sentence() and len(whole.notes) == len(leaky.notes) - 1


def with_nan(values):
    values = np.array(values, dtype=float)
    values.flat[7] = np.nan
    return values


SPLITS = {"y": [Y] * 6, "design": "repeated_splits"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"a": A[:5]}, "a has 5 seeds and b has 6"),
        ({"a": A[:, :-1]}, "299 predictions but y has 300"),
        ({"a": []}, "a row for each seed"),
        ({"a": Y}, "a row for each seed"),
        ({"a": A[..., 1]}, "never taken for labels"),
        ({"y": Y + 0.5}, "never taken for labels"),
        ({"a": with_nan(A)}, "missing"),
        ({"a": with_nan(A.argmax(-1))}, "missing"),
        ({"y": with_nan(Y)}, "missing"),
        ({"y": [np.nan, *"ab" * 149, "a"]}, "missing"),
        ({"y": pd.Series([None, *"ab" * 149, "a"])}, "missing"),
        ({"groups": [None, *range(299)]}, "missing"),
        ({"groups": np.arange(299)}, "299 entries"),
        ({"groups": np.zeros(300)}, "at least two groups"),
        ({"a": np.log(A)}, "softmax"),
        ({"a": A[..., 1:]}, "a column for every class"),
        ({"a": A.argmax(-1).astype(str)}, "both be text or both be numbers"),
        ({"a": A.argmax(-1) + 1}, "coded differently"),
        ({"a": A.argmax(-1) + 5}, "coded differently"),
        ({"a": A.argmax(-1), "metric": "auc"}, "needs probabilities"),
        ({"y": np.arange(300) % 3}, "2 columns but 3 classes"),
        ({"classes": [1, 2]}, "not in classes"),
        ({"metric": "f1"}, "needs positive="),
        ({"metric": "sensitivity", "positive": "1"}, "needs positive="),
        ({"metric": "sensitivity", "positive": 1, "y": 0 * Y}, "cases of class 1 .* none"),
        ({"metric": "balanced_accuracy", "y": 0 * Y}, "needs two classes"),
        ({"metric": "auc", "y": np.arange(300) < 1}, "only one"),
        ({"metric": "rmse"}, "Unknown metric"),
        ({"design": "cv"}, "Unknown design"),
        ({"margin": 1}, "One point is 0.01"),
        ({"margin": np.nan}, "margin"),
        ({"y": [Y] * 5 + [1 - Y]}, "share their test cases"),
        ({"folds": Y}, "folds belongs"),
        ({"design": "cross_validation", "folds": 0 * Y}, "two folds"),
        ({"design": "independent"}, "a row for each seed"),
        (SPLITS, "need cases="),
        (SPLITS | {"cases": [Y] * 6}, "twice"),
        (SPLITS | {"cases": np.arange(1800).reshape(6, 300)}, "No case is in two test sets"),
        (SPLITS | {"cases": [np.roll(np.arange(300), s) for s in range(6)]}, "different label"),
    ],
)
def test_bad_input_is_refused_with_the_reason(changes, message):
    with pytest.raises(ValueError, match=message):
        compare(**({"y": Y, "a": A, "b": B} | changes))


def test_import_is_light():
    code = "import sys, qfusion.stats; print({'torch', 'pingouin', 'pandas', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


# Bare scores

RMSE_A, RMSE_B = [0.31, 0.28, 0.35, 0.30, 0.29], [0.36, 0.30, 0.41, 0.37, 0.33]


def test_scores_give_the_paired_t_interval_signed_for_a_loss():
    expected = stats.ttest_rel(RMSE_B, RMSE_A)
    result = compare_scores(RMSE_A, RMSE_B, higher_is_better=False, metric="RMSE", design="independent")
    assert tuple(expected.confidence_interval()) == interval(result)
    assert (result.p_value, result.verdict) == (pytest.approx(expected.pvalue), "better")
    assert compare_scores(RMSE_A, RMSE_B, higher_is_better=True, design="independent").verdict == "worse"


def test_scores_with_no_design_get_no_verdict():
    result = compare_scores(RMSE_A, RMSE_B, higher_is_better=False)
    assert (result.verdict, result.generalises_over) == ("no verdict", "seeds alone")


def test_accuracies_on_one_test_set_assume_the_worst_pairing():
    worst = disagreements(24, 10, cases=200)  # no case is wrong in both
    result = compare_scores([0.95] * 5, [0.88] * 5, higher_is_better=True, design="fixed", test_cases=200)
    assert (result.low, result.high) == pytest.approx((worst.low, worst.high), abs=0.002)


def test_scores_from_repeated_splits_get_nadeau_and_bengios_variance():
    result = compare_scores(
        RMSE_A, RMSE_B, higher_is_better=False, design="repeated_splits", test_fraction=0.2
    )
    # By hand: the differences have variance 3.7e-4, and 1/5 + 20/80 = 0.45.
    assert result.uncertainty.standard_error**2 == pytest.approx(3.7e-4 * 0.45)


def test_equal_accuracies_keep_the_width_that_their_cases_leave():
    result = compare_scores([1.0] * 5, [1.0] * 5, higher_is_better=True, test_cases=20)
    assert result.high == pytest.approx(stats.binomtest(0, 100, alternative="less").proportion_ci().high)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"a": [0.3], "b": [0.4]}, "One pair"),
        ({"a": RMSE_A[:4]}, "4 seeds"),
        ({"a": [np.nan, *RMSE_A[1:]]}, r"a\[0\] is missing"),
        ({"a": np.add(RMSE_B, 0.1)}, "in every seed"),
        ({"design": "fixed"}, "Pass the predictions"),
        ({"design": "repeated_splits"}, "need test_fraction"),
        ({"test_fraction": 0.2}, "belongs to"),
        ({"a": np.multiply(RMSE_A, 100), "test_cases": 50}, "shares"),
    ],
)
def test_bad_scores_are_refused_with_the_reason(changes, message):
    with pytest.raises(ValueError, match=message):
        compare_scores(**({"a": RMSE_A, "b": RMSE_B, "higher_is_better": True} | changes))
