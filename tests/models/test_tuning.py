from dataclasses import replace

import numpy as np
import pytest
from torch import nn

from qfusion.data.cases import Cases
from qfusion.data.splits import Fold
from qfusion.models.setups import Setup
from qfusion.models.streams import seeded
from qfusion.models.training import Protocol, train
from qfusion.models.tuning import tune_rate


def noisy_setup(first_rate):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 3)).astype(np.float32)
    cases = Cases(x, (x[:, 0] + rng.normal(size=400) > 0).astype(int), np.arange(400))
    split = Fold(cases.take(np.arange(200)), cases.take(np.arange(200, 400)), None)
    protocol = Protocol(epochs=2, patience=2, batch_size=20, learning_rate=first_rate, weight_decay=0)
    with seeded(0, "network"):
        return Setup("linear", nn.Linear(3, 2), split, protocol)


@pytest.mark.parametrize("first_rate", [0.001, 10])
def test_the_search_walks_to_the_best_rate_of_a_whole_grid(first_rate):
    setup = noisy_setup(first_rate)

    def loss(rate):
        examples = setup.split.training.examples, setup.split.validation.examples
        protocol = replace(setup.protocol, learning_rate=rate)
        return train(setup.network, *examples, protocol, seed=0, progress=False).history.validation_loss.min()

    best = min(np.logspace(-3, 1, 9), key=loss)
    found = tune_rate(setup, seed=0, reach=2)
    assert found.details["learning_rate"] == pytest.approx(best)
    assert found.details["lowest_rate"] < best / 9 and found.details["highest_rate"] > 9 * best


def test_a_search_that_reaches_its_limit_shows_that_in_its_details():
    details = tune_rate(noisy_setup(1e-6), seed=0).details
    assert details["learning_rate"] == details["highest_rate"] == pytest.approx(1e-3)
