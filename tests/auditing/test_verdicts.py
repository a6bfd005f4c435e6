"""The audit both ways: `better` where the circuit must help, and not where it can't."""

from functools import partial

import numpy as np
import pytest
import torch

import qfusion

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 1.5 * np.pi, (300, 2))
LINEAR = X[:, 0] + X[:, 1] > 1.5 * np.pi
RANDOM = RNG.integers(0, 2, len(X))

audit = partial(qfusion.audit, folds=2, epochs=15, learning_rates=[0.1], controls=(), progress=False)


@pytest.fixture(scope="module")
def readout(quantum_layer):
    """Labels from PennyLane's own run of the circuit."""
    teacher = quantum_layer(init_method={"weights": torch.tensor([[0.2, -0.1]])})
    return teacher(torch.tensor(X))[:, 1].detach().numpy() > 0


@pytest.fixture(scope="module")
def circuit_first(quantum_layer):
    return lambda: torch.nn.Sequential(quantum_layer(), torch.nn.Linear(2, 2))


def test_better_on_a_target_built_from_the_readout(circuit_first, readout):
    result = audit(circuit_first, X, readout)
    assert result.verdict == "better"
    assert result.comparisons["no_circuit"].score_a > 0.85
    assert "The circuit helps" in str(result)


def test_not_better_on_random_labels(circuit_first):
    assert audit(circuit_first, X, RANDOM, seeds=range(3)).verdict in ("no verdict", "inconclusive")


def test_not_better_for_a_serial_model_on_a_linear_target(tutorial):
    result = audit(tutorial, X - X.mean(), LINEAR, seeds=range(3), controls=["held", "baselines"])
    assert result.verdict != "better"
    assert result.comparisons["no_circuit"].score_b > 0.95  # a real rival, and not a constant
    assert "held" not in result.comparisons
    assert "only path" in result.skipped["held"]
    assert any(note.startswith("Logistic regression") for note in result.as_dict()["notes"])


def test_an_ignored_circuit_ties_every_control_exactly(parallel, readout):
    result = audit(lambda: parallel(share=0.0), X, readout, seeds=range(2), epochs=8)
    assert result.verdict == "equivalent"
    # Only shared weights, batches and splits can make different arms agree to the last digit.
    for name in ("classical_replacement", "no_circuit"):
        np.testing.assert_array_equal(result.arms[name].probabilities, result.arms["hybrid"].probabilities)
    assert "2 of the 2 angles in 'quantum' get no gradient" in str(result)


def test_a_control_that_did_not_learn_gives_no_verdict(parallel, moons, quick_audit):
    def train(model, training, validation, learning_rate):
        sign = 1.0 if isinstance(model.quantum, qfusion.CircuitLayer) else 0.0
        model.share = 0.0
        model.classical.weight.data = sign * torch.tensor([[0.0, 1.0], [0.0, -1.0]])
        model.classical.bias.data = torch.tensor([0.0, 0.5])

    result = quick_audit(parallel, *moons, train=train)
    assert result.comparisons["no_circuit"].low > 0
    assert result.verdict == "no verdict"
    assert "its classical replacement did not learn" in result.headline


def test_a_gain_that_hangs_on_failed_fits_gives_no_verdict(parallel, quick_audit):
    calls = []

    def train(model, training, validation, learning_rate):
        calls.append(None)
        is_control = not isinstance(model.quantum, qfusion.CircuitLayer)
        fails = is_control and (len(calls) - 1) // 3 % 4 == 0  # in each seed's first fold
        model.share = 0.0
        model.classical.weight.data = torch.tensor([[0.0, 0.0], [1.0, 1.0]]) * (not fails)
        model.classical.bias.data = torch.tensor([1.5 * np.pi, 0.0])

    result = quick_audit(parallel, X, LINEAR, train=train, folds=4)
    assert result.comparisons["no_circuit"].low > 0
    assert result.verdict == "no verdict"
    assert "hangs on a few fits" in result.headline


def test_divergence_is_reported_and_gives_no_verdict(parallel, moons, quick_audit):
    def train(model, training, validation, learning_rate):
        model.classical.bias.data.fill_(torch.nan)

    result = quick_audit(parallel, *moons, train=train)
    assert result.verdict == "no verdict"
    assert "diverged" in result.headline
