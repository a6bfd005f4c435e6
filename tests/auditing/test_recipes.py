"""One model, written and trained in ways that are drawn at random. All must give the same audit."""

import copy
from functools import cache, partial

import numpy as np
import pennylane as qml
import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset

import qfusion

Y = np.arange(30) % 2
X = (np.random.default_rng(0).normal(size=(30, 2)) + 2 * Y[:, None]).astype("float32")
RATE, STEPS = 0.5, 3
CONTROLS = ["planted", "no_entanglers", "frozen", "sine_cosine", "held"]

WAYS = {
    "call": ["TorchLayer", "CircuitLayer", "batch", "rows", "closure", "method", "made in forward"],
    "gates": ["templates", "by hand"],
    "device": ["default.qubit", "default.qubit", "lightning.qubit", "default.mixed", "parameter-shift"],
    "arctan": ["inside", "outside", "hook"],
    "angles": [torch.float32, torch.float64],
    "loss": ["call", "method", "forward"],
    "optimiser": ["one", "groups", "two", "by name", "closure", "by hand"],
    "batches": ["whole", "loader", "accumulated"],
    "result": ["in place", "a copy", "reloaded"],
}
PLAINEST = {axis: ways[0] for axis, ways in WAYS.items()}


class Model(nn.Module):
    def __init__(self, way):
        super().__init__()
        self.way, self.volume = way, 0.0
        self.down, self.head = nn.Linear(2, 2), nn.Linear(4, 2)
        if way["arctan"] == "hook":
            self.down.register_forward_hook(lambda _, __, output: output.arctan())
        is_shifted = way["device"] == "parameter-shift"
        device = qml.device("default.qubit" if is_shifted else way["device"], wires=2, seed=0)
        self.node = partial(qml.QNode, device=device, diff_method="parameter-shift" if is_shifted else "best")

        def gates(inputs, weights):
            inputs = inputs.arctan() if way["arctan"] == "inside" else inputs
            if way["gates"] == "templates":
                qml.AngleEmbedding(inputs, range(2), rotation="Y")
                qml.BasicEntanglerLayers(weights, range(2))
            else:
                for wire in range(2):
                    qml.RY(inputs[..., wire], wire)
                for wire in range(2):
                    qml.RX(weights[0, wire], wire)
                qml.CNOT([0, 1])
            return [qml.expval(qml.Z(wire)) for wire in range(2)]

        self.gates, angles = gates, torch.tensor([[0.3, -0.8]], dtype=way["angles"])
        if way["call"].endswith("Layer"):
            kind = qml.qnn.TorchLayer if way["call"] == "TorchLayer" else qfusion.CircuitLayer
            self.quantum = kind(self.node(gates), {"weights": (1, 2)}, {"weights": angles})
        else:
            self.quantum = nn.ParameterDict({"weights": nn.Parameter(angles)})
            self.qnode = self.node(gates)

    def circuit(self, row):
        return self.gates(row, self.quantum.weights)

    def readouts(self, x):
        call, weights = self.way["call"], self.quantum.weights
        if call.endswith("Layer"):
            return self.quantum(x)
        if call == "batch" and self.way["device"] != "parameter-shift":  # which can't shift a batch
            return torch.stack(self.qnode(x, weights), dim=1)
        run = {
            "closure": self.node(lambda row: self.gates(row, weights)),
            "method": self.node(self.circuit),
            "made in forward": lambda row: self.node(self.gates)(weights=weights, inputs=row),
        }.get(call, lambda row: self.qnode(row, weights))
        return torch.stack([torch.stack(run(row)) for row in x])

    def forward(self, x):
        angles = self.down(x).arctan() if self.way["arctan"] == "outside" else self.down(x)
        return self.head(torch.cat([x, (1 + self.volume) * self.readouts(angles).float()], dim=1))

    def loss(self, x, labels):
        return cross_entropy(self(x), labels)


def optimisers(model, way, rate):
    classical, quantum = [*model.down.parameters(), *model.head.parameters()], [model.quantum.weights]
    by_name = [weight for name, weight in model.named_parameters() if not name.startswith("quantum")]
    lists = {
        "groups": [[{"params": quantum}, {"params": classical}]],
        "two": [classical, quantum],
        "by name": [quantum, by_name],
        "closure": [classical + quantum],
        "by hand": [],
    }.get(way["optimiser"], [model.parameters()])
    return [torch.optim.SGD(weights, rate) for weights in lists]


def recipe(way, given, training, validation, rate):
    """Three steps of gradient descent on all the training cases."""
    assert type(given) is Model
    model = copy.deepcopy(given) if way["result"] == "a copy" else given
    steppers = optimisers(model, way, rate)
    loss = {
        "call": lambda x, labels: cross_entropy(model(x), labels),
        "method": model.loss,
        "forward": lambda x, labels: cross_entropy(model.forward(x), labels),
    }[way["loss"]]
    size = 5 if way["batches"] == "accumulated" else len(training[0])
    batches = [training] if way["batches"] == "whole" else DataLoader(TensorDataset(*training), size, True)

    def differentiate():
        for each in steppers or [model]:
            each.zero_grad()
        for x, labels in batches:
            (loss(x, labels) * len(x) / len(training[0])).backward()

    for step in range(STEPS):
        model.volume = step / 2
        if way["optimiser"] == "closure":
            steppers[0].step(differentiate)
            continue
        differentiate()
        for each in steppers:
            each.step()
        for weight in () if steppers else model.parameters():
            weight.data -= rate * weight.grad
    if way["result"] == "reloaded":
        model.load_state_dict(copy.deepcopy(model.state_dict()))
    return model


def audit(way, train=None, controls=CONTROLS, labels=Y):
    return qfusion.audit(
        partial(Model, way),
        X[:20],
        labels[:20],
        test=(X[20:], labels[20:]),
        train=train or partial(recipe, way),
        seeds=[0],
        learning_rates=[RATE],
        controls=controls,
        progress=False,
    )


@cache
def plainest_audit():
    return audit(PLAINEST)


def drawn(seed):
    generator = np.random.default_rng(seed)
    return {axis: ways[generator.integers(len(ways))] for axis, ways in WAYS.items()}


def check(way):
    result = audit(way)
    # Nothing can hold the angles of a copy that is updated without an optimiser, and the audit must say so.
    cannot_freeze = (way["result"], way["optimiser"]) == ("a copy", "by hand")
    failed = [statement for statement, passed in result.checks.items() if not passed]
    assert failed == ["The frozen angles did not move."] * cannot_freeze and not result.skipped, way
    for name, expected in plainest_audit().arms.items():
        if name == "frozen" and cannot_freeze:
            continue
        found = result.arms[name].probabilities
        np.testing.assert_allclose(found, expected.probabilities, atol=1e-4, err_msg=f"{name} in {way}")


@pytest.mark.parametrize("seed", range(12))
def test_every_way_gives_the_same_predictions(seed):
    check(drawn(seed))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12, 60))
def test_many_more_ways_do_too(seed):
    check(drawn(seed))


def test_the_hybrid_is_what_the_user_would_train_with_no_audit():
    starts = []

    def train(model, *arguments):
        starts.append((copy.deepcopy(model.state_dict()), arguments))
        return recipe(PLAINEST, model, *arguments)

    result, own = audit(PLAINEST, train, controls=[]), Model(PLAINEST)
    own.load_state_dict(starts[0][0])
    expected = recipe(PLAINEST, own, *starts[0][1])(torch.tensor(X[20:])).softmax(dim=1).detach()
    np.testing.assert_allclose(result.arms["hybrid"].probabilities[0], expected, atol=1e-6)
    assert len({arm.probabilities.tobytes() for arm in plainest_audit().arms.values()}) == 8


@pytest.mark.parametrize("labels", [2 * Y - 1, 3.0 + Y])
def test_numeric_labels_arrive_as_they_were_given(labels):
    seen = set()
    audit(PLAINEST, lambda _, training, *__: seen.update(training[1].tolist()), [], labels)
    assert seen == set(labels)


@pytest.mark.parametrize("optimiser", [torch.optim.Adam, torch.optim.LBFGS])
def test_a_stand_in_is_trained_beside_the_only_layer_that_the_recipe_trains(optimiser):
    moved = []

    def train(model, training, validation, rate):
        before = model.quantum(training[0]).detach()
        model.requires_grad_(False).head.requires_grad_(True)
        stepper = optimiser(model.head.parameters(), rate)

        def differentiate():
            stepper.zero_grad()
            (loss := model.loss(*training)).backward()
            return loss

        stepper.step(differentiate)
        moved.append(not model.quantum(training[0]).allclose(before))

    assert all(audit(PLAINEST, train, ["sine_cosine"]).checks.values())
    assert moved == [False, True, False, True]  # the hybrid, the replacement, a constant, sines and cosines


def test_a_stand_in_gets_the_highest_rate_of_any_optimiser():
    last_steps = []

    def train(model, training, validation, rate):
        slow = torch.optim.Adam([w for w in model.parameters() if w is not model.quantum.weights], 1e-6)
        fast = torch.optim.Adam([model.quantum.weights], 0.1)
        for _ in range(2):
            model.zero_grad()
            model.loss(*training).backward()
            before = {weight: weight.detach().clone() for weight in model.parameters(recurse=False)}
            slow.step()
            fast.step()
        last_steps.extend((weight - old).abs().max().item() for weight, old in before.items())

    audit(PLAINEST, train, [])
    assert last_steps == pytest.approx([0.1, 0.1], rel=0.1)  # the replacement's matrix and its bias


def test_weights_that_the_audit_cannot_reach_give_no_verdict():
    def train(model, training, validation, rate):
        model.loss(*training).backward()
        model.quantum.weights.data -= rate * model.quantum.weights.grad

    result = audit(PLAINEST, train, [])
    assert "stands in for 'quantum' was never trained" in result.comparisons["classical_replacement"].reason
    assert list(result.checks.values()).count(False) == 1 and "Failed." in result.to_html()


def test_frozen_angles_survive_a_recipe_that_unfreezes_and_are_checked():
    def unfreezing(model, training, validation, rate):
        stepper = torch.optim.AdamW(model.requires_grad_(True).parameters(), rate)
        model.loss(*training).backward()
        stepper.step()

    def shaking(model, *arguments):
        unfreezing(model, *arguments)
        model.quantum.weights.data += 0.1

    assert audit(PLAINEST, unfreezing, ["frozen"]).checks["The frozen angles did not move."]
    shaken = audit(PLAINEST, shaking, ["frozen"])
    assert "moved the frozen angles" in shaken.comparisons["frozen"].reason
