import numpy as np
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qfusion.data.bundled import load_bundled
from qfusion.papers.multiview_fusion.table_views import Views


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


def test_compressed_features_and_plain_angles_match_scikit_learn():
    rows = load_bundled("wdbc").cases.x
    scores = make_pipeline(StandardScaler(), PCA(0.95)).fit(rows[::2]).transform(rows[1::2])
    views = Views(rows[::2])(rows[1::2], compressed=True, encoding="plain")
    np.testing.assert_allclose(views, np.hstack([scores, np.pi * np.tanh(scores[:, :9])]), atol=1e-5)
