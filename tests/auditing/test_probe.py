"""Models as people write them."""

import copy

import numpy as np
import pennylane as qml
import pytest
import torch
from torch import nn

from qfusion import CircuitLayer
from qfusion.auditing.arms import make_arm
from qfusion.auditing.factory import build
from qfusion.auditing.outputs import Classifier
from qfusion.auditing.probe import probe_model
from qfusion.auditing.watching import inputs_of_circuits

X = torch.randn(23, 2, generator=torch.Generator().manual_seed(0))


def probe(make_model, *, output=None, controls=(), classes=("no", "yes")):
    return probe_model(make_model, {}, X, classes=classes, output=output, controls=controls)


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.fixture
def ending(quantum_layer):
    def factory(width, function):
        return lambda: nn.Sequential(nn.Linear(2, 2), quantum_layer(), nn.Linear(2, width), Apply(function))

    return factory


@pytest.mark.parametrize(
    ("width", "function", "reading", "second_class"),
    [
        (1, torch.sigmoid, "one probability, for class yes", lambda out: out[:, 0]),
        (1, torch.squeeze, "one logit, for class yes", torch.sigmoid),
        (2, lambda z: z.log_softmax(1), "2 log-probabilities, one a class", lambda out: out[:, 1].exp()),
        (2, lambda z: z.softmax(1), "2 probabilities, one a class", lambda out: out[:, 1]),
        (2, lambda z: z, "2 logits, one a class", lambda out: out.softmax(1)[:, 1]),
    ],
)
def test_outputs_are_read(ending, width, function, reading, second_class):
    found = probe(ending(width, function))
    assert found.reading == reading
    model = build(ending(width, function), 0, X)
    classifier = Classifier(model, found.outputs["hybrid"], X)
    torch.testing.assert_close(classifier(X).softmax(1)[:, 1], second_class(model(X)))
    torch.testing.assert_close(classifier(X[:1]), classifier(X)[:1])


def test_an_ambiguous_output_is_asked_about(ending):
    for make_model in (ending(1, torch.tanh), ending(2, torch.sigmoid)):
        with pytest.raises(ValueError, match=r"ambiguous.*output="):
            probe(make_model)
    assert probe(ending(1, torch.tanh), output="expectation").reading.startswith("one expectation value")
    with pytest.raises(ValueError, match="leave the range"):
        probe(ending(1, torch.tanh), output="probabilities")
    with pytest.raises(ValueError, match="1 output a case, but y has 3 classes"):
        probe(ending(1, torch.sigmoid), classes=("a", "b", "c"))


def test_no_circuit_is_a_constant_only_where_data_has_another_path(tutorial, parallel, quantum_layer):
    assert probe(parallel).gap == "constant"
    assert probe(tutorial).gap == "linear"
    rescaled = probe(lambda: nn.Sequential(quantum_layer(), Apply(lambda z: (1 + z[:, 0]) / 2)))
    assert rescaled.gap == "squashed"


def test_a_dressed_circuit_with_a_loop_over_samples_is_converted_and_ablated():
    @qml.qnode(qml.device("default.qubit", wires=3), interface="torch")
    def circuit(inputs, weights):
        for wire in range(3):
            qml.Hadamard(wire)
            qml.RY(inputs[wire], wires=wire)
        qml.CNOT([0, 1])
        qml.CNOT([1, 2])
        for wire in range(3):
            qml.RY(weights[wire], wires=wire)
        return [qml.expval(qml.PauliZ(wire)) for wire in range(3)]

    class Dressed(nn.Module):
        def __init__(self):
            super().__init__()
            self.pre_net, self.post_net = nn.Linear(2, 3), nn.Linear(3, 2)
            self.circuit = circuit
            self.quantum = qml.qnn.TorchLayer(circuit, {"weights": 3})
            self.stages = [self.quantum]

        def forward(self, x):
            q_out = torch.Tensor(0, 3)
            for elem in torch.tanh(self.pre_net(x)) * np.pi / 2.0:
                q_out = torch.cat((q_out, self.stages[0].forward(elem).float().unsqueeze(0)))
            return self.post_net(q_out)

    original = Dressed()
    expected = original(X[:2])  # which leaves tensors on the QNode, as the user's own training would
    torch.testing.assert_close(build(lambda: original, 0, X)(X[:2]), expected)

    found = probe(Dressed, controls=["sine_cosine"])
    assert found.circuits[0].slow_because is None
    assert found.sizes["hybrid"] == sum(weight.numel() for weight in original.parameters())
    hybrid = Classifier(build(Dressed, 0, X), "logits", X)
    for name in ("classical_replacement", "no_circuit", "sine_cosine"):
        arm = make_arm(name, hybrid, inputs_of_circuits(hybrid, X), gap=found.gap, seed=0)
        assert inputs_of_circuits(arm, X) == {}
        assert torch.equal(arm.model.post_net.weight, hybrid.model.post_net.weight)


def test_circuits_that_could_not_be_ablated_are_refused_with_the_rewrite(quantum_layer, parallel):
    stray = quantum_layer()

    class Bare(parallel):
        def forward(self, x):
            try:
                extra = torch.stack(stray.qnode(x, self.quantum.weights), dim=1)
            except Exception:
                extra = 0
            return super().forward(x) + extra

    class Listed(parallel):
        def __init__(self):
            super().__init__()
            self.more = [quantum_layer()]

    class Global(parallel):
        def forward(self, x):
            return stray(super().forward(x))

    class Closure(parallel):
        def __init__(self):
            super().__init__()
            self.head = lambda x: self.classical(x)

        def forward(self, x):
            return self.head(self.quantum(x))

    for model, rewrite in [
        (Bare, r"QNode qnode\(inputs, weights\)(.|\n)*qml.qnn.TorchLayer\(qnode"),
        (Listed, "ModuleList"),
        (Global, "ModuleList"),
        (Closure, "lambda or closure"),
        (lambda: nn.Linear(2, 2), "no quantum part"),
    ]:
        with pytest.raises(ValueError, match=rewrite):
            probe(model)


def test_factories_that_defeat_the_seeds_are_refused(tutorial, quantum_layer):
    model, layer, start = tutorial(), quantum_layer(), build(tutorial, 0, X)

    def seeds_itself():
        first = nn.Linear(2, 2)
        torch.manual_seed(42)
        return nn.Sequential(first, quantum_layer())

    for make_model, cause in [
        (lambda: model, "same object"),
        (lambda: nn.Sequential(nn.Linear(2, 2), layer), r"share trainable weights \(1.weights\)"),
        (seeds_itself, "fixes its own seed"),
        (lambda: copy.deepcopy(start), "same weights for every seed"),
    ]:
        with pytest.raises(ValueError, match=cause):
            probe(make_model)
    with pytest.raises(TypeError, match="not the model itself"):
        probe(model)
    backbone = nn.Linear(2, 2).requires_grad_(False)
    assert probe(lambda: nn.Sequential(backbone, quantum_layer())).sizes["hybrid"] == 2


def test_one_readout_of_several_confounds_the_entangler_control(tutorial, quantum_layer):
    @qml.qnode(qml.device("default.qubit", wires=2))
    def one_readout(inputs, weights):
        qml.AngleEmbedding(inputs, wires=range(2))
        qml.BasicEntanglerLayers(weights, wires=range(2))
        return qml.expval(qml.Z(1))

    def in_the_circuit():
        return nn.Sequential(CircuitLayer(one_readout, {"weights": (1, 2)}), Apply(lambda z: (1 + z) / 2))

    def in_torch():
        return nn.Sequential(quantum_layer(), Apply(lambda z: z[:, 1:]), nn.Linear(1, 2))

    for make_model in (in_the_circuit, in_torch):
        assert "confounded" in probe(make_model, controls=["no_entanglers"]).confounded
    assert probe(tutorial, controls=["no_entanglers"]).confounded is None


def test_too_many_qubits_are_refused_before_any_is_simulated():
    @qml.qnode(qml.device("default.qubit"))
    def wide(inputs, weights):
        qml.AngleEmbedding(inputs, wires=range(2))
        qml.BasicEntanglerLayers(weights, wires=range(50))
        return [qml.expval(qml.Z(wire)) for wire in range(2)]

    with pytest.raises(ValueError, match="50 qubits, more than the limit"):
        probe(lambda: qml.qnn.TorchLayer(wide, {"weights": (1, 50)}))
