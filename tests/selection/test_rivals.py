import numpy as np
import pennylane as qml
import pytest
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.metrics import mutual_info_score
from sklearn.preprocessing import scale

from qfusion.papers.graph_selection.quality import feature_quality
from qfusion.selection import Autoencoder, LassoSelector, QAOASelector, RandomSelector
from qfusion.selection.qaoa import qaoa_probabilities

Y = np.arange(300) % 3
X = np.random.default_rng(0).normal(size=(300, 23))
X[:, 4] += 3 * (Y == 0)
X[:, 17] += 3 * (Y == 1)
X[:, 9] = 0.1


@pytest.mark.parametrize("selector", [LassoSelector(2), QAOASelector(2)])
def test_supervised_rivals_find_the_informative_features(selector):
    assert list(selector.fit(X, Y).get_support(indices=True)) == [4, 17]


def test_the_lasso_ranking_gives_the_support_of_a_lasso():
    used = Lasso(alpha=0.02, tol=1e-10).fit(scale(X), Y == 0).coef_ != 0
    assert 2 < used.sum() < 20
    np.testing.assert_array_equal(LassoSelector(int(used.sum())).fit(X, Y == 0).get_support(), used)


def test_qaoa_matches_pennylane():
    costs = np.random.default_rng(0).normal(size=32)

    @qml.qnode(qml.device("default.qubit", wires=5))
    def circuit(gamma, beta):
        for wire in range(5):
            qml.Hadamard(wire)
        qml.DiagonalQubitUnitary(np.exp(-1j * gamma * costs), range(5))
        qml.qaoa.mixer_layer(beta, qml.qaoa.x_mixer(range(5)))
        return qml.probs()

    expected = [circuit(0.7, -0.3), circuit(2.0, -0.3)]
    np.testing.assert_allclose(qaoa_probabilities(costs, np.array([0.7, 2.0]), -0.3), expected, atol=1e-12)


def test_random_choices_follow_the_seed_and_nest():
    few, more, other = (
        RandomSelector(k, random_state=s).fit(X).get_support() for k, s in ((5, 0), (9, 0), (5, 1))
    )
    assert (few <= more).all() and few.sum() == 5 and (few != other).any()


def test_the_autoencoder_learns_a_code_from_which_its_input_returns():
    x = X[:, :3] @ np.random.default_rng(1).normal(size=(3, 20))
    codes = [Autoencoder(4, epochs=epochs).fit_transform(x) for epochs in (1, 500)]
    before, after = (LinearRegression().fit(code, x).score(code, x) for code in codes)
    assert after > max(before, 0.9)


def test_quality_matches_scikit_learn_and_numpy():
    x = np.random.default_rng(0).integers(16, size=(300, 3))
    x[:, 0] = 5 * Y + x[:, 0] % 6
    assert feature_quality(x, Y) == pytest.approx(
        {
            "mutual_information": np.mean([mutual_info_score(column, Y) for column in x.T]) / np.log(2),
            "entropy": np.mean([mutual_info_score(column, column) for column in x.T]) / np.log(2),
            "redundancy": np.abs(np.corrcoef(x.T))[np.triu_indices(3, 1)].mean(),
        }
    )
