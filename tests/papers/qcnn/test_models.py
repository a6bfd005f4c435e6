from copy import deepcopy

import numpy as np
import torch

from qfusion.data.cases import Cases
from qfusion.data.splits import Fold
from qfusion.models.layers import count_weights
from qfusion.models.setups import Setup
from qfusion.models.training import predict
from qfusion.papers.qcnn.circuit import qcnn_circuit
from qfusion.papers.qcnn.models import make_network
from qfusion.papers.qcnn.training import OPTIMISERS, planted_on_replacement, tune


def noisy_split():
    generator = np.random.default_rng(0)
    x = generator.uniform(0, np.pi, (1600, 8)).astype(np.float32)
    cases = Cases(x, (x[:, 4] + generator.normal(size=1600) > np.pi / 2).astype(np.int64), np.arange(1600))
    return Fold(*map(cases.take, np.split(np.arange(1600), [1000, 1200])))


def test_the_networks_have_the_authors_sizes_and_the_replacement_has_the_circuits():
    sizes = {
        name: count_weights(make_network(name, seed=0)) for name in ("qcnn", "replacement", "cnn2", "cnn3")
    }
    assert sizes == {"qcnn": 51, "replacement": 51, "cnn2": 26, "cnn3": 44}


def test_the_network_gives_pennylanes_probabilities_and_its_copies_have_their_own_weights():
    net, angles = make_network("qcnn", seed=0), noisy_split().test.x[:3]
    before = predict(net, angles)
    copy = deepcopy(net)
    with torch.no_grad():
        copy.circuit.blocks += 0.3
        expected = qcnn_circuit(torch.as_tensor(angles), **copy.circuit.qnode_weights)
    np.testing.assert_allclose(predict(copy, angles), expected, atol=1e-5)
    np.testing.assert_array_equal(predict(net, angles), before)
    assert copy.circuit.path == "fast"


def test_the_squared_error_is_that_of_z_against_plus_and_minus_one():
    net, cases = make_network("double", seed=0), noisy_split().test
    chances = predict(net, cases.x)
    loss, _ = net.objective(torch.as_tensor(cases.x), torch.as_tensor(cases.y), 1)
    np.testing.assert_allclose(loss.item(), 4 * np.mean((chances[:, 1] - cases.y) ** 2), rtol=1e-4)


def test_planted_labels_help_the_replacement_and_a_share_of_zero_is_the_replacement():
    split = noisy_split()
    qcnn, replacement = (
        tune([Setup(name, make_network(name, seed=0), split, OPTIMISERS["Adam at 0.1"])], seed=0)
        for name in ("qcnn", "replacement")
    )
    untold, *_, told = (each.tested(seed=0) for each in planted_on_replacement(qcnn, replacement, seed=0))
    np.testing.assert_allclose(untold, predict(replacement.network, split.test.x), atol=1e-5)
    accuracies = [np.mean(each.argmax(axis=1) == split.test.y) for each in (untold, told)]
    assert accuracies[1] > accuracies[0] + 0.05


def test_tuning_goes_by_the_validation_cases_alone():
    split = noisy_split()
    flipped = [Cases(cases.x, 1 - cases.y, cases.ids) for cases in split]
    net = make_network("no_circuit", seed=0)
    wrong_on_validation, wrong_on_test = (
        split._replace(validation=flipped[1]),
        split._replace(test=flipped[2]),
    )
    candidates = [
        Setup("", net, each, OPTIMISERS["Adam at 0.1"]) for each in (wrong_on_validation, wrong_on_test)
    ]
    assert tune(candidates, seed=0).number == 1
