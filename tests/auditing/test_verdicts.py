"""The audit both ways: `better` where the circuit must help, and not where it can't."""

from functools import partial

import numpy as np
import pennylane as qml
import pytest
import torch
from sklearn.datasets import make_circles

import qfusion
from qfusion.auditing.names import BASELINES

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
    assert "The circuit helps" in str(result) and all(result.checks.values())
    assert list(result.comparisons) == ["classical_replacement", "no_circuit", "sine_cosine", "no_entanglers"]


def test_a_circuit_with_no_entanglers_is_called_classical():
    """The product of two cosines, which no control has, from two separate qubits."""

    @qml.qnode(qml.device("default.qubit", wires=2))
    def separate(inputs):
        qml.AngleEmbedding(inputs, wires=range(2))
        return [qml.expval(qml.Z(0) @ qml.Z(1))]

    def make_model():
        return torch.nn.Sequential(qml.qnn.TorchLayer(separate, {}), torch.nn.Linear(1, 2))

    result = audit(make_model, X, np.cos(X).prod(axis=1) > 0, seeds=range(3), epochs=6)
    assert {each.verdict for each in result.comparisons.values()} == {"better"}
    assert result.verdict == "equivalent" and "classical function" in result.headline


def test_a_named_module_is_better_only_beside_a_twin(readout):
    class Simulated(torch.nn.Module):
        def __init__(self, entangles):
            super().__init__()
            self.entangles, self.angles = entangles, torch.nn.Parameter(0.1 * torch.randn(2))

        def forward(self, x):
            cosines = (x + self.angles).cos()
            return cosines.cumprod(dim=1) if self.entangles else cosines

    def make_model(entangles=True):
        return torch.nn.Sequential(Simulated(entangles), torch.nn.Linear(2, 2))

    run = partial(audit, make_model, X, readout, quantum=Simulated, epochs=8)
    alone = run()
    assert alone.verdict == "no verdict" and "twin=" in alone.headline
    assert run(twin=partial(make_model, entangles=False)).verdict == "better"


def test_a_linear_control_at_chance_on_circles_is_a_result(circuit_first):
    x, y = make_circles(200, noise=0.1, factor=0.4, random_state=0)
    result = audit(circuit_first, 1.5 * x, y)
    assert result.comparisons["no_circuit"].score_b < 0.6
    assert result.comparisons["no_circuit"].verdict == "better" and result.verdict != "no verdict"


def test_not_better_on_random_labels(circuit_first):
    assert audit(circuit_first, X, RANDOM, seeds=range(3)).verdict in ("no verdict", "inconclusive")


def test_not_better_for_a_serial_model_on_a_linear_target(tutorial):
    result = audit(tutorial, X - X.mean(), LINEAR, seeds=range(3), controls=["held", "baselines"])
    assert result.verdict != "better"
    assert result.comparisons["no_circuit"].score_b > 0.95  # a real rival, and not a constant
    assert "held" not in result.comparisons
    assert "only path" in result.skipped["held"]
    assert result.as_dict()["notes"][0].startswith("The best classical model here")


def test_an_ignored_circuit_ties_every_control_exactly(parallel, readout):
    result = audit(lambda: parallel(share=0.0), X, readout, seeds=range(3), epochs=8)
    assert result.verdict == "equivalent"
    # Only shared weights, batches and splits can make different arms agree to the last digit.
    for name in ("classical_replacement", "no_circuit"):
        np.testing.assert_array_equal(result.arms[name].probabilities, result.arms["hybrid"].probabilities)
    assert "2 of the 2 angles in 'quantum' get no gradient" in str(result)


def test_a_replacement_that_did_not_learn_gives_no_verdict(parallel, moons, quick_audit):
    def train(model, training, validation, learning_rate):
        sign = 0.0 if len(list(model.parameters())) > 3 else 1.0  # only the replacement adds weights
        model.share = 0.0
        model.classical.weight.data = sign * torch.tensor([[0.0, 1.0], [0.0, -1.0]])
        model.classical.bias.data = torch.tensor([0.0, 0.5])

    result = quick_audit(parallel, *moons, train=train)
    assert result.comparisons["classical_replacement"].low > 0
    assert result.verdict == "no verdict"
    assert "its classical replacement did not learn" in result.headline


def test_a_gain_that_hangs_on_failed_fits_gives_no_verdict(parallel, quick_audit):
    calls = []

    def train(model, training, validation, learning_rate):
        calls.append(None)
        is_control = (len(calls) - 1) % 3 > 0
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


def test_the_best_baseline_is_named_and_one_far_ahead_is_not_called_a_match(parallel, moons, quick_audit):
    result = quick_audit(parallel, *moons, learning_rates=[1e-9], epochs=1, controls=["baselines"])
    assert result.comparisons["logistic"].difference < -0.15
    best = max(["logistic", "svm", "nearest_neighbour"], key=lambda name: result.comparisons[name].score_b)
    note = result.as_dict()["notes"][0]
    assert f"“{BASELINES[best]}”, scores higher than" in note or f"“{BASELINES[best]}”, beats" in note


def bend(x):
    return 3 * torch.arctan(x / 3)


class Rescaled(torch.nn.Module):
    """An arctangent, a scale and a shift, inside the QNode or outside."""

    def __init__(self, before, after, *, inside, has_bypass):
        super().__init__()
        same = 1.0, 0.0
        (a, b), (c, d) = (before, after) if inside else (same, same)

        @qml.qnode(qml.device("default.qubit", wires=2))
        def circuit(inputs, weights):
            qml.AngleEmbedding(bend(a * inputs + b) if inside else inputs, wires=range(2))
            qml.BasicEntanglerLayers(weights, wires=range(2))
            return [qml.expval(c * qml.Z(wire) + d * qml.I(wire)) for wire in range(2)]

        self.before, self.after = (same, same) if inside else (before, after)
        self.quantum, self.head = qml.qnn.TorchLayer(circuit, {"weights": (1, 2)}), torch.nn.Linear(2, 2)
        self.inside = inside
        self.bypass = 0.002 if has_bypass else 0.0

    def forward(self, x):
        (a, b), (c, d) = self.before, self.after
        return self.head(c * self.quantum(x if self.inside else bend(a * x + b)) + d + self.bypass * x)


@pytest.mark.parametrize("seed", range(3))
def test_moving_arithmetic_across_the_qnode_changes_no_arm(seed, quick_audit):
    rng = np.random.default_rng(seed)
    pixels, sign = X[:120] * 50, (-1) ** seed
    before, after = (sign * rng.uniform(0.005, 0.02), rng.normal()), (sign * rng.uniform(2, 8), rng.normal())
    controls = ["sine_cosine", "no_entanglers", "frozen", "held", "planted"]
    inside, outside = (
        quick_audit(
            partial(Rescaled, before, after, inside=is_inside, has_bypass=seed == 0),
            pixels,
            LINEAR[:120],
            controls=controls,
            epochs=3,
        )
        for is_inside in (True, False)
    )
    assert inside.comparisons["classical_replacement"].score_b > 0.75
    for name, arm in inside.arms.items():
        np.testing.assert_allclose(
            arm.probabilities, outside.arms[name].probabilities, atol=2e-3, err_msg=name
        )
    assert inside.verdict == outside.verdict


def noisy_labels(cases):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(cases, 2))
    return x, x[:, 0] + rng.normal(size=cases) > 0


@pytest.mark.parametrize(
    ("share", "finding"), [(3.0, "hears"), (-3.0, "hears"), (1e-3, "deaf"), (0.0, "deaf")]
)
def test_the_planted_branch_tells_a_deaf_model_from_one_that_hears(share, finding, parallel):
    result = audit(
        partial(parallel, share), *noisy_labels(400), controls=["planted"], seeds=range(3), epochs=4
    )
    assert result.verdict != "better"
    assert result.planted.finding == result.as_dict()["planted"]["finding"] == finding
    assert (result.comparisons["planted"].verdict == "better") == (finding == "hears")
    assert ("says nothing about circuits" in result.headline) == (finding == "deaf")
    # Half of the errors, but for chance in which cases are told.
    errors = 1 - result.comparisons["no_circuit"].score_b
    assert result.planted.possible.difference == pytest.approx(errors / 2, abs=0.03)


def test_a_model_whose_only_path_is_the_circuit_hears_too(tutorial):
    result = audit(tutorial, *noisy_labels(400), controls=["planted"], seeds=range(3), epochs=8)
    assert result.planted.finding == "hears"


def test_few_cases_cannot_tell_unless_the_branch_changes_nothing_at_all(parallel):
    class Discarding(parallel):
        def forward(self, x):
            self.quantum(x)
            return self.classical(x)

    for model, finding in ((parallel, "too few cases"), (Discarding, "deaf")):
        result = audit(model, *noisy_labels(24), controls=["planted"], seeds=range(3), epochs=4)
        assert result.planted.finding == finding


@pytest.mark.parametrize(
    ("augment", "finding"),
    [
        (lambda x: x + 0.01 * torch.randn_like(x), "hears"),
        (lambda x: torch.stack([row * 1.01 for row in x]), "hears"),
        (lambda x: torch.tensor(x.numpy()), "hears"),
        (lambda x: torch.tensor(x.numpy() + 0.01), "no verdict"),
    ],
    ids=["noise", "row by row", "copied through NumPy", "changed in NumPy"],
)
def test_planting_through_a_users_training_function(augment, finding, parallel):
    def train(model, training, validation, learning_rate):
        optimiser = torch.optim.SGD(model.parameters(), 1.0)
        for rows in torch.randperm(len(training[0])).chunk(8):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(augment(training[0][rows])), training[1][rows]).backward()
            optimiser.step()

    result = audit(
        partial(parallel, 3.0), *noisy_labels(400), controls=["planted"], seeds=range(3), train=train
    )
    assert result.planted.finding == finding
