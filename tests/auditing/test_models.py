"""Models as people write them."""

import copy
import random
import threading
from functools import cache, partial
from unittest import mock

import numpy as np
import pennylane as qml
import pytest
import torch
from sklearn.preprocessing import FunctionTransformer
from torch import nn
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.checkpoint import checkpoint

import qfusion
from qfusion import CircuitLayer
from qfusion.circuits._simulator.circuit import Circuit

RNG = np.random.default_rng(0)
Y = np.arange(48) % 2
X = (RNG.normal(size=(48, 2)) + 2 * Y[:, None]).astype("float32")
DEVICE = qml.device("default.qubit", wires=2)
EVERY_CONTROL = ["planted", "no_entanglers", "frozen", "sine_cosine", "held", "hardware"]


def audit(make_model, x=X, **options):
    """One short fit of each arm."""
    quick = {"seeds": [0], "epochs": 2, "batch_size": 12, "learning_rates": [0.1], "controls": ()}
    return qfusion.audit(make_model, x[:32], Y[:32], test=(x[32:], Y[32:]), progress=False, **quick | options)


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def gates(inputs, weights):
    for wire in range(2):
        qml.RY(inputs[..., wire], wires=wire)
    qml.CNOT([0, 1])
    for wire in range(2):
        qml.RX(weights[wire], wires=wire)
    return [qml.expval(qml.Z(wire)) for wire in range(2)]


QNODE = qml.QNode(gates, DEVICE)


def layer(angles, kind=qml.qnn.TorchLayer, qnode=QNODE):
    return kind(qnode, {"weights": 2}, {"weights": angles})


class Plain(nn.Module):
    """Each subclass is this same model, from the same initial weights, in another author's style."""

    def __init__(self):
        super().__init__()
        self.down, self.up = nn.Linear(2, 2), nn.Linear(4, 2)
        self.make(torch.tensor([0.3, -0.8]))

    def make(self, angles):
        self.quantum = layer(angles)

    def run(self, x):
        return self.quantum(x)

    def forward(self, x):
        return self.up(torch.cat([self.run(self.down(x)).float(), x], dim=1))


class LayerRowByRow(Plain):
    def run(self, x):
        return torch.stack([self.quantum.forward(row) for row in x])


class InAList(Plain):
    def make(self, angles):
        self.stages = {"first": [layer(angles)]}

    def run(self, x):
        return self.stages["first"][0](x)


def in_a_global(kind):
    stray = layer(torch.tensor([0.3, -0.8]), kind)
    return type("InAGlobal", (Plain,), {"make": lambda *_: None, "run": lambda _, x: stray(x)})


class Subclassed(Plain):
    class Halving(qml.qnn.TorchLayer):
        def forward(self, inputs):
            return super().forward(inputs) / 2

    def make(self, angles):
        self.quantum = layer(angles, self.Halving)

    def run(self, x):
        return 2 * self.quantum(x)


class TupleOfMeasurements(Plain):
    def make(self, angles):
        self.quantum = layer(
            angles, qnode=qml.QNode(lambda inputs, weights: tuple(gates(inputs, weights)), DEVICE)
        )


class WithExtras(Plain):
    def forward(self, x):
        return x.repeat(1, 3), {"logits": super().forward(x)}


class OneCaseAtATime(Plain):
    def forward(self, x):
        return super().forward(x.view(1, 2))


class Bare(Plain):
    def make(self, angles):
        self.angles = nn.Parameter(angles)

    def run(self, x):
        return torch.stack([torch.hstack(QNODE(row, self.angles)) for row in x])


class BareOnABatch(Bare):
    def run(self, x):
        flipped = qml.QNode(lambda angles, columns: gates(columns.T, angles), DEVICE)
        return torch.stack(flipped(self.angles, columns=x.T), dim=1)


class AnArgumentForEachNumber(Bare):
    def run(self, x):
        @qml.qnode(DEVICE)
        def circuit(a, b, first, second, label):
            return gates(torch.stack([a, b]), [first, second])

        return torch.stack([torch.hstack(circuit(*row, *self.angles, "text")) for row in x])


class ClosesOverEverything(Bare):
    def run(self, x):
        return torch.stack(qml.QNode(lambda: gates(x, self.angles), DEVICE)(), dim=1)


class ReadsItsOwnWeights(Bare):
    def make(self, angles):
        super().make(angles)
        self.qnode = qml.QNode(lambda row: gates(row, self.angles), DEVICE)

    def run(self, x):
        return torch.stack([torch.hstack(self.qnode(row)) for row in x])


class BoundMethod(ReadsItsOwnWeights):
    def make(self, angles):
        Bare.make(self, angles)
        self.qnode = qml.QNode(self.circuit, DEVICE)

    def circuit(self, row):
        return gates(row, self.angles)


class ClosesOverTheRow(Bare):
    def run(self, x):
        circuits = [qml.QNode(partial(gates, row, self.angles), DEVICE) for row in x]
        return torch.stack([torch.hstack(circuit()) for circuit in circuits])


@cache
def audit_of_plain():
    return audit(Plain, controls=EVERY_CONTROL)


STYLES = [
    *(LayerRowByRow, InAList, in_a_global(qml.qnn.TorchLayer), in_a_global(CircuitLayer), Subclassed),
    *(TupleOfMeasurements, WithExtras, OneCaseAtATime, Bare, BareOnABatch, AnArgumentForEachNumber),
    *(ClosesOverEverything, ClosesOverTheRow, ReadsItsOwnWeights, BoundMethod),
]


@pytest.mark.parametrize("style", STYLES, ids=lambda style: style.__name__)
def test_every_style_gives_the_same_audit(style):
    is_thorough = style in (Bare, LayerRowByRow, ClosesOverEverything)
    result = audit(style, controls=EVERY_CONTROL if is_thorough else ["frozen", "planted"])
    [circuit] = result.probe.circuits
    assert (circuit.qubits, circuit.angles, circuit.idle_angles, circuit.slow_because) == (2, 2, 0, None)
    assert not result.skipped
    for name, arm in result.arms.items():
        expected = audit_of_plain().arms[name].probabilities
        np.testing.assert_allclose(arm.probabilities, expected, atol=1e-4, err_msg=name)


@pytest.mark.gpu
@pytest.mark.parametrize("style", [Plain, *STYLES], ids=lambda style: style.__name__)
def test_a_gpu_gives_the_same_audit(style):
    result = audit(style, controls=EVERY_CONTROL, device="cuda")
    assert result.arms.keys() == audit_of_plain().arms.keys()
    for name, arm in result.arms.items():
        expected = audit_of_plain().arms[name].probabilities
        np.testing.assert_allclose(arm.probabilities, expected, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("style", [Bare, ReadsItsOwnWeights, BoundMethod])
def test_a_loop_over_rows_never_runs_the_quantum_function_in_training(style, monkeypatch):
    calls = []

    def train(model, training, validation, learning_rate):
        model(training[0])
        with monkeypatch.context() as patch:
            patch.setattr(qml.queuing.AnnotatedQueue, "append", lambda *_, **__: calls.append(None))
            model(training[0]).sum().backward()

    audit(style, train=train)
    assert not calls


def test_a_checkpointed_circuit_gives_the_same_audit():
    class Checkpointed(Plain):
        def run(self, x):
            return checkpoint(self.quantum, x, use_reentrant=False)

    for name, arm in audit(Checkpointed).arms.items():
        np.testing.assert_allclose(arm.probabilities, audit_of_plain().arms[name].probabilities, atol=1e-4)


def test_a_routed_model_has_the_values_and_gradients_of_pennylane():
    """Two calls with their own weights, the second fed by the first, and measurements of unequal sizes."""

    @qml.qnode(DEVICE)
    def circuit(features, angles, axis):
        qml.AngleEmbedding(features, range(2), rotation=axis)
        qml.BasicEntanglerLayers(angles, range(2))
        return qml.expval(qml.Z(0)), qml.probs(wires=[0, 1])

    class Chained(nn.Module):
        def __init__(self):
            super().__init__()
            self.angles = nn.ParameterList(torch.zeros(1, 2) for _ in range(2))
            self.head = nn.Linear(5, 2).double()

        def forward(self, x):
            first = [torch.hstack(circuit(row, self.angles[0], "Y")) for row in x]
            return self.head(torch.stack([torch.hstack(circuit(r[:2], self.angles[1], "Y")) for r in first]))

    checked = []

    def train(model, training, validation, learning_rate):
        if not checked:
            original, x = Chained(), training[0][:3].double()
            for own, theirs in zip(original.parameters(), model.parameters(), strict=False):
                own.data = theirs.data.add_(torch.randn_like(theirs)).clone()
            for each in (model, original):
                outputs = each(x)
                checked.append([outputs, *torch.autograd.grad(outputs.square().sum(), list(each.angles))])

    result = audit(Chained, X.astype(float), train=train)
    torch.testing.assert_close(*checked, atol=1e-5, rtol=1e-5)
    assert [circuit.angles for circuit in result.probe.circuits] == [2, 2]


def test_the_users_own_objects_are_left_alone_and_shared_weights_are_noted():
    shared = layer(torch.tensor([0.3, -0.8]))
    make_model = type("Sharing", (Plain,), {"make": lambda self, _: setattr(self, "quantum", shared)})
    before = qml.QNode.__call__
    assert any("outside make_model" in note for note in audit(make_model).as_dict()["notes"])
    assert shared.weights.tolist() == pytest.approx([0.3, -0.8]) and qml.QNode.__call__ is before
    shared(torch.ones(2)).sum().backward()
    with pytest.raises(ValueError, match="have been trained"):
        audit(make_model)


@pytest.mark.parametrize("style", [Plain, Bare])
def test_circuits_in_another_thread_and_the_audit_leave_each_other_alone(style):
    answers = []

    def elsewhere():
        tape = qml.tape.QuantumScript([qml.X(0)], [qml.expval(qml.Z(0))])
        answers.append((DEVICE.execute(tape), QNODE(np.zeros(2), np.zeros(2))[0]))

    class Interrupted(style):
        def forward(self, x):
            if len(answers) < 40:
                thread = threading.Thread(target=elsewhere)
                thread.start()
                thread.join()
            return super().forward(x)

    result = audit(Interrupted)
    assert answers == [(-1, 1)] * 40
    np.testing.assert_allclose(
        result.arms["hybrid"].probabilities, audit_of_plain().arms["hybrid"].probabilities, atol=1e-4
    )


def test_circuits_that_no_control_could_replace_are_refused():
    class OnlyInTraining(Plain):
        def run(self, x):
            try:
                extra = QNODE(x[0], self.up.bias)[0] if self.training else 0
            except Exception:
                extra = 0
            return super().run(x) + extra

    class ShiftRule(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return torch.stack(QNODE(x, torch.ones(2)), dim=1)

        @staticmethod
        def backward(ctx, upstream):
            return upstream * torch.stack(QNODE(ctx.saved_tensors[0] + np.pi / 2, torch.ones(2)), dim=1)

    with pytest.raises(ValueError, match=r"own backward pass.*quantum="):
        audit(lambda: nn.Sequential(nn.Linear(2, 2), Apply(ShiftRule.apply), Apply(torch.Tensor.float)))
    with pytest.raises(ValueError, match="only in training"):
        audit(OnlyInTraining)
    with pytest.raises(ValueError, match=r"found no circuit.*quantum="):
        audit(lambda: nn.Linear(2, 2))


def test_a_module_that_the_user_names_is_replaced_whole():
    class Executing(nn.Module):
        def __init__(self, angles):
            super().__init__()
            self.angles = nn.Parameter(angles)

        def forward(self, x):
            tape = qml.tape.make_qscript(gates)(x, self.angles)
            return torch.stack(qml.execute([tape], DEVICE, diff_method="backprop")[0], dim=1)

    named = type(
        "Named", (Plain,), {"make": lambda self, angles: setattr(self, "quantum", Executing(angles))}
    )
    with pytest.raises(ValueError, match=r"no QNode.*quantum="):
        audit(named)
    result = audit(named, quantum=Executing, controls=EVERY_CONTROL)
    assert result.skipped.keys() == {"no_entanglers", "shots_1000", "shots_100", "noise"}
    for name in ("hybrid", "no_circuit", "frozen", "held"):
        expected = audit_of_plain().arms[name].probabilities
        np.testing.assert_allclose(result.arms[name].probabilities, expected, atol=1e-4, err_msg=name)


def test_qiskits_connector_is_found_and_never_runs_in_a_stand_in(tmp_path, capsys):
    from qiskit import QuantumCircuit
    from qiskit.circuit import ParameterVector
    from qiskit_machine_learning.connectors import TorchConnector
    from qiskit_machine_learning.neural_networks import EstimatorQNN

    class WithQiskit(Plain):
        def make(self, angles):
            inputs, weights, circuit = ParameterVector("x", 2), ParameterVector("w", 1), QuantumCircuit(1)
            circuit.ry(inputs[0], 0)
            circuit.rx(inputs[1] + weights[0], 0)
            self.quantum = TorchConnector(
                EstimatorQNN(circuit=circuit, input_params=inputs, weight_params=weights)
            )

        def run(self, x):
            return self.quantum(x).repeat(1, 2)

    runs_qiskit = []

    def train(model, training, validation, learning_rate):
        network = model.quantum.neural_network
        with mock.patch.object(network, "_forward", wraps=network._forward) as run:
            model(training[0][:2])
        runs_qiskit.append(run.called)

    result = audit(WithQiskit, controls=["no_entanglers", "sine_cosine"], train=train)
    assert runs_qiskit == [True, False, False, False]
    assert "not PennyLane's" in result.skipped["no_entanglers"]
    # Qiskit's default gives no gradient to the layer in front, which would learn in the controls alone.
    assert result.verdict == "no verdict" and list(result.checks.values()).count(False) == 1
    assert "'down.weight'" in result.headline and "input_gradients=True" in result.headline
    assert "ran in its own library" in result.to_html()
    for _ in range(2):  # its shot noise differs from call to call
        audit(WithQiskit, epochs=1, out=tmp_path)
    assert "Resuming: 3 of 3" in capsys.readouterr().out


def test_a_layer_that_the_circuit_starves_of_gradients_is_not_taken_for_a_frozen_one():
    class Detaching(nn.Module):
        def forward(self, x):
            return x.detach().cos()

    starved = type("Starved", (Plain,), {"make": lambda self, _: setattr(self, "quantum", Detaching())})
    result = audit(starved, quantum=Detaching)
    assert "'down.bias', 'down.weight' would learn in the controls" in result.headline


def test_a_circuit_in_preprocessing_is_replaced_in_the_controls():
    angles, seen = np.array([0.3, -0.8]), []

    def quanvolve(rows):
        return np.array([QNODE(row, angles) for row in rows])

    def train(model, training, validation, learning_rate):
        seen.append(training[0].numpy())

    options = {"preprocess": FunctionTransformer(quanvolve), "controls": ["held"], "train": train}
    result = audit(lambda: nn.Linear(2, 2), **options)
    hybrid, replaced, no_circuit = seen
    expected = np.stack(QNODE(X[:32], angles), axis=1)
    rows = np.abs(hybrid[:, None] - expected).sum(axis=2).argmin(axis=1)
    np.testing.assert_allclose(hybrid, expected[rows], atol=1e-5)
    np.testing.assert_allclose(no_circuit, X[rows] - X[rows].mean(axis=0), atol=1e-4)
    assert np.abs(replaced).max() < 1 and not np.allclose(replaced, hybrid, atol=0.1)
    assert "preprocess=" in result.skipped["held"]


def measured_midway(inputs, weights):
    qml.AngleEmbedding(inputs, range(2))
    qml.cond(qml.measure(0), qml.RY)(weights[0], wires=1)
    return [qml.expval(qml.Z(1)), qml.expval(qml.X(1))]


def branching(inputs, weights):
    for wire in range(2):
        if inputs[wire] > 1:
            qml.X(wire)
    return gates(torch.zeros(2), weights)


def with_a_matrix(inputs, weights):
    qml.QubitUnitary(np.array([[0, 1], [1, 0]]), 0)
    return gates(inputs, weights)


@pytest.mark.parametrize("function", [measured_midway, branching, with_a_matrix])
def test_unusual_gates_keep_their_results_and_still_give_the_controls_the_data(function):
    qnode, models = qml.QNode(function, qml.device("default.qubit")), []

    def make_model():
        return nn.Sequential(layer(torch.rand(2), CircuitLayer, qnode), nn.Linear(2, 2))

    result = audit(make_model, train=lambda model, *_: models.append(model))
    readouts = [torch.stack(qnode(row, models[0][0].weights)) for row in torch.tensor(X[32:])]
    expected = models[0][1](torch.stack(readouts).float()).softmax(dim=1).detach()
    np.testing.assert_allclose(result.arms["hybrid"].probabilities[0], expected, atol=1e-5)
    assert len(np.unique(result.arms["classical_replacement"].probabilities[0], axis=0)) > 2


def test_a_dead_row_fails_that_fit_alone():
    @qml.qnode(DEVICE)
    def amplitudes(inputs, weights):
        qml.AmplitudeEmbedding(inputs, range(2), normalize=True)
        qml.RY(weights[0], 0)
        return [qml.expval(qml.Z(wire)) for wire in range(2)]

    def make_model():
        return nn.Sequential(nn.ReLU(), layer(torch.rand(2), qnode=amplitudes), nn.Linear(2, 2))

    result = audit(make_model, np.hstack([X, X]))
    assert "ReLU" in result.arms["hybrid"].not_learnt
    assert result.arms["no_circuit"].failed_fits == 0


@pytest.mark.parametrize("in_eval", [True, False])
def test_a_frozen_part_in_evaluation_mode_runs_once_for_each_case(in_eval):
    seen = []

    class Counting(nn.Linear):
        def forward(self, x):
            seen.append(len(x))
            return super().forward(x)

    first, second = Counting(2, 2).requires_grad_(False), Counting(2, 2).requires_grad_(False)

    class Transfer(Plain):
        def __init__(self):
            super().__init__()
            self.first, self.norm, self.second = first, nn.BatchNorm1d(2).requires_grad_(False), second
            self.norm.train(not in_eval)

        def forward(self, x):
            return super().forward(self.second(self.norm(self.first(x).relu() + x)))

    def passes(**options):
        seen.clear()
        result = audit(Transfer, **options)
        return sum(seen), result.arms["hybrid"].probabilities

    (short, cached), (long, _) = passes(), passes(epochs=4)
    assert (long == short) == in_eval  # BatchNorm in training mode makes a case depend on its batch
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("qfusion.auditing.probe.outermost_frozen", lambda *_: [])
        _, uncached = passes()
    np.testing.assert_allclose(cached, uncached, atol=1e-5)


def test_a_part_under_no_grad_counts_as_frozen():
    seen = []

    class Detached(Plain):
        def __init__(self):
            super().__init__()
            self.backbone = nn.Linear(2, 2)
            self.backbone.forward = lambda x: seen.append(len(x)) or x

        def forward(self, x):
            with torch.no_grad():
                x = self.backbone(x)
            return super().forward(x)

    audit(Detached)
    short = sum(seen)
    audit(Detached, epochs=4)
    assert sum(seen) == 2 * short


class Flipping(nn.Linear):
    def forward(self, x):
        return super().forward(-x if self.training and random.random() < 0.1 else x)


@pytest.mark.parametrize("kind", ["random", "hooked", "circuit", "batch", "after a circuit", "after noise"])
def test_looking_frozen_parts_up_changes_no_arm(kind, monkeypatch):
    class Frozen(Plain):
        def __init__(self):
            super().__init__()
            first = {"random": Flipping(2, 2), "circuit": layer(torch.rand(2))}.get(kind, nn.Linear(2, 2))
            second = Apply(lambda x: x - x.mean(dim=0)) if kind == "batch" else nn.Tanh()
            self.backbone, self.middle = nn.Sequential(first, second).requires_grad_(False), 0
            self.fixed = layer(torch.rand(2)).requires_grad_(False) if kind == "after a circuit" else None
            if kind == "hooked":
                first.register_forward_hook(lambda _, __, output: setattr(self, "middle", output))

        def forward(self, x):
            x = x + np.random.rand() if kind == "after noise" and self.training else x  # noqa: NPY002
            return super().forward(self.backbone(self.fixed(x) if self.fixed else x) + self.middle)

    looked_up = audit(Frozen)
    assert looked_up.probe.blueprints["hybrid"].frozen_parts.names == ["backbone"] * kind.startswith("after")
    monkeypatch.setattr("qfusion.auditing.probe.outermost_frozen", lambda *_: [])
    for name, arm in audit(Frozen).arms.items():
        np.testing.assert_allclose(looked_up.arms[name].probabilities, arm.probabilities, atol=1e-5)


@pytest.mark.parametrize("wrong_from_the_start", [True, False])
def test_a_shortcut_that_goes_wrong_is_dropped(wrong_from_the_start, monkeypatch):
    """A fault is put into our simulator, before training or once it has begun."""
    run, has_trained = Circuit.run, [wrong_from_the_start]

    def faulty(circuit, rows, weights):
        columns, shape = run(circuit, rows, weights)
        return columns * (0.9 if has_trained[0] else 1), shape

    def step(*_):
        has_trained[0] = True

    expected = audit_of_plain().arms["hybrid"].probabilities
    monkeypatch.setattr(Circuit, "run", faulty)
    with register_optimizer_step_post_hook(step):
        result = audit(Plain)
    np.testing.assert_allclose(result.arms["hybrid"].probabilities, expected, atol=1e-4)
    assert ("no simulator of ours" if wrong_from_the_start else "trained again") in next(iter(result.checks))


def ending(width, function):
    return lambda: nn.Sequential(nn.Linear(2, 2), layer(torch.rand(2)), nn.Linear(2, width), Apply(function))


@pytest.mark.parametrize(
    ("width", "function", "reading", "second_class"),
    [
        (1, torch.sigmoid, "one probability, for class 1", lambda out: out[:, 0]),
        (1, torch.squeeze, "one logit, for class 1", torch.sigmoid),
        (2, lambda z: z.log_softmax(1), "2 log-probabilities, one a class", lambda out: out[:, 1].exp()),
        (2, lambda z: z.softmax(1), "2 probabilities, one a class", lambda out: out[:, 1]),
        (2, lambda z: z, "2 logits, one a class", lambda out: out.softmax(1)[:, 1]),
    ],
)
def test_outputs_are_read(width, function, reading, second_class):
    models = []
    result = audit(ending(width, function), train=lambda model, *_: models.append(model))
    assert result.probe.reading == reading
    expected = second_class(models[0](torch.tensor(X[32:]))).detach()
    np.testing.assert_allclose(result.arms["hybrid"].probabilities[0, :, 1], expected, atol=1e-6)


def test_an_ambiguous_output_is_asked_about():
    for make_model in (ending(1, torch.tanh), ending(2, torch.sigmoid)):
        with pytest.raises(ValueError, match=r"ambiguous.*output="):
            audit(make_model)
    assert audit(ending(1, torch.tanh), output="expectation").probe.reading.startswith("one expectation")
    with pytest.raises(ValueError, match="leave the range"):
        audit(ending(1, torch.tanh), output="probabilities")
    with pytest.raises(ValueError, match="3 outputs a case, but y has 2 classes"):
        audit(ending(3, torch.sigmoid))


def test_no_circuit_is_a_constant_only_where_data_has_another_path():
    assert audit_of_plain().probe.no_circuit == "constant"
    assert audit(ending(2, torch.clone)).probe.no_circuit == "linear"
    rescaled = audit(lambda: nn.Sequential(layer(torch.rand(2)), Apply(lambda z: (1 + z[:, 0]) / 2)))
    assert rescaled.probe.no_circuit == "squashed"


def test_factories_that_defeat_the_seeds_are_refused():
    model = Plain()

    def seeds_itself():
        torch.manual_seed(42)
        return Plain()

    for make_model, cause in [
        (lambda: model, "same weights for every seed"),
        (partial(copy.deepcopy, model), "same weights for every seed"),
        (seeds_itself, "fixes its own seed"),
    ]:
        with pytest.raises(ValueError, match=cause):
            audit(make_model)
    with pytest.raises(TypeError, match="not the model itself"):
        audit(model)


@pytest.mark.parametrize(
    ("model", "remedy"),
    [(QNODE, "TorchLayer"), (lambda parameters, x: x, "no arguments"), (lambda: QNODE, "fit and predict")],
)
def test_what_is_no_model_is_told_what_to_pass(model, remedy):
    with pytest.raises(TypeError, match=remedy):
        audit(model)


def test_one_readout_of_several_confounds_the_entangler_control():
    @qml.qnode(DEVICE)
    def one_readout(inputs, weights):
        qml.AngleEmbedding(inputs, wires=range(2))
        qml.BasicEntanglerLayers(weights, wires=range(2))
        return qml.expval(qml.Z(1))

    def in_the_circuit():
        return nn.Sequential(CircuitLayer(one_readout, {"weights": (1, 2)}), Apply(lambda z: (1 + z) / 2))

    def in_torch():
        return nn.Sequential(layer(torch.rand(2)), Apply(lambda z: z[:, 1:]), nn.Linear(1, 2))

    for make_model in (in_the_circuit, in_torch):
        assert "confounded" in audit(make_model, controls=["no_entanglers"]).probe.confounded
    assert audit_of_plain().probe.confounded is None


def test_too_many_qubits_are_refused_before_any_is_simulated():
    @qml.qnode(qml.device("default.qubit"))
    def wide(inputs, weights):
        qml.AngleEmbedding(inputs, wires=range(2))
        qml.BasicEntanglerLayers(weights, wires=range(50))
        return [qml.expval(qml.Z(wire)) for wire in range(2)]

    bare = type("Wide", (Bare,), {"run": lambda _, x: torch.stack(wide(x, torch.ones(1, 50)), dim=1)})
    for make_model in (lambda: qml.qnn.TorchLayer(wide, {"weights": (1, 50)}), bare):
        with pytest.raises(ValueError, match="50 qubits, more than the limit"):
            audit(make_model)
