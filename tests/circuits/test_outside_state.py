"""A circuit may read more than its arguments, and a trace must never go stale."""

import copy
import functools
import types

import numpy as np
import pennylane as qml
import pytest
import torch
from torch import nn

from qfusion.circuits import CircuitLayer

SCALE = 1.0
X = torch.tensor([[0.3], [1.1]])


def global_scale():
    return SCALE


class Settings:
    level = 1.0

    @property
    def scale(self):
        return self.level

    def read(self):
        return self.scale


class Inherited(Settings):
    def read(self):
        return super().read()


def layer_scaled_by(read):
    @qml.qnode(qml.device("default.qubit"))
    def circuit(inputs):
        qml.RY(read() * inputs[0], 0)
        return qml.expval(qml.Z(0))

    return CircuitLayer(circuit, {})


def expect_scale(layer, scale, path="fast"):
    torch.testing.assert_close(layer(X), torch.cos(scale * X[:, 0]))
    assert layer.path == path, layer.reason


HOLDERS = {
    "list": (lambda: [[1.0]], lambda h: h[0][0], lambda h: h[0].__setitem__(0, 2.0)),
    "dict": (lambda: {"a": 1.0}, lambda h: h["a"], lambda h: h.update(a=2.0)),
    "array": (lambda: np.ones(1), lambda h: h[0], lambda h: h.fill(2)),
    "tensor": (lambda: torch.ones(()), lambda h: h, lambda h: h.data.fill_(2)),
    "namespace": (lambda: types.SimpleNamespace(a=1.0), lambda h: h.a, lambda h: setattr(h, "a", 2.0)),
    "property": (Settings, lambda h: h.scale, lambda h: setattr(h, "level", 2.0)),
    "inherited method": (Inherited, lambda h: h.read(), lambda h: setattr(h, "level", 2.0)),
    "frozen module": (
        lambda: nn.LayerNorm(1).requires_grad_(False),
        lambda h: h.weight[0],
        lambda h: h.weight.fill_(2),
    ),
}


@pytest.mark.parametrize("name", HOLDERS)
def test_a_changed_value_is_traced_again(name):
    make, read, change = HOLDERS[name]
    holder = make()
    layer = layer_scaled_by(functools.partial(read, holder))
    expect_scale(layer, 1)
    change(holder)
    expect_scale(layer, 2)


def test_a_global_behind_a_helper(monkeypatch):
    layer = layer_scaled_by(global_scale)
    expect_scale(layer, 1)
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    expect_scale(layer, 3)


def test_a_value_that_changes_at_every_call_moves_to_pennylane():
    scale = 0.0
    layer = layer_scaled_by(lambda: scale)
    for scale in range(8):
        torch.testing.assert_close(layer(X), torch.cos(scale * X[:, 0]))
    assert "change at every call" in layer.reason


def test_a_circuit_with_side_effects_keeps_them():
    calls = []
    layer = layer_scaled_by(lambda: calls.append(None) or 1.0)
    expect_scale(layer, 1, "pennylane")
    calls.clear()
    layer(X)
    assert len(calls) == len(X)


def test_a_trainable_tensor_gets_its_gradient_once_unfrozen():
    scale = torch.tensor(2.0)
    layer = layer_scaled_by(lambda: scale)
    expect_scale(layer, 2)
    scale.requires_grad_()
    layer(X).sum().backward()
    torch.testing.assert_close(scale.grad, -(X * torch.sin(2 * X)).sum())


def test_a_module_called_inside_the_circuit():
    dropout = nn.Dropout(1.0).eval()
    layer = layer_scaled_by(lambda: dropout(torch.ones(())))
    expect_scale(layer, 1, "pennylane")
    dropout.train()
    expect_scale(layer, 0, "pennylane")


def test_a_method_follows_its_own_model_through_deepcopy():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(1, 1)  # trainable, but not the circuit's business
            self.register_buffer("scale", torch.tensor(2.0))
            self.layer = CircuitLayer(qml.QNode(self.circuit, qml.device("default.qubit")), {})

        def circuit(self, inputs):
            qml.RY(inputs[0] * (self.scale if self.training else 1), 0)
            return qml.expval(qml.Z(0))

    model = Model()
    expect_scale(model.layer, 2)
    duplicate = copy.deepcopy(model)
    duplicate.scale.fill_(3)
    expect_scale(duplicate.layer, 3)
    expect_scale(model.layer, 2)
    expect_scale(model.eval().layer, 1)
