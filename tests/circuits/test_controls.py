import pennylane as qml
import pytest
import torch
from torch import nn

from qfusion.circuits import (
    CircuitLayer,
    circuit_inputs,
    classical_replacement,
    entanglement_entropy,
    entangler_report,
    find_circuits,
    frozen,
    held_at_mean,
    hold_circuits,
    redrawn,
    replace_circuits,
    without_entanglers,
)

SHAPE = (2, 3, 3)


def strong(inputs, weights):
    qml.AngleEmbedding(inputs, range(3))
    qml.StronglyEntanglingLayers(weights, range(3))
    return [qml.expval(qml.Z(wire)) for wire in range(3)]


def rotations(weights):
    for layer in weights:
        for wire, angles in enumerate(layer):
            qml.Rot(*angles, wires=wire)


PREPARATIONS = {
    "angles": (lambda x: qml.AngleEmbedding(x[..., :3], range(3)), "fast"),
    "amplitudes": (lambda x: qml.AmplitudeEmbedding(x, range(3), normalize=True), "fast"),
    "IQP": (lambda x: qml.IQPEmbedding(x[..., :3], range(3)), "fast"),
    "Mottonen": (
        lambda x: qml.MottonenStatePreparation(x / x.norm(dim=-1, keepdim=True), range(3)),
        "recorded",
    ),
}


@pytest.mark.parametrize("name", PREPARATIONS)
def test_entanglers_go_from_the_ansatz_and_not_from_the_preparation(
    name, make_layer, check_against_pennylane
):
    prepare, path = PREPARATIONS[name]

    def whole(inputs, weights):
        prepare(inputs)
        qml.StronglyEntanglingLayers(weights, range(3))
        qml.adjoint(qml.IsingXX(weights[0, 0, 0], [0, 2]))
        qml.SWAP([0, 1])
        return qml.probs()

    def by_hand(inputs, weights):
        prepare(inputs)
        rotations(weights)
        qml.SWAP([0, 1])
        return qml.probs()

    layer, x = make_layer(whole, SHAPE), torch.rand(2, 8)
    control = without_entanglers(layer)
    check_against_pennylane(control, x, function=by_hand, path=path)
    assert entangler_report(control, x) == (7, ())
    assert (entanglement_entropy(control.state(x), 0).max() > 1e-3) == (name != "angles")
    assert not torch.allclose(layer(x), control(x))


@pytest.mark.parametrize("device", ["default.qubit", "default.mixed"])
def test_the_report_names_inputs_that_are_cut_off(device, make_layer):
    def one_readout(inputs, weights):
        qml.AngleEmbedding(inputs[..., :3], range(3))  # the fourth input never mattered
        qml.StronglyEntanglingLayers(weights, range(3))
        return qml.expval(qml.Z(1))

    assert entangler_report(make_layer(one_readout, SHAPE, device=device), torch.zeros(1, 4)) == (6, (0, 2))


def test_frozen_angles_still_pass_gradients_to_the_inputs(make_layer):
    layer, x = make_layer(strong, SHAPE), torch.randn(2, 3, requires_grad=True)
    control = frozen(layer)
    torch.testing.assert_close(*(torch.autograd.grad(each(x).sum(), x) for each in (control, layer)))
    assert layer.weights.requires_grad
    assert not control.weights.requires_grad


def test_redrawn_angles_follow_the_seed_and_the_initialiser():
    qnode = qml.QNode(strong, qml.device("default.qubit"))
    layer = CircuitLayer(qnode, {"weights": SHAPE}, lambda empty: nn.init.uniform_(empty, -0.1, 0.1))
    before, stream = layer.weights.clone(), torch.get_rng_state()
    first, again, other = (redrawn(layer, seed).weights for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert first.abs().max() <= 0.1
    assert torch.equal(layer.weights, before)
    assert torch.equal(torch.get_rng_state(), stream)
    fixed = CircuitLayer(qnode, {"weights": SHAPE}, {"weights": torch.zeros(SHAPE)})
    assert redrawn(fixed, 0).weights.abs().min() > 0


@pytest.mark.parametrize("layers", [1, 10])
def test_the_classical_replacement_is_bounded_and_of_similar_size(layers, make_layer):
    layer, x = make_layer(strong, (layers, 3, 3)), 100 * torch.randn(2, 5, 3).double()
    control = classical_replacement(layer, x)
    assert control(x).shape == layer(x).shape
    assert control(x).abs().max() <= 1
    assert 0.7 < sum(p.numel() for p in control.parameters()) / layer.weights.numel() < 1.4


@pytest.mark.parametrize("stand_in", [classical_replacement, held_at_mean])
def test_stand_ins_keep_tuples_and_probabilities(stand_in, make_layer):
    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs * weights, range(3))
        return qml.probs([0, 1]), qml.probs([1, 2])

    layer, x = make_layer(circuit), torch.randn(5, 3)
    control = stand_in(layer, x)
    for inputs in (x, x[0]):
        torch.testing.assert_close(control(inputs).sum(-1), layer(inputs).sum(-1))


class Model(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.front = nn.Sequential(nn.Linear(2, 3), nn.Dropout(0.5)).double()
        self.first = layer
        self.rest = nn.ModuleList([layer])

    def forward(self, x):
        return self.rest[0](self.first(inputs=self.front(x)))


def test_replacing_keeps_shared_layers_shared_and_the_model_intact(make_layer):
    model = Model(make_layer(strong, SHAPE))
    changed = replace_circuits(model, frozen)
    assert changed.first is changed.rest[0]
    assert not changed.first.weights.requires_grad
    assert model.first.weights.requires_grad
    assert changed.front[0].weight is not model.front[0].weight
    assert not replace_circuits(model.first, frozen).weights.requires_grad


def test_holding_uses_the_mean_over_an_eval_pass(make_layer):
    model, x = Model(make_layer(strong, SHAPE)), torch.randn(6, 2).double()
    features = model.front[0](x)
    seen = torch.cat([features, model.first(features)])
    torch.testing.assert_close(circuit_inputs(model, x), {"first": seen})
    assert model.front[1].training
    torch.testing.assert_close(hold_circuits(model, x)(x[:2]), model.first(seen).mean(0).expand(2, 3))


def test_mistakes_are_named(make_layer):
    layer = make_layer(strong, SHAPE)
    with pytest.raises(TypeError, match="Expected a CircuitLayer"):
        frozen(nn.Linear(1, 1))
    with pytest.raises(ValueError, match="no inputs"):
        held_at_mean(layer, torch.empty(0, 3))
    model = Model(layer)
    model.idle = redrawn(layer, 0)
    with pytest.raises(ValueError, match="never called idle"):
        hold_circuits(model, torch.ones(1, 2).double())


ENCODINGS = {
    "angles": lambda x, w: qml.AngleEmbedding(x, range(3)),
    "trainable scale": lambda x, w: qml.AngleEmbedding(x * w, range(3)),
    "arctangent": lambda x, w: qml.AngleEmbedding(torch.arctan(x), range(3)),
    "amplitudes": lambda x, w: qml.AmplitudeEmbedding(x, range(3), pad_with=0.0, normalize=True),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("seed", range(3))
def test_the_replacement_is_the_same_with_a_shift_and_scale_inside_the_qnode(seed, encoding, make_layer):
    torch.manual_seed(seed)
    a, b, c, d = (torch.randn(3).double() * 10 ** (3 * torch.rand(3) - 1.5) for _ in range(4))
    x = (torch.randn(20, 3).double() - b) / a

    def replacement(a, b, c, d, inputs):
        def circuit(inputs, weights):
            ENCODINGS[encoding](a * inputs + b, weights)
            qml.BasicEntanglerLayers(weights[None], range(3))
            return [qml.expval(c[wire] * qml.Z(wire) + d[wire] * qml.I(wire)) for wire in range(3)]

        torch.manual_seed(seed)
        return classical_replacement(make_layer(circuit), inputs)(inputs)

    inside = replacement(a, b, c.tolist(), d.tolist(), x)
    outside = c * replacement(1, 0, [1.0] * 3, [0.0] * 3, a * x + b) + d
    torch.testing.assert_close(inside, outside)
    assert ((inside - d) / c).std(dim=0).min() > 0.05  # neither saturated nor mute


def test_the_replacement_has_the_range_of_each_observable(make_layer):
    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs * weights, range(3))
        return [qml.expval(qml.X(0) + qml.Z(0)), qml.expval(qml.Projector([1], 1)), qml.var(3 * qml.Z(2))]

    x = torch.randn(200, 3)
    outputs = classical_replacement(make_layer(circuit), x)(1e6 * x).float()
    torch.testing.assert_close(outputs.amin(dim=0), torch.tensor([-(2**0.5), 0, 0]))
    torch.testing.assert_close(outputs.amax(dim=0), torch.tensor([2**0.5, 1, 9]))


class Listed(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.stages = {"quantum": (layer,)}
        self.head = nn.Linear(3, 3)
        self.finish = lambda z: self.head(z)

    def forward(self, x):
        self.last = self.stages["quantum"][0].forward(x)
        return self.finish(self.last)


@pytest.mark.parametrize("kind", [CircuitLayer, qml.qnn.TorchLayer])
def test_either_layer_is_found_in_plain_containers(kind):
    layer, x = kind(qml.QNode(strong, qml.device("default.qubit")), {"weights": SHAPE}), torch.randn(6, 3)
    model = Listed(layer)
    expected = model(x).mean(dim=0).expand(6, 3)
    assert find_circuits(model) == {"stages.quantum.0": layer}
    held = hold_circuits(model, x)
    model.head.bias.data += 1  # which the copy must not feel
    torch.testing.assert_close(held(x), expected)
    assert model.stages["quantum"][0] is layer


def test_a_circuit_that_would_be_left_running_is_an_error(make_layer):
    x, layer = torch.randn(2, 3).double(), make_layer(strong, SHAPE)
    for swap, argument in ((replace_circuits, frozen), (hold_circuits, x), (circuit_inputs, x)):
        with pytest.raises(ValueError, match="no circuit layer"):
            swap(nn.Linear(3, 3), argument)

    class AlsoBare(Listed):
        def forward(self, x):
            return self.stages["quantum"][0](x) + layer.qnode(x, layer.weights)[0][:, None]

    with pytest.raises(ValueError, match="a circuit outside its layers"):
        hold_circuits(AlsoBare(layer), x)
