import numpy as np
import pytest
import torch
from torch.distributions import Dirichlet, kl_divergence

from qfusion.papers.multiview_fusion.evidence import TMC, Completion, combine, dirichlet_loss
from qfusion.papers.multiview_fusion.native_views import NativeViews, ViewAttention, without_view

WIDTHS = [4, 5, 3]
ROWS = np.random.default_rng(0).normal(3, 2, (40, 12))
EVIDENCE = 9 * torch.rand(6, 3, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def test_combining_is_dempsters_rule_on_beliefs():
    strength = (EVIDENCE + 1).sum(dim=2, keepdim=True)
    beliefs, doubts = EVIDENCE / strength, 4 / strength
    belief, doubt = beliefs[:, 0], doubts[:, 0]
    for view in (1, 2):
        other, its_doubt = beliefs[:, view], doubts[:, view]
        conflict = belief.sum(1, True) * other.sum(1, True) - (belief * other).sum(1, True)
        belief = (belief * other + belief * its_doubt + other * doubt) / (1 - conflict)
        doubt = doubt * its_doubt / (1 - conflict)
    torch.testing.assert_close(combine(EVIDENCE), 4 * belief / doubt)


@pytest.mark.parametrize(("epoch", "weight"), [(10, 0.2), (80, 1)])
def test_the_loss_is_expected_cross_entropy_plus_torchs_divergence(epoch, weight):
    torch.manual_seed(0)
    alpha = EVIDENCE + 1
    sampled = -Dirichlet(alpha).sample((20_000,))[..., 2].log().mean(dim=0)
    wrong = alpha.index_fill(2, torch.tensor(2), 1)
    expected = sampled + weight * kl_divergence(Dirichlet(wrong), Dirichlet(torch.ones_like(wrong)))
    torch.testing.assert_close(
        dirichlet_loss(EVIDENCE, torch.full((6,), 2), epoch), expected, atol=0.03, rtol=0
    )


@pytest.mark.parametrize(("network", "added"), [(TMC, "q"), (ViewAttention, "r"), (Completion, None)])
def test_a_missing_view_reaches_no_output(network, added):
    views, net = NativeViews(ROWS, WIDTHS, seed=0), network(WIDTHS, seed=0, classes=3, added=bool(added))
    inputs = torch.tensor(views(without_view(ROWS, WIDTHS, 1), added), requires_grad=True)
    net(inputs).square().sum().backward()
    reached = inputs.grad.any(dim=0)
    assert reached[:4].all() and not reached[4:9].any() and reached[12:24].all() == bool(added)


def test_the_added_view_is_recomputed_from_the_training_mean():
    views, filled = NativeViews(ROWS[:30], WIDTHS, seed=0), ROWS.copy()
    filled[:, 4:9] = ROWS[:30, 4:9].mean(axis=0)
    missing = views(without_view(ROWS, WIDTHS, 1), "q")
    np.testing.assert_allclose(missing[:, :24], views(filled, "q")[:, :24], atol=1e-5)
    assert not np.allclose(missing[:, 12:24], views(ROWS, "q")[:, 12:24], atol=0.1)
    assert missing[0, 24:].tolist() == [1, 0, 1]


def test_scaling_uses_observed_entries_and_noise_is_in_their_units():
    lacks = np.where(np.arange(40) < 15, 0, -1)
    views = NativeViews(without_view(ROWS, WIDTHS, lacks), WIDTHS, seed=0)
    np.testing.assert_allclose(views(ROWS, None)[15:, :4].std(axis=0), 1, atol=1e-5)
    many = np.tile(ROWS, (100, 1))
    noise = views(views.with_noise(many, 2, 0.5, np.random.default_rng(0)), None) - views(many, None)
    np.testing.assert_allclose(noise[:, :12].std(axis=0), [0] * 9 + [0.5] * 3, atol=0.02)
