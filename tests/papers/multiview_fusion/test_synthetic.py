import numpy as np
import pytest
from scipy.special import entr, logit

from qfusion.papers.multiview_fusion import synthetic


def angles_of(cases, columns=9):
    return synthetic.draw_angles(np.random.default_rng(0), cases, columns)


@pytest.mark.parametrize(("w", "kappa"), [(0, 1), (0.25, 0), (0.5, 0.5), (1, 1)])
def test_the_pairs_hold_a_share_w_of_a_unit_variance(w, kappa):
    angles, signs = angles_of(100_000, 3), np.array([1, -1, 1])
    v = np.random.default_rng(1).uniform(-1, 1, len(angles))
    signal = synthetic.pair_signal(angles, v, signs, w=w, kappa=kappa)
    other_angles = synthetic.pair_signal(angles[::-1], v, signs, w=w, kappa=kappa)
    assert (signal.mean(), signal.var()) == pytest.approx((0, 1), abs=0.02)
    assert np.var(signal - other_angles) / 2 == pytest.approx(w, abs=0.02)


def test_the_expected_rmse_is_that_of_noisy_targets():
    noisy = np.random.default_rng(0).normal(0, 0.1, 100_000)
    expected = synthetic.expected_rmse(np.zeros((5, 1)), np.full((5, 1), 0.2))
    assert expected == pytest.approx([np.sqrt(np.mean((noisy - 0.2) ** 2))], abs=0.001)


@pytest.mark.parametrize("w", [0, 0.25, 1])
def test_the_readout_holds_a_share_w_of_the_log_odds(w):
    angles = angles_of(26_000)
    readout = 5 + 0.01 * np.cos(angles[:, 8])
    odds = logit(synthetic.same_input_chance(angles, readout, w=w))
    assert (odds.mean(), odds.std()) == pytest.approx((0, 3), abs=0.1)
    assert np.corrcoef(odds, readout[:20_000])[0, 1] ** 2 == pytest.approx(w, abs=0.02)


def test_no_case_sets_the_scale_of_another():
    angles = angles_of(6010)
    readout = angles[:, 8].copy()
    before = synthetic.same_input_chance(angles, readout, w=0.5)
    readout[0] = 1000
    np.testing.assert_array_equal(synthetic.same_input_chance(angles, readout, w=0.5)[1:], before[1:])


def test_the_block_targets():
    angles = angles_of(56_000)
    chances = synthetic.block_chances(angles, np.sin(angles[:, 8]))
    # The paper's Bayes loss for the one target that it gives in full.
    assert np.mean(entr(chances["fourier"]) + entr(1 - chances["fourier"])) == pytest.approx(0.353, abs=0.005)
    b = np.sqrt(2) * np.sin(angles[:50_000, 8])
    a = np.sqrt(2) * logit(chances["additive"]) / 3 - b
    assert np.corrcoef(a * b, logit(chances["interaction"]))[0, 1] > 0.999


def test_labels_follow_their_chance():
    labels = synthetic.draw_labels(np.random.default_rng(0), np.full(10_000, 0.8))
    assert labels.mean() == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize(("rows", "w", "reason"), [(6000, 0.5, "leave no case"), (6001, 2, "share")])
def test_bad_settings_are_refused(rows, w, reason):
    angles = angles_of(rows)
    with pytest.raises(ValueError, match=reason):
        synthetic.same_input_chance(angles, angles[:, 8], w=w)
