import numpy as np
import pytest
import torch

from qfusion.circuits import concurrence
from qfusion.papers.multiview_fusion.circuits import (
    fixed_pair,
    fixed_view,
    pair_readouts,
    readouts,
    view_circuit,
)
from qfusion.papers.multiview_fusion.synthetic import draw_angles, pair_formula


@pytest.mark.parametrize("kappa", [0, 0.5, 1])
def test_the_pair_circuit_gives_the_papers_closed_form(kappa):
    angles, layer = draw_angles(np.random.default_rng(0), 50, 4), fixed_pair(kappa)
    np.testing.assert_allclose(pair_readouts(layer, angles), pair_formula(angles, kappa), atol=1e-12)
    states = layer.state(torch.tensor(angles[:, :2]))
    np.testing.assert_allclose(concurrence(states, (0, 1)), kappa, atol=1e-6)


def test_a_kappa_that_no_state_has_is_refused():
    with pytest.raises(ValueError, match="concurrence"):
        fixed_pair(1.5)


def test_the_fixed_view_gives_pennylanes_readouts_for_its_generators_angles():
    angles = draw_angles(np.random.default_rng(0), 3, 9)
    weights = np.random.default_rng(1).uniform(0, 2 * np.pi, (3, 9, 3))
    ours = readouts(fixed_view(np.random.default_rng(1)), angles)
    np.testing.assert_allclose(ours, np.transpose(view_circuit(angles, weights)), atol=1e-12)
