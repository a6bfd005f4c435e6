import subprocess
import sys

import networkx as nx
import numpy as np
import pennylane as qml
import pytest
from sklearn.utils.estimator_checks import check_estimator

from qfusion import GraphSelector
from qfusion.selection import ScoreOnlySelector
from qfusion.selection.graph import MAX_FEATURES


def features(rows=60, columns=8, seed=0):
    """Correlated, in [0, 1], and with many zeros, as a ReLU's are."""
    generator = np.random.default_rng(seed)
    x = np.maximum(generator.normal(size=(rows, 3)) @ generator.normal(size=(3, columns)), 0)
    return x / x.max()


def pennylane_score(a, b, angles, measure):
    """The circuit written out again, and measured by PennyLane's own functions."""

    @qml.qnode(qml.device("default.qubit", wires=6))
    def circuit():
        for layer in angles:
            for wire in range(6):
                qml.RY(layer[wire, 0], wire)
                qml.RZ(layer[wire, 1], wire)
            qml.AngleEmbedding(np.pi * np.transpose([a, b] * 3), range(6), rotation="Y")
            for wire in range(5):
                qml.CNOT([wire, wire + 1])
        return qml.vn_entropy([0], log_base=2) if measure == "entropy" else qml.density_matrix([0, 1])

    if measure == "entropy":
        return circuit().mean()
    rho, flip = circuit(), qml.matrix(qml.Y(0) @ qml.Y(1))
    roots = np.sort(np.sqrt(np.abs(np.linalg.eigvals(rho @ flip @ rho.conj() @ flip))))
    return np.maximum(0, roots[:, 3] - roots[:, :3].sum(axis=1)).mean()


@pytest.mark.parametrize(
    ("measure", "angle_range"), [("entropy", 0.3), ("entropy", np.pi), ("concurrence", 0.3)]
)
def test_pair_scores_match_pennylane(measure, angle_range):
    x = features(columns=4)
    fitted = GraphSelector(2, measure=measure, angle_range=angle_range, rescale=False).fit(x)
    for i, j in zip(*np.triu_indices(4, 1), strict=True):
        both = [pennylane_score(x[:, a], x[:, b], fitted.angles_, measure) for a, b in ((i, j), (j, i))]
        assert fitted.pair_scores_[i, j] == pytest.approx(np.mean(both), abs=1e-3)
    assert fitted.pair_scores_.max() > 0.01


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_is_a_scikit_learn_estimator():
    results = check_estimator(GraphSelector(k=1))
    assert sum(each["status"] == "passed" for each in results) > 40


@pytest.mark.parametrize(("update", "kept"), [("add", 1), ("blend", 0.8)])
def test_cycles_follow_the_equations_and_networkx_agrees_on_centrality(update, kept):
    x = features()
    fitted = GraphSelector(
        3, threshold=0.1, beta=0.8, cycles=2, update=update, measure="distance", rescale=False
    )
    fitted.fit(x)
    weights = np.abs(np.corrcoef(x.T)) - np.eye(8)
    weights[weights <= 0.1] = 0
    for _ in range(2):
        weights = kept * weights + 0.2 * np.abs(x[:, :, None] - x[:, None]).mean(axis=0)
        weights[weights < 0.1] = 0
    np.testing.assert_allclose(fitted.graph_, weights, atol=1e-12)
    centrality = nx.eigenvector_centrality(nx.Graph(weights), weight="weight", max_iter=1000, tol=1e-12)
    assert list(fitted.ranking_.argsort()) == sorted(centrality, key=centrality.get, reverse=True)
    np.testing.assert_array_equal(fitted.transform(x), x[:, fitted.ranking_ <= 3])


def test_a_disconnected_graph_ranks_by_component_then_loners_then_constants():
    generator = np.random.default_rng(0)
    a, b, loner = generator.normal(size=(3, 500))
    x = np.transpose([np.full(500, 0.1), loner, a, a, b, b, b])
    x[:, 2:] += 0.1 * generator.normal(size=(500, 5))
    ranking = GraphSelector(2, beta=0.9).fit(x).ranking_
    assert (list(ranking[:2]), set(ranking[2:4]), set(ranking[4:])) == ([7, 6], {4, 5}, {1, 2, 3})


def test_an_empty_graph_ranks_by_the_weights_before_pruning():
    x = features()
    fitted = GraphSelector(2, threshold=1).fit(x)
    assert not fitted.graph_.any()
    strength = np.abs(np.corrcoef(x.T)).sum(axis=1) + 0.5 * fitted.pair_scores_.sum(axis=1)
    np.testing.assert_array_equal(fitted.ranking_.argsort(), np.argsort(-strength))


@pytest.mark.parametrize("measure", ["entropy", "distance"])
def test_constant_features_alone_keep_their_order(measure):
    assert list(GraphSelector(2, measure=measure).fit(np.ones((5, 3))).get_support()) == [True, True, False]


def test_k_above_the_feature_count_keeps_all_and_says_so():
    with pytest.warns(UserWarning, match="k=9 is above the 8 features"):
        assert GraphSelector(9).fit_transform(features()).shape == (60, 8)


def test_units_and_column_order_change_nothing():
    x = features()
    np.testing.assert_array_equal(
        GraphSelector(3).fit(x).ranking_[::-1],
        GraphSelector(3).fit(x[:, ::-1] * np.arange(1, 9) - 40).ranking_,
    )


def test_shuffling_moves_the_same_scores_to_other_pairs():
    plain, shuffled = (GraphSelector(3, shuffle=each).fit(features()).pair_scores_ for each in (False, True))
    np.testing.assert_array_equal(np.sort(plain, axis=None), np.sort(shuffled, axis=None))
    np.testing.assert_array_equal(shuffled, shuffled.T)
    assert not np.array_equal(plain, shuffled)


def test_scores_alone_ignore_the_graph():
    a, b = (ScoreOnlySelector(3, threshold=each).fit(features()) for each in (0.1, 0.9))
    np.testing.assert_array_equal(a.ranking_, b.ranking_)
    assert a.ranking_.argmin() == a.pair_scores_.sum(axis=1).argmax()


@pytest.mark.parametrize(
    ("options", "x", "message"),
    [
        ({"k": 0}, features(), "k == 0"),
        ({"beta": np.nan}, features(), "beta must be from 0 to 1"),
        ({"measure": "entropie"}, features(), "Choose from: entropy"),
        ({"rescale": False}, 2 * features(), r"must lie in \[0, 1\]"),
        ({}, np.zeros((2, MAX_FEATURES + 1)), "the limit is 10,000"),
    ],
)
def test_bad_input_is_named(options, x, message):
    with pytest.raises(ValueError, match=message):
        GraphSelector(**{"k": 2} | options).fit(x)


def test_fitting_loads_no_torch():
    program = (
        "import sys, numpy, qfusion; qfusion.GraphSelector(k=1).fit(numpy.eye(3));"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
