import numpy as np
import pytest

from qfusion.papers.multiview_fusion import classical_views as views

ANGLES = np.random.default_rng(0).uniform(-np.pi, np.pi, (400, 9))


def spans(features, target):
    return np.allclose(features @ np.linalg.lstsq(features, target)[0], target)


@pytest.mark.parametrize(
    ("view", "angles", "size"),
    [(views.monomials, 4, 14), (views.low_order, 3, 18), (views.ring_products, 6, 18)],
)
def test_a_view_has_the_papers_number_of_independent_features(view, angles, size):
    features = view(ANGLES[:, :angles])
    assert features.shape[1] == np.linalg.matrix_rank(features) == size


def test_which_views_can_express_a_product():
    neighbours, apart = (np.sin(ANGLES[:, 3]) * np.cos(ANGLES[:, other]) for other in (4, 6))
    ring, every = views.ring_products(ANGLES[:, 3:]), views.all_pair_products(ANGLES)
    assert spans(ring, neighbours) and not spans(ring, apart)
    assert spans(every, neighbours) and spans(every, apart)


@pytest.mark.parametrize(("view", "power"), [(views.random_products, 1 / 8), (views.random_fourier, 1 / 2)])
def test_random_features_are_periodic_and_have_the_power_that_theory_gives(view, power):
    features = view(np.random.default_rng(1), ANGLES, 18)
    np.testing.assert_allclose(view(np.random.default_rng(1), ANGLES + 2 * np.pi, 18), features, atol=1e-12)
    assert np.mean(features**2) == pytest.approx(power, abs=0.01)
