from dataclasses import astuple
from itertools import product

import numpy as np
import pingouin
import pytest
from scipy import stats

from qfusion.stats import paired_tests, smallest_p, wilcoxon_p

ALTERNATIVES = ["two-sided", "greater", "less"]
A, B = np.array([135, 133, 137, 134, 136]) / 156, np.array([133, 131, 130, 133, 131]) / 156


@pytest.mark.parametrize("alternative", ALTERNATIVES)
def test_wilcoxon_matches_pingouin_without_ties(alternative):
    a, b = np.random.default_rng(0).normal(size=(2, 20))
    expected = pingouin.wilcoxon(a, b, alternative=alternative)["p_val"].item()
    assert wilcoxon_p(a, b, alternative=alternative) == pytest.approx(expected)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("pairs", [5, 16])
def test_wilcoxon_under_ties_and_zeros_matches_trying_every_sign(pairs, dtype):
    signs = np.array(list(product([0, 1], repeat=pairs)))
    for seed in range(5):
        a, b = np.random.default_rng(seed).integers(130, 137, (2, pairs))
        counts = (a - b)[a != b]
        ranks = stats.rankdata(abs(counts))
        sums, observed = signs[:, : len(ranks)] @ ranks, ranks[counts > 0].sum()
        expected = [np.mean(abs(sums - sums.mean()) >= abs(observed - sums.mean()))]
        expected += [np.mean(sums >= observed), np.mean(sums <= observed)]
        shares = [(arm / 156).astype(dtype).tolist() for arm in (a, b)]
        assert [wilcoxon_p(*shares, alternative=side) for side in ALTERNATIVES] == pytest.approx(expected)


def test_all_tied_is_the_sign_test_at_any_size():
    b = np.arange(200) / 300
    a = b + np.where(np.arange(200) < 115, 1, -1) / 300
    assert wilcoxon_p(a, b) == pytest.approx(stats.binomtest(115, 200).pvalue)


def test_equal_counts_tie_although_their_floats_differ():
    assert 135 / 156 - 133 / 156 != 133 / 156 - 131 / 156
    assert paired_tests([135 / 156, 131 / 156], [133 / 156, 133 / 156]).wilcoxon_statistic == 1.5


def test_t_and_effect_sizes():
    result, difference = paired_tests(A, B, alternative="greater"), A - B
    assert (result.t, result.t_p) == pytest.approx(tuple(stats.ttest_rel(A, B, alternative="greater")))
    assert result.d_z == pytest.approx(difference.mean() / difference.std(ddof=1))
    assert result.d_z_population == pytest.approx(difference.mean() / difference.std())
    assert result.d_av == pytest.approx(difference.mean() / np.sqrt((A.var(ddof=1) + B.var(ddof=1)) / 2))
    assert result.wilcoxon_p == result.smallest_p == 0.03125


def test_smallest_p():
    assert [smallest_p(n) for n in (0, 1, 5, 6)] == [1, 1, 0.0625, 0.03125]
    assert smallest_p(4, alternative="greater") == 0.0625


@pytest.mark.parametrize(
    ("a", "b", "p", "note"),
    [
        (A, A, 1, "is 0 in every pair"),
        ([1.0] * 5, [1.0] * 5, 1, "is 0 in every pair"),
        (A, A - 2 / 156, 0.0625, "in every pair"),
        (A[:1], B[:1], 1, "One pair"),
    ],
)
def test_differences_without_spread_get_a_note_and_no_nan(a, b, p, note):
    result = paired_tests(a, b)
    assert (result.wilcoxon_p, result.t, result.d_z) == (p, None, None)
    assert note in result.note
    assert all(np.isfinite(value) for value in astuple(result) if isinstance(value, float))


@pytest.mark.parametrize(
    ("a", "message"),
    [(A[:4], "4 seeds"), ([*A[:4], np.nan], r"a\[4\] is missing"), ([], "one score for each")],
)
def test_no_pair_is_dropped(a, message):
    with pytest.raises(ValueError, match=message):
        paired_tests(a, B)


def test_unknown_alternative():
    with pytest.raises(ValueError, match="Unknown alternative"):
        wilcoxon_p(A, B, alternative="one-sided")
