import numpy as np
import torch

from qfusion.data.bundled import load_bundled
from qfusion.models.multiview import ConcatNet, Views


def test_views_follow_the_papers_formula_from_training_rows_alone():
    rows = load_bundled("wine").cases.x
    training, test = rows[::2], rows[1::2]
    standard = (training - training.mean(axis=0)) / training.std(axis=0)
    axes = np.linalg.svd(standard)[2][:9].T
    features = (test - training.mean(axis=0)) / training.std(axis=0)
    angles = np.pi / 2 * np.tanh(features @ axes / (standard @ axes).std(axis=0))
    views = Views(training)(test)
    np.testing.assert_allclose(views[:, :13], features, atol=1e-5)
    np.testing.assert_allclose(abs(views[:, 13:]), abs(angles), atol=1e-5)  # An axis's sign is arbitrary.


def test_the_hybrid_is_the_mlp_plus_its_quantum_view():
    mlp, hybrid = (ConcatNet(arm, seed=0, features=13, classes=3, width=8) for arm in ("mlp", "concat_cq"))
    views = torch.rand(5, 22, generator=torch.Generator().manual_seed(0))
    assert not torch.allclose(mlp(views), hybrid(views))
    torch.nn.init.zeros_(hybrid.quantum[1].weight)
    assert torch.equal(mlp(views), hybrid(views))
